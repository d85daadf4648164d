/* The steps that a trace records, and its limits. brantctl reads this too. */
#ifndef ACTORS_TRACE_EVENT_H
#define ACTORS_TRACE_EVENT_H

#include <brant/journal.h>
#include <brant/message.h>

#define TRACE_COUNT_MAX 1000 /* Messages that match, on each node. */
#define TRACE_DEPTH_MAX 8    /* Generations below one of them. */
#define TRACE_FAMILY_MAX 64  /* Its descendants, on each node. */
#define TRACE_REFS_MAX 24    /* Actors on other nodes that have the target's path. */
#define TRACE_TARGET_MAX 800 /* Bytes. */
#define TRACE_PAYLOAD_MAX 4096
#define TRACE_LEASE_NS BRANT_SECONDS(5)

/* What `value` holds. */
enum trace_value {
	TRACE_NOTHING,
	TRACE_CAUSE, /* The mark of the message that caused this one, or 0. */
	TRACE_PLACE,
	TRACE_REASON,
};

#define TRACE_STEPS(X)                               \
	X(SENT, "sent", TRACE_CAUSE)                 \
	X(SEEN, "seen", TRACE_CAUSE)                 \
	X(HELD, "held", TRACE_NOTHING)               \
	X(PARKED, "parked", TRACE_NOTHING)           \
	X(POSTED, "posted", TRACE_PLACE)             \
	X(TRANSMITTED, "transmitted", TRACE_PLACE)   \
	X(RECEIVED, "received", TRACE_PLACE)         \
	X(ACKNOWLEDGED, "acknowledged", TRACE_PLACE) \
	X(UNCONFIRMED, "unconfirmed", TRACE_PLACE)   \
	X(QUEUED, "queued", TRACE_NOTHING)           \
	X(HANDLING, "handling", TRACE_NOTHING)       \
	X(STASHED, "stashed", TRACE_NOTHING)         \
	X(FAILED, "failed", TRACE_NOTHING)           \
	X(HANDLED, "handled", TRACE_NOTHING)         \
	X(DEAD_LETTER, "dead_letter", TRACE_REASON)  \
	X(REFUSED, "refused", TRACE_REASON)          \
	X(COPIED, "copied", TRACE_NOTHING)           \
	X(MOVED, "moved", TRACE_NOTHING)             \
	X(ASKED, "asked", TRACE_NOTHING)             \
	X(ASK_ENDED, "ask_ended", TRACE_NOTHING)     \
	X(CUT, "cut", TRACE_NOTHING)

#define TRACE_STEP_ENUM(id, name, value) TRACE_##id,
enum trace_step {
	TRACE_STEPS(TRACE_STEP_ENUM) TRACE_STEP_COUNT
};

/** A message's first event, TRACE_SENT or TRACE_SEEN, says what it is. */
struct trace_event {
	uint64_t time_ns; /* Since 1970. */
	uint64_t mark;
	uint64_t value;
	enum trace_step step;
	unsigned worker;
	brant_bytes actor; /* The path of the sender, or of the actor that has the message. */
	brant_bytes text;  /* The path that it is addressed to, or the text of a failure. */
	brant_ref to;
	uint32_t type;
	uint32_t size;
	brant_bytes payload; /* Whole, or with no data. */
};

#endif
