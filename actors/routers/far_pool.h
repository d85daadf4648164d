/*
 * A pool whose routees are spawned over a list of nodes. It has numbered seats, and keeps trying to
 * fill those that are empty. Which node a seat is on is decided anew at each try.
 */
#ifndef ACTORS_ROUTERS_FAR_POOL_H
#define ACTORS_ROUTERS_FAR_POOL_H

#include <brant/remote_spawn.h>

#include "actors/routers/state.h"

#define FAR_POOL_RETRY_NS BRANT_SECONDS(1)

/** Start to fill or to give up seats, until there are @p size. */
void far_pool_resize(struct router *router, unsigned size);
/** Try the empty seats again in a while. */
void far_pool_wake(struct router *router);
/** Take the timer's message, or the outcome of a spawn. */
void far_pool_continue(struct router *router, uint64_t tag, const brant_msg *msg);

/* These also serve a pool that follows the members. */

/** Write where routee @p number on @p node lives, in up to BRANT_PATH_MAX bytes. */
void far_pool_path(const struct router *router, const char *node, unsigned number, char *path);
/** @return As brant_spawn_on(). */
int far_pool_spawn(struct router *router, const char *node, unsigned number, uint64_t tag);
/** Log why a spawn has failed. */
void far_pool_complain(struct router *router, const char *node,
		       const struct brant_spawned *spawned);
/** Stop gathering, and handle the mail that waited. */
void far_pool_open_for_mail(struct router *router);

#endif
