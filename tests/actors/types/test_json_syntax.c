#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "actors/types/json.h"
#include "actors/types/json_syntax.h"
#include "dataplane/util.h"
#include "tests/support/suite.h"

static const brant_message_type json = { .name = "json", .id = BRANT_JSON, .tail_element_size = 1 };

static void check_carried(const char *text, const char *line)
{
	void *payload;
	char *shown;
	size_t size;

	REQUIRE(payload_from_json(&json, text, strlen(text), &payload, &size, NULL) == 0);
	CU_ASSERT(size == strlen(text) && memcmp(payload, text, size) == 0);
	REQUIRE(payload_to_json(&json, payload, size, &shown, &size, NULL) == 0);
	CHECK_TEXT(shown, line);
	CHECK_EQUAL(size, strlen(line));
	free(shown);
	free(payload);
}

TEST(any_json_text_passes_byte_for_byte)
{
	static const char *const texts[] = {
		"null",
		"-0",
		" 1.50E+2\t",
		"1e999",
		"123456789012345678901234567890",
		"\"\\ud800 \\/ é\"",
		"{\"\\u0000\": \"\\u0000\", \"a\": 1, \"a\": [{}, []]}",
	};

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
		check_carried(texts[i], texts[i]);
}

TEST(line_breaks_are_shown_as_spaces)
{
	check_carried("{\r\n\"a\": \"\\n\"\n}", "{  \"a\": \"\\n\" }");
}

TEST(nesting_has_no_limit)
{
	static char text[200001];

	memset(text, '[', sizeof(text) / 2);
	CHECK_EQUAL(json_syntax_check(text, strlen(text), NULL), -EINVAL);
	memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
	check_carried(text, text);
}

TEST(what_is_not_json_is_refused_with_its_place)
{
	static const char *const cases[][2] = {
		{ "", "not JSON: the text is empty" },
		{ "[1,]", "not JSON: expected a value at byte 4" },
		{ "[1}", "not JSON: expected ',' or ']' at byte 3" },
		{ "{a:1}", "not JSON: expected a key in double quotes at byte 2" },
		{ "01", "not JSON: expected nothing after the value at byte 2" },
		{ "\"\xed\xa0\x80\"", "not JSON: expected UTF-8 at byte 2" },
		{ "\"open", "not JSON: expected a closing quote at byte 6" },
	};
	brant_error error;
	void *payload;
	char *shown;
	size_t size;

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		const char *text = cases[i][0];

		CHECK_EQUAL(payload_from_json(&json, text, strlen(text), &payload, &size, &error),
			    -EINVAL);
		CHECK_TEXT(error.text, cases[i][1]);
	}
	CHECK_EQUAL(payload_to_json(&json, "1\0", 2, &shown, &size, NULL), -EINVAL);
}

TEST(damaged_texts_get_the_same_verdict_as_from_jansson)
{
	static const char whole[] =
		"{\"a\":[1,-2.5e+3,true,null,{}],\"é\":{\"b\":\"\\u00e9\\n\"}} ";
	static const char noise[] = "{}[]\",:\\ \n-+.e01tu\x01\xc3\xa9";
	unsigned seed = 1;
	int valid = 0;

	for (int round = 0; round < 20000; round++) {
		size_t size = round % 8 ? strlen(whole) : 1 + rand_r(&seed) % strlen(whole);
		char *text = memcpy(malloc(size), whole, size);
		json_error_t failure;
		json_t *value;

		for (int edits = 1 + rand_r(&seed) % 2; edits; edits--)
			text[rand_r(&seed) % size] = noise[rand_r(&seed) % strlen(noise)];
		value = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &failure);
		if (value || json_error_code(&failure) != json_error_numeric_overflow)
			CHECK_EQUAL(json_syntax_check(text, size, NULL), value ? 0 : -EINVAL);
		valid += value != NULL;
		json_decref(value);
		free(text);
	}
	CU_ASSERT(valid > 500);
}
