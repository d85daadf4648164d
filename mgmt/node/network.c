#include "mgmt/node/network.h"

#include <errno.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "mgmt/config/key_file.h"
#include "mgmt/node/management.h"

static int create_remoting(brant_node *node, const uint8_t *key, brant_error *error)
{
	const brant_config *config = node->config;
	struct net_address *seeds = calloc(config->seeds.count + 1, sizeof(*seeds));
	struct remoting_config remoting = {
		.system = node->system,
		.link = node->link,
		.cluster_name = config->cluster,
		.key = key,
		.listen = config_address(config->listen),
		.seeds = seeds,
		.seed_count = config->seeds.count,
		.heartbeat_ns = config->remoting.heartbeat_ns,
		.silence_ns = config->remoting.silence_ns,
		.connect_ns = config->remoting.connect_ns,
		.gate_ns = config->remoting.gate_ns,
		.queue_bytes = config->remoting.queue_bytes,
		.send = management_send,
		.wake = management_wake,
		.argument = node->management,
	};
	int rc;

	if (!seeds)
		return error_set(error, -ENOMEM, "out of memory for the seeds");
	for (size_t i = 0; i < config->seeds.count; i++)
		seeds[i] = config_address(config->seeds.items[i]);
	rc = remoting_create(&remoting, &node->remoting, error);
	free(seeds);
	return rc;
}

int network_open_remoting(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	uint8_t key[REMOTING_KEY_BYTES];
	int rc = config->key_file ? key_file_read(config->key_file, key, error) : 0;

	if (rc < 0)
		return config_blame(config, "key_file", rc, error);
	if (config->listen)
		rc = create_remoting(node, config->key_file ? key : NULL, error);
	explicit_bzero(key, sizeof(key));
	return rc;
}
