/* Opens a DPDK link, and takes it up and down while its lcores run. */
#include "dataplane/link/port.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "dataplane/link/port_queue.h"
#include "dataplane/link/steering.h"

static bool port_is_up(const struct link *link)
{
	return epoch_is_up(CONTAINER_OF(link, struct port, base)->epoch);
}

static bool membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0) == 0;
}

/* Go from down to up or back. Once down, no lcore is inside the driver or will enter. */
static void change_state(struct port *port)
{
	if (port_is_up(&port->base)) {
		port->epoch++;
		/* After a fence on every thread, each lcore shows its latch or sees the epoch. */
		while (port->pairs_are_private && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
			sched_yield(); /* Once registered, it fails only for lack of memory. */
		for (unsigned i = 0; i < port->device.queue_pairs; i++) {
			latch_outwait(&port->pairs[i].receiving);
			latch_outwait(&port->pairs[i].transmitting);
		}
	} else {
		/* Whoever is there this time may have another MAC address. */
		neighbours_forget_all(&port->neighbours);
		port->epoch++;
	}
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

static struct station station_of(const struct port_config *config)
{
	return (struct station){
		.address = config->address,
		.netmask = ~(UINT32_MAX >> config->prefix_bits),
		.queue_count = config->queue_count,
		.vlan = config->vlan,
	};
}

static int check_gateway(const struct port_config *config, brant_error *error)
{
	char gateway[NET_ADDRESS_TEXT_BYTES], subnet[NET_ADDRESS_TEXT_BYTES];
	struct station station = station_of(config);

	if (!config->gateway || station_is_neighbour(&station, config->gateway))
		return 0;
	return error_set(error, -EINVAL,
			 "the gateway %s is not another host in the port's subnet %s/%u; set "
			 "port_gateway to a router in it, or correct port_address",
			 net_ip_format(config->gateway, gateway),
			 net_ip_format(config->address.ip & station.netmask, subnet),
			 config->prefix_bits);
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
	if (!ip_is_of_a_host(ip) || !config->address.port)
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
	return check_gateway(config, error);
}

/* @return How frames find their lcore, in words, which may be in @p refusal. */
static const char *choose_steering(struct port *port, const struct port_config *config,
				   brant_error *refusal)
{
	unsigned pairs = port->device.queue_pairs;

	port->is_steered = config->queue_count == 1;
	if (port->is_steered)
		return "not needed";
	if (pairs == 1 || config->shuns_offloads)
		return "in software";
	if (steering_install(&port->device, &port->station, refusal) < 0)
		return refusal->text;
	port->is_steered = pairs == config->queue_count;
	return port->is_steered ? "by flow rules" : "by flow rules and in software";
}

static void log_choices(const struct port *port, unsigned mtu_bytes, const char *steering)
{
	static const char *const checksums[2][2] = {
		{ "off", "checked by the device" },
		{ "written by the device", "written and checked by the device" },
	};
	const struct device *device = &port->device;
	unsigned lcores = port->base.queue_count;
	char memory[sizeof("NUMA node -2147483648")] = "any NUMA node";

	if (device->numa_node != SOCKET_ID_ANY)
		snprintf(memory, sizeof(memory), "NUMA node %d", device->numa_node);
	log_write(port->log, BRANT_INFO, "port",
		  "%s (%s): %u queue pair%s for %u lcore%s; steering %s; UDP checksums %s; MTU %u; "
		  "memory on %s",
		  device->name, device->driver, device->queue_pairs,
		  device->queue_pairs > 1 ? "s" : "", lcores, lcores > 1 ? "s" : "", steering,
		  checksums[device->writes_checksums][device->checks_checksums], mtu_bytes, memory);
}

static int open_device(struct port *port, const struct port_config *config, brant_error *error)
{
	struct link *link = &port->base;
	unsigned handover_slots = link->queue_count > 1 ? PORT_HANDOVER_SLOTS : 0;
	struct device_config device = {
		.text = config->device,
		.mtu_bytes = link->datagram_max_bytes + LINK_IP_UDP_HEADER_BYTES,
		.is_tagged = config->vlan,
		.shuns_offloads = config->shuns_offloads,
		.queue_pairs_max = link->queue_count,
		.packets_held = link->queue_count * (PORT_QUEUE_PACKETS_MAX + handover_slots),
		.log = config->log,
	};
	brant_error refusal;
	int rc = device_open(&port->device, &device, error);

	if (rc < 0)
		return rc;
	port->station = station_of(config);
	port->station.mac = port->device.mac;
	port->station.datagram_max_bytes = link->datagram_max_bytes;
	for (unsigned i = 0; i < port->device.queue_pairs; i++)
		port->pairs[i].id = i;
	log_choices(port, device.mtu_bytes, choose_steering(port, config, &refusal));
	port->pairs_are_private =
		port->is_steered && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
	link->receive_capacity = port->device.receive_slots;
	if (!port->is_steered)
		link->receive_capacity =
			MIN(MAX(1, link->receive_capacity / link->queue_count), handover_slots);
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
		.gateway = config->gateway,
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
