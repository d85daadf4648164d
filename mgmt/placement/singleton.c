/* A singleton is the one entity of a type with one shard, and is never forgotten. */
#include <errno.h>

#include <brant/singleton.h>

#include "mgmt/placement/placement.h"
#include "mgmt/placement/protocol.h"
#include "remoting/cluster/sharding.h"

static brant_entity_type entity_type_of(const brant_singleton *singleton)
{
	return (brant_entity_type){ .actor = singleton->actor,
				    .shards = 1,
				    .role = singleton->role,
				    .is_proxy = singleton->is_proxy,
				    .is_remembered = true,
				    .is_flat = singleton->is_flat,
				    .save = singleton->save,
				    .load = singleton->load,
				    .state_version = singleton->state_version,
				    .supervision = singleton->supervision,
				    .mailbox = singleton->mailbox,
				    .mailbox_capacity = singleton->mailbox_capacity,
				    .stash_capacity = singleton->stash_capacity };
}

int brant_declare_singleton(brant_ctx *ctx, const brant_singleton *singleton)
{
	brant_entity_type type = entity_type_of(singleton ?: &(brant_singleton){ 0 });
	brant_error error;
	int rc;

	if (!host_is_mine(host_of(ctx)))
		return -EPERM;
	rc = placement_check_room(brant_system_of(ctx), &type, &error)
		     ?: kinds_add_singleton(host_of(ctx), &type, singleton, &error);
	if (rc < 0)
		brant_log(ctx, BRANT_ERROR, "a singleton is refused: %s", error.text);
	return rc ?: placement_request_review(ctx);
}
