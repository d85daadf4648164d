/* Memory that belongs to an actor. */
#ifndef ACTORS_ALLOCATOR_H
#define ACTORS_ALLOCATOR_H

#include "actors/host.h"

/** Free all that the actor with @p side still has from brant_alloc(). */
void allocations_free(struct host *host, struct side *side);

#endif
