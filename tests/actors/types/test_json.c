#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "actors/types/json.h"
#include "tests/support/suite.h"

struct whole {
	int8_t tiny;
	uint16_t port;
	int64_t wide;
	uint64_t huge;
};
BRANT_MESSAGE(whole, 0x1000,
	      BRANT_FIELDS(BRANT_FIELD(whole, tiny), BRANT_FIELD(whole, port),
			   BRANT_FIELD(whole, wide), BRANT_FIELD(whole, huge)));

struct reals {
	float narrow;
	double rest[];
};
BRANT_MESSAGE(reals, 0x1001, BRANT_TAIL(reals, rest),
	      BRANT_FIELDS(BRANT_FIELD(reals, narrow), BRANT_TAIL_FIELD(reals, rest)));

struct note {
	char tag[4];
	bool flags[2];
	char text[];
};
BRANT_MESSAGE(note, 0x1002, BRANT_TAIL(note, text),
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(note, tag), BRANT_ARRAY_FIELD(note, flags),
			   BRANT_TAIL_FIELD(note, text)));

struct blob {
	uint8_t key[2];
	uint8_t data[];
};
BRANT_MESSAGE(blob, 0x1003, BRANT_TAIL(blob, data),
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(blob, key), BRANT_TAIL_FIELD(blob, data)));

struct link {
	brant_ref to;
};
BRANT_MESSAGE(link, 0x1004, BRANT_FIELDS(BRANT_FIELD(link, to)));

BRANT_EMPTY_MESSAGE(ping, 0x1005);

static char answer[sizeof(brant_error)];

/** The payload as JSON, or the error. */
static const char *shown(const brant_message_type *type, const void *payload, size_t size)
{
	brant_error error;
	char *text = NULL;
	int rc = payload_to_json(type, payload, size, &text, &size, &error);

	REQUIRE(rc == -EINVAL || (rc == 0 && size == strlen(text)));
	snprintf(answer, sizeof(answer), "%s", rc ? error.text : text);
	free(text);
	return answer;
}

/** The text after a trip through a payload, or the error. */
static const char *echoed(const brant_message_type *type, const char *text)
{
	brant_error error;
	void *payload;
	size_t size;
	int rc = payload_from_json(type, text, strlen(text), &payload, &size, &error);

	if (rc < 0) {
		CHECK_EQUAL(rc, -EINVAL);
		return memcpy(answer, error.text, strlen(error.text) + 1);
	}
	shown(type, payload, size);
	free(payload);
	return answer;
}

/* JSON is written with ' for ", to be readable. */
static char *quoted(const char *text)
{
	char *copy = strdup(text);

	for (char *at = strchr(copy, '\''); at; at = strchr(at, '\''))
		*at = '"';
	return copy;
}

static void check_gives(const brant_message_type *type, const char *given, const char *part)
{
	char *text = quoted(given);
	char *wanted = quoted(part);

	if (!strstr(echoed(type, text), wanted))
		CHECK_TEXT(answer, wanted);
	CU_PASS();
	free(wanted);
	free(text);
}

#define CHECK_GIVES(tag, given, part) check_gives(&brant_type_##tag, given, part)
#define CHECK_KEPT(tag, text) CHECK_GIVES(tag, text, text)

TEST(fields_land_in_their_members_and_missing_ones_are_zero)
{
	static const char text[] = "{\"wide\": -5, \"tiny\": -1, \"port\": 8e1}";
	const struct whole *whole;
	void *payload;
	size_t size;

	REQUIRE(!payload_from_json(&brant_type_whole, text, strlen(text), &payload, &size, NULL));
	whole = payload;
	CHECK_EQUAL(size, sizeof(*whole));
	CU_ASSERT(whole->tiny == -1 && whole->port == 80 && whole->wide == -5 && !whole->huge);
	free(payload);
	CHECK_KEPT(ping, "{}");
}

TEST(integers_keep_their_whole_range)
{
	CHECK_KEPT(whole, "{'tiny':-128,'port':0,'wide':-9223372036854775808,"
			  "'huge':9223372036854775807}");
	CHECK_KEPT(whole, "{'tiny':127,'port':65535,'wide':9223372036854775807,"
			  "'huge':'18446744073709551615'}");
}

TEST(integers_that_do_not_fit_are_refused)
{
	CHECK_GIVES(whole, "{'tiny':128}", "tiny of type whole wants a whole number from -128 to");
	CHECK_GIVES(whole, "{'tiny':-129}", "from -128 to 127");
	CHECK_GIVES(whole, "{'port':-1}", "from 0 to 65535");
	CHECK_GIVES(whole, "{'port':1.5}", "a whole number");
	CHECK_GIVES(whole, "{'port':null}", "a whole number");
	CHECK_GIVES(whole, "{'port':' 1'}", "a whole number");
	CHECK_GIVES(whole, "{'wide':9007199254740993.0}", "a whole number");
	CHECK_GIVES(whole, "{'huge':'18446744073709551616'}", "to 18446744073709551615");
	CHECK_GIVES(whole, "{'huge':18446744073709551615}", "in quotes");
}

