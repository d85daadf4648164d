/* The text of Socket.IO packets. */
#include <stdio.h>
#include <stdlib.h>

#include "remoting/edge/push/packets.h"
#include "tests/support/suite.h"

#define HOLDER(number) "{\"_placeholder\":true,\"num\":" #number "}"

/* From a block of the exact size, so that a sanitizer sees a read past it. */
static const char *reading_of(const char *text)
{
	static char reading[4096];
	size_t size = strlen(text);
	char *copy = malloc(size ?: 1);
	struct packet packet;
	const char *fault;

	REQUIRE(copy);
	for (size_t i = 0; i < size; i++)
		copy[i] = text[i];
	fault = packet_parse(copy, size, &packet);
	if (!fault)
		snprintf(reading, sizeof(reading), "%d %u %.*s %lld %.*s", packet.type,
			 packet.attachments, (int)packet.space_size, packet.space,
			 (long long)packet.id, (int)packet.data.size, packet.data.text ?: "");
	free(copy);
	return fault ?: reading;
}

static void check_fault(const char *const *texts, const char *fault)
{
	for (; *texts; texts++)
		CHECK_TEXT(reading_of(*texts), fault);
}

#define CHECK_FAULT(fault, ...) check_fault((const char *const[]){ __VA_ARGS__, NULL }, fault)

TEST(each_part_of_a_packet_is_read)
{
	CHECK_TEXT(reading_of("0"), "0 0 / -1 ");
	CHECK_TEXT(reading_of("0/a"), "0 0 /a -1 ");
	CHECK_TEXT(reading_of("0/a,{\"b\":1}"), "0 0 /a -1 {\"b\":1}");
	CHECK_TEXT(reading_of("1/,"), "1 0 / -1 ");
	CHECK_TEXT(reading_of("2[\"a,b\"]"), "2 0 / -1 [\"a,b\"]");
	CHECK_TEXT(reading_of("20 [ -7 ] "), "2 0 / 0 [ -7 ]");
	CHECK_TEXT(reading_of("3/9,9007199254740991[]"), "3 0 /9 9007199254740991 []");
	CHECK_TEXT(reading_of("564-/a,4[1," HOLDER(63) "]"), "2 64 /a 4 [1," HOLDER(63) "]");
	CHECK_TEXT(reading_of("61-5[" HOLDER(0) "]"), "3 1 / 5 [" HOLDER(0) "]");
}

TEST(a_wrong_packet_is_refused_with_its_cause)
{
	CHECK_FAULT("a client sends no Socket.IO packet of that type", "", "7", "/", "4{}");
	CHECK_FAULT("a binary packet must count its attachments", "5", "5-[1]", "51[1]", "5-1-[1]");
	CHECK_FAULT("a packet has at most 64 attachments", "565-[1]", "618446744073709551617-1[]");
	CHECK_FAULT("the acknowledgement id is too large", "39007199254740992[]",
		    "218446744073709551617[1]");
	CHECK_FAULT("the payload is not JSON", "0 ", "2[1", "2[1]x", "2x[1]", "2-1[1]");
	CHECK_FAULT("the auth payload must be an object", "0[]", "0\"a\"", "0null");
	CHECK_FAULT("a DISCONNECT has no payload", "1{}");
	CHECK_FAULT("the payload must be an array", "2", "21", "2{}", "31", "2/a[1]");
	CHECK_FAULT("an ACK needs an id", "3[]");
	CHECK_FAULT("an event begins with its name, a string or a number", "2[]", "2[null]",
		    "2[[1]]");
}

TEST(a_placeholder_is_found_at_any_depth_and_in_any_spelling)
{
	CHECK_FAULT("a placeholder names no attachment", "51-[1," HOLDER(1) "]",
		    "51-[1," HOLDER(-1) "]", "51-[1," HOLDER(0.5) "]", "51-[1," HOLDER("0") "]",
		    "51-[1,{\"a\":[[" HOLDER(1) "]]}]", "51-[1,{\"\\u005fplaceholder\" : true}]",
		    "51-[1,{\"num\":0,\"_placeholder\":true,\"num\":1}]",
		    "51-[1,{\"_placeholder\":true,\"a\":{\"num\":0}}]");
	CHECK_TEXT(reading_of("51-[\"{\\\"_placeholder\\\":true}\",{\"_placeholder\":false}]"),
		   "2 1 / -1 [\"{\\\"_placeholder\\\":true}\",{\"_placeholder\":false}]");
}

TEST(the_longest_head_fits_and_is_read_back)
{
	char space[BRANT_PUSH_NAMESPACE_MAX + 1], text[PACKET_HEAD_MAX + 8];
	struct packet packet = { PACKET_ACK, BRANT_PUSH_ATTACHMENTS_MAX, space, sizeof(space) - 1,
				 .id = PACKET_ID_MAX },
		      again;
	size_t size;

	memset(space, '/', sizeof(space));
	size = packet_print_head(&packet, text);
	REQUIRE(size <= PACKET_HEAD_MAX && !memcmp(text, "4664-//", 7));
	memcpy(text + size, "[]", 3);
	REQUIRE(!packet_parse(text + 1, size + 1, &again));
	CHECK_EQUAL(again.id, PACKET_ID_MAX);
	CHECK_EQUAL(again.space_size, packet.space_size);
	packet.space_size++;
	memcpy(text + packet_print_head(&packet, text), "[]", 3);
	CHECK_TEXT(reading_of(text + 1), "a namespace has at most 100 bytes");
}

TEST(base64_goes_there_and_back_and_is_strict)
{
	static const char *const wrong[] = {
		"A",        "AAA",  "A===", "====",     "AA=A",
		"AA==AAAA", "AA-_", " AAA", "    AAAA", "AAAA\n\n\n\n"
	};
	char text[16], back[16];

	for (size_t size = 0; size <= 7; size++) {
		base64_encode("\xff\x00\xfe\x01\x80\x1e\x7f", size, text);
		CHECK_EQUAL(strlen(text), base64_size(size));
		CHECK_EQUAL(base64_decode(text, strlen(text), back), size);
		CHECK_EQUAL(memcmp(back, "\xff\x00\xfe\x01\x80\x1e\x7f", size), 0);
	}
	CHECK_TEXT(text, "/wD+AYAefw==");
	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		CHECK_EQUAL(base64_decode(wrong[i], strlen(wrong[i]), back), -1);
}

TEST(only_whole_and_shortest_utf8_passes)
{
	static const char *const wrong[] = {
		"\x80",         "\xc1\xbf",         "\xe2\x82",         "\xe0\x9f\xbf",
		"\xed\xa0\x80", "\xf4\x90\x80\x80", "\xf8\x88\x80\x80", "\xc3("
	};
	static const char right[] = "a\0\xc2\x80\xed\x9f\xbf\xee\x80\x80\xf4\x8f\xbf\xbf";

	REQUIRE(packet_is_utf8(right, sizeof(right) - 1));
	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		CHECK_EQUAL(packet_is_utf8(wrong[i], strlen(wrong[i])), false);
}
