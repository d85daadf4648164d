#include "tests/remoting/lab.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mgmt/sim/link.h"
#include "tests/remoting/dice.h"

#define FIRST_IP 0x0a000001
#define ALIAS_BIT 0x100

static struct lab_node *node_at(struct lab *lab, struct net_address address)
{
	uint32_t index = (address.ip & ~ALIAS_BIT) - FIRST_IP;

	return index < LAB_NODES && lab->nodes[index].system ? &lab->nodes[index] : NULL;
}

static void node_send(struct lab_node *node, struct flight *flight)
{
	struct lab *lab = node->lab;

	if (node->is_cut || (lab->tap && !lab->tap(lab, flight)))
		free(flight);
	else
		ether_send(&lab->ether, flight, lab->clock.now_ns);
}

static void data_send(void *argument, struct flight *flight)
{
	struct lab_node *node = argument;

	if (flight->size > node->link.datagram_max_bytes)
		CU_FAIL("a datagram is over the link's limit");
	node->data_datagrams++;
	node->data_bytes += flight->size;
	node_send(node, flight);
}

static void open_link(struct lab_node *node, const struct node_plan *plan)
{
	struct memory_link_config config = { .address = { node->address.ip, LAB_PORT + 1 },
					     .queue_count = LAB_LCORES_MAX,
					     .mtu_bytes = LINK_MTU_MAX_BYTES,
					     .send = data_send,
					     .argument = node };

	REQUIRE(memory_link_open(&config, &node->memory_link, NULL) == 0);
	node->memory_link->datagram_max_bytes = UINT16_MAX; /* Tests inject oversized ones. */
	node->link = *node->memory_link;
	node->link.address.ip = 0;
	node->link.datagram_max_bytes = plan->datagram_bytes ? plan->datagram_bytes : 1472;
}

static void control_send(void *argument, struct net_address to, const void *data, size_t size)
{
	struct lab_node *node = argument;
	struct flight *flight = flight_create(node->address, to, size);

	memcpy(flight->bytes, data, size);
	node->control_datagrams++;
	node_send(node, flight);
}

static void control_wake(void *argument)
{
	((struct lab_node *)argument)->tick_ns = 0;
}

static void control_random(void *argument, void *bytes, size_t size)
{
	roll_bytes(&((struct lab_node *)argument)->lab->ether.seed, bytes, size);
}

static void open_remoting(struct lab_node *node, const struct node_plan *plan)
{
	struct net_address seeds[LAB_NODES];
	uint8_t key[REMOTING_KEY_BYTES];
	struct remoting_config config = {
		.system = node->system,
		.link = &node->link,
		.cluster_name = plan->cluster,
		.key = plan->key ? memset(key, plan->key, sizeof(key)) : NULL,
		.listen = node->address,
		.seeds = seeds,
		.send = control_send,
		.wake = control_wake,
		.random = control_random,
		.argument = node,
	};

	for (unsigned i = 0; i < LAB_NODES; i++)
		if (plan->seeds & LAB_SEED(i))
			seeds[config.seed_count++] = (struct net_address){ FIRST_IP + i, LAB_PORT };
	REQUIRE(remoting_create(&config, &node->remoting, NULL) == 0);
}

void lab_start(struct lab *lab, unsigned index, struct node_plan plan)
{
	struct lab_node *node = &lab->nodes[index];
	const char letter[] = { (char)('a' + index), '\0' };
	struct system_config config = {
		.name = plan.name ? plan.name : letter,
		.lcores = MAX(plan.lcores, 1),
		.message_max_bytes = plan.message_max_bytes,
		.budget_bytes = plan.budget_bytes,
		.actors_max = 1024,
		.clock = &lab->clock,
	};

	*node = (struct lab_node){ .lab = lab,
				   .address = { FIRST_IP + index, LAB_PORT },
				   .log_fd = memfd_create("log", 0) };
	REQUIRE(log_open(&(struct log_config){ config.name, .fd = node->log_fd,
					       .synchronous = true },
			 &node->log, NULL) == 0);
	config.log = node->log;
	roll_bytes(&lab->ether.seed, &config.incarnation, 6);
	REQUIRE(system_create(&config, &node->system, NULL) == 0);
	open_link(node, &plan);
	open_remoting(node, &plan);
	REQUIRE(system_start(node->system, NULL) == 0);
	REQUIRE(brant_attach(node->system, &node->guest) == 0);
}

void lab_start_pair(struct lab *lab, struct node_plan a, struct node_plan b)
{
	b.seeds |= LAB_SEED(A);
	lab_start(lab, A, a);
	lab_start(lab, B, b);
	lab_run(lab, BRANT_MS(1));
	REQUIRE(lab_have_met(lab, A, B));
}

