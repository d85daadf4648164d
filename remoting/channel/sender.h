/* The sending half of a channel: the segments that are not yet acknowledged, and which are lost. */
#ifndef REMOTING_CHANNEL_SENDER_H
#define REMOTING_CHANNEL_SENDER_H

#include <sys/queue.h>

#include "remoting/channel/congestion.h"
#include "remoting/wire/packet.h"

enum segment_state {
	SEGMENT_DUE, /* To be sent at the next chance. */
	SEGMENT_FLYING,
	SEGMENT_OVERTAKEN, /* Flying, but a later packet has arrived. */
	SEGMENT_HELD,      /* The peer has it, and waits for an earlier one. */
	SEGMENT_STATES,
};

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
	uint8_t state;
	bool is_full;
	bool was_lost; /* Or so it seemed. */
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
	unsigned counts[SEGMENT_STATES];
	uint64_t oldest_since_ns; /* When the oldest segment became that, or the window emptied. */

	uint64_t rtt_ns; /* Smoothed; 0 before the first sample. */
	uint64_t rtt_spread_ns;
	uint64_t probe_ns; /* When the wait for news of the window ends in a resend. */
	unsigned probes;   /* Since the last news. */
	bool must_probe;
	uint32_t
		probed_packet; /* The sending before the first of those, which may yet be echoed. */
	uint64_t probed_sent_ns;

	uint64_t loss_ns;    /* When an overtaken segment is next given up. */
	unsigned reordering; /* Grows when a segment that was given up turns out to be late. */
	unsigned unasked;    /* Segments since one asked for an acknowledgement. */
	uint64_t resume_ns;  /* With a window below 1, when the next may go. */
	struct congestion congestion;
};

/** @p body_max_bytes is the room that each segment gets. */
void sender_open(struct sender *sender, struct pool *pool, size_t body_max_bytes, unsigned credit);
/** @return The messages that were never acknowledged. */
uint64_t sender_close(struct sender *sender);

/** Whether the congestion window lets one more segment go. */
bool sender_may_send(const struct sender *sender, uint64_t now_ns);
/** Whether the credit allows a new one as well. */
bool sender_has_room(const struct sender *sender, uint64_t now_ns);
/** @return An empty segment for sender_add() or sender_discard(), or NULL over the budget. */
struct segment *sender_allocate(struct sender *sender);
void sender_discard(struct sender *sender, struct segment *segment);
/** Number a filled segment and put it in the window, where it is due. */
void sender_add(struct sender *sender, struct segment *segment, uint64_t now_ns);
/** Whether a segment that is about to go should ask to be acknowledged at once. */
bool sender_wants_ack(struct sender *sender, const struct segment *segment);
/** A segment that was due went out. */
void sender_sent(struct sender *sender, struct segment *segment, uint64_t packet, uint64_t now_ns);

/** Whether @p ack speaks only of segments that exist. */
bool sender_can_accept(const struct sender *sender, const struct ack *ack);
/**
 * Free what was delivered and make what was lost due. This node may itself account for
 * @p slack_ns of the round trip. @return The messages delivered.
 */
uint64_t sender_acknowledge(struct sender *sender, const struct ack *ack, uint64_t slack_ns,
			    uint64_t now_ns);
/** Give up segments that were overtaken long ago, and probe if nothing has been heard. */
void sender_check_time(struct sender *sender, uint64_t now_ns);
/** Make all that has not arrived due, through no fault of the window's. */
void sender_start_over(struct sender *sender, uint64_t now_ns);

static inline uint64_t sender_due_ns(const struct sender *sender)
{
	return MIN(MIN(sender->probe_ns, sender->loss_ns), sender->resume_ns ?: TIME_NEVER);
}

static inline bool sender_is_idle(const struct sender *sender)
{
	return sender->oldest == sender->next;
}

#endif
