/*
 * A channel carries segments between one lcore and one remote lcore, once each and in order. It
 * reads no clock and touches no link: datagrams and the time come in, and effects go out.
 */
#ifndef REMOTING_CHANNEL_CHANNEL_H
#define REMOTING_CHANNEL_CHANNEL_H

#include "remoting/channel/guard.h"
#include "remoting/channel/receiver.h"
#include "remoting/channel/sender.h"
#include "remoting/channel/sounder.h"

#define CHANNEL_DEFAULT_CREDIT 256

struct channel;

/** What one call of `fill` wrote. */
struct filling {
	size_t bytes;
	unsigned messages;
	bool is_full; /* More was waiting than fitted. */
};

struct channel_effects {
	/** Write up to @p capacity bytes of records. PACK_SLACK_BYTES more may be scribbled on. */
	struct filling (*fill)(struct channel *channel, uint8_t *records, size_t capacity);
	/** Hand over the next segment, as to unpack_segment(). @return false if malformed. */
	bool (*deliver)(struct channel *channel, uint8_t *records, size_t size);
	/** @return Where to write a datagram, or NULL if none can go now. */
	uint8_t *(*reserve)(struct channel *channel, size_t size);
	/** The peer delivered this many more messages. */
	void (*confirm)(struct channel *channel, uint64_t messages);
};

/** All that is pointed to is borrowed. */
struct channel_config {
	const struct channel_effects *effects;
	const struct aead *aead;
	const struct session *session;
	struct pool *pool;
	struct counts *counts;
	uint64_t local_place;
	uint64_t remote_place;
	size_t datagram_max_bytes;
	uint16_t local_credit;
	uint16_t remote_credit;
};

/** It must not move. */
struct channel {
	const struct channel_effects *effects;
	struct counts *counts;
	size_t record_max_bytes;
	bool has_backlog; /* The owner sets this when `fill` has something to write. */
	struct sender sender;
	struct receiver receiver;
	struct guard guard;
	struct sounder sounder;
	unsigned
		next_slice; /* Of the oldest segment, if the link filled part of the way through. */
};

/** What one thread's channels share. The times tell the thread's own delays from the network's. */
struct channel_scratch {
	uint64_t
		drained_ns; /* When the link last had nothing to receive; 0 if that is not known. */
	uint64_t lag_ns;    /* How far behind `now_ns` datagrams have lately left. */
	/* Where a datagram is unsealed. */
	alignas(CACHE_LINE_BYTES) uint8_t headroom[CACHE_LINE_BYTES];
	uint8_t body[PACKET_MAX_BYTES];
};

void channel_open(struct channel *channel, const struct channel_config *config);
/** @return The messages that were taken from `fill` and never confirmed. */
uint64_t channel_close(struct channel *channel);

/** Take a datagram whose header was read. Call channel_flush() afterwards. */
verdict channel_receive(struct channel *channel, const struct packet_header *header,
			const struct datagram *datagram, struct channel_scratch *scratch,
			uint64_t now_ns);

/**
 * Send a small sounding. Call channel_flush() afterwards.
 * @return false if the last one is unanswered, and no segment has been acknowledged since.
 */
bool channel_check_path(struct channel *channel);

enum channel_outcome {
	CHANNEL_DONE,    /* Until a datagram, a backlog or channel_due_ns(). */
	CHANNEL_MORE,    /* It has had its share for one pass. */
	CHANNEL_BLOCKED, /* A datagram could not go. */
};

/** Send what is due: acknowledgements first, then resends, then new segments. */
enum channel_outcome channel_flush(struct channel *channel, uint64_t now_ns);

/** When the oldest segment is stuck, and its next round of soundings is due. */
static inline uint64_t channel_sounding_ns(const struct channel *channel)
{
	if (sender_is_idle(&channel->sender))
		return TIME_NEVER;
	return MAX(channel->sender.oldest_since_ns + SOUNDER_PATIENCE_NS,
		   channel->sounder.round_ns);
}

/** When channel_flush() next has work of its own, or TIME_NEVER. */
static inline uint64_t channel_due_ns(const struct channel *channel)
{
	return MIN(MIN(sender_due_ns(&channel->sender), channel->receiver.ack_due_ns),
		   channel_sounding_ns(channel));
}

#endif
