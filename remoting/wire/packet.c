#include "remoting/wire/packet.h"

#define FLAG_KEY_PHASE 1
#define FLAG_PARTIAL_ACK 2

#define FRAME_HEAD_BYTES 4
#define FRAME_PADDING 0
#define FRAME_RANGES 1
#define FRAME_DELAY 2
#define FRAME_SOUNDING 3
#define FRAME_SOUNDED 4
#define FRAME_SLICE 5
#define RANGE_BYTES 4

/* The length of the records is a multiple of 8, which leaves its low bits for flags. */
#define LENGTH_FLAGS 7
#define LENGTH_WANTS_ACK 1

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
	store16(to + 14, body->record_bytes | (body->wants_ack ? LENGTH_WANTS_ACK : 0));
}

static uint8_t *write_frame_head(uint8_t *to, uint16_t type, size_t length)
{
	store16(to, type);
	store16(to + 2, (uint16_t)length);
	return to + FRAME_HEAD_BYTES;
}

static size_t write_number(uint8_t *to, uint16_t type, uint32_t number)
{
	store32(write_frame_head(to, type, sizeof(number)), number);
	return FRAME_HEAD_BYTES + sizeof(number);
}

static size_t write_ranges(uint8_t *to, const struct ack *ack)
{
	uint8_t *range = write_frame_head(to, FRAME_RANGES, (size_t)ack->range_count * RANGE_BYTES);

	for (unsigned i = 0; i < ack->range_count; i++, range += RANGE_BYTES) {
		store16(range, ack->ranges[i].offset);
		store16(range + 2, ack->ranges[i].count);
	}
	return range - to;
}

size_t packet_write_ack(uint8_t *to, const struct ack *ack)
{
	size_t size = ack->range_count ? write_ranges(to, ack) : 0;

	if (ack->delay_ns != PACKET_DELAY_UNKNOWN)
		size += write_number(to + size, FRAME_DELAY, ack->delay_ns);
	if (ack->sounded_bytes)
		size += write_number(to + size, FRAME_SOUNDED, ack->sounded_bytes);
	return size;
}

size_t packet_write_slice(uint8_t *to, const struct slice *slice)
{
	size_t size = PACKET_SLICE_HEAD_BYTES + slice_bytes(slice);
	uint8_t *value = write_frame_head(to, FRAME_SLICE, size - FRAME_HEAD_BYTES);

	store16(value, slice->record_bytes);
	store16(value + 2, slice->index);
	memcpy(to + PACKET_SLICE_HEAD_BYTES, slice->bytes, slice_bytes(slice));
	return size;
}

void packet_write_sounding(uint8_t *to, size_t size)
{
	memset(write_frame_head(to, FRAME_SOUNDING, 0), 0, size - FRAME_HEAD_BYTES);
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

static bool read_number(const uint8_t *from, size_t size, uint32_t *number)
{
	if (size != sizeof(*number))
		return false;
	*number = load32(from);
	return true;
}

static bool read_slice(const uint8_t *from, size_t size, struct slice *slice)
{
	const size_t head_bytes = PACKET_SLICE_HEAD_BYTES - FRAME_HEAD_BYTES;

	if (size < head_bytes)
		return false;
	*slice = (struct slice){ from + head_bytes, load16(from + 2), load16(from) };
	return slice->record_bytes % 8 == 0 && slice->index < slice_count(slice->record_bytes) &&
	       size - head_bytes == slice_bytes(slice);
}

static bool read_frame(uint16_t type, const uint8_t *from, size_t size, struct packet_body *body)
{
	switch (type) {
	case FRAME_RANGES:
		return read_ranges(from, size, &body->ack);
	case FRAME_DELAY:
		return read_number(from, size, &body->ack.delay_ns);
	case FRAME_SOUNDING:
		body->is_sounding = true;
		return true;
	case FRAME_SOUNDED:
		return read_number(from, size, &body->ack.sounded_bytes);
	case FRAME_SLICE:
		return !body->record_bytes && read_slice(from, size, &body->slice);
	default:
		return true;
	}
}

static bool read_frames(const uint8_t *from, size_t size, struct packet_body *body)
{
	while (size >= FRAME_HEAD_BYTES && load16(from) != FRAME_PADDING) {
		size_t length = load16(from + 2);

		if (length > size - FRAME_HEAD_BYTES ||
		    !read_frame(load16(from), from + FRAME_HEAD_BYTES, length, body))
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
	body->ack.delay_ns = PACKET_DELAY_UNKNOWN;
	body->ack.sounded_bytes = 0;
	body->record_bytes = load16(from + 14) & ~LENGTH_FLAGS;
	body->wants_ack = load16(from + 14) & LENGTH_WANTS_ACK;
	body->is_sounding = false;
	body->slice.bytes = NULL;
	frames_at = PACKET_PREAMBLE_BYTES + body->record_bytes;
	return body->ack.credit && frames_at <= size &&
	       read_frames(from + frames_at, size - frames_at, body);
}
