/*
 * Starting and stopping. The steps are chores, which wait in a list through the cells themselves:
 * they need no memory, never nest, and a pass does only so many.
 */
#ifndef ACTORS_LIFECYCLE_H
#define ACTORS_LIFECYCLE_H

#include "actors/host.h"

/** Bring the actor that was just put in @p slot to life, as a child of @p parent if that is here.
 */
void actor_born(struct host *host, uint32_t slot, uint32_t parent);
/** Run pre_start now. Not from inside a handler. */
void actor_start(struct host *host, uint32_t slot);
/** Begin to stop an actor. It handles no further message. */
void actor_stop(struct host *host, uint32_t slot);
/** Free the slot of a child that has stopped, or of its stub, and let its parent go on. */
void actor_leave_parent(struct host *host, uint32_t slot);

/** @return Nonzero. */
unsigned chores_run(struct host *host);

void guardian_start(struct host *host);
/** Stop every actor on the host, and then set `has_no_actors`. */
void guardian_stop(struct host *host);

/** Free whatever is in @p slot, running no hook and telling nobody. */
void cell_discard(struct host *host, uint32_t slot);

#endif
