/* Applying the operator's choices, by path, to a spawn. */
#ifndef ACTORS_LIFE_DEPLOYMENT_H
#define ACTORS_LIFE_DEPLOYMENT_H

#include "actors/host.h"

/**
 * Override @p options with the deployment for the child that the caller is about to spawn. Of
 * several that match, the one with the most literal characters counts. @return It, or NULL.
 */
const struct deployment *deployment_apply(struct host *host, brant_spawn_options *options);

/** The @p configured router, with what only the code's @p coded one, which may be NULL, can say. */
brant_router deployment_merge_router(const brant_router *configured, const brant_router *coded);

#endif
