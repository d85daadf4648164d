/*
 * Failure, supervision and death watch.
 *
 * Thread: the context's own. Calls that act for "the calling actor" return -EPERM without one.
 */
#ifndef BRANT_SUPERVISION_H
#define BRANT_SUPERVISION_H

#include <brant/send.h>

typedef enum brant_failure_kind {
	BRANT_FAILURE_ERROR = 1,  /* brant_fail(). By default: restart. */
	BRANT_FAILURE_FATAL,      /* brant_fail_fatally(). By default: escalate. */
	BRANT_FAILURE_START,      /* In pre_start or post_restart. By default: stop. */
	BRANT_FAILURE_KILLED,     /* By `brant_kill`. By default: stop. */
	BRANT_FAILURE_DEATH_PACT, /* It left `brant_terminated` unhandled. By default: stop. */
} brant_failure_kind;

/** Borrowed until the hook returns. Later versions add to the end. */
typedef struct brant_failure {
	brant_ref actor; /* The child that failed, or that escalated. */
	brant_failure_kind kind;
	int code;              /* As given to brant_fail(), or as a start hook returned it. */
	uint32_t message_type; /* Of the message that was being handled, or 0. */
	char text[128];
} brant_failure;

/**
 * Fail the calling actor. The handler goes on until it returns; then the actor's messages wait
 * until its supervisor has decided. The failing message is not tried again. @p code means
 * whatever the supervisor takes it to mean. Only the first failure of a call counts, and it is only
 * logged if the actor also stops itself.
 * @return 0 or -EPERM.
 */
BRANT_API int brant_fail(brant_ctx *ctx, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
BRANT_API int brant_fail_fatally(brant_ctx *ctx, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

typedef enum brant_directive {
	BRANT_DECIDE_DEFAULT, /* What the kind of failure says above. */
	BRANT_RESUME,         /* Go on with the same state. After a failed start, a restart. */
	BRANT_RESTART,        /* Go on from the initial state, with the same ref and mail. */
	BRANT_STOP,
	/* Fail the parent in the same way. A guardian decides by default, and stops what is fatal.
	 */
	BRANT_ESCALATE,
} brant_directive;

/** How a parent treats children that fail. It must outlive them, so make it static. */
typedef struct brant_supervision {
	/** Runs as the parent, whose state is NULL if it is a guardian. It must not block. */
	brant_directive (*decide)(brant_ctx *ctx, void *state, const brant_failure *failure);
	/*
	 * Restart or stop the siblings too. Never among top-level actors. Past the first 256,
	 * they are told a few at a time, and the parent handles its mail in between.
	 */
	bool all_for_one;

	unsigned max_restarts; /* One more within the window is a stop. 0 for no limit. */
	uint64_t within_ns;    /* 0 for ever. */

	uint64_t backoff_min_ns;   /* The first restart waits this long. 0 for no backoff. */
	uint64_t backoff_max_ns;   /* The wait doubles up to this. By default 64 times the least. */
	uint64_t backoff_reset_ns; /* This long without failing starts over. By default the most. */
	double jitter;             /* 0.2 adds up to 20% at random. */

	const void *reserved[4];
} brant_supervision;

/** min(max, min * 2^n), without overflow. Thread: any. */
BRANT_API uint64_t brant_backoff_ns(unsigned n, uint64_t min_ns, uint64_t max_ns);

/** Stops its receiver, behind the messages before it. No handler sees it. */
BRANT_EMPTY_MESSAGE(brant_poison_pill, BRANT_FIRST_CONTROL_ID);
/** Fails its receiver with BRANT_FAILURE_KILLED, in the same way. */
BRANT_EMPTY_MESSAGE(brant_kill, BRANT_FIRST_CONTROL_ID + 1);

/** A watched actor has stopped. Leaving this unhandled fails the watcher. */
struct brant_terminated {
	brant_ref actor;
	uint32_t reason; /* A brant_reason: none, if the actor simply stopped. */
	uint32_t reserved;
};
BRANT_MESSAGE(brant_terminated, 4,
	      BRANT_FIELDS(BRANT_FIELD(brant_terminated, actor),
			   BRANT_FIELD(brant_terminated, reason)));

/**
 * Have `brant_terminated` sent to the calling actor, once, when @p actor stops or if it already
 * has. It comes after all that the actor sent, and a full mailbox does not lose it. A watch
 * outlasts restarts of either side. Watching twice, or oneself, changes nothing.
 * What the actor published on a topic may come after the notice.
 * For an actor on another node it also comes, with a reason, when that node is lost or cannot be
 * reached; after `connection_lost` the ref may work again.
 * @return 0, -ENOBUFS, or -EINVAL for nobody.
 */
BRANT_API int brant_watch(brant_ctx *ctx, brant_ref actor);
/** After this no `brant_terminated` arrives for @p actor, even if queued, unless it was stashed. */
BRANT_API int brant_unwatch(brant_ctx *ctx, brant_ref actor);

/**
 * brant_stop_gracefully(ctx, letter) sends the letter's message, or a poison pill if it has no
 * type, and awaits the end of its one target for `timeout_ns`. An actor then receives
 * `brant_terminated` or `brant_ask_failed` under the letter's tag. An attached thread blocks.
 * It fails if the target's node does not permit the stop, or cannot be reached.
 * @return As brant_ask() or brant_ask_wait(); -ENOENT if nobody lives at the path; -EREMOTE for a
 *         path on another node.
 */
#define brant_stop_gracefully(ctx, ...) \
	brant_stop_gracefully_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_stop_gracefully_sized(brant_ctx *ctx, const brant_letter *letter,
					  size_t letter_size);

#endif
