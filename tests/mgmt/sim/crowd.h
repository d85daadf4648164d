/* A small simulated cluster, whose nodes are named a, b, c and so on. */
#ifndef TESTS_MGMT_SIM_CROWD_H
#define TESTS_MGMT_SIM_CROWD_H

#include <brant/sim.h>

#include "tests/support/suite.h"

#define CROWD_MAX 5

extern struct crowd {
	brant_sim *sim;
	brant_sim_node *nodes[CROWD_MAX];
} crowd;

/**
 * Start @p count nodes with those roles, and wait until they are up. Each may have a @p module, and
 * the keys and values of @p settings, which ends with NULL.
 */
void crowd_form(uint64_t seed, const char *const *roles, unsigned count, const brant_module *module,
		const char *const *settings);
void crowd_run(uint64_t duration_ns);
void crowd_finish(void);

static inline brant_ctx *crowd_ctx(unsigned index)
{
	return brant_sim_ctx(crowd.nodes[index]);
}

#endif
