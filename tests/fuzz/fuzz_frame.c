/* Ethernet frames, as a DPDK port receives them. */
#include "dataplane/link/frame.h"
#include "tests/fuzz/fuzz.h"

/* Random bytes would almost never pass the checksum, and so never reach what follows it. */
static void mend_checksum(uint8_t *bytes, size_t size, size_t checksum_at)
{
	uint32_t sum = 0;

	if (size < checksum_at + 2)
		return;
	bytes[checksum_at] = bytes[checksum_at + 1] = 0;
	for (size_t i = 0; i < size; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	bytes[checksum_at] = ~sum >> 8;
	bytes[checksum_at + 1] = ~sum;
}

static void mend_packet(uint8_t *packet, size_t size)
{
	size_t header_bytes = MIN(size, (size_t)4 * (packet[0] & 0xf));

	mend_checksum(packet, header_bytes, offsetof(struct ipv4_header, checksum));
	if (header_bytes >= sizeof(struct ipv4_header) &&
	    packet[offsetof(struct ipv4_header, protocol)] == IPPROTO_ICMP)
		mend_checksum(packet + header_bytes, size - header_bytes, 2);
}

static void check_answer(const struct station *station, const struct echo_request *request)
{
	uint8_t *reply = malloc(frame_echo_reply_size(request));

	frame_write_echo_reply(station, request, reply);
	free(reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	unsigned choices = fuzz_number(&input, 1);
	const struct station station = { .mac = { { 2, 0, 0, 0, 0, 1 } },
					 .address = { 0x0a000001, 7000 },
					 .netmask = 0xffffff00,
					 .queue_count = 4,
					 .datagram_max_bytes = 548,
					 .vlan = choices & 1 ? 5 : 0 };
	size_t packet_at = ETHER_HDR_LEN + (station.vlan ? FRAME_TAG_BYTES : 0);
	uint8_t *frame = memcpy(malloc(MAX(input.size, 1)), input.data, input.size);
	union frame_content content;
	enum frame_kind kind;

	if (choices & 2 && input.size > packet_at)
		mend_packet(frame + packet_at, input.size - packet_at);
	kind = frame_parse(&station, frame, input.size, &content);
	if (kind == FRAME_DATAGRAM) {
		FUZZ_CHECK(content.queue < station.queue_count);
		FUZZ_CHECK(content.datagram.size <= station.datagram_max_bytes);
		FUZZ_CHECK(content.datagram.data + content.datagram.size <= frame + input.size);
	} else if (kind == FRAME_ECHO_REQUEST) {
		check_answer(&station, &content.echo);
	}
	free(frame);
	return 0;
}
