/*
 * Persistent actors, whose state is a snapshot plus a replay of their events:
 *
 *     static void tally_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
 *     {
 *             BRANT_PERSIST(ctx, added, .amount = 1);
 *             BRANT_REPLY(ctx, total, .value = ((const struct tally *)state)->total + 1);
 *     }
 *     BRANT_PERSISTENT(tally, tally_decide, tally_apply, .snapshot_every = 1000);
 *
 *     brant_spawn(ctx, &tally.actor, &(brant_spawn_options){ .name = "visits" }, &ref);
 *
 * Thread: the actor's own. Its hooks may call anything that an actor may, except brant_become().
 * The calls below return -EPERM outside the hook that they are for.
 */
#ifndef BRANT_PERSISTENCE_H
#define BRANT_PERSISTENCE_H

#include <brant/actor.h>
#include <brant/codec.h>
#include <brant/journal.h>

#define BRANT_COMMAND_EVENTS_MAX_BYTES (16 << 20) /* All that one command persists. */
#define BRANT_SNAPSHOT_MAX_BYTES (256 << 20)

/** What it sends, asks or publishes leaves only once every event so far is durable. */
typedef void brant_decide_fn(brant_ctx *ctx, const void *state, const brant_msg *command);

/** For brant_deliver(), of <brant/delivery.h>. */
typedef enum brant_guarantee {
	BRANT_AT_MOST_ONCE = 1,
	BRANT_AT_LEAST_ONCE,
	BRANT_EXACTLY_ONCE,
} brant_guarantee;

/** A kind of persistent actor. Make it with BRANT_PERSISTENT. Only two hooks are required. */
typedef struct brant_persistent_type {
	/* For brant_spawn(). Of it, only supervision, keeps_children and priority are yours. */
	brant_actor_type actor;

	brant_decide_fn *decide;
	/**
	 * The only place where state changes: after `decide`, and at recovery. Its sends are
	 * refused.
	 * @return 0; or a negative errno, such as -ENOMSG for an event that it does not know. That
	 *         fails the recovery, or the actor and the command, whose events are then not
	 * written.
	 */
	int (*apply)(brant_ctx *ctx, void *state, const brant_msg *event);
	/** Runs after each recovery, before any command. A failure in it is a failure to start. */
	void (*recovered)(brant_ctx *ctx, const void *state);
	/** Runs whenever a state is given up, even one that was half built. Its sends are refused.
	 */
	void (*free)(brant_ctx *ctx, void *state);

	uint32_t event_version; /* Stored with each event. A later one than this fails recovery. */
	/**
	 * Runs in place of `apply` for an event of an earlier version. It calls brant_persist()
	 * with what that event is now, any number of times. @return As `apply`.
	 */
	int (*upgrade)(brant_ctx *ctx, uint32_t version, const brant_msg *event);

	uint32_t snapshot_version;
	uint32_t snapshot_every; /* Events. By default, only at brant_snapshot(). */
	uint32_t snapshots_kept; /* 2 by default. */
	/* Those that the oldest kept snapshot covers, but none from the first with a tag onward. */
	bool deletes_events;
	/* With it, those too. They then leave their feeds, and no reader is told. */
	bool deletes_tagged_events;
	/** Calls brant_save(). Without it, a snapshot is the state's own bytes. @return As `apply`.
	 */
	int (*save)(brant_ctx *ctx, const void *state);
	/**
	 * Build the state, from its initial one, out of a snapshot of this version or an earlier
	 * one. Without it, only one of this version and size is used. @p data is aligned to 8
	 * bytes.
	 * @return 0; -ENOBUFS or -ENOMEM to try again later; or another negative errno to try an
	 *         older snapshot or a full replay.
	 */
	int (*load)(brant_ctx *ctx, void *state, uint32_t version, const void *data, size_t size);

	/* The wait before it restarts after the journal has failed; 100 ms and 10 s by default. */
	uint64_t backoff_min_ns;
	uint64_t backoff_max_ns;

	/** The config for the actor's path overrides it. By default, `delivery.guarantee`. */
	brant_guarantee guarantee;
	/** Runs, as `decide` does, when the outbox for @p path has shrunk to @p left messages. */
	void (*confirmed)(brant_ctx *ctx, const void *state, const char *path, uint64_t left);

	const void *reserved[8];
} brant_persistent_type;

