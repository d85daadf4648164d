/* Spawning a router. */
#ifndef ACTORS_ROUTERS_ROUTER_H
#define ACTORS_ROUTERS_ROUTER_H

#include "actors/host.h"

/** brant_spawn() for options that name a router, with @p deployment already applied to them. */
int router_spawn(struct host *host, const brant_actor_type *type,
		 const brant_spawn_options *options, const struct deployment *deployment,
		 brant_ref *ref);

/**
 * Offer a poison pill to the calling actor.
 * @return Whether that is a router, which stops itself once its routees have finished.
 */
bool router_take_poison_pill(struct host *host);

#endif
