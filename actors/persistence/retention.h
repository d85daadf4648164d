/* Which snapshots and events go once a new snapshot is durable. Thread: one of the journal's. */
#ifndef ACTORS_PERSISTENCE_RETENTION_H
#define ACTORS_PERSISTENCE_RETENTION_H

#include <brant/persistence.h>

#include "actors/persistence/journal.h"

/** Delete what @p type no longer needs, now that @p saved is stored. It may be repeated. */
int retention_enforce(const struct store *store, const brant_persistent_type *type,
		      const brant_stored *saved, brant_error *error);

#endif
