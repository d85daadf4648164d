#include <stdlib.h>

#include "dataplane/link/neighbours.h"
#include "tests/support/suite.h"

#define PAYLOAD_BYTES 40
#define FRAME_BYTES (sizeof(struct frame_headers) + PAYLOAD_BYTES)
#define AT(field) offsetof(struct frame_headers, field)
#define ACCEPTED (-1)

static const struct station alice = {
	{ { 2, 0, 0, 0, 0, 1 } }, { 0x0a000001, 7000 }, 0xffffff00, 1, 1472
};
static const struct station bob = {
	{ { 2, 0, 0, 0, 0, 2 } }, { 0x0a000002, 8000 }, 0xffffff00, 2, 1472
};

static void write_frame(uint8_t *frame, size_t payload_bytes)
{
	struct frame_headers prepared;

	frame_prepare(&alice, 0, bob.address.ip, &bob.mac, &prepared);
	memset(frame_write_headers(&prepared, 8001, payload_bytes, frame), 'x', payload_bytes);
}

/* The textbook way, to check the quick one against. */
static void mend_checksum(uint8_t *frame)
{
	uint8_t *ip = frame + AT(ip);
	uint32_t sum = 0;

	ip[10] = ip[11] = 0;
	for (unsigned at = 0; at < (ip[0] & 0xfU) * 4; at += 2)
		sum += ip[at] << 8 | ip[at + 1];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	ip[10] = ~sum >> 8;
	ip[11] = ~sum;
}

/* Parse a copy of the exact size, so that a sanitizer sees any read past its end. */
static int verdict(const uint8_t *frame, size_t size)
{
	uint8_t *copy = malloc(MAX(size, 1));
	union frame_content content;
	enum frame_kind kind;

	REQUIRE(copy);
	kind = frame_parse(&bob, memcpy(copy, frame, size), size, &content);
	if (kind == FRAME_DATAGRAM)
		CU_ASSERT(content.queue < bob.queue_count &&
			  content.datagram.data + content.datagram.size <= copy + size);
	free(copy);
	return kind == FRAME_DROPPED ? (int)content.drop_reason : ACCEPTED;
}

TEST(a_frame_of_any_size_has_the_right_checksum_and_reads_back)
{
	uint8_t frame[1514], mended[sizeof(struct frame_headers)];
	union frame_content content;

	for (size_t size = 0; size <= bob.datagram_max_bytes; size++) {
		write_frame(frame, size);
		mend_checksum(memcpy(mended, frame, sizeof(mended)));
		CU_ASSERT(memcmp(frame, mended, sizeof(mended)) == 0);
		REQUIRE(frame_parse(&bob, frame, sizeof(frame), &content) == FRAME_DATAGRAM);
		CHECK_EQUAL(content.datagram.size, size);
	}
	CU_ASSERT(content.datagram.data == frame + sizeof(mended));
	CHECK_EQUAL(content.queue, 1);
	CHECK_EQUAL(content.datagram.from.ip, alice.address.ip);
	CHECK_EQUAL(content.datagram.from.port, 7000);
}

TEST(each_fault_has_its_counter)
{
	const struct {
		size_t at;
		uint8_t value;
		int verdict;
	} faults[] = {
		{ AT(ethernet.to) + 5, 9, LINK_NOT_OURS },
		{ AT(ethernet.type), 0x86, LINK_NOT_OURS },
		{ AT(ip.version_and_length), 0x65, LINK_MALFORMED },
		{ AT(ip.version_and_length), 0x44, LINK_MALFORMED },
		{ AT(ip.size) + 1, 19, LINK_MALFORMED },
		{ AT(ip.size) + 1, 27, LINK_MALFORMED },
		{ AT(ip.size) + 1, 200, LINK_MALFORMED },
		{ AT(ip.size), 6, LINK_OVERSIZED },
		{ AT(ip.fragment), 0x20, LINK_OVERSIZED },
		{ AT(ip.fragment) + 1, 1, LINK_OVERSIZED },
		{ AT(ip.protocol), IPPROTO_TCP, LINK_NOT_OURS },
		{ AT(ip.to) + 3, 9, LINK_NOT_OURS },
		{ AT(udp.to) + 1, 7999 & 0xff, LINK_NOT_OURS },
		{ AT(udp.to) + 1, 8002 & 0xff, LINK_NOT_OURS },
		{ AT(udp.size) + 1, 7, LINK_MALFORMED },
		{ AT(udp.size), 1, LINK_MALFORMED },
		{ AT(ip.hops), 1, ACCEPTED },
	};
	uint8_t frame[FRAME_BYTES];

	for (size_t i = 0; i < ARRAY_COUNT(faults); i++) {
		write_frame(frame, PAYLOAD_BYTES);
		frame[faults[i].at] = faults[i].value;
		mend_checksum(frame);
		CHECK_EQUAL(verdict(frame, sizeof(frame)), faults[i].verdict);
	}
	frame[AT(ip.checksum)] ^= 1;
	CHECK_EQUAL(verdict(frame, sizeof(frame)), LINK_MALFORMED);
}

