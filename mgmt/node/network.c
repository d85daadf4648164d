#include "mgmt/node/network.h"

#include <errno.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "dataplane/link/port.h"
#include "dataplane/link/udp.h"
#include "mgmt/config/key_file.h"
#include "mgmt/node/management.h"

static int open_port(brant_node *node, uint16_t first_port, brant_error *error)
{
	const brant_config *config = node->config;
	struct eal_config eal = {
		.hugepages = config->memory.hugepages,
		.memory_bytes = config->memory.dpdk_bytes,
		.device = config->port,
	};
	struct port_config port = {
		.device = config->port,
		.queue_count = brant_system_lcores(node->system),
		.mtu_bytes = config->remoting.mtu_bytes,
		.log = node->log,
	};
	int rc = eal_start(&eal, error);

	if (rc < 0)
		return rc;
	port_address_parse(config->port_address, &port);
	port.address.port = first_port;
	return config_blame(config, "port", port_link_open(&port, &node->link, error), error);
}

int network_open_link(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	struct udp_config udp = {
		.queue_count = brant_system_lcores(node->system),
		.mtu_bytes = config->remoting.mtu_bytes,
	};
	int rc;

	if (!config->listen)
		return 0;
	udp.address = config_address(config->listen);
	if (udp.address.port + udp.queue_count > UINT16_MAX) {
		rc = error_set(
			error, -EINVAL,
			"data needs one port above %s for each lcore; listen on port %u or lower",
			config->listen, UINT16_MAX - udp.queue_count);
		return config_blame(config, "listen", rc, error);
	}
	udp.address.port++;
	if (config->port)
		return open_port(node, udp.address.port, error);
	return config_blame(config, "listen", udp_link_open(&udp, &node->link, error), error);
}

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
