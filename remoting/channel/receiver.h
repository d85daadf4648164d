/* The receiving half of a channel: it puts segments in order, and says what has arrived. */
#ifndef REMOTING_CHANNEL_RECEIVER_H
#define REMOTING_CHANNEL_RECEIVER_H

#include <sys/queue.h>

#include "remoting/wire/packet.h"
#include "remoting/wire/unpack.h"

/** A segment that came early. */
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
	unsigned unacknowledged;
	uint64_t echo;
	uint64_t ack_due_ns;
};

void receiver_open(struct receiver *receiver, struct pool *pool, uint16_t credit);
void receiver_close(struct receiver *receiver);

/** Note that packet number @p packet brought a segment, which is now owed an answer. */
void receiver_note(struct receiver *receiver, uint64_t packet, uint32_t sequence, uint64_t now_ns);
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
/** The description went out. */
void receiver_acknowledged(struct receiver *receiver);

static inline bool receiver_has_gaps(const struct receiver *receiver)
{
	return !TAILQ_EMPTY(&receiver->held);
}

#endif
