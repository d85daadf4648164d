/*
 * Actors. This is the one header that a module needs.
 *
 * Thread: every call runs on its context's own thread, and returns -EPERM on another.
 * Errors are negative errno values.
 */
#ifndef BRANT_ACTOR_H
#define BRANT_ACTOR_H

#include <brant/behaviour.h>
#include <brant/cluster.h>
#include <brant/events.h>
#include <brant/leave.h>
#include <brant/module.h>
#include <brant/router.h>

#define BRANT_NAME_MAX 255  /* Bytes in a name. */
#define BRANT_PATH_MAX 2048 /* Bytes in a path with its node and its NUL. */
#define BRANT_DEPTH_MAX 64  /* Generations below /user. */

/** State up to this size lives in the actor's own cache line, which is the fastest place. */
#define BRANT_STATE_INLINE_MAX 32

/** A kind of actor. It must outlive its actors, so make it static. Only `receive` is required. */
typedef struct brant_actor_type {
	const char *name;
	size_t state_size; /* The state is aligned to 16 bytes and never moves. */
	brant_receive_fn *receive;

	/** Runs before the first message. A negative errno is a failure to start. */
	int (*pre_start)(brant_ctx *ctx, void *state);
	/**
	 * Runs after the last message, once the children have stopped. Not after a failed start,
	 * nor if a restart has already ended the state.
	 */
	void (*post_stop)(brant_ctx *ctx, void *state);
	/**
	 * May run shortly before `receive`, to call __builtin_prefetch() on what that will read.
	 * It changes nothing, and other messages may be handled in between.
	 */
	void (*prefetch)(const void *state, const brant_msg *msg);

	/** Runs on the old state as a restart begins. Without it, post_stop does. */
	void (*pre_restart)(brant_ctx *ctx, void *state, const brant_failure *cause);
	/** Runs on the initial state as a restart ends. Without it, pre_start does. */
	int (*post_restart)(brant_ctx *ctx, void *state, const brant_failure *cause);
	bool keeps_children; /* A restart restarts them too, instead of stopping them. */

	const brant_supervision *supervision; /* Of its children. */

	/** For a priority mailbox: lower goes first, and equals keep their order. By default, 0. */
	int (*priority)(const brant_msg *msg);

	const void *reserved[10];
} brant_actor_type;

typedef enum brant_placement {
	BRANT_PLACE_DEFAULT, /* Beside a parent on an lcore of that dispatcher; else SPREAD. */
	BRANT_PLACE_SPREAD,  /* On each of the dispatcher's workers in turn. */
	BRANT_PLACE_WORKER,  /* On the worker that `worker` names. */
	BRANT_PLACE_HERE,    /* On the calling thread, even an attached one: see brant_poll(). */
} brant_placement;

typedef enum brant_mailbox {
	BRANT_MAILBOX_UNBOUNDED, /* But for the memory budget. */
	BRANT_MAILBOX_BOUNDED,   /* What finds it full is a dead letter. */
	BRANT_MAILBOX_PRIORITY,
	BRANT_MAILBOX_BOUNDED_PRIORITY,
} brant_mailbox;

/* The dispatchers that every node has. Its config may add more. */
#define BRANT_DEFAULT_DISPATCHER "default"    /* The lcores that no other dispatcher has. */
#define BRANT_PINNED "pinned"                 /* A thread for each actor. */
#define BRANT_BLOCKING "blocking"             /* A pool of threads, for handlers that block. */
#define BRANT_CALLING_THREAD "calling-thread" /* As BRANT_PLACE_HERE. */

/** The node's config may override the dispatcher, the mailbox and the router, by path. */
typedef struct brant_spawn_options {
	/* Unique among its siblings. No '/', '*', '?', '#', space or control character, no '$' in
	 * front, and not "." or "..". Without one, the actor gets a name that starts with '$'. */
	const char *name;
	const void *state;     /* `state_size` bytes to start from, copied. By default, zeros. */
	const void *arguments; /* Copied, for brant_arguments(). */
	size_t arguments_size;

	/* By default the parent's, if that is on an lcore, and otherwise the default one. */
	const char *dispatcher;
	brant_placement placement;
	unsigned worker; /* Counted from 0, and wrapped round the dispatcher's workers. */

	brant_mailbox mailbox;
	unsigned mailbox_capacity; /* Of a bounded one; 1,000 by default. */
	unsigned stash_capacity;   /* By default only the memory budget. */

	const brant_supervision *supervision; /* Of this actor, instead of its parent's. */
	const brant_router *router;
	bool is_system; /* Under /system, whose actors stop last. Not for children. */

	/* What a persistent actor's history is stored under, instead of its path. Any bytes,
	 * copied. */
	const void *id;
	size_t id_size;
} brant_spawn_options;

