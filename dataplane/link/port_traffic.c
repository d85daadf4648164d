#include "dataplane/link/port_traffic.h"

#include <rte_bus.h>

#include "dataplane/link/port_queue.h"

_Static_assert(PORT_COUNTED_QUEUES <= RTE_ETHDEV_QUEUE_STAT_CNTRS, "DPDK counts fewer queues");

bool port_read_traffic(const struct link *link, struct port_traffic *traffic)
{
	const struct device *device;
	struct rte_eth_stats stats = { 0 };
	struct rte_eth_link state;

	*traffic = (struct port_traffic){ 0 };
	if (strcmp(link->kind, "dpdk") != 0)
		return false;
	device = &CONTAINER_OF(link, struct port, base)->device;
	traffic->driver = device->driver;
	if (!strcmp(rte_bus_name(rte_dev_bus(device->attached)), "pci") &&
	    rte_eth_link_get_nowait(device->port_id, &state) == 0 &&
	    state.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN)
		traffic->speed_mbit = state.link_speed;
	rte_eth_stats_get(device->port_id, &stats);
	traffic->dropped = stats.imissed + stats.ierrors + stats.rx_nombuf + stats.oerrors;
	traffic->queue_count = MIN(device->queue_pairs, PORT_COUNTED_QUEUES);
	for (unsigned i = 0; i < traffic->queue_count; i++) {
		traffic->queues[i].sent = stats.q_opackets[i];
		traffic->queues[i].received = stats.q_ipackets[i];
	}
	return true;
}
