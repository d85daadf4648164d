#include "mgmt/node/network.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "dataplane/error.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/config/key_file.h"

#define LOG_SOURCE "node"

static const uint8_t *nth_key(const struct key_file *file, unsigned index)
{
	return index < file->count ? file->keys[index] : NULL;
}

static void hear_shut_out(void *node, const char *by)
{
	char why[SYSTEM_NAME_MAX + sizeof(" has quarantined this node")];

	snprintf(why, sizeof(why), "%s has quarantined this node", by);
	node_start_again(node, why);
}

static void hear_gossip(void *argument, const void *data, size_t size, uint64_t now_ns)
{
	brant_node *node = argument;

	cluster_receive(node->cluster, data, size, now_ns);
}

static void hear_canvass(void *argument, struct net_address from, const void *data, size_t size,
			 uint64_t now_ns)
{
	canvassing_receive(argument, from, data, size, now_ns);
}

/* A seed is met like a peer, since only a hello gets an answer that names a wrong key. */
static size_t add_addresses(struct net_address *to, const struct text_list *texts)
{
	size_t count = 0;

	for (size_t i = 0; i < texts->count; i++)
		if (config_address(texts->items[i]).port)
			to[count++] = config_address(texts->items[i]);
	return count;
}

static int create_remoting(brant_node *node, const struct key_file *keys, brant_error *error)
{
	const brant_config *config = node->config;
	struct net_address *seeds =
		calloc(config->seeds.count + config->peers.count + 1, sizeof(*seeds));
	struct remoting_config remoting = {
		.system = node->system,
		.link = node->link,
		.cluster_name = config->cluster,
		.key = nth_key(keys, 0),
		.newer_key = nth_key(keys, 1),
		.listen = config_address(config->listen),
		.seeds = seeds,
		.heartbeat_ns = config->remoting.heartbeat_ns,
		.silence_ns = config->remoting.silence_ns,
		.connect_ns = config->remoting.connect_ns,
		.gate_ns = config->remoting.gate_ns,
		.quarantine_ns = config->remoting.quarantine_ns,
		.queue_bytes = config->remoting.queue_bytes,
		.send = node_send,
		.wake = node_wake,
		.random = node_random,
		.shut_out = hear_shut_out,
		.gossip = hear_gossip,
		.canvass = hear_canvass,
		.argument = node,
	};
	int rc;

	if (!seeds)
		return error_set(error, -ENOMEM, "out of memory for the seeds");
	remoting.seed_count = add_addresses(seeds, &config->seeds);
	remoting.seed_count += add_addresses(seeds + remoting.seed_count, &config->peers);
	rc = remoting_create(&remoting, &node->remoting, error);
	free(seeds);
	return rc;
}

int network_open_remoting(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	struct key_file keys = { 0 };
	int rc = config->key_file ? key_file_read(config->key_file, &keys, error) : 0;

	if (rc < 0)
		config_blame(config, "key_file", rc, error);
	else if (config->listen)
		rc = create_remoting(node, &keys, error);
	explicit_bzero(&keys, sizeof(keys));
	return rc;
}

static int reload_keys(brant_node *node, struct key_ids *ids, brant_error *error)
{
	const char *path = node->config->key_file;
	struct key_file keys;
	struct stat status;
	int rc;

	if (!path || !node->remoting)
		return error_set(
			error, -EINVAL,
			"this node uses no key file; start it with --listen and --key-file");
	/* A pipe would hold up the heartbeats. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL,
				 "the key file %s cannot be read again; put a regular file there",
				 path);
	rc = key_file_read(path, &keys, error);
	if (rc == 0)
		rc = remoting_set_keys(node->remoting, nth_key(&keys, 0), nth_key(&keys, 1), ids,
				       error);
	if (rc == 0)
		network_rekey_link(node, &keys);
	explicit_bzero(&keys, sizeof(keys));
	return rc;
}

int network_reload_keys(brant_node *node, struct key_ids *ids, brant_error *error)
{
	brant_error cause;
	int rc = reload_keys(node, ids, &cause);

	if (rc != 0) {
		log_write(node->log, BRANT_ERROR, LOG_SOURCE, "the keys stay as they were: %s",
			  cause.text);
		return error_set(error, rc, "%s", cause.text);
	}
	if (ids->ids[1])
		log_write(node->log, BRANT_INFO, LOG_SOURCE, "reloaded the keys %08x and %08x",
			  ids->ids[0], ids->ids[1]);
	else
		log_write(node->log, BRANT_INFO, LOG_SOURCE, "reloaded the key %08x", ids->ids[0]);
	return 0;
}

int brant_node_reload_keys(brant_node *node, brant_error *error)
{
	struct key_ids ids;

	return network_reload_keys(node, &ids, error);
}
