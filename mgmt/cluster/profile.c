/* What a node tells the others of itself. */
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdio.h>

#include <uv.h>

#include "dataplane/error.h"
#include "mgmt/cluster/state.h"
#include "mgmt/config/keys.h"

/* How well an interface's address suits: a seed's own is best, then one on a seed's network. */
static unsigned rate_address(const brant_config *config, const uv_interface_address_t *candidate)
{
	struct net_address own = { ntohl(candidate->address.address4.sin_addr.s_addr),
				   config_address(config->listen).port };
	uint32_t mask = ntohl(candidate->netmask.netmask4.sin_addr.s_addr);
	unsigned rating = candidate->is_internal ? 1 : 2;

	for (size_t i = 0; i < config->seeds.count; i++) {
		struct net_address seed = config_address(config->seeds.items[i]);

		if (seed.ip && !((seed.ip ^ own.ip) & mask))
			rating = MAX(rating, address_key(seed) == address_key(own) ? 4 : 3);
	}
	return rating;
}

static int choose_ip(const brant_config *config, uint32_t *ip, brant_error *error)
{
	uv_interface_address_t *interfaces;
	unsigned best = 0;
	int count;
	int rc = uv_interface_addresses(&interfaces, &count);

	if (rc < 0)
		return error_set(error, rc,
				 "cannot list the network interfaces (%s); set advertise to the "
				 "address at which the other members reach this node",
				 uv_strerror(rc));
	*ip = INADDR_LOOPBACK;
	for (const uv_interface_address_t *at = interfaces; at && at < interfaces + count; at++) {
		if (at->address.address4.sin_family != AF_INET || rate_address(config, at) <= best)
			continue;
		best = rate_address(config, at);
		*ip = ntohl(at->address.address4.sin_addr.s_addr);
	}
	uv_free_interface_addresses(interfaces, count);
	return 0;
}

/* A node that does not listen is a cluster of one, and still needs an address in its roster. */
static int find_address(struct cluster *cluster, brant_error *error)
{
	const brant_config *config = cluster->node->config;
	struct net_address address = { INADDR_LOOPBACK, 0 };
	int rc;

	if (config->listen)
		address = config_address(config->advertise ?: config->listen);
	rc = address.ip ? 0 : choose_ip(config, &address.ip, error);
	cluster->address = address_key(address);
	return rc;
}

int profile_read(struct cluster *cluster, brant_error *error)
{
	const brant_config *config = cluster->node->config;
	char heartbeat[QUANTITY_TEXT_BYTES], pause[QUANTITY_TEXT_BYTES];
	size_t length = 0;
	int rc = find_address(cluster, error);

	if (rc < 0)
		return config_blame(config, "listen", rc, error);
	for (size_t i = 0; i < config->roles.count && length <= MEMBER_ROLES_MAX; i++)
		length += snprintf(cluster->roles + length, sizeof(cluster->roles) - length, "%s%s",
				   i ? "," : "", config->roles.items[i]);
	if (length > MEMBER_ROLES_MAX)
		return config_blame(config, "roles",
				    error_set(error, -EINVAL,
					      "the roles come to over %d bytes; shorten them",
					      MEMBER_ROLES_MAX),
				    error);
	snprintf(cluster->terms, sizeof(cluster->terms),
		 "membership.strategy = %s\nmembership.quorum_size = %" PRIu64
		 "\nmembership.heartbeat = %s\nmembership.pause = %s\n",
		 config_key_find("membership.strategy", NULL)->words[config->membership.strategy],
		 config->membership.quorum_size,
		 quantity_format(QUANTITY_DURATION, config->membership.heartbeat_ns, heartbeat),
		 quantity_format(QUANTITY_DURATION, config->membership.pause_ns, pause));
	return 0;
}
