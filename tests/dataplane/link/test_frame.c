#include <stdlib.h>

#include "dataplane/link/neighbours.h"
#include "tests/support/suite.h"

#define PAYLOAD_BYTES 40
#define FRAME_BYTES (sizeof(struct frame_headers) + PAYLOAD_BYTES)
#define AT(field) offsetof(struct frame_headers, field)
#define ACCEPTED (-1)

static const struct station alice = {
	{ { 2, 0, 0, 0, 0, 1 } }, { 0x0a000001, 7000 }, 0xffffff00, 1, 1472, 0
};
static const struct station bob = {
	{ { 2, 0, 0, 0, 0, 2 } }, { 0x0a000002, 8000 }, 0xffffff00, 2, 1472, 0
};

static void write_frame(uint8_t *frame, size_t payload_bytes)
{
	struct frame_headers prepared;

	frame_prepare(&alice, 0, bob.address.ip, &bob.mac, &prepared);
	memset(frame_write_headers(&prepared, 8001, payload_bytes, frame), 'x', payload_bytes);
}

/* The textbook way, to check the quick one against. */
static void write_checksum(uint8_t *bytes, size_t size, size_t field_at)
{
	uint32_t sum = 0;

	bytes[field_at] = bytes[field_at + 1] = 0;
	for (size_t at = 0; at < size; at++)
		sum += bytes[at] << (at % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	bytes[field_at] = ~sum >> 8;
	bytes[field_at + 1] = ~sum;
}

static void mend_checksum(uint8_t *frame)
{
	write_checksum(frame + AT(ip), (frame[AT(ip)] & 0xf) * sizeof(uint32_t),
		       offsetof(struct ipv4_header, checksum));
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
	frame_write_arp_request(&alice, bob.address.ip, NULL, frame);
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
			frame_write_arp_request(&alice, bob.address.ip, NULL, frame);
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

	frame_write_arp_request(&alice, bob.address.ip, NULL, frame);
	REQUIRE(frame_parse(&bob, frame, sizeof(frame), &content) == FRAME_ARP);
	CU_ASSERT(content.arp.is_request && mac_equal(&content.arp.sender_mac, &alice.mac));
	frame_write_arp_reply(&bob, &content.arp, frame);
	REQUIRE(frame_parse(&alice, frame, sizeof(frame), &content) == FRAME_ARP);
	CU_ASSERT(!content.arp.is_request && mac_equal(&content.arp.sender_mac, &bob.mac));
	CHECK_EQUAL(content.arp.sender_ip, bob.address.ip);

	frame_write_arp_request(&alice, alice.address.ip, NULL, frame);
	CHECK_EQUAL(verdict(frame, sizeof(frame)), ACCEPTED);
	frame_write_arp_request(&bob, bob.address.ip, NULL, frame);
	CHECK_EQUAL(verdict(frame, sizeof(frame)), LINK_NOT_OURS);
	frame_write_arp_request(&alice, 0x0a000003, NULL, frame);
	CHECK_EQUAL(verdict(frame, sizeof(frame)), LINK_NOT_OURS);
}

TEST(a_tagged_frame_belongs_to_its_vlan_alone)
{
	struct station sender = alice, receiver = bob;
	uint8_t frame[FRAME_TAG_BYTES + FRAME_BYTES];
	union frame_content content;

	sender.vlan = receiver.vlan = 0x123;
	write_frame(frame + FRAME_TAG_BYTES, PAYLOAD_BYTES);
	CHECK_EQUAL(frame_parse(&receiver, frame + FRAME_TAG_BYTES, FRAME_BYTES, &content),
		    FRAME_DROPPED);
	frame_add_tag(&sender, frame + FRAME_TAG_BYTES);
	CU_ASSERT(memcmp(frame + AT(ethernet.type), "\x81\x00\x01\x23\x08\x00", 6) == 0);
	frame[AT(ip)] |= 0xe0; /* A switch may set the priority. */
	REQUIRE(frame_parse(&receiver, frame, sizeof(frame), &content) == FRAME_DATAGRAM);
	CHECK_EQUAL(content.datagram.size, PAYLOAD_BYTES);
	CHECK_EQUAL(verdict(frame, sizeof(frame)), LINK_NOT_OURS);
	CHECK_EQUAL(verdict(frame, ETHER_HDR_LEN + FRAME_TAG_BYTES - 1), LINK_MALFORMED);
	frame[AT(ip)] = 0xe0;
	frame[AT(ip) + 1] = 0; /* Such a tag holds only a priority. */
	CHECK_EQUAL(verdict(frame, sizeof(frame)), ACCEPTED);
}

/* From Alice to Bob. @return The frame's size. */
static size_t write_icmp(uint8_t *frame, const uint8_t *message, size_t size)
{
	write_frame(frame, 0);
	frame[AT(ip.protocol)] = IPPROTO_ICMP;
	frame[AT(ip.size) + 1] = sizeof(struct ipv4_header) + size;
	mend_checksum(frame);
	write_checksum(memcpy(frame + AT(udp), message, size), size, 2);
	return AT(udp) + size;
}

TEST(an_echo_of_any_size_is_answered_unless_it_is_damaged)
{
	uint8_t message[64] = "\x08\0\0\0idsq and some text", frame[128], reply[128];
	union frame_content content;

	for (size_t size = 8; size <= sizeof(message); size++) {
		size_t frame_size = write_icmp(frame, message, size);

		REQUIRE(frame_parse(&bob, frame, frame_size, &content) == FRAME_ECHO_REQUEST);
		frame_write_echo_reply(&bob, &content.echo, reply);
		frame[AT(udp)] = 0;
		CHECK_EQUAL(verdict(frame, frame_size), LINK_MALFORMED);
		write_checksum(frame + AT(udp), size, 2);
		CU_ASSERT(memcmp(frame + AT(udp), reply + AT(udp), size) == 0);
		/* Intact, but a reply gets no reply. */
		REQUIRE(frame_parse(&alice, reply, frame_size, &content) == FRAME_DROPPED);
		CHECK_EQUAL(content.drop_reason, LINK_NOT_OURS);
	}
}

TEST(word_of_a_narrow_path_must_quote_one_of_our_datagrams)
{
	uint8_t message[8 + LINK_IP_UDP_HEADER_BYTES] = { 3, 4, [6] = 1400 >> 8, 1400 & 0xff };
	union frame_content content;
	struct frame_headers quoted;
	uint8_t frame[128];

	frame_prepare(&bob, 1, 0x0b000001, &alice.mac, &quoted);
	memcpy(message + 8, (uint8_t *)&quoted + AT(ip), LINK_IP_UDP_HEADER_BYTES);
	REQUIRE(frame_parse(&bob, frame, write_icmp(frame, message, sizeof(message)), &content) ==
		FRAME_NARROW_PATH);
	CU_ASSERT(content.narrow.mtu_bytes == 1400 && content.narrow.to.ip == 0x0b000001);
	for (size_t size = 4; size < sizeof(message); size++)
		CHECK_EQUAL(verdict(frame, write_icmp(frame, message, size)), LINK_MALFORMED);
	message[8 + sizeof(struct ipv4_header)]++;
	CHECK_EQUAL(verdict(frame, write_icmp(frame, message, sizeof(message))), LINK_NOT_OURS);
}

static void check_neighbour(struct neighbours *cache, uint32_t ip, uint64_t at_ns,
			    const struct mac *mac, enum neighbour_question question)
{
	struct neighbour_answer answer = neighbours_find(cache, ip, at_ns);

	CU_ASSERT(mac ? answer.is_known && mac_equal(&answer.mac, mac) : !answer.is_known);
	CHECK_EQUAL(answer.question, question);
}

TEST(a_neighbour_is_asked_for_sparingly_and_a_change_is_flagged)
{
	static struct neighbours cache;

	check_neighbour(&cache, 5, 1, NULL, NEIGHBOUR_ASK_EVERYONE);
	check_neighbour(&cache, 5, NEIGHBOUR_ASK_EVERY_NS, NULL, NEIGHBOUR_ASK_NOBODY);
	check_neighbour(&cache, 5, NEIGHBOUR_ASK_EVERY_NS + 1, NULL, NEIGHBOUR_ASK_EVERYONE);
	neighbours_learn(&cache, 5, &alice.mac, 0);
	neighbours_learn(&cache, 5, &alice.mac, 0);
	CHECK_EQUAL(cache.version, 0);
	neighbours_learn(&cache, 5, &bob.mac, 0);
	CHECK_EQUAL(cache.version, 1);
	check_neighbour(&cache, 5, 0, &bob.mac, NEIGHBOUR_ASK_NOBODY);
	neighbours_forget_all(&cache);
	check_neighbour(&cache, 5, 0, NULL, NEIGHBOUR_ASK_EVERYONE);
}

TEST(a_silent_neighbour_is_asked_directly_then_widely_and_then_expires)
{
	static struct neighbours cache;

	neighbours_learn(&cache, 5, &bob.mac, 0);
	check_neighbour(&cache, 5, NEIGHBOUR_REFRESH_NS - 1, &bob.mac, NEIGHBOUR_ASK_NOBODY);
	check_neighbour(&cache, 5, NEIGHBOUR_REFRESH_NS, &bob.mac, NEIGHBOUR_ASK_DIRECTLY);
	check_neighbour(&cache, 5, 2 * NEIGHBOUR_REFRESH_NS, &bob.mac, NEIGHBOUR_ASK_EVERYONE);
	check_neighbour(&cache, 5, NEIGHBOUR_EXPIRY_NS, NULL, NEIGHBOUR_ASK_EVERYONE);
}

TEST(a_neighbour_in_use_outlasts_a_crowd)
{
	static struct neighbours cache;

	neighbours_learn(&cache, 1, &bob.mac, 0);
	for (uint32_t ip = 2; ip < 10000; ip++) {
		neighbours_learn(&cache, ip, &alice.mac, 0);
		check_neighbour(&cache, 1, 0, &bob.mac, NEIGHBOUR_ASK_NOBODY);
	}
	check_neighbour(&cache, 2, 0, NULL, NEIGHBOUR_ASK_EVERYONE);
}
