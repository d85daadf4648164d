/* The handler that an actor has now, and those that it has kept. */
#ifndef ACTORS_BEHAVIOUR_BECOME_H
#define ACTORS_BEHAVIOUR_BECOME_H

#include "actors/host.h"

/** Go back to the type's own handler, and forget those that were kept. */
void behaviours_reset(struct host *host, uint32_t slot);

#endif
