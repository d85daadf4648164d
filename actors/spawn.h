/* Spawning. The spawner makes all that can fail, and the child's worker only puts it in place. */
#ifndef ACTORS_SPAWN_H
#define ACTORS_SPAWN_H

#include "actors/host.h"

struct birth {
	const brant_actor_type *type;
	struct side *side;
	uint32_t parent; /* A slot of the child's worker, or SLOT_NONE. */
	uint16_t path_size;
	uint8_t depth;
	uint8_t flags;
	union { /* As in the cell. */
		char state[BRANT_STATE_INLINE_MAX];
		struct outer_state outer;
	};
};

/** Put a birth from another worker into its reserved slot. */
void birth_arrive(struct host *host, uint32_t slot, const struct birth *birth);
/** Free a birth that will never arrive. */
void birth_discard(struct host *host, const struct birth *birth);

/** Free what a birth gave to the actor in @p cell, and its side record. */
void birth_free_cell(struct host *host, struct cell *cell);

#endif
