#include "actors/life/deployment.h"

#include <stdio.h>

#include "actors/life/spawn.h"
#include "actors/naming/names.h"

static size_t literal_characters(const char *pattern)
{
	size_t count = 0;

	for (; *pattern; pattern++)
		count += *pattern != '*' && *pattern != '?';
	return count;
}

static const struct deployment *find(const struct system_config *config, const char *path)
{
	const struct deployment *best = NULL;

	for (unsigned i = 0; i < config->deployment_count; i++) {
		const struct deployment *deployment = &config->deployments[i];

		if (path_matches(deployment->path, strlen(deployment->path), path, strlen(path)) &&
		    (!best ||
		     literal_characters(deployment->path) > literal_characters(best->path)))
			best = deployment;
	}
	return best;
}

static void override(brant_spawn_options *options, const struct deployment *deployment)
{
	if (deployment->dispatcher) {
		options->dispatcher = deployment->dispatcher;
		if (options->placement == BRANT_PLACE_HERE)
			options->placement = BRANT_PLACE_DEFAULT;
	}
	if (deployment->has_mailbox)
		options->mailbox = deployment->mailbox;
	options->mailbox_capacity = deployment->mailbox_capacity ?: options->mailbox_capacity;
	options->stash_capacity = deployment->stash_capacity ?: options->stash_capacity;
	if (deployment->router.routing)
		options->router = &deployment->router;
}

const struct deployment *deployment_apply(struct host *host, brant_spawn_options *options)
{
	char path[BRANT_PATH_MAX + 1 + BRANT_NAME_MAX];
	const struct deployment *deployment;
	size_t size;

	if (!host->system->config.deployment_count)
		return NULL;
	size = names_local_path(host, spawn_parent(host, options), path);
	snprintf(path + size, sizeof(path) - size, "/%s", options->name ?: "$");
	deployment = find(&host->system->config, path);
	if (deployment)
		override(options, deployment);
	return deployment;
}

brant_router deployment_merge_router(const brant_router *configured, const brant_router *coded)
{
	brant_router router = *configured;

	if (coded && (router.size || router.size_max))
		router.supervision = coded->supervision;
	if (coded && !router.hash_field && router.routing == BRANT_CONSISTENT_HASHING) {
		router.hash_key = coded->hash_key;
		router.hash_field = coded->hash_field;
	}
	return router;
}