void lab_kill(struct lab *lab, unsigned index)
{
	struct lab_node *node = &lab->nodes[index];

	node->is_cut = true;
	brant_detach(node->guest);
	CHECK_EQUAL(system_stop_actors(node->system, BRANT_SECONDS(1)), 0);
	CHECK_EQUAL(system_halt(node->system), 0);
	remoting_destroy(node->remoting);
	CHECK_EQUAL(lab_ledger(lab, index).in_flight, 0);
	system_destroy(node->system);
	node->system = NULL;
	log_close(node->log);
	close(node->log_fd);
	node->memory_link->close(node->memory_link);
}

struct lab *lab_create(unsigned seed)
{
	struct lab *lab = calloc(1, sizeof(*lab));

	REQUIRE(lab);
	lab->clock.now_ns = BRANT_SECONDS(1);
	ether_open(&lab->ether, seed);
	return lab;
}

void lab_destroy(struct lab *lab)
{
	for (unsigned i = 0; i < LAB_NODES; i++)
		if (lab->nodes[i].system)
			lab_kill(lab, i);
	ether_close(&lab->ether);
	free(lab);
}

static void land(struct lab *lab, struct flight *flight)
{
	struct lab_node *node = node_at(lab, flight->to);
	unsigned lcore = flight->to.port - LAB_PORT - 1U;

	if (node && !node->is_cut && lcore < LAB_LCORES_MAX) {
		memory_link_deliver(node->memory_link, flight);
		return;
	}
	if (node && !node->is_cut && flight->to.port == LAB_PORT) {
		remoting_receive(node->remoting, flight->from, flight->bytes, flight->size,
				 lab->clock.now_ns);
		node->tick_ns = 0;
	}
	free(flight);
}

/* @return When it next has something to do. */
static uint64_t node_run(struct lab_node *node, uint64_t now_ns)
{
	do
		if (node->tick_ns <= now_ns)
			node->tick_ns = remoting_tick(node->remoting, now_ns);
	while (system_step(node->system));
	return MIN(node->tick_ns, system_next_timer_ns(node->system));
}

void lab_run(struct lab *lab, uint64_t duration_ns)
{
	uint64_t end_ns = lab->clock.now_ns + duration_ns;

	while (lab->clock.now_ns < end_ns) {
		uint64_t next_ns = end_ns;
		struct flight *flight;

		while ((flight = ether_take(&lab->ether, lab->clock.now_ns)))
			land(lab, flight);
		for (unsigned i = 0; i < LAB_NODES; i++) {
			uint64_t due_ns = lab->nodes[i].system
						  ? node_run(&lab->nodes[i], lab->clock.now_ns)
						  : TIME_NEVER;

			next_ns = MIN(next_ns, due_ns);
		}
		lab->clock.now_ns = MIN(next_ns, ether_next_ns(&lab->ether));
	}
}

void lab_inject(struct lab *lab, const struct flight *flight)
{
	ether_send(&lab->ether, flight_copy(flight), lab->clock.now_ns);
}

uint64_t lab_counter(const struct lab *lab, unsigned node, enum remoting_counter counter)
{
	uint64_t counters[REMOTING_COUNTER_COUNT];

	remoting_read_counters(lab->nodes[node].remoting, counters);
	return counters[counter];
}

brant_ledger lab_ledger(const struct lab *lab, unsigned node)
{
	brant_ledger ledger;

	brant_ledger_read(lab->nodes[node].system, &ledger);
	CU_ASSERT(brant_ledger_balances(&ledger));
	return ledger;
}

size_t lab_peer_count(const struct lab *lab, unsigned node)
{
	return remoting_read_peers(lab->nodes[node].remoting, NULL, 0);
}

struct peer_status lab_peer(const struct lab *lab, unsigned node, unsigned other)
{
	struct peer_status peers[2 * LAB_NODES];
	struct peer_status found = { 0 };
	size_t count = remoting_read_peers(lab->nodes[node].remoting, peers, ARRAY_COUNT(peers));

	for (size_t i = 0; i < MIN(count, ARRAY_COUNT(peers)); i++)
		if ((peers[i].address.ip & ~ALIAS_BIT) == FIRST_IP + other &&
		    found.state != PEER_ACTIVE)
			found = peers[i];
	return found;
}

static bool knows(const struct lab *lab, unsigned node, unsigned other)
{
	struct peer_status peer = lab_peer(lab, node, other);

	return peer.state == PEER_ACTIVE &&
	       peer.incarnation == system_incarnation(lab->nodes[other].system);
}

bool lab_have_met(const struct lab *lab, unsigned a, unsigned b)
{
	return knows(lab, a, b) && knows(lab, b, a);
}

unsigned lab_logged(const struct lab *lab, unsigned node, const char *text)
{
	char log[8192] = { 0 };
	unsigned count = 0;

	REQUIRE(pread(lab->nodes[node].log_fd, log, sizeof(log) - 1, 0) >= 0);
	for (const char *at = log; (at = strstr(at, text)); at++)
		count++;
	return count;
}
