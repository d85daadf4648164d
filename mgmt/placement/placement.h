/* What the rest of the management plane sees of shard placement. */
#ifndef MGMT_PLACEMENT_PLACEMENT_H
#define MGMT_PLACEMENT_PLACEMENT_H

#include <brant/actor.h>

/** Start the node's agent, unless it runs. Thread: the context's. @return As brant_spawn(). */
int placement_summon(brant_ctx *ctx);

#endif
