/*
 * A pool whose routees are spawned over a list of nodes. It has numbered seats, and keeps trying to
 * fill those that are empty. Which node a seat is on is decided anew at each try.
 */
#ifndef ACTORS_ROUTERS_FAR_POOL_H
#define ACTORS_ROUTERS_FAR_POOL_H

#include "actors/routers/state.h"

/** Start to fill or to give up seats, until there are @p size. */
void far_pool_resize(struct router *router, unsigned size);
/** Try the empty seats again in a while. */
void far_pool_wake(struct router *router);
/** Take the timer's message, or the outcome of a spawn. */
void far_pool_continue(struct router *router, uint64_t tag, const brant_msg *msg);

#endif
