#include "dataplane/link/steering.h"

#include <errno.h>

#include <rte_flow.h>

#include "dataplane/error.h"

static bool add_rule(const struct device *device, const struct station *station, unsigned lcore,
		     struct rte_flow_error *failure)
{
	const struct rte_flow_item_vlan vlan = { .hdr.vlan_tci = htons(station->vlan) };
	const struct rte_flow_item_ipv4 ip = { .hdr.dst_addr = htonl(station->address.ip) };
	const struct rte_flow_item_ipv4 ip_mask = { .hdr.dst_addr = UINT32_MAX };
	const struct rte_flow_item_udp udp = { .hdr.dst_port =
						       htons(station->address.port + lcore) };
	const struct rte_flow_item_udp udp_mask = { .hdr.dst_port = UINT16_MAX };
	const struct rte_flow_item tag = { RTE_FLOW_ITEM_TYPE_VLAN, &vlan, NULL,
					   &rte_flow_item_vlan_mask };
	const struct rte_flow_item pattern[] = {
		{ .type = RTE_FLOW_ITEM_TYPE_ETH },
		station->vlan ? tag : (struct rte_flow_item){ .type = RTE_FLOW_ITEM_TYPE_VOID },
		{ .type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = &ip, .mask = &ip_mask },
		{ .type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask },
		{ .type = RTE_FLOW_ITEM_TYPE_END },
	};
	const struct rte_flow_action_queue queue = { .index = lcore % device->queue_pairs };
	const struct rte_flow_action actions[] = {
		{ .type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &queue },
		{ .type = RTE_FLOW_ACTION_TYPE_END },
	};

	return rte_flow_create(device->port_id, &(struct rte_flow_attr){ .ingress = 1 }, pattern,
			       actions, failure);
}

int steering_install(const struct device *device, const struct station *station,
		     brant_error *refusal)
{
	struct rte_flow_error failure = { 0 };

	for (unsigned lcore = 0; lcore < station->queue_count; lcore++) {
		if (add_rule(device, station, lcore, &failure))
			continue;
		error_format(refusal, "in software, as flow rules were refused (%s)",
			     failure.message ? failure.message : "no reason given");
		rte_flow_flush(device->port_id, &failure);
		return -ENOTSUP;
	}
	return 0;
}
