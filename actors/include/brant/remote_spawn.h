/*
 * Spawning on another node, which must have registered the type and list it in
 * `remoting.allow_spawn`. The caller's own node needs no permission.
 *
 * The new actor lives at /system/remote/NAME, and is supervised there like a top-level actor. It
 * belongs to its spawner: it stops when that stops, restarts without `keeps_children` or is cut
 * off, and brant_stop() and brant_stop_gracefully() from there need no permission. What a thread
 * spawns belongs to the thread's node, and any attached thread of that node may stop it.
 *
 * Thread: the context's own.
 */
#ifndef BRANT_REMOTE_SPAWN_H
#define BRANT_REMOTE_SPAWN_H

#include <brant/actor.h>

#define BRANT_TYPE_NAME_MAX 63 /* Bytes in the name of a registered actor type. */

/**
 * brant_register_actor_type(ctx, type, options) makes @p type known on this node by its `name`.
 * `options` may be NULL, or give the state, dispatcher, placement, mailbox and supervision of each
 * such actor. The `arguments` will be whatever the other node sends, so check them in pre_start.
 * Thread: an attached one, outside any handler, as in a module's start.
 * Ownership: what `options` points to must outlive the system, like the type.
 * @return 0; -EEXIST if the name is taken; -EINVAL for an illegal type, or any other option;
 *         -ENOMEM; or as brant_spawn().
 */
#define brant_register_actor_type(ctx, ...) \
	brant_register_actor_type_sized(ctx, __VA_ARGS__, sizeof(brant_spawn_options))
BRANT_API int brant_register_actor_type_sized(brant_ctx *ctx, const brant_actor_type *type,
					      const brant_spawn_options *options,
					      size_t options_size);

/** Copied before the call returns. Zero means the default. */
typedef struct brant_remote_spawn {
	const char *node; /* A name or "IP:PORT". */
	const char *type;
	const char *name;      /* Unique among the actors so spawned there. By default, made up. */
	const void *arguments; /* For brant_arguments(). */
	size_t arguments_size;
	uint64_t timeout_ns; /* 5 s by default. */
	uint64_t tag;        /* What brant_tag() returns with the outcome. */
} brant_remote_spawn;

/**
 * The outcome. `error` is 0, or:
 *   -EACCES        the node does not permit that type
 *   -ENOENT        the node has not registered it
 *   -EEXIST        the name is taken
 *   -ENOSPC        the node has its most actors, or its most of this kind
 *   -EHOSTUNREACH  the request or its answer did not get through, and `reason` says why
 *   -ETIMEDOUT     no answer came in time
 * or another error of brant_spawn() there. An actor whose answer was lost is stopped.
 */
struct brant_spawned {
	brant_ref actor;
	int32_t error;
	uint32_t reason; /* A brant_reason. */
};
BRANT_MESSAGE(brant_spawned, 0x50,
	      BRANT_FIELDS(BRANT_FIELD(brant_spawned, actor), BRANT_FIELD(brant_spawned, error),
			   BRANT_FIELD(brant_spawned, reason)));

/**
 * brant_spawn_on(ctx, spawn), after which the calling actor receives exactly one `brant_spawned`.
 * @return As brant_ask(); -EINVAL or -ENAMETOOLONG for an illegal node, type or name.
 */
#define brant_spawn_on(ctx, ...) brant_spawn_on_sized(ctx, __VA_ARGS__, sizeof(brant_remote_spawn))
BRANT_API int brant_spawn_on_sized(brant_ctx *ctx, const brant_remote_spawn *spawn,
				   size_t spawn_size);

/**
 * brant_spawn_on_wait(ctx, spawn, spawned) blocks until the outcome. `spawned` may be NULL.
 * Thread: an attached one, outside any handler.
 * @return The outcome's `error`, which is also any error of brant_spawn_on().
 */
#define brant_spawn_on_wait(ctx, ...) \
	brant_spawn_on_wait_sized(ctx, __VA_ARGS__, sizeof(brant_remote_spawn))
BRANT_API int brant_spawn_on_wait_sized(brant_ctx *ctx, const brant_remote_spawn *spawn,
					struct brant_spawned *spawned, size_t spawn_size);

#endif
