/*
 * Stopping an actor on another node. It is a signal, so it follows the caller's messages, and no
 * letter can name another sender for it.
 */
#ifndef ACTORS_SPAWNING_DISMISSAL_H
#define ACTORS_SPAWNING_DISMISSAL_H

#include "actors/host.h"

/** SIGNAL_DISMISS. */
struct dismissal {
	brant_ref receipt;  /* The ask that hears of a refusal, if any. */
	uint64_t is_gentle; /* As a poison pill, behind the actor's mail. */
};

/** Send it as the actor in @p slot, or as no actor. @return false if the budget refuses. */
bool dismissal_send(struct host *host, uint32_t slot, brant_ref actor, struct dismissal dismissal,
		    enum need need);
/** Act on it, for the live actor in @p slot. */
void dismissal_receive(struct host *host, uint32_t slot, const struct parcel *signal);

/** Who owns what @p spawner spawns: itself or, if it is no actor, its node's /user. */
static inline brant_ref owner_for(brant_ref spawner)
{
	return spawner.cell ? spawner
			    : (brant_ref){ place_make(place_incarnation(spawner.place), 0),
					   (uint64_t)SLOT_USER_GUARDIAN << CELL_SLOT_SHIFT };
}

#endif
