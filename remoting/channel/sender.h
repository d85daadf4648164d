/* The sending half of a channel: the segments that are not yet acknowledged, and which are lost. */
#ifndef REMOTING_CHANNEL_SENDER_H
#define REMOTING_CHANNEL_SENDER_H

#include <sys/queue.h>

#include "remoting/wire/packet.h"

/** The records of one datagram, kept until the peer has delivered them. */
struct segment {
	STAILQ_ENTRY(segment) in_window;
	uint64_t sent_ns;
	uint32_t sequence;
	uint32_t packet;   /* The low half of the number that it last went under. */
	uint16_t messages; /* Those that end in it. */
	uint16_t record_bytes;
	uint16_t body_bytes; /* With the preamble and the padding. */
	uint8_t sends;       /* Stops at 2. */
	bool is_due;         /* To be sent at the next chance. */
	bool is_held;        /* The peer has it, and waits for an earlier one. */
	alignas(16) uint8_t body[];
};

struct sender {
	struct pool *pool;
	size_t segment_bytes;      /* The most that one needs. */
	struct segment_page *page; /* Where the next goes. An idle sender has none. */
	STAILQ_HEAD(, segment) window;
	uint32_t oldest; /* The first sequence number in the window. */
	uint32_t next;
	unsigned credit;
	unsigned due_count;

	uint64_t rtt_ns; /* Smoothed; 0 before the first sample. */
	uint64_t rtt_spread_ns;
	uint64_t progress_ns; /* When the wait for news of the window began. */
	uint64_t probe_ns;    /* When that wait ends in a resend. */
	unsigned probes;      /* Since the last news. */
};

/** @p body_max_bytes is the room that each segment gets. */
void sender_open(struct sender *sender, struct pool *pool, size_t body_max_bytes, unsigned credit);
/** @return The messages that were never acknowledged. */
uint64_t sender_close(struct sender *sender);

/** Whether a new segment may be sent. */
bool sender_has_room(const struct sender *sender);
/** @return An empty segment for sender_add() or sender_discard(), or NULL over the budget. */
struct segment *sender_allocate(struct sender *sender);
void sender_discard(struct sender *sender, struct segment *segment);
/** Number a filled segment and put it in the window, where it is due. */
void sender_add(struct sender *sender, struct segment *segment, uint64_t now_ns);
/** A segment that was due went out. */
void sender_sent(struct sender *sender, struct segment *segment, uint64_t packet, uint64_t now_ns);

/** Whether @p ack speaks only of segments that exist. */
bool sender_can_accept(const struct sender *sender, const struct ack *ack);
/** Free what was delivered and make what was lost due. @return The messages delivered. */
uint64_t sender_acknowledge(struct sender *sender, const struct ack *ack, uint64_t now_ns);
/** Make the oldest segment due if nothing has been heard for too long. */
void sender_check_time(struct sender *sender, uint64_t now_ns);

static inline bool sender_is_idle(const struct sender *sender)
{
	return sender->oldest == sender->next;
}

#endif
