#include "mgmt/node/tuning.h"

#include <errno.h>

#include "actors/routers/sizes.h"
#include "dataplane/error.h"
#include "mgmt/placement/placement.h"

#define POOL_KEY_PREFIX ".pool_"

int tuning_check(brant_node *node, const brant_config *fresh, brant_error *error)
{
	size_t least_bytes = brant_system_lcores(node->system) * SYSTEM_BUDGET_MIN_BYTES_PER_LCORE;
	size_t table_bytes = placement_report_max_bytes(node->system);

	if (fresh->memory.budget_bytes < least_bytes) {
		error_format(error,
			     "memory.budget is too little for the lcores; give at least %zu MiB",
			     least_bytes >> 20);
		return config_blame(fresh, "memory.budget", -EINVAL, error);
	}
	if (fresh->limits.message_bytes < table_bytes) {
		error_format(error,
			     "the tables of shards take a message of %zu bytes; raise "
			     "limits.message_size",
			     table_bytes);
		return config_blame(fresh, "limits.message_size", -EINVAL, error);
	}
	return 0;
}

static const struct deployment *find_deployment(const struct layout *layout, const char *path,
						size_t size)
{
	for (unsigned i = 0; i < layout->deployment_count; i++)
		if (!strncmp(layout->deployments[i].path, path, size) &&
		    !layout->deployments[i].path[size])
			return &layout->deployments[i];
	return NULL;
}

/* A pool cannot become another kind of router, nor begin or cease to resize itself. */
static bool resize_pools(brant_node *node, const struct layout *layout, const char *key)
{
	const char *name = strrchr(key, '.');
	const struct deployment *now, *wanted;
	brant_ctx *ctx;

	if (strncmp(name, POOL_KEY_PREFIX, strlen(POOL_KEY_PREFIX)) != 0 ||
	    !strcmp(name, ".pool_nodes"))
		return false;
	now = find_deployment(&node->layout, key, name - key);
	wanted = find_deployment(layout, key, name - key);
	if (!now || !wanted || !routers_are_alike(&now->router, &wanted->router) ||
	    brant_attach(node->system, &ctx) < 0)
		return false;
	deployment_resize(ctx, &node->layout.deployments[now - node->layout.deployments],
			  &wanted->router);
	brant_detach(ctx);
	return true;
}

#define TUNE(name, field, value)   \
	if (!strcmp(key, name)) {  \
		(field) = (value); \
		return true;       \
	}

bool tuning_apply(brant_node *node, const brant_config *fresh, const struct layout *layout,
		  const char *key)
{
	struct system_config *running = &node->system->config;

	/* The table of cells is as large as the first limit made it. */
	if (fresh->limits.actors <= node->config->limits.actors)
		TUNE("limits.actors", running->actors_max, fresh->limits.actors)
	TUNE("limits.asks", running->asks_max, fresh->limits.asks)
	TUNE("limits.message_size", running->message_max_bytes, fresh->limits.message_bytes)
	TUNE("memory.budget", node->system->budget.limit_bytes, fresh->memory.budget_bytes)
	TUNE("delivery.outbox", running->delivery.outbox_max, fresh->delivery.outbox)
	TUNE("delivery.retry", running->delivery.retry_ns, fresh->delivery.retry_ns)
	TUNE("sharding.buffer", running->sharding.buffer_max, fresh->sharding.buffer)
	TUNE("sharding.hot_rate", running->sharding.hot_rate, fresh->sharding.hot_rate)
	TUNE("sharding.wait", running->sharding.wait_ns, fresh->sharding.wait_ns)
	TUNE("watchdog.threshold", running->stall_ns, fresh->watchdog.threshold_ns)
	TUNE("watchdog.journal_threshold", running->journal_stall_ns,
	     fresh->watchdog.journal_threshold_ns)
	TUNE("watchdog.blocking_threshold", running->blocking_stall_ns,
	     fresh->watchdog.blocking_threshold_ns)
	TUNE("watchdog.live_timeout", node->health.timeout_ns, fresh->watchdog.live_timeout_ns)
	if (!strcmp(key, "log.level")) {
		log_set_level(node->log, BRANT_DEBUG + fresh->log.level);
		return true;
	}
	return *key == '/' && resize_pools(node, layout, key);
}
