/* The spawner's side of a spawn on another node. */
#ifndef ACTORS_SPAWNING_REQUEST_H
#define ACTORS_SPAWNING_REQUEST_H

#include "actors/host.h"
#include "actors/spawning/protocol.h"

/** Whether a spawn can name @p node and @p type. Either may be NULL. */
bool spawn_request_is_legal(const char *node, const char *type);

/** The outcome of a request whose ask has failed. */
struct brant_spawned spawn_request_failure(brant_reason reason);

/** Claim the ward that @p answer to @p ask names, if any, for the actor in @p owner or for none. */
void spawn_request_claim(struct host *host, brant_ref ask, uint32_t owner,
			 const struct parcel *answer);

#endif
