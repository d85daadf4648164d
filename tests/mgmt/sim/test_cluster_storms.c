/* Random faults from a seed, on whole nodes. A single seed also prints its log. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "mgmt/config/keys.h"
#include "tests/mgmt/sim/strikes.h"
#include "tests/support/seeds.h"

#define FAULTS 6
#define STRATEGIES 4 /* That share the seeds out. The lease strategy takes the first one's too. */

static const unsigned sizes[] = {
	2, 3, 3, 4, 5, 3, 4, 5, 2, 3, 4, 5, 6, 3, 7, 4, STRIKES_NODES_MAX
};
static const unsigned lease_sizes[] = { 2, 4, 2, 3, 2, 4, 5 };

static void strike_at_lease(void)
{
	unsigned node = roll(fleet.count);
	unsigned choice = roll(8);

	if (choice < 3)
		strike_journal(node);
	for (unsigned each = 0; each < fleet.count && choice == 3; each++)
		strike_journal(each);
	if (choice == 4 && fleet.nodes[node].served_ns) {
		fleet_crash(node);
		fleet_forget(node);
		fleet_start(node, "");
	}
}

static void run_seed(uint64_t seed, enum strategy strategy, bool prints_log)
{
	bool is_lease = strategy == STRATEGY_LEASE;
	unsigned count = is_lease ? lease_sizes[seed / STRATEGIES % ARRAY_COUNT(lease_sizes)]
				  : sizes[seed / STRATEGIES % ARRAY_COUNT(sizes)];
	char settings[128];

	sprintf(settings, "membership.strategy=%s log.level=%s%s",
		config_key_find("membership.strategy", NULL)->words[strategy],
		prints_log ? "info" : "error", is_lease ? " journal=postgresql://db/brant" : "");
	fleet_begin(seed, 0, settings);
	fleet.prints_log = prints_log;
	if (strategy == STRATEGY_STATIC_QUORUM)
		sprintf(strchr(fleet.settings, '\0'), " membership.quorum_size=%" PRIu64,
			1 + roll(count));
	fleet.seed_count = 1 + roll(MIN(count, 3));
	fleet.on_change = roll(3) ? NULL : strike_at_change;
	brant_sim_set_link(fleet.sim, NULL, NULL,
			   &(brant_sim_link){ .loss = 0.05 * (double)roll(3),
					      .duplication = 0.02 * (double)roll(2),
					      .jitter_ns = BRANT_US(100) << roll(10) },
			   NULL);
	for (unsigned node = 0; node < count; node++)
		fleet_start(node, "");
	fleet_run(roll(BRANT_SECONDS(3)));
	for (unsigned i = 0; i < (is_lease ? 2 * FAULTS : FAULTS); i++) {
		if (is_lease)
			strike_at_lease();
		strike(strategy == STRATEGY_MANUAL);
		/* Short waits catch a change half made, and long ones let it finish. */
		fleet_run(roll(BRANT_SECONDS(9) >> 2 * roll(3)));
	}
	if (!strikes_heal(strategy == STRATEGY_MANUAL)) {
		printf("\nseed %" PRIu64 ": '%s' of %u serve\n", seed, fleet_serving(), count);
		CU_FAIL("a healed cluster did not converge");
	}
	fleet_end();
}

static void run_seeds(enum strategy strategy)
{
	FOR_EACH_SEED(seed, .usual = 1000, .sanitized = 24, .shares = STRATEGIES,
		      .share = strategy % STRATEGIES)
		run_seed(seed, strategy, seeds_are_one());
}

TEST(keep_majority_leaves_one_cluster_and_heals)
{
	run_seeds(STRATEGY_KEEP_MAJORITY);
}

TEST(static_quorum_leaves_one_cluster_and_heals)
{
	run_seeds(STRATEGY_STATIC_QUORUM);
}

TEST(keep_oldest_leaves_one_cluster_and_heals)
{
	run_seeds(STRATEGY_KEEP_OLDEST);
}

TEST(manual_leaves_one_cluster_and_heals_once_the_dead_are_downed)
{
	run_seeds(STRATEGY_MANUAL);
}

TEST(lease_leaves_one_cluster_and_heals_whatever_befalls_the_database)
{
	run_seeds(STRATEGY_LEASE);
}
