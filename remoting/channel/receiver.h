/* The receiving half of a channel: it puts segments in order, and says what has arrived. */
#ifndef REMOTING_CHANNEL_RECEIVER_H
#define REMOTING_CHANNEL_RECEIVER_H

#include <sys/queue.h>

#include "remoting/wire/packet.h"
#include "remoting/wire/unpack.h"

/* Held segments have left the link's buffer, so they earn credit, up to this many times as much. */
#define RECEIVER_CREDIT_STRETCH 4

/** A segment that came early, or in slices. */
struct held_segment {
	TAILQ_ENTRY(held_segment) in_order;
	uint32_t sequence;
	uint32_t size;
	uint8_t headroom[UNPACK_HEADROOM_BYTES];
	alignas(8) uint8_t records[];
};

struct receiver {
	struct pool *pool;
	TAILQ_HEAD(held_list, held_segment) held;
	uint32_t next;
	uint16_t credit;
	unsigned held_count;
	unsigned unacknowledged;
	unsigned urgent_left; /* Segments that are still answered at once, after a new gap. */
	uint64_t echo;
	uint64_t echo_since_ns; /* It had not reached the node before this. */
	uint64_t ack_due_ns;
	uint32_t sounded_bytes;
	uint32_t missing_slices; /* A bit for each. */
	struct held_segment *sliced;
};

void receiver_open(struct receiver *receiver, struct pool *pool, uint16_t credit);
void receiver_close(struct receiver *receiver);

/** Note that packet number @p packet brought a segment, which is now owed an answer. */
void receiver_note(struct receiver *receiver, uint64_t packet, const struct packet_body *body,
		   uint64_t since_ns, uint64_t now_ns);
/** Owe an answer to a sounding of @p bytes. */
void receiver_note_sounding(struct receiver *receiver, size_t bytes, uint64_t now_ns);
/** Add a slice of the next segment. @return That segment once it is whole, until it advances. */
struct held_segment *receiver_join(struct receiver *receiver, uint32_t sequence,
				   const struct slice *slice);
/** Keep a copy of a segment that is not the next. */
verdict receiver_hold(struct receiver *receiver, uint32_t sequence, const uint8_t *records,
		      size_t size);
/**
 * The next segment was delivered.
 * @return The one after it, for receiver_release() once delivered, or NULL if it is not here.
 */
struct held_segment *receiver_advance(struct receiver *receiver);
void receiver_release(struct receiver *receiver, struct held_segment *segment);

/** Describe what has arrived, in at most @p ranges_max ranges. */
void receiver_describe(const struct receiver *receiver, struct ack *ack, unsigned ranges_max);
/** Add what only an acknowledgement that goes alone has room for. It is said once. */
void receiver_describe_alone(struct receiver *receiver, struct ack *ack, uint64_t now_ns);
/** The description went out. */
void receiver_acknowledged(struct receiver *receiver);

static inline bool receiver_has_gaps(const struct receiver *receiver)
{
	return !TAILQ_EMPTY(&receiver->held);
}

#endif
