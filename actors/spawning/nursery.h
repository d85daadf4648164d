/* The nursery: the parent of the actors that were spawned here by type name, its wards. */
#ifndef ACTORS_SPAWNING_NURSERY_H
#define ACTORS_SPAWNING_NURSERY_H

#include "actors/host.h"

/** Whether the actor in @p slot is a guardian or the nursery, which never fail or take a pill. */
bool actor_is_guardian(const struct host *host, uint32_t slot);

#endif
