/* Spawning. The spawner makes all that can fail, and the child's worker only puts it in place. */
#ifndef ACTORS_LIFE_SPAWN_H
#define ACTORS_LIFE_SPAWN_H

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

/** The slot of the parent of what the caller spawns. */
static inline uint32_t spawn_parent(const struct host *host, const brant_spawn_options *options)
{
	return host_caller(host) ?: options->is_system ? SLOT_SYSTEM_GUARDIAN : SLOT_USER_GUARDIAN;
}

/**
 * brant_spawn(), with the options as they are and no router. Of @p deployment, which may be NULL,
 * only the urgent types count.
 */
int spawn_actor(struct host *host, const brant_actor_type *type, const brant_spawn_options *options,
		const struct deployment *deployment, brant_ref *ref);

/** The same on the worker of @p neighbour, an actor of this node. */
int spawn_beside(struct host *host, brant_ref neighbour, const brant_actor_type *type,
		 const brant_spawn_options *options, brant_ref *ref);

/** The same under the actor in @p parent or, with SLOT_NONE, a guardian, whoever is calling. */
int spawn_under(struct host *host, uint32_t parent, const brant_actor_type *type,
		const brant_spawn_options *options, brant_ref *ref);

/** spawn_under() a guardian, unless @p path, where that would put it, is taken. */
int spawn_unless_present(brant_ctx *ctx, const char *path, const brant_actor_type *type,
			 const brant_spawn_options *options);

/** Put the actor's state back to what it was spawned with. */
void spawn_reset_state(struct host *host, uint32_t slot);

/** Put a birth from another worker into its reserved slot. */
void birth_arrive(struct host *host, uint32_t slot, const struct birth *birth);
/** Free a birth that will never arrive. */
void birth_discard(struct host *host, const struct birth *birth);

/** Free what a birth gave to the actor in @p cell, and its side record. */
void birth_free_cell(struct host *host, struct cell *cell);

#endif
