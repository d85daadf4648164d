/*
 * Starting and stopping. The steps are chores, which wait in a list through the cells themselves:
 * they need no memory, never nest, and a pass does only so many.
 */
#ifndef ACTORS_LIFE_LIFECYCLE_H
#define ACTORS_LIFE_LIFECYCLE_H

#include "actors/host.h"

/** Bring the actor that was just put in @p slot to life, under @p parent if that is here. */
void actor_born(struct host *host, uint32_t slot, uint32_t parent);
/** Run pre_start now. Not from inside a handler. */
void actor_start(struct host *host, uint32_t slot);
/** Begin to stop an actor, unless it has begun. It handles no further message. */
void actor_stop(struct host *host, uint32_t slot);

/** Have the next step for the actor's phase run soon. */
void chore_add(struct host *host, uint32_t slot);
/** @return Nonzero. */
unsigned chores_run(struct host *host);

/** Free whatever is in @p slot, running no hook and telling nobody. */
void cell_discard(struct host *host, uint32_t slot);

#endif
