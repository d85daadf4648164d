/* Memory that belongs to an actor. */
#ifndef ACTORS_MEMORY_ALLOCATOR_H
#define ACTORS_MEMORY_ALLOCATOR_H

#include "actors/host.h"

/** Free a bounded number of the blocks from brant_alloc(). @return Whether none is left. */
bool allocations_free_some(struct host *host, struct side *side);

#endif