/**
 * brant_spawn(ctx, type, options, ref) starts a child of the calling actor, or a child of /user
 * if no actor is calling. The ref and the path work at once. `options` and `ref` may be NULL.
 * @return 0; -EINVAL for an illegal name or type; -EEXIST if the name is taken; -ELOOP or
 *         -ENAMETOOLONG past the limits above; -ENOBUFS if the budget is spent; -ENOSPC if the
 *         worker has its most actors; -ENODEV if there is no such dispatcher; -EMFILE if
 *         the node has its most threads; -ESHUTDOWN if the parent is stopping.
 */
#define brant_spawn(ctx, ...) brant_spawn_sized(ctx, __VA_ARGS__, sizeof(brant_spawn_options))
BRANT_API int brant_spawn_sized(brant_ctx *ctx, const brant_actor_type *type,
				const brant_spawn_options *options, brant_ref *ref,
				size_t options_size);

/**
 * Stop an actor, its children first. An actor that stops itself handles no further
 * message. Later messages are dead letters. Stopping one that has stopped does nothing.
 * On another node it takes that node's `remoting.allow_stop`, unless the caller spawned the actor.
 * A refusal is a `not_permitted` dead letter there.
 * @return 0 or -ENOBUFS.
 */
BRANT_API int brant_stop(brant_ctx *ctx, brant_ref actor);

/** The calling actor, or nobody. */
static inline brant_ref brant_self(const brant_ctx *ctx)
{
	brant_ref self = ctx->self;

	return self;
}

/** The calling actor's parent, or nobody. */
BRANT_API brant_ref brant_parent(const brant_ctx *ctx);

/**
 * List the calling actor's children, in no particular order, up to @p max of them.
 * @return How many it has, or -EPERM.
 */
BRANT_API int brant_children(const brant_ctx *ctx, brant_ref *children, unsigned max);

/** The `arguments` of the calling actor's spawn, or NULL. They last as long as the actor. */
BRANT_API const void *brant_arguments(const brant_ctx *ctx, size_t *size);

/** What tells this actor from others that live at its path before or after. Thread: any. */
BRANT_API uint64_t brant_incarnation(brant_ref actor);

/** Write the calling actor's full path, "brant://NODE/user/a/b". @return Its length. */
BRANT_API int brant_self_path(const brant_ctx *ctx, char path[BRANT_PATH_MAX]);

/**
 * Find who lives at @p path on this node now.
 * @return 0, -ENOENT, -EINVAL for a malformed or wildcard path, or -EREMOTE for one on another
 * node.
 */
BRANT_API int brant_resolve(brant_ctx *ctx, const char *path, brant_ref *ref);

/** Turn the message being handled into a dead letter, which fails an ask at once. */
BRANT_API void brant_unhandled(brant_ctx *ctx);

/**
 * Memory that belongs to the calling actor and counts toward the node's budget. It is aligned to
 * 16 bytes and not cleared. Whatever is left is freed when the actor stops or restarts.
 * @return NULL if the budget refuses or no actor is calling; brant_realloc() then keeps the block.
 */
BRANT_API void *brant_alloc(brant_ctx *ctx, size_t size);
BRANT_API void *brant_realloc(brant_ctx *ctx, void *block, size_t size);
BRANT_API void brant_free(brant_ctx *ctx, void *block);

/** Write a line to the node's log under the caller's path. It never blocks. */
BRANT_API void brant_log(brant_ctx *ctx, brant_log_level level, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/** The node's monotonic clock, in nanoseconds. */
BRANT_API uint64_t brant_now(const brant_ctx *ctx);

/** A random number, not for secrets. Under the test kit it follows from the seed. */
BRANT_API uint64_t brant_random(brant_ctx *ctx);

/** The system that the context belongs to. Thread: any. */
BRANT_API brant_system *brant_system_of(const brant_ctx *ctx);

#endif
