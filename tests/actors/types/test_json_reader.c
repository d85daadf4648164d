#include <errno.h>
#include <stdlib.h>

#include "dataplane/random.h"
#include "dataplane/util.h"
#include "tests/actors/types/json_oracle.h"
#include "tests/support/suite.h"

#define PICK(choices) (choices)[random_next(&seed) % ARRAY_COUNT(choices)]

static uint64_t seed;

static brant_json parse(const char *text)
{
	return brant_json_parse(text, strlen(text));
}

static unsigned below(unsigned limit)
{
	return random_next(&seed) % limit;
}

static void make_string(FILE *out)
{
	static const char *const pieces[] = {
		"a",    "\\u0061",
		"é",    "\\u00E9",
		"😀",    "\\ud83d\\ude00",
		"\\n",  "\\\"",
		"\\\\", "\\/",
		"/",    "~",
		"]},",  "\\u20ac",
		"\\b",  "a run of more than sixteen bytes",
	};

	fputc('"', out);
	for (unsigned left = below(3); left; left--)
		fputs(PICK(pieces), out);
	fputc('"', out);
}

static void make_number(FILE *out)
{
	fprintf(out, "%s%lu", below(2) ? "-" : "", random_next(&seed) >> (1 + below(63)));
	if (below(2))
		fprintf(out, ".%0*lu", (int)below(25) + 1, random_next(&seed) >> below(64));
	if (!below(3))
		fprintf(out, below(2) ? "e%d" : "E%+d",
			below(2) ? (int)below(50) - 25 : (int)below(620) - 340);
}

static void make_value(FILE *out, unsigned depth)
{
	static const char *const spaces[] = { "", "", "", " ", "\r\n\t" };
	static const char *const words[] = { "true", "false", "null", "\"\\u0000\"" };
	unsigned kind = depth ? below(depth < 4 ? 5 : 3) : 3 + below(2);

	fputs(PICK(spaces), out);
	if (kind == 0) {
		fputs(PICK(words), out);
	} else if (kind < 3) {
		(kind == 1 ? make_string : make_number)(out);
	} else {
		fprintf(out, "%c%s", kind == 3 ? '[' : '{', PICK(spaces));
		for (unsigned left = below(6); left; left--) {
			if (kind == 4) {
				make_string(out);
				fprintf(out, "%s:", PICK(spaces));
			}
			make_value(out, depth + 1);
			fprintf(out, "%s%s", left > 1 ? "," : "", PICK(spaces));
		}
		fputc(kind == 3 ? ']' : '}', out);
	}
	fputs(PICK(spaces), out);
}

TEST(random_texts_read_as_jansson_reads_them)
{
	for (uint64_t round = 1; round <= 5000; round++) {
		size_t size;
		char *text;
		FILE *out = open_memstream(&text, &size);
		json_t *tree;
		bool agrees;

		seed = round;
		make_value(out, 0);
		fclose(out);
		text = realloc(text, size); /* With no NUL, so that a sanitizer sees an overrun. */
		tree = json_loadb(text, size, JSON_ALLOW_NUL, NULL);
		agrees = json_reads_as(brant_json_parse(text, size), tree);
		if (!agrees)
			printf("\nseed %lu: %.*s\n", round, (int)size, text);
		CU_ASSERT(agrees);
		json_decref(tree);
		free(text);
	}
}

TEST(lookups_chain_through_what_is_absent)
{
	static const char *const misses[] = { "a",      "/b",   "/a/2",
					      "/a/01",  "/a/-", "/a/",
					      "/a/0/x", "/~2",  "/a/99999999999999999999999" };
	brant_json root = parse("{\"a\":0,\"\\u0061\":[1,{\"\":\"x\"}],\"~2\":1}");
	int64_t number = 7;

	CU_ASSERT(brant_json_equals(brant_json_find(root, "/a/1/"), "x"));
	CU_ASSERT(brant_json_find(root, "").text == root.text);
	for (size_t i = 0; i < ARRAY_COUNT(misses); i++)
		CHECK_EQUAL(brant_json_kind_of(brant_json_find(root, misses[i])),
			    BRANT_JSON_ABSENT);
	CU_ASSERT(!brant_json_int64(brant_json_at(brant_json_get(parse("{"), "a"), 0), &number));
	CHECK_EQUAL(number, 7);
}

TEST(integers_are_exact_or_refused)
{
	static const char *const refused[] = { "18446744073709551616",
					       "-9223372036854775809",
					       "1.5",
					       "1e20",
					       "1e-1",
					       "1.0000000000000000000001",
					       "\"1\"",
					       "1e99999999999999999999999" };
	uint64_t natural;
	int64_t whole;

	CU_ASSERT(brant_json_uint64(parse("18446744073709551615"), &natural) && !~natural);
	CU_ASSERT(brant_json_int64(parse("-9223372036854775808"), &whole) && whole == INT64_MIN);
	CU_ASSERT(!brant_json_int64(parse("9223372036854775808"), &whole));
	CU_ASSERT(brant_json_int64(parse("9.007199254740993e15"), &whole) &&
		  whole == 9007199254740993);
	CU_ASSERT(brant_json_int64(parse("1200.0e-2"), &whole) && whole == 12);
	CU_ASSERT(brant_json_uint64(parse("-0e99999999999999999999"), &natural) && !natural);
	for (size_t i = 0; i < ARRAY_COUNT(refused); i++)
		CU_ASSERT(!brant_json_int64(parse(refused[i]), &whole) &&
			  !brant_json_uint64(parse(refused[i]), &natural));
}

TEST(the_last_of_a_thousand_digits_decides_a_tie)
{
	char text[1100];
	double real;

	snprintf(text, sizeof(text), "9007199254740993.%01000d", 0);
	CU_ASSERT(brant_json_double(parse(text), &real) && real == 9007199254740992.0);
	snprintf(text, sizeof(text), "9007199254740993.%01000d", 1);
	CU_ASSERT(brant_json_double(parse(text), &real) && real == 9007199254740994.0);
	CU_ASSERT(!brant_json_double(parse("1e309"), &real));
}

TEST(half_a_surrogate_pair_is_the_replacement_character)
{
	char text[16];

	CHECK_EQUAL(brant_json_string(parse("\"\\ud800\\u0041\\udc00\""), text, sizeof(text)), 7);
	CHECK_TEXT(text, "\xef\xbf\xbd"
			 "A\xef\xbf\xbd");
	CHECK_EQUAL(brant_json_string(parse("1"), text, sizeof(text)), -EINVAL);
}

TEST(nesting_ends_at_the_limit)
{
	char text[2 * BRANT_JSON_DEPTH_MAX + 2];

	memset(text, '[', sizeof(text) / 2);
	memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
	CU_ASSERT(brant_json_parse(text + 1, sizeof(text) - 2).text == text + 1);
	CU_ASSERT(!brant_json_parse(text, sizeof(text)).text);
}
