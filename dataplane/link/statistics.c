#include "dataplane/link/statistics.h"

#include <linux/sock_diag.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <rte_bus.h>

#include "dataplane/link/port_queue.h"

#define COPY_COUNTER(field, name, help) status->counters[NIC_##field] = port->statistics.field;

_Static_assert(NIC_COUNTED_QUEUES <= RTE_ETHDEV_QUEUE_STAT_CNTRS, "DPDK counts fewer queues");

static struct port *port_of(struct link *link)
{
	return strcmp(link->kind, "dpdk") ? NULL : CONTAINER_OF(link, struct port, base);
}

/* A memif port with no peer has no rings, and would say that it had never carried a frame. */
static bool can_be_read(const struct port *port)
{
	return !port->device.memif || epoch_is_up(port_epoch(port));
}

static uint64_t read_speed_mbps(const struct port *port)
{
	struct rte_eth_link state;

	if (!epoch_is_up(port_epoch(port)) ||
	    rte_eth_link_get_nowait(port->device.port_id, &state) < 0)
		return 0;
	return state.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN ? 0 : state.link_speed;
}

bool nic_read_status(struct link *link, struct nic_status *status)
{
	struct port *port = port_of(link);
	const struct device *device;
	struct rte_ether_addr mac;

	if (!port)
		return false;
	device = &port->device;
	*status = (struct nic_status){
		.name = device->name,
		.driver = device->driver,
		.speed_mbps = read_speed_mbps(port),
		.is_virtual = !strcmp(rte_bus_name(rte_dev_bus(device->attached)), "vdev"),
		.numa_node = device->numa_node,
		.queue_pairs = device->queue_pairs,
		.receive_slots = device->receive_slots,
		.buffers = device->pool->size,
		.free_buffers = rte_mempool_avail_count(device->pool),
		.has_counters = !can_be_read(port) ||
				rte_eth_stats_get(device->port_id, &port->statistics) == 0,
	};
	memcpy(&mac, &device->mac, sizeof(mac));
	rte_ether_format_addr(status->mac, sizeof(status->mac), &mac);
	memcpy(status->sent_by_queue, port->statistics.q_opackets, sizeof(status->sent_by_queue));
	memcpy(status->received_by_queue, port->statistics.q_ipackets,
	       sizeof(status->received_by_queue));
	NIC_COUNTERS(COPY_COUNTER)
	return true;
}

void nic_read_extended(struct link *link, nic_counter_visitor *visit, void *argument)
{
	const struct port *port = CONTAINER_OF(link, struct port, base);
	uint16_t id = port->device.port_id;
	int count = can_be_read(port) ? rte_eth_xstats_get_names(id, NULL, 0) : 0;
	struct rte_eth_xstat_name *names;
	struct rte_eth_xstat *values;

	if (count <= 0)
		return;
	names = calloc(count, sizeof(*names));
	values = calloc(count, sizeof(*values));
	if (names && values && rte_eth_xstats_get_names(id, names, count) == count &&
	    rte_eth_xstats_get(id, values, count) == count)
		for (int i = 0; i < count; i++)
			visit(argument, names[i].name, values[i].value);
	free(values);
	free(names);
}

bool socket_read_status(const struct link *link, unsigned queue, struct socket_status *status)
{
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };
	socklen_t size = sizeof(memory);

	if (strcmp(link->kind, "udp") != 0 ||
	    getsockopt(link->queues[queue]->wake_fd, SOL_SOCKET, SO_MEMINFO, memory, &size) < 0)
		return false;
	*status = (struct socket_status){ .waiting_bytes = memory[SK_MEMINFO_RMEM_ALLOC],
					  .buffer_bytes = memory[SK_MEMINFO_RCVBUF],
					  .missed = memory[SK_MEMINFO_DROPS] };
	return true;
}

uint64_t link_read_counter(const struct link *link, enum link_counter counter)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < link->queue_count; i++)
		sum += counter_read(&link->queues[i]->counters[counter]);
	return sum;
}