TEST(floats_are_short_and_may_be_infinite)
{
	CHECK_KEPT(reals, "{'narrow':0.1,'rest':[0.1,-0.0,1e300,'NaN','Infinity','-Infinity']}");
	CHECK_KEPT(reals, "{'narrow':3.4028235e38,'rest':[]}");
	CHECK_GIVES(reals, "{'narrow':1e39}", "a number from");
	CHECK_GIVES(reals, "{'rest':[1,'2']}", "at index 1");
	CHECK_GIVES(reals, "{'rest':1}", "wants an array");
}

TEST(text_fills_an_array_or_a_tail)
{
	CHECK_KEPT(note, "{'tag':'full','flags':[false,true],'text':'é\\n\\u0000!'}");
	CHECK_GIVES(note, "{'flags':[true]}", "{'tag':'','flags':[true,false],'text':''}");
	CHECK_GIVES(note, "{'tag':'ééé'}", "up to 4 bytes");
	CHECK_GIVES(note, "{'tag':'a\\u0000'}", "without \\u0000");
	CHECK_GIVES(note, "{'text':7}", "wants a string");
	CHECK_GIVES(note, "{'flags':[true,true,true]}", "up to 2 values");
	CHECK_GIVES(note, "{'flags':[1]}", "true or false");
}

TEST(bytes_that_no_sender_should_make_are_still_shown)
{
	CHECK_TEXT(shown(&brant_type_note, "a\xc3\0z\x02\0\xff", 7),
		   "{\"tag\":\"a\uFFFD\",\"flags\":[true,false],\"text\":\"\uFFFD\"}");
}

TEST(bytes_are_base64)
{
	CHECK_TEXT(shown(&brant_type_blob, "\xff\0goose", 7),
		   "{\"key\":\"/wA=\",\"data\":\"Z29vc2U=\"}");
	CHECK_GIVES(blob, "{'key':'/w=='}", "{'key':'/wA=','data':''}");
	CHECK_GIVES(blob, "{'key':'AAAA'}", "up to 2 bytes");
	CHECK_GIVES(blob, "{'data':'Z29vc2U'}", "base64");
	CHECK_GIVES(blob, "{'data':'Zw==Zw=='}", "base64");
	CHECK_GIVES(blob, "{'data':'===='}", "base64");
	CHECK_GIVES(blob, "{'data':'a*b '}", "base64");
}

TEST(a_ref_is_a_string)
{
	CHECK_TEXT(shown(&brant_type_link, &(struct link){ { 0xabc, 64 } }, sizeof(struct link)),
		   "{\"to\":\"0000000000000abc-0000000000000040\"}");
	CHECK_KEPT(link, "{'to':'ffffffffffffffff-0123456789abcdef'}");
	CHECK_GIVES(link, "{'to':'ffffffffffffffff-0123456789abcdef0'}", "wants a ref");
	CHECK_GIVES(link, "{'to':'/user/a'}", "wants a ref");
}

TEST(a_wrong_shape_is_refused_by_name)
{
	brant_message_type bare = brant_type_link;

	CHECK_GIVES(blob, "{'k\\u001b':1}", "blob has no field 'k\\u001B'; it has key, data");
	CHECK_GIVES(blob, "{'key':'','key':''}", "given twice");
	CHECK_GIVES(blob, "[]", "wants a JSON object");
	CHECK_GIVES(blob, "{", "not JSON");
	CHECK_TEXT(shown(&brant_type_reals, "123456789", 9),
		   "a payload of 9 bytes does not fit type reals");
	bare.fields = NULL;
	check_gives(&bare, "{}", "has no JSON form");
	CU_ASSERT_PTR_NOT_NULL(strstr(shown(&bare, "", 0), "has no JSON form"));
}

/** Take a payload to JSON and back. The caller frees the result. */
static void *round_trip(const brant_message_type *type, const void *payload, size_t size)
{
	const char *text = shown(type, payload, size);
	size_t size_again;
	void *again;

	REQUIRE(payload_from_json(type, text, strlen(text), &again, &size_again, NULL) == 0);
	REQUIRE(size_again == size);
	return again;
}

TEST(random_payloads_come_back_the_same)
{
	unsigned seed = 1;

	for (int round = 0; round < 2000; round++) {
		const size_t reals_size = sizeof(struct reals) + sizeof(double);
		size_t blob_size = sizeof(struct blob) + round % 15;
		struct reals *sent = malloc(reals_size);
		struct reals *back;

		for (size_t i = 0; i < reals_size; i++)
			((unsigned char *)sent)[i] = rand_r(&seed);
		back = round_trip(&brant_type_blob, sent, blob_size);
		CU_ASSERT(memcmp((void *)back, (void *)sent, blob_size) == 0);
		free(back);
		back = round_trip(&brant_type_reals, sent, reals_size);
		CU_ASSERT(isnan(sent->narrow) ? isnan(back->narrow) : back->narrow == sent->narrow);
		CU_ASSERT(isnan(*sent->rest) ? isnan(*back->rest) : *back->rest == *sent->rest);
		free(back);
		free(sent);
	}
}
