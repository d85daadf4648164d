/* The insides of a simulation. */
#ifndef MGMT_SIM_STATE_H
#define MGMT_SIM_STATE_H

#include "actors/testkit/transcript.h"
#include "mgmt/node/node.h"
#include "mgmt/sim/journal.h"
#include "mgmt/sim/link.h"

struct brant_sim_node {
	brant_sim *sim;
	unsigned index;
	brant_config *config; /* With `modules`, its plan. */
	const brant_module **modules;
	struct wire *wires; /* To each machine, by its index. */
	struct platform platform;
	struct driver driver;
	struct recollection recollection; /* Its disk, for a node with a data directory. */
	struct journal_way journal;

	brant_node *node; /* NULL while it is down. */
	brant_ctx *ctx;   /* Set while it can take turns. The management plane shares it. */
	struct net_address listen;
	unsigned port_count; /* That it holds, from `listen` up. */
	struct inbox inbox;  /* At `listen`. */
	uint64_t tick_ns;
	bool has_errand;
	uint64_t sent_bytes; /* From all its ports, with the IP and UDP headers. */

	/* At most one of these: it has work, or waits for a time. */
	bool is_ready;
	struct timer alarm;
	uint64_t paused_until_ns;

	/* How it ended. */
	brant_ledger ledger;
	int verdict;
	brant_error *error; /* Where to explain that, while it ends. */
};

struct brant_sim {
	brant_sim_options options;
	brant_message_list messages;
	pthread_t thread;
	bool is_busy; /* In a turn or a condition. */
	struct simulated_clock clock;
	uint64_t random_state;
	uint64_t digest;
	uint64_t still_steps; /* Since the clock last moved, or a wait of the test began. */
	struct transcript transcript;

	struct network network;
	brant_sim_link link; /* For the machines to come. */
	struct table *ports; /* From an address to the machine that holds it. */
	struct lasting_stores stores;

	unsigned capacity; /* Of both lists, and of each machine's wires. */
	unsigned node_count;
	brant_sim_node **nodes;
	unsigned ready_count;
	brant_sim_node **ready;
	struct timers alarms;
};

static inline brant_sim_node *machine_of(const brant_node *node)
{
	return CONTAINER_OF(node->platform, brant_sim_node, platform);
}

/** @return 0, or -EPERM on another thread or inside a handler or a condition. */
int sim_check_caller(const brant_sim *sim, brant_error *error);
/** Make room for one more machine, with its wires. @return It, zeroed, or NULL without memory. */
brant_sim_node *sim_add_machine(brant_sim *sim);

/** Fill in the machine's platform and driver. */
void platform_prepare(brant_sim_node *machine);
/** Who holds @p address, or NULL. */
brant_sim_node *platform_at(brant_sim *sim, struct net_address address);

/** Add to the digest. */
void schedule_record(brant_sim *sim, const void *bytes, size_t size);
/** Have a machine take a turn, as soon as it is not paused. */
void schedule_wake(brant_sim_node *machine);
/** Have it take none. */
void schedule_drop(brant_sim_node *machine);
/** Give one machine a turn, moving the time on until one has work. @return false at the deadline.
 */
bool schedule_step(brant_sim *sim, uint64_t deadline_ns);

#endif
