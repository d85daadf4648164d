/* A channel's datagram: a header, then a sealed body of a preamble, records and frames. */
#ifndef REMOTING_WIRE_PACKET_H
#define REMOTING_WIRE_PACKET_H

#include "remoting/counters.h"
#include "remoting/crypto/aead.h"
#include "remoting/wire/bytes.h"

#define PACKET_HEADER_BYTES 16
#define PACKET_PREAMBLE_BYTES 16
#define PACKET_OVERHEAD_BYTES (PACKET_HEADER_BYTES + PACKET_PREAMBLE_BYTES + AEAD_TAG_BYTES)
#define PACKET_MAX_BYTES 9216
#define PACKET_EPOCH_SHIFT 23 /* One key seals 2^23 packets. */
#define PACKET_RANGES_MAX 108
#define PACKET_FRAMES_MAX_BYTES (4 + 4 * PACKET_RANGES_MAX + 8 + 8) /* Of an acknowledgement. */
#define PACKET_SLICE_BYTES 448
#define PACKET_SLICE_HEAD_BYTES 8
#define PACKET_DELAY_UNKNOWN UINT32_MAX

struct packet_header {
	uint64_t number;
	uint32_t session;
	uint8_t key_id;
	uint8_t lcore;       /* The sender's. */
	bool ack_is_partial; /* The sender holds segments past the last range that it lists. */
};

struct ack_range {
	uint16_t offset; /* From `next`. */
	uint16_t count;
};

struct ack {
	uint32_t next;   /* Every segment before this one was delivered. */
	uint32_t echo;   /* The low half of the highest packet number that brought a segment. */
	uint16_t credit; /* How many segments may be sent, counting from `next`. */
	bool is_partial;
	uint32_t delay_ns;      /* The most that can have passed since `echo` reached the node. */
	uint32_t sounded_bytes; /* The largest sounding since the last answer, or 0. */
	unsigned range_count;
	struct ack_range ranges[PACKET_RANGES_MAX]; /* Held out of order. Ascending. */
};

/** A part of a segment that is too long for the path. */
struct slice {
	const uint8_t *bytes; /* NULL if there is none. */
	uint16_t index;
	uint16_t record_bytes; /* Of the whole segment. */
};

struct packet_body {
	uint32_t sequence;
	uint16_t record_bytes; /* 0 if the packet brings no segment. */
	bool wants_ack;        /* At once. */
	bool is_sounding;
	struct slice slice;
	struct ack ack;
};

void packet_write_header(uint8_t *to, const struct packet_header *header);
verdict packet_read_header(const uint8_t *from, size_t size, struct packet_header *header);

void packet_write_preamble(uint8_t *to, const struct packet_body *body);
/** Write the frames for what the preamble leaves out of @p ack. @return Their length. */
size_t packet_write_ack(uint8_t *to, const struct ack *ack);
size_t packet_write_slice(uint8_t *to, const struct slice *slice);
/** Write the frame of a sounding, and padding up to @p size bytes. */
void packet_write_sounding(uint8_t *to, size_t size);
/** Read the preamble and the frames, all but `ack.is_partial`. @return false if malformed. */
bool packet_read_body(const uint8_t *from, size_t size, struct packet_body *body);

static inline unsigned slice_count(size_t record_bytes)
{
	return (record_bytes + PACKET_SLICE_BYTES - 1) / PACKET_SLICE_BYTES;
}

static inline size_t slice_bytes(const struct slice *slice)
{
	return MIN(slice->record_bytes - slice->index * PACKET_SLICE_BYTES, PACKET_SLICE_BYTES);
}

/** Whether @p a comes before @p b, among numbers that wrap. */
static inline bool serial_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

#endif
