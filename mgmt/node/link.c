/* Opening the link that the config chooses. */
#include <arpa/inet.h>
#include <errno.h>

#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "dataplane/link/port.h"
#include "dataplane/link/udp.h"
#include "mgmt/node/network.h"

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
		.vlan = config->port_vlan,
		.shuns_offloads = !config->port_offloads,
		.log = node->log,
	};
	int rc = eal_start(&eal, error);

	if (rc < 0)
		return rc;
	port_address_parse(config->port_address, &port);
	port.address.port = first_port;
	if (config->port_gateway)
		port.gateway = inet_network(config->port_gateway);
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
