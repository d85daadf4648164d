#include <errno.h>
#include <stdlib.h>

#include "actors/types/codec.h"
#include "actors/types/json.h"
#include "tests/actors/types/protos.h"
#include "tests/support/suite.h"

#define KINDS BRANT_CODED_TYPE(kinds)
#define LEGACY BRANT_CODED_TYPE(legacy)
#define CHILD_KEY (11 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

static int decode(const brant_message_type *type, const void *bytes, size_t size)
{
	brant_arena arena = { 0 };
	const void *object;
	int rc = codec_decode(type, bytes, size, &arena, &object);

	arena_clear(&arena);
	return rc;
}

static void check_shown(const brant_message_type *type, const char *given, const char *expected)
{
	brant_error error;
	void *payload;
	size_t size;
	char *text;

	if (payload_from_json(type, given, strlen(given), &payload, &size, &error) < 0 ||
	    payload_to_json(type, payload, size, &text, &size, &error) < 0)
		suite_fail(error.text, __FILE__, __LINE__);
	CHECK_TEXT(text, expected ?: given);
	free(text);
	free(payload);
}

TEST(every_kind_of_field_has_a_json_form)
{
	check_shown(KINDS, "{}", NULL);
	check_shown(
		KINDS,
		"{\"small\":-1,\"wide_signed\":\"-9223372036854775808\","
		"\"wide\":\"18446744073709551615\",\"count\":4294967295,\"ratio\":0.1,"
		"\"real\":\"NaN\",\"flag\":true,\"colour\":\"RED\",\"text\":\"é\\n\","
		"\"blob\":\"AAE=\",\"child\":{\"colour\":9},\"children\":[{},{\"by_number\":0}],"
		"\"numbers\":[1,-2],\"words\":[\"\",\"a\"],\"flags\":[false],\"by_name\":\"\","
		"\"scores\":[{\"key\":\"a\",\"value\":1}]}",
		NULL);
	check_shown(KINDS,
		    "{\"wideSigned\":5,\"wide\":18446744073709551615,\"small\":0,\"text\":null}",
		    "{\"wide_signed\":\"5\",\"wide\":\"18446744073709551615\"}");
	check_shown(LEGACY, "{\"id\":0,\"level\":0,\"name\":\"\",\"next\":{\"id\":1}}", NULL);
}

TEST(a_mistake_in_the_json_is_named)
{
	static const char *const cases[][2] = {
		{ "[]", "type kinds: a JSON object is wanted" },
		{ "{", "not JSON: expected a key in double quotes at byte 2" },
		{ "{\"smal\\u001b\":1}", "type kinds: Kinds has no field \"smal?\"" },
		{ "{\"count\":-1}",
		  "type kinds: field count wants a whole number from 0 to 4294967295" },
		{ "{\"colour\":\"BLUE\"}",
		  "type kinds: field colour wants a number, or a name from its enum" },
		{ "{\"flag\":true,\"flag\":true}", "type kinds: field flag is given twice" },
		{ "{\"by_number\":1,\"by_name\":\"\"}",
		  "type kinds: field by_name shares a oneof with another that is given" },
		{ "{\"text\":\"\\u0000\"}",
		  "type kinds: field text wants a string without \\u0000" },
		{ "{\"children\":[null]}", "type kinds: field children wants an object" },
	};
	brant_error error;
	void *payload;
	size_t size;

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		const char *text = cases[i][0];

		CHECK_EQUAL(payload_from_json(KINDS, text, strlen(text), &payload, &size, &error),
			    -EINVAL);
		CHECK_TEXT(error.text, cases[i][1]);
	}
	CHECK_EQUAL(payload_from_json(LEGACY, "{}", 2, &payload, &size, &error), -EINVAL);
	CHECK_TEXT(error.text, "type legacy: field id is required");
}

static int decode_nested(size_t levels)
{
	size_t size = 5 * (levels - 1);
	uint8_t *bytes = malloc(size);
	int rc;

	for (size_t at = 0; at < size; at += 5) {
		bytes[at] = CHILD_KEY;
		for (unsigned i = 0; i < 4; i++)
			bytes[at + 1 + i] = ((size - at - 5) >> 7 * i & 0x7f) | (i < 3 ? 0x80 : 0);
	}
	rc = decode(KINDS, bytes, size);
	free(bytes);
	return rc;
}

TEST(deep_nesting_is_malformed)
{
	CHECK_EQUAL(decode_nested(BRANT_PROTOBUF_DEPTH_MAX), 0);
	CHECK_EQUAL(decode_nested(BRANT_PROTOBUF_DEPTH_MAX + 1), -EBADMSG);
	CHECK_EQUAL(decode_nested(1000000), -EBADMSG);
}

TEST(damaged_bytes_are_malformed)
{
	CHECK_EQUAL(decode(KINDS, "\x4a\x02hi", 4), 0);
	CHECK_EQUAL(decode(KINDS, "\x4a\x02hi", 3), -EBADMSG);
	CHECK_EQUAL(decode(KINDS, "\x4a\x02h\0", 4), -EBADMSG);
	CHECK_EQUAL(decode(KINDS, "\x48\x01", 2), -EBADMSG);
}

/* protobuf-c merges each into the last, copying a list that keeps growing. */
TEST(bytes_that_would_take_quadratic_time_meet_the_memory_limit)
{
	/* id: 1, next: { id: 1, reals: 0 }, and one field that nobody knows. */
	static const char piece[32] = "\x08\x01\x2a\x0b\x08\x01\x31\0\0\0\0\0\0\0\0\x7a\x0f";
	static uint8_t bytes[KIB(256)];

	for (size_t at = 0; at < sizeof(bytes); at += sizeof(piece))
		memcpy(bytes + at, piece, sizeof(piece));
	CHECK_EQUAL(decode(LEGACY, bytes, 10 * sizeof(piece)), 0);
	CHECK_EQUAL(decode(LEGACY, bytes, sizeof(bytes)), -EMSGSIZE);
}

TEST(an_object_that_was_not_initialised_is_refused)
{
	brant_output output = { .max_bytes = KIB(1) };
	Kinds kinds = KINDS__INIT;

	CHECK_EQUAL(codec_encode(KINDS, &(Kinds){ 0 }, &output), -EINVAL);
	kinds.n_children = 1;
	CHECK_EQUAL(codec_encode(KINDS, &kinds, &output), -EINVAL);
	output_clear(&output);
}
