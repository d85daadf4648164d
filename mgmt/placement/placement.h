/* What the rest of the management plane sees of shard placement. */
#ifndef MGMT_PLACEMENT_PLACEMENT_H
#define MGMT_PLACEMENT_PLACEMENT_H

#include <brant/sharding.h>

/** Start the node's agent, unless it runs. Thread: the context's. @return As brant_spawn(). */
int placement_summon(brant_ctx *ctx);
/**
 * Whether the node's tables still fit in one report with that of @p type. Thread: any.
 * @return 0, or -EINVAL.
 */
int placement_check_room(brant_system *system, const brant_entity_type *type, brant_error *error);
/** Have the agent, which starts if need be, look at the types that have been declared. */
int placement_request_review(brant_ctx *ctx);
/** The longest message that the node's tables of shards take. Thread: any. */
size_t placement_report_max_bytes(brant_system *system);

#endif
