/* The platform of a simulated node. */
#include <errno.h>
#include <stdlib.h>

#include "actors/testkit/probe.h"
#include "actors/testkit/wording.h"
#include "dataplane/error.h"
#include "dataplane/random.h"
#include "dataplane/table.h"
#include "mgmt/sim/state.h"

static uint64_t port_key(struct net_address address, unsigned offset)
{
	return (uint64_t)address.ip << 32 | (address.port + offset);
}

brant_sim_node *platform_at(brant_sim *sim, struct net_address address)
{
	uint64_t key = port_key(address, 0);
	bool entered = rcu_enter();
	const unsigned *index = table_find(sim->ports, &key, sizeof(key));
	brant_sim_node *machine = index ? sim->nodes[*index] : NULL;

	rcu_leave(entered);
	return machine;
}

static int take_ports(brant_sim_node *machine, unsigned count, brant_error *error)
{
	for (; machine->port_count < count; machine->port_count++) {
		uint64_t key = port_key(machine->listen, machine->port_count);
		int rc = table_add(machine->sim->ports, &key, sizeof(key), &machine->index,
				   sizeof(machine->index));

		if (rc == -EEXIST)
			return error_set(error, -EADDRINUSE,
					 "another node has port %u there; a node needs %s and one "
					 "port above it for each lcore, so choose another address",
					 machine->listen.port + machine->port_count,
					 machine->node->config->listen);
		if (rc < 0)
			return error_set(error, rc, "there is no memory for the node's ports");
	}
	return 0;
}

static void release_ports(brant_sim_node *machine)
{
	while (machine->port_count) {
		uint64_t key = port_key(machine->listen, --machine->port_count);

		table_remove(machine->sim->ports, &key, sizeof(key));
	}
}

static void transmit(void *argument, struct flight *flight)
{
	brant_sim_node *machine = argument;
	brant_sim *sim = machine->sim;
	brant_sim_node *receiver = platform_at(sim, flight->to);

	schedule_record(sim, flight->bytes, flight->size);
	flight->is_data = receiver && flight->to.port != receiver->listen.port;
	machine->sent_bytes += flight->size + LINK_IP_UDP_HEADER_BYTES;
	if (receiver)
		network_send(&sim->network, &machine->wires[receiver->index], flight,
			     sim->clock.now_ns);
	else
		free(flight);
}

static int platform_open(brant_node *node, brant_error *error)
{
	brant_sim_node *machine = machine_of(node);
	const brant_config *config = node->config;

	if (!config->listen)
		return 0;
	if (config_has_named_seeds(config))
		return config_blame(
			config, "seeds",
			error_set(error, -EINVAL,
				  "the simulator has no DNS; give each seed as IP:PORT"),
			error);
	machine->listen = config_address(config->listen);
	if (machine->listen.ip)
		return 0;
	error_format(error, "a simulated node needs an IP of its own, not %s; try 127.0.0.%u",
		     config->listen, machine->index % 254 + 1);
	return config_blame(config, "listen", -EINVAL, error);
}

static int platform_open_link(brant_node *node, brant_error *error)
{
	brant_sim_node *machine = machine_of(node);
	struct memory_link_config link = {
		.address = { machine->listen.ip, machine->listen.port + 1 },
		.queue_count = brant_system_lcores(node->system),
		.mtu_bytes = node->config->remoting.mtu_bytes,
		.send = transmit,
		.argument = machine,
	};
	int rc;

	if (!node->config->listen)
		return 0;
	if (machine->listen.port == UINT16_MAX)
		rc = error_set(error, -EINVAL, "data needs ports above %s; choose a lower port",
			       node->config->listen);
	else
		rc = memory_link_open(&link, &node->link, error)
			     ?: take_ports(machine, 1 + link.queue_count, error);
	return config_blame(node->config, "listen", rc, error);
}

static void platform_wake(brant_node *node)
{
	machine_of(node)->tick_ns = 0;
	schedule_wake(machine_of(node));
}

static void platform_defer(brant_node *node)
{
	machine_of(node)->has_errand = true;
}

static int platform_start(brant_node *node, brant_error *error)
{
	if (brant_attach(node->system, &machine_of(node)->ctx) < 0)
		return error_set(error, -ENOMEM, "there is no memory for the node's context");
	platform_wake(node);
	return 0;
}

