#include "actors/routers/far_pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <xxhash.h>

#include "actors/naming/path.h"
#include "actors/routers/pool.h"
#include "actors/spawning/dismissal.h"
#include "actors/spawning/protocol.h"

static const char *node_of_seat(const struct router *router, unsigned number)
{
	const struct router_settings *settings = router->settings;
	const char *nodes = settings_part(settings, settings->nodes_at);

	return nodes + (size_t)((number - 1) % settings->router.node_count) * NODE_NAME_BYTES;
}

/* The name follows from the router's path, so that hashing repeats and no two pools clash. */
void far_pool_path(const struct router *router, const char *node, unsigned number, char *path)
{
	char own[BRANT_PATH_MAX];
	size_t size = brant_self_path(router_ctx(router), own);

	snprintf(path, BRANT_PATH_MAX, PATH_SCHEME "%s" NURSERY_PATH "/routee-%u-%" PRIx64, node,
		 number, XXH3_64bits(own, size));
}

void far_pool_wake(struct router *router)
{
	struct far_pool *pool = &router->far_pool;

	if (!pool->is_ticking)
		pool->is_ticking =
			brant_schedule(router_ctx(router),
				       &(brant_letter){ BRANT_BODY(brant_router_tick),
							.tag = TAG_REFILL,
							.delay_ns = FAR_POOL_RETRY_NS }) == 0;
}

int far_pool_spawn(struct router *router, const char *node, unsigned number, uint64_t tag)
{
	const struct router_settings *settings = router->settings;
	char path[BRANT_PATH_MAX];

	far_pool_path(router, node, number, path);
	return brant_spawn_on(
		router_ctx(router),
		&(brant_remote_spawn){ .node = node,
				       .type = settings->type->name,
				       .name = strrchr(path, '/') + 1,
				       .arguments = settings_part(settings, settings->arguments_at),
				       .arguments_size = settings->routee.arguments_size,
				       .tag = tag });
}

static void fill(struct router *router, unsigned number)
{
	if (far_pool_spawn(router, node_of_seat(router, number), number, TAG_REFILL + number) < 0)
		return;
	bit_set(router->numbers_taken, number - 1);
	router->far_pool.pending++;
}

void far_pool_resize(struct router *router, unsigned size)
{
	router->far_pool.size = size;
	for (unsigned i = router->routees.count; i--;)
		if (router->routees.all[i]->number > size)
			routee_pool_retire(router, router->routees.all[i]);
	for (unsigned number = 1; number <= size; number++)
		if (!bit_test(router->numbers_taken, number - 1))
			fill(router, number);
	if (router->own_count < size)
		far_pool_wake(router);
}

static const char *explain(const struct brant_spawned *spawned)
{
	if (spawned->error == -EACCES)
		return "add the type to its remoting.allow_spawn";
	if (spawned->error == -ENOENT)
		return "it has not registered the type";
	return brant_reason_name(spawned->reason) ? brant_reason_text(spawned->reason)
						  : strerror(-MAX(spawned->error, -INT16_MAX));
}

void far_pool_complain(struct router *router, const char *node, const struct brant_spawned *spawned)
{
	brant_log(router_ctx(router), BRANT_WARNING,
		  "cannot spawn a %s on node %s, and will keep trying: %s",
		  router->settings->type->name, node, explain(spawned));
}

static bool admit(struct router *router, unsigned number, const char *path, brant_ref actor)
{
	struct routee *routee = router->routees.count < routing_routees_max(router->routing)
					? router_admit(router, actor, path, strlen(path))
					: NULL;

	if (!routee) {
		dismissal_send(router->host, router->tie.slot, actor, (struct dismissal){ 0 },
			       NEED_PROMISED);
		return false;
	}
	routee->number = number;
	router->own_count++;
	if (number > router->far_pool.size)
		routee_pool_retire(router, routee);
	return true;
}

static void take_outcome(struct router *router, unsigned number,
			 const struct brant_spawned *spawned)
{
	struct far_pool *pool = &router->far_pool;
	const char *node = node_of_seat(router, number);
	char path[BRANT_PATH_MAX];

	pool->pending--;
	far_pool_path(router, node, number, path);
	if (!spawned->error && admit(router, number, path, spawned->actor)) {
		bit_clear(pool->failing, number - 1);
		return;
	}
	/* Once for each node and outage. */
	if (spawned->error && number <= router->settings->router.node_count &&
	    !bit_test(pool->failing, number - 1))
		far_pool_complain(router, node, spawned);
	bit_set(pool->failing, number - 1);
	bit_clear(router->numbers_taken, number - 1);
	far_pool_wake(router);
}

void far_pool_open_for_mail(struct router *router)
{
	brant_ctx *ctx = router_ctx(router);

	router->is_gathering = false;
	brant_unstash_all(ctx);
	if (router->far_pool.has_pill)
		BRANT_TELL(ctx, brant_self(ctx), brant_poison_pill, 0);
}

void far_pool_continue(struct router *router, uint64_t tag, const brant_msg *msg)
{
	struct far_pool *pool = &router->far_pool;

	if (tag == TAG_REFILL)
		pool->is_ticking = false;
	else
		take_outcome(router, tag - TAG_REFILL, BRANT_AS(msg, brant_spawned));
	/* Once there is a routee, a silent node does not hold the mail up for long. */
	if (router->is_gathering && (!pool->pending || (tag == TAG_REFILL && router->own_count)))
		far_pool_open_for_mail(router);
	if (tag == TAG_REFILL && router->is_gathering)
		far_pool_wake(router);
	else if (tag == TAG_REFILL)
		far_pool_resize(router, pool->size);
}
