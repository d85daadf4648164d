/* The messages that Brant handles on an actor's behalf: poison pill, kill, identify, delivery. */
#ifndef ACTORS_MESSAGING_CONTROL_H
#define ACTORS_MESSAGING_CONTROL_H

#include "actors/host.h"

/** Stands in for the actor's handler. */
brant_receive_fn control_receive;

/** Whether a message of @p type ends or fails its receiver. */
static inline bool control_is_harmful(uint32_t type)
{
	return type == BRANT_ID(brant_poison_pill) || type == BRANT_ID(brant_kill);
}

/** The same for a whole message, which may also take actors from a router or give it others. */
bool control_needs_permission(const struct parcel *parcel);

#endif
