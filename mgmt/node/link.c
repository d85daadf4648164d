/* Opening the link that the config chooses. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "dataplane/link/port.h"
#include "dataplane/link/tcp.h"
#include "dataplane/link/udp.h"
#include "mgmt/config/key_file.h"
#include "mgmt/node/network.h"

#define TCP_PATIENCE_MIN_NS BRANT_SECONDS(1)
#define TCP_PATIENCE_MAX_NS BRANT_SECONDS(5)

_Static_assert(TCP_KEY_BYTES == REMOTING_KEY_BYTES, "connections prove the cluster key");

static void copy_keys(struct tcp_keys *keys, const struct key_file *file)
{
	memcpy(keys->keys[0], file->keys[0], TCP_KEY_BYTES);
	memcpy(keys->keys[1], file->keys[file->count > 1], TCP_KEY_BYTES);
}

void network_rekey_link(brant_node *node, const struct key_file *file)
{
	struct tcp_keys keys;

	if (node->config->link != KERNEL_LINK_TCP)
		return;
	copy_keys(&keys, file);
	tcp_link_set_keys(node->link, &keys);
	explicit_bzero(&keys, sizeof(keys));
}

static int open_tcp(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	/* A dead connection is replaced well before its peer would be given up. */
	uint64_t patience_ns = config->remoting.silence_ns / 4;
	struct tcp_config tcp = {
		.listen = config_address(config->listen),
		.lcores = brant_system_lcores(node->system),
		.patience_ns = MIN(MAX(patience_ns, TCP_PATIENCE_MIN_NS), TCP_PATIENCE_MAX_NS),
		.log = node->log,
	};
	struct key_file file = { 0 };
	int rc = config->key_file ? key_file_read(config->key_file, &file, error) : 0;
	struct tcp_keys keys;

	if (rc < 0)
		return config_blame(config, "key_file", rc, error);
	copy_keys(&keys, &file);
	explicit_bzero(&file, sizeof(file));
	rc = tcp_link_open(&tcp, &keys, &node->link, error);
	explicit_bzero(&keys, sizeof(keys));
	return config_blame(config, "listen", rc, error);
}

static int open_port(brant_node *node, uint16_t first_port, brant_error *error)
{
	const brant_config *config = node->config;
	struct eal_config eal = {
		.hugepages = config->memory.hugepages,
		.memory_bytes = config->memory.dpdk_bytes,
		.device = config->port,
		.telemetry = monitor_wants_telemetry(node) ? config->name : NULL,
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
	if (!node->has_any_port && udp.address.port + udp.queue_count > UINT16_MAX) {
		rc = error_set(
			error, -EINVAL,
			"data needs one port above %s for each lcore; listen on port %u or lower",
			config->listen, UINT16_MAX - udp.queue_count);
		return config_blame(config, "listen", rc, error);
	}
	if (config->link == KERNEL_LINK_TCP)
		return open_tcp(node, error);
	/* A client that was given no port takes any. */
	udp.address.port = node->has_any_port ? 0 : udp.address.port + 1;
	if (config->port)
		return open_port(node, udp.address.port, error);
	return config_blame(config, "listen", udp_link_open(&udp, &node->link, error), error);
}
