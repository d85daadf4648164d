/* Finds out why a segment does not get through, by sending soundings: empty datagrams of any size.
 */
#ifndef REMOTING_CHANNEL_SOUNDER_H
#define REMOTING_CHANNEL_SOUNDER_H

#include "remoting/wire/packet.h"

#define SOUNDER_PATIENCE_NS                                                   \
	BRANT_MS(250) /* How long a segment is the oldest before it is stuck. \
		       */
#define SOUNDER_SIZES_MAX 12
#define SOUNDER_SMALLEST_BYTES 64

enum path_news {
	PATH_NO_NEWS,
	PATH_NARROWED,   /* Datagrams of `failing_bytes` are dropped, and `limit_bytes` pass. */
	PATH_TOO_NARROW, /* Only `largest_bytes` pass, which is too little to go on with. */
	PATH_WIDENED,    /* Full datagrams pass again. */
	PATH_STALLED,    /* A segment has been stuck for `stalled_ns`. */
};

/** Sizes are those of whole datagrams. */
struct sounder {
	size_t agreed_bytes;
	size_t limit_bytes;
	size_t failing_bytes;
	enum path_news news; /* Whoever acts on it clears it. */
	uint64_t retry_ns;   /* When a narrowed path is next tried at the agreed size. */

	uint64_t stuck_since_ns; /* Tells one stall from the next. */
	uint64_t stalled_ns;     /* Leaves out any time for which this lcore was itself held up. */
	uint64_t round_ns;       /* When the next round may start. */
	size_t largest_bytes;    /* That was answered in this stall. */
	unsigned answered_rounds;
	bool was_answered; /* In this round. */

	/* For channel_check_path(). */
	bool is_check_open; /* Nothing has been answered since the last. */
	uint32_t checked_oldest;
};

void sounder_open(struct sounder *sounder, size_t agreed_bytes);

/**
 * Start a round for a datagram of @p stuck_bytes that has been the oldest since @p since_ns.
 * @return How many soundings to send, whose sizes are in @p sizes.
 */
unsigned sounder_begin_round(struct sounder *sounder, size_t stuck_bytes, uint64_t since_ns,
			     uint64_t now_ns, size_t sizes[SOUNDER_SIZES_MAX]);
void sounder_postpone_retry(struct sounder *sounder, uint64_t now_ns);
/** The peer got a sounding of @p bytes. */
void sounder_hear(struct sounder *sounder, size_t bytes);

#endif
