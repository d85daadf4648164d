/* Resizing a pool with its load. Only for a pool that has a `size_max`. */
#ifndef ACTORS_ROUTERS_RESIZER_H
#define ACTORS_ROUTERS_RESIZER_H

#include "actors/routers/state.h"

/** Start to look at the load. That ends when the pool is idle at its least size. */
void resizer_wake(struct router *router);
/** Handle the timer with TAG_RESIZE. */
void resizer_tick(struct router *router);
/** Bring the pool back up to its least size now. */
void resizer_refill(struct router *router);

/** Call before routing each message. */
static inline void resizer_note_message(struct router *router)
{
	router->resizer.has_routed = true;
	if (!router->resizer.is_ticking)
		resizer_wake(router);
	if (!router->routees.count)
		resizer_refill(router);
}

#endif
