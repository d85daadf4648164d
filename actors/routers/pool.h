/* A pool's own routees: spawning them, and retiring them without losing their mail. */
#ifndef ACTORS_ROUTERS_POOL_H
#define ACTORS_ROUTERS_POOL_H

#include "actors/routers/state.h"

/**
 * Find out, for the caller of brant_spawn(), what would keep the first routees from starting.
 * @return 0, or as brant_spawn().
 */
int routee_pool_rehearse(struct host *host, const struct router_settings *settings,
			 const brant_spawn_options *options);

/**
 * Spawn or retire routees until the pool has @p size of its own.
 * @return 0, -E2BIG past the limit on routees, or as brant_spawn().
 */
int routee_pool_resize(struct router *router, unsigned size);
/** Take one of its own out of the set, and stop it behind its mail. */
void routee_pool_retire(struct router *router, struct routee *routee);
/** One of its own has stopped, and is out of the set. */
void routee_pool_forget(struct router *router, struct routee *routee);
/** Forget @p actor if it was retiring. */
void routee_pool_note_stop(struct router *router, brant_ref actor);

#endif
