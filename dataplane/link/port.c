/* Opens a DPDK link, and takes it up and down while its lcores run. */
#include "dataplane/link/port.h"

#include <errno.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "dataplane/link/port_queue.h"

static bool port_is_up(const struct link *link)
{
	return epoch_is_up(CONTAINER_OF(link, struct port, base)->epoch);
}

/* Go from down to up or back. Once the link is down, no lcore is inside the driver or will enter.
 */
static void change_state(struct port *port)
{
	latch_take(&port->pair.receiving);
	latch_take(&port->pair.transmitting);
	/* Whoever is there next time may have another MAC address. */
	neighbours_forget_all(&port->neighbours);
	port->epoch++;
	latch_release(&port->pair.transmitting);
	latch_release(&port->pair.receiving);
	log_write(port->log, BRANT_INFO, "port", "%s is %s", port->device.name,
		  port_is_up(&port->base) ? "up" : "down");
}

static void port_maintain(struct link *link, uint64_t now_ns)
{
	struct port *port = CONTAINER_OF(link, struct port, base);

	if (port_is_up(link) && !device_is_connected(&port->device)) {
		change_state(port);
		device_disconnect(&port->device);
	}
	if (!port_is_up(link) && device_connect(&port->device, now_ns))
		change_state(port);
}

static void port_close(struct link *link)
{
	struct port *port = CONTAINER_OF(link, struct port, base);

	for (unsigned i = 0; i < link->queue_count && port->queues[i]; i++)
		port_queue_close(port->queues[i]);
	device_close(&port->device);
	free(port);
}

static int check_config(const struct port_config *config, brant_error *error)
{
	uint32_t ip = config->address.ip;
	char text[NET_ADDRESS_TEXT_BYTES];

	if (!eal_is_started())
		return error_set(error, -EINVAL, "a DPDK port needs the EAL; start that first");
	if (!config->device || !*config->device)
		return error_set(error, -EINVAL,
				 "the port has no device; name one, such as net_memif0");
	if (!ip || IN_MULTICAST(ip) || ip == INADDR_BROADCAST || !config->address.port)
		return error_set(
			error, -EINVAL,
			"a port cannot have the address %s; give it a host's address, such "
			"as 10.0.0.1/24, and a UDP port above 0",
			net_address_format(config->address, text));
	if (config->prefix_bits > 31)
		return error_set(
			error, -EINVAL,
			"a prefix of /%u leaves the port no peers; use a shorter one, such as /24",
			config->prefix_bits);
	return 0;
}

static int open_device(struct port *port, const struct port_config *config, brant_error *error)
{
	struct link *link = &port->base;
	unsigned handover_slots = link->queue_count > 1 ? PORT_HANDOVER_SLOTS : 0;
	struct device_config device = {
		.text = config->device,
		.mtu_bytes = link->datagram_max_bytes + LINK_IP_UDP_HEADER_BYTES,
		.queue_pairs = 1,
		.packets_held = link->queue_count * (PORT_QUEUE_PACKETS_MAX + handover_slots),
		.log = config->log,
	};
	int rc = device_open(&port->device, &device, error);

	if (rc < 0)
		return rc;
	port->station = (struct station){
		.mac = port->device.mac,
		.address = link->address,
		.netmask = ~(UINT32_MAX >> config->prefix_bits),
		.queue_count = link->queue_count,
		.datagram_max_bytes = link->datagram_max_bytes,
	};
	link->receive_capacity = MAX(1, port->device.receive_slots / link->queue_count);
	if (handover_slots)
		link->receive_capacity = MIN(link->receive_capacity, handover_slots);
	return 0;
}

int port_link_open(const struct port_config *config, struct link **link, brant_error *error)
{
	struct port *port;
	int rc = check_config(config, error);

	if (rc < 0)
		return rc;
	port = aligned_alloc(alignof(struct port), sizeof(*port));
	if (!port)
		return error_set(error, -ENOMEM, "no memory for a DPDK link");
	*port = (struct port){
		.base.kind = "dpdk",
		.base.queues = port->queues,
		.base.is_up = port_is_up,
		.base.maintain = port_maintain,
		.base.close = port_close,
		.log = config->log,
	};
	rc = link_describe(&port->base, config->address, config->queue_count, config->mtu_bytes,
			   error);
	if (rc == 0)
		rc = open_device(port, config, error);
	if (rc < 0) {
		free(port);
		return rc;
	}
	for (unsigned i = 0; i < config->queue_count; i++) {
		port->queues[i] = port_queue_open(port, i);
		if (!port->queues[i]) {
			port_close(&port->base);
			return error_set(error, -ENOMEM,
					 "no memory for the port's %u queues; raise memory.dpdk, "
					 "or use fewer lcores",
					 config->queue_count);
		}
	}
	*link = &port->base;
	return 0;
}