static void platform_stop(brant_node *node)
{
	brant_sim_node *machine = machine_of(node);

	if (machine->ctx && atomic_load(&node->phase) != NODE_CRASHED) {
		brant_detach(machine->ctx);
		node_leave(node);
		/* Mail that came with the last turn would otherwise stay in the lanes. */
		machine->sim->is_busy = true;
		for (uint64_t left = machine->sim->options.steps_max;
		     left && system_step(node->system); left--)
			;
		machine->sim->is_busy = false;
	}
	machine->ctx = NULL;
	schedule_drop(machine);
	release_ports(machine);
	flights_free(&machine->inbox.flights);
	machine->inbox.count = 0;
}

static void platform_close(brant_node *node)
{
	brant_sim_node *machine = machine_of(node);

	if (!node->system)
		return;
	probes_abandon(node->system);
	brant_ledger_read(node->system, &machine->ledger);
	schedule_record(machine->sim, &machine->ledger, sizeof(machine->ledger));
	if (atomic_load(&node->phase) == NODE_STOPPING)
		machine->verdict = check_end(node->system, machine->error);
	else if (!brant_ledger_balances(&machine->ledger))
		machine->verdict =
			fail_ledger(node->system, "the ledger to balance", machine->error);
}

static void platform_send(brant_node *node, struct net_address to, const void *data, size_t size)
{
	brant_sim_node *machine = machine_of(node);
	struct flight *flight = flight_create(machine->listen, to, size);

	if (!flight)
		return;
	memcpy(flight->bytes, data, size);
	transmit(machine, flight);
}

static void platform_random(brant_node *node, void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = random_next(&machine_of(node)->sim->random_state);

		memcpy((char *)bytes + at, &word, MIN(sizeof(word), size - at));
	}
}

static int platform_recall(brant_node *node, uint64_t address, struct recollection *recollection,
			   brant_error *error)
{
	(void)address;
	(void)error;
	*recollection = machine_of(node)->recollection;
	return 0;
}

static int platform_remember(brant_node *node, const struct recollection *recollection,
			     brant_error *error)
{
	(void)error;
	machine_of(node)->recollection = *recollection;
	return 0;
}

static void driver_wake(struct waker *waker)
{
	schedule_wake(CONTAINER_OF(waker, brant_sim_node, driver.waker));
}

static bool driver_wait(struct driver *driver, uint64_t deadline_ns)
{
	brant_sim_node *machine = CONTAINER_OF(driver, brant_sim_node, driver);
	brant_sim *sim = machine->sim;
	bool had_work;

	/* Only the caller could end such a pause, and it would wait for ever. */
	if (deadline_ns == TIME_NEVER && machine->paused_until_ns == TIME_NEVER)
		brant_sim_pause(machine, 0);
	had_work = schedule_step(sim, deadline_ns);
	if (sim->still_steps < sim->options.steps_max || deadline_ns == TIME_NEVER ||
	    atomic_load(&machine->node->phase) != NODE_STOPPING)
		return had_work;
	/* A livelock holds the clock still, and a stop must end all the same. */
	sim->clock.now_ns = MAX(sim->clock.now_ns, deadline_ns);
	return false;
}

void platform_prepare(brant_sim_node *machine)
{
	brant_sim *sim = machine->sim;

	machine->driver = (struct driver){ .waker.wake = driver_wake,
					   .wait = driver_wait,
					   .seed = sim->options.seed };
	machine->platform = (struct platform){
		.open = platform_open,
		.open_link = platform_open_link,
		.start = platform_start,
		.stop = platform_stop,
		.close = platform_close,
		.send = platform_send,
		.wake = platform_wake,
		.random = platform_random,
		.recall = platform_recall,
		.remember = platform_remember,
		.journal = sim_journal_config(),
		.defer = platform_defer,
		.clock = &sim->clock,
		.driver = &machine->driver,
		.log_fd = sim->transcript.fd,
		.messages = sim->messages,
		.modules = machine->modules,
	};
	machine->has_errand = false;
	TAILQ_INIT(&machine->inbox.flights);
}
