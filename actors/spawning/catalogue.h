/* A node's registered actor types, and who owns each ward. Thread: any. */
#ifndef ACTORS_SPAWNING_CATALOGUE_H
#define ACTORS_SPAWNING_CATALOGUE_H

#include "actors/host.h"

struct registered_type {
	const brant_actor_type *type;
	brant_spawn_options options;
	uint64_t key; /* Never 0. */
};

/** @return 0, -EEXIST or -ENOMEM. */
int catalogue_add_type(brant_system *system, const struct registered_type *entry);
bool catalogue_find_type(brant_system *system, const char *name, struct registered_type *entry);

/** @return 0 or -ENOMEM. */
int catalogue_add_ward(brant_system *system, brant_ref ward, brant_ref owner);
void catalogue_remove_ward(brant_system *system, brant_ref ward);
/** @return Nobody, if @p actor is no ward. */
brant_ref catalogue_owner(brant_system *system, brant_ref actor);

#endif
