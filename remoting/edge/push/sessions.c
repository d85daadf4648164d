/* Starting the session tier on a node. */
#include <errno.h>

#include "backlog.h"

/* Fewer than the default, as a move or a failover costs something for each. */
#define DEVICE_SHARDS 256
#define ROOM_SHARDS 64

static int shard(brant_ctx *ctx, brant_entity_type *type, uint32_t shards, bool is_host)
{
	type->shards = shards;
	type->is_proxy = !is_host;
	return brant_shard(ctx, type);
}

static int spawn(brant_ctx *ctx, const brant_actor_type *type, brant_ref *ref)
{
	int rc = brant_spawn(ctx, type,
			     &(brant_spawn_options){ .name = type->name, .is_system = true }, ref);

	if (rc < 0)
		brant_log(ctx, BRANT_ERROR, "cannot start %s: %s", type->name, strerror(-rc));
	return rc;
}

int push_sessions_start(brant_ctx *ctx, bool is_host)
{
	struct push_sessions *sessions = sessions_of(ctx);
	bool is_durable;
	int rc;

	if (!sessions)
		return -ENODEV;
	/* A node that hosts nothing needs no journal, and sends the same either way. */
	is_durable = is_host && (sessions->recovery == PUSH_RECOVERY_AUTO
					 ? brant_journal_is_shared(ctx)
					 : sessions->recovery == PUSH_RECOVERY_ON);
	sessions->node = brant_random(ctx);
	sessions->devices = device_entity_type(is_durable);
	sessions->room_type = room_entity_type(is_durable);
	rc = spawn(ctx, &push_roster, &sessions->roster)
		     ?: spawn(ctx, &push_courier, &sessions->courier);
	rc = rc ?: shard(ctx, &sessions->room_type, ROOM_SHARDS, is_host);
	rc = rc ?: shard(ctx, &sessions->devices, DEVICE_SHARDS, is_host);
	sessions->is_started = rc == 0;
	return rc;
}
