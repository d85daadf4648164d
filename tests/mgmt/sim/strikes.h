/* Faults for a fleet, chosen by its seed. */
#ifndef TESTS_MGMT_SIM_STRIKES_H
#define TESTS_MGMT_SIM_STRIKES_H

#include "tests/mgmt/sim/fleet.h"

#define STRIKES_NODES_MAX 9

/** Partition, heal, pause, crash, restart, stop or down. */
void strike(bool is_manual);
void strike_journal(unsigned node);
/** For `on_change`. Chance alone seldom finds the moment between a change and the news of it. */
void strike_at_change(unsigned node);
/** End every fault, and start what is down. @return Whether all then serve in one cluster. */
bool strikes_heal(bool is_manual);

static inline uint64_t roll(uint64_t limit)
{
	return brant_sim_random(fleet.sim) % limit;
}

static inline brant_sim_node *machine(unsigned node)
{
	return fleet.nodes[node].machine;
}

#endif
