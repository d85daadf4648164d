#include "remoting/wire/packet.h"

#define FLAG_KEY_PHASE 1
#define FLAG_PARTIAL_ACK 2

#define FRAME_HEAD_BYTES 4
#define FRAME_PADDING 0
#define FRAME_RANGES 1
#define RANGE_BYTES 4

_Static_assert(PACKET_OVERHEAD_BYTES + PACKET_FRAMES_MAX_BYTES <= REMOTING_DATAGRAM_MIN_BYTES,
	       "an acknowledgement must fit any link");

static uint8_t key_phase(uint64_t number)
{
	return (number >> PACKET_EPOCH_SHIFT) & FLAG_KEY_PHASE;
}

void packet_write_header(uint8_t *to, const struct packet_header *header)
{
	to[0] = WIRE_VERSION;
	to[1] = key_phase(header->number) | (header->ack_is_partial ? FLAG_PARTIAL_ACK : 0);
	to[2] = header->key_id;
	to[3] = header->lcore;
	store32(to + 4, header->session);
	store64(to + 8, header->number);
}

verdict packet_read_header(const uint8_t *from, size_t size, struct packet_header *header)
{
	if (size < PACKET_OVERHEAD_BYTES)
		return REMOTING_MALFORMED;
	if (from[0] != WIRE_VERSION)
		return REMOTING_WRONG_VERSION;
	*header = (struct packet_header){
		.ack_is_partial = from[1] & FLAG_PARTIAL_ACK,
		.key_id = from[2],
		.lcore = from[3],
		.session = load32(from + 4),
		.number = load64(from + 8),
	};
	return (from[1] & FLAG_KEY_PHASE) == key_phase(header->number) ? ACCEPTED
								       : REMOTING_MALFORMED;
}

void packet_write_preamble(uint8_t *to, const struct packet_body *body)
{
	store32(to, body->sequence);
	store32(to + 4, body->ack.next);
	store32(to + 8, body->ack.echo);
	store16(to + 12, body->ack.credit);
	store16(to + 14, body->record_bytes);
}

size_t packet_write_ranges(uint8_t *to, const struct ack *ack)
{
	uint8_t *range = to + FRAME_HEAD_BYTES;

	if (!ack->range_count)
		return 0;
	store16(to, FRAME_RANGES);
	store16(to + 2, ack->range_count * RANGE_BYTES);
	for (unsigned i = 0; i < ack->range_count; i++, range += RANGE_BYTES) {
		store16(range, ack->ranges[i].offset);
		store16(range + 2, ack->ranges[i].count);
	}
	return range - to;
}

static bool read_ranges(const uint8_t *from, size_t size, struct ack *ack)
{
	unsigned last_end = 0;

	if (size % RANGE_BYTES || size / RANGE_BYTES > PACKET_RANGES_MAX)
		return false;
	ack->range_count = size / RANGE_BYTES;
	for (unsigned i = 0; i < ack->range_count; i++, from += RANGE_BYTES) {
		struct ack_range range = { load16(from), load16(from + 2) };

		if (range.offset <= last_end || !range.count)
			return false;
		last_end = range.offset + range.count;
		ack->ranges[i] = range;
	}
	return true;
}

static bool read_frames(const uint8_t *from, size_t size, struct ack *ack)
{
	while (size >= FRAME_HEAD_BYTES && load16(from) != FRAME_PADDING) {
		size_t length = load16(from + 2);

		if (length > size - FRAME_HEAD_BYTES)
			return false;
		if (load16(from) == FRAME_RANGES &&
		    !read_ranges(from + FRAME_HEAD_BYTES, length, ack))
			return false;
		from += FRAME_HEAD_BYTES + length;
		size -= FRAME_HEAD_BYTES + length;
	}
	return true;
}

bool packet_read_body(const uint8_t *from, size_t size, struct packet_body *body)
{
	size_t frames_at;

	if (size < PACKET_PREAMBLE_BYTES)
		return false;
	body->sequence = load32(from);
	body->ack.next = load32(from + 4);
	body->ack.echo = load32(from + 8);
	body->ack.credit = load16(from + 12);
	body->ack.range_count = 0;
	body->record_bytes = load16(from + 14);
	frames_at = PACKET_PREAMBLE_BYTES + body->record_bytes;
	return body->ack.credit && body->record_bytes % 8 == 0 && frames_at <= size &&
	       read_frames(from + frames_at, size - frames_at, &body->ack);
}
