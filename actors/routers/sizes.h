/* An operator's change to the sizes of configured pools, while they run. */
#ifndef ACTORS_ROUTERS_SIZES_H
#define ACTORS_ROUTERS_SIZES_H

#include "actors/host.h"

struct router;

/** Whether the sizes of one would suit a pool that started as the other. */
bool routers_are_alike(const brant_router *a, const brant_router *b);
/** Give the deployment's pools, and its later ones, the sizes of @p wanted. Thread: the context's.
 */
void deployment_resize(brant_ctx *ctx, struct deployment *deployment, const brant_router *wanted);
/** Put the deployment's newest sizes into @p router. Thread: any. */
void deployment_read_sizes(const struct deployment *deployment, brant_router *router);
/** Take those up. Thread: the router's handler. */
void router_follow_sizes(struct router *router);

#endif