/**
 * BRANT_PERSISTENT(tag, decide, apply, ...) defines `static const brant_persistent_type tag`, whose
 * state is `struct tag`. An actor's id in the journal is "tag/" and then its spawn's `id`, or else
 * its path.
 */
#define BRANT_PERSISTENT(tag, ...)                                                             \
	static const brant_persistent_type tag = { .actor.name = #tag,                         \
						   .actor.state_size = sizeof(struct tag),     \
						   .actor.receive = brant_persistent_receive_, \
						   .actor.pre_start = brant_persistent_start_, \
						   .actor.post_stop = brant_persistent_end_,   \
						   .decide = __VA_ARGS__ }

/** Zero means the default. BRANT_BODY fills the first three. */
typedef struct brant_event {
	uint32_t type;
	const void *data;
	size_t size;
	const void *tail; /* Appended to `data`. */
	size_t tail_size;
	const char *const *tags; /* The feeds that it is in. Ends with NULL. */
} brant_event;

/**
 * brant_persist(ctx, event), in `decide`, adds an event. Those of one command are written together
 * or not at all, and are applied when `decide` returns. Ownership: it is copied.
 * @return 0; or -EINVAL, -EMSGSIZE or -ENOBUFS. The command is then rejected: nothing of it is
 *         written or sent, and it is a dead letter.
 */
#define brant_persist(ctx, ...) brant_persist_sized(ctx, __VA_ARGS__, sizeof(brant_event))
BRANT_API int brant_persist_sized(brant_ctx *ctx, const brant_event *event, size_t event_size);

/** BRANT_PERSIST(ctx, added, .amount = 3) */
#define BRANT_PERSIST(ctx, ...) brant_persist(ctx, &(brant_event){ BRANT_BODY(__VA_ARGS__) })

/** The same for a type that has a codec: BRANT_PERSIST_OBJECT(ctx, ordered, &order) */
#define BRANT_PERSIST_OBJECT(ctx, tag, ...) \
	brant_persist_object(ctx, BRANT_OBJECT_(tag, __VA_ARGS__), NULL)
BRANT_API int brant_persist_object(brant_ctx *ctx, const brant_message_type *type,
				   const void *object, const char *const *tags);

/** In `decide`: have @p then run once the command's events are applied. It persists nothing. */
BRANT_API int brant_then(brant_ctx *ctx, brant_decide_fn *then);

/**
 * In `decide` or `recovered`: have a snapshot taken. If that fails, it is only logged.
 * @return 0, or -EINVAL if the type has `free` and no `save`.
 */
BRANT_API int brant_snapshot(brant_ctx *ctx);
/** In `save`: add bytes to the snapshot. @return 0; or -EMSGSIZE or -ENOBUFS, which end it. */
BRANT_API int brant_save(brant_ctx *ctx, const void *data, size_t size);

/** The sequence number of the event being applied, or else of the last; 0 for none. */
BRANT_API uint64_t brant_sequence(const brant_ctx *ctx);
/** The calling actor's id in the journal, which lasts as long as its state; or an empty one. */
BRANT_API brant_bytes brant_persistence_id(const brant_ctx *ctx);

/** Whether the node has a journal that other nodes can use too. Any caller may ask. */
BRANT_API bool brant_journal_is_shared(const brant_ctx *ctx);

/* For BRANT_PERSISTENT alone. */
BRANT_API int brant_persistent_start_(brant_ctx *ctx, void *state);
BRANT_API void brant_persistent_receive_(brant_ctx *ctx, void *state, const brant_msg *msg);
BRANT_API void brant_persistent_end_(brant_ctx *ctx, void *state);

#endif