TEST(a_frame_cut_anywhere_is_malformed)
{
	uint8_t frame[FRAME_BYTES];

	write_frame(frame, PAYLOAD_BYTES);
	for (size_t size = 0; size < sizeof(frame); size++)
		CHECK_EQUAL(verdict(frame, size), LINK_MALFORMED);
	frame_write_arp(&alice, bob.address.ip, NULL, frame);
	for (size_t size = 0; size < 42; size++)
		CHECK_EQUAL(verdict(frame, size), LINK_MALFORMED);
}

TEST(ip_options_are_skipped)
{
	uint8_t frame[FRAME_BYTES + 4];
	union frame_content content;

	write_frame(frame, PAYLOAD_BYTES);
	memmove(frame + AT(udp) + 4, frame + AT(udp), FRAME_BYTES - AT(udp));
	memset(frame + AT(udp), 1, 4);
	frame[AT(ip.version_and_length)]++;
	frame[AT(ip.size) + 1] += 4;
	mend_checksum(frame);
	REQUIRE(frame_parse(&bob, frame, sizeof(frame), &content) == FRAME_DATAGRAM);
	CU_ASSERT(content.datagram.data == frame + sizeof(frame) - PAYLOAD_BYTES);
}

TEST(randomly_damaged_frames_are_read_within_their_bounds)
{
	unsigned seed = 2, accepted = 0;
	uint8_t frame[FRAME_BYTES];

	for (unsigned round = 0; round < 200000; round++) {
		write_frame(frame, PAYLOAD_BYTES);
		if (round % 4 == 0)
			frame_write_arp(&alice, bob.address.ip, NULL, frame);
		for (int damage = rand_r(&seed) % 4; damage >= 0; damage--)
			frame[rand_r(&seed) % sizeof(struct frame_headers)] = rand_r(&seed);
		if (round % 2)
			mend_checksum(frame);
		accepted += verdict(frame, round % 3 ? sizeof(frame)
						     : rand_r(&seed) % sizeof(frame)) == ACCEPTED;
	}
	CU_ASSERT(accepted > 1000 && accepted < 100000);
}

TEST(arp_asks_answers_and_announces)
{
	uint8_t frame[ETH_ZLEN];
	union frame_content content;

	frame_write_arp(&alice, bob.address.ip, NULL, frame);
	REQUIRE(frame_parse(&bob, frame, sizeof(frame), &content) == FRAME_ARP);
	CU_ASSERT(content.arp.is_request && mac_equal(&content.arp.sender_mac, &alice.mac));
	frame_write_arp(&bob, content.arp.sender_ip, &content.arp.sender_mac, frame);
	REQUIRE(frame_parse(&alice, frame, sizeof(frame), &content) == FRAME_ARP);
	CU_ASSERT(!content.arp.is_request && mac_equal(&content.arp.sender_mac, &bob.mac));
	CHECK_EQUAL(content.arp.sender_ip, bob.address.ip);

	frame_write_arp(&alice, alice.address.ip, NULL, frame);
	CHECK_EQUAL(verdict(frame, sizeof(frame)), ACCEPTED);
	frame_write_arp(&bob, bob.address.ip, NULL, frame);
	CHECK_EQUAL(verdict(frame, sizeof(frame)), LINK_NOT_OURS);
	frame_write_arp(&alice, 0x0a000003, NULL, frame);
	CHECK_EQUAL(verdict(frame, sizeof(frame)), LINK_NOT_OURS);
}

TEST(a_neighbour_is_asked_for_sparingly_and_a_change_is_flagged)
{
	static struct neighbours cache;
	struct mac mac;

	CHECK_EQUAL(neighbours_find(&cache, 5, 1, &mac), NEIGHBOUR_ASK);
	CHECK_EQUAL(neighbours_find(&cache, 5, NEIGHBOUR_ASK_EVERY_NS, &mac), NEIGHBOUR_WAIT);
	CHECK_EQUAL(neighbours_find(&cache, 5, NEIGHBOUR_ASK_EVERY_NS + 1, &mac), NEIGHBOUR_ASK);
	neighbours_learn(&cache, 5, &alice.mac);
	neighbours_learn(&cache, 5, &alice.mac);
	CHECK_EQUAL(cache.version, 0);
	neighbours_learn(&cache, 5, &bob.mac);
	CHECK_EQUAL(cache.version, 1);
	REQUIRE(neighbours_find(&cache, 5, 0, &mac) == NEIGHBOUR_KNOWN);
	CU_ASSERT(mac_equal(&mac, &bob.mac));
	neighbours_forget_all(&cache);
	CHECK_EQUAL(neighbours_find(&cache, 5, 0, &mac), NEIGHBOUR_ASK);
}

TEST(a_neighbour_in_use_outlasts_a_crowd)
{
	static struct neighbours cache;
	struct mac mac;

	neighbours_learn(&cache, 1, &bob.mac);
	for (uint32_t ip = 2; ip < 10000; ip++) {
		neighbours_learn(&cache, ip, &alice.mac);
		REQUIRE(neighbours_find(&cache, 1, 0, &mac) == NEIGHBOUR_KNOWN);
	}
	CU_ASSERT(mac_equal(&mac, &bob.mac));
	CHECK_EQUAL(neighbours_find(&cache, 2, 0, &mac), NEIGHBOUR_ASK);
}
