#include "demo.h"

static int demo_start(brant_ctx *ctx)
{
	const brant_actor_type *types[] = { &gateway_type, &player_type, &wall_type, NULL };
	int rc = 0;

	for (const brant_actor_type **type = types; rc == 0 && *type; type++)
		rc = brant_spawn(ctx, *type, &(brant_spawn_options){ .name = (*type)->name }, NULL);
	return rc;
}
BRANT_MODULE(demo, demo_start);
