/*
 * Random faults from a seed, on whole nodes. BRANT_CLUSTER_SEEDS=FIRST-LAST picks the seeds, of
 * which each test takes those of its strategy. A single seed also prints its log.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "mgmt/config/keys.h"
#include "tests/mgmt/sim/fleet.h"

#define FAULTS 6
#define NODES_MAX 9
#define STRATEGIES 4 /* That share the seeds out. The lease strategy takes the first one's too. */
#define HEALING_SECONDS 40

static const unsigned sizes[] = { 2, 3, 3, 4, 5, 3, 4, 5, 2, 3, 4, 5, 6, 3, 7, 4, NODES_MAX };
static const unsigned lease_sizes[] = { 2, 4, 2, 3, 2, 4, 5 };

static uint64_t roll(uint64_t limit)
{
	return brant_sim_random(fleet.sim) % limit;
}

static brant_sim_node *machine(unsigned node)
{
	return fleet.nodes[node].machine;
}

static void partition(void)
{
	unsigned sides[NODES_MAX] = { 0 };
	unsigned side_count = 2 + (roll(3) == 0);
	bool is_one_way = roll(4) == 0;

	fleet_heal();
	for (unsigned node = 0; node < fleet.count; node++)
		sides[node] = roll(side_count);
	for (unsigned a = 0; a < fleet.count; a++)
		for (unsigned b = 0; b < fleet.count; b++)
			if (is_one_way ? sides[a] < sides[b] : sides[a] != sides[b])
				brant_sim_cut(fleet.sim, machine(a), machine(b));
}

static void flap(unsigned node)
{
	uint64_t cut_ns = roll(BRANT_MS(2500));

	for (unsigned i = 0; i < 2; i++) {
		brant_sim_cut(fleet.sim, machine(node), NULL);
		brant_sim_cut(fleet.sim, NULL, machine(node));
		fleet_run(cut_ns);
		fleet_heal();
		fleet_run(roll(BRANT_MS(400)));
	}
}

static void restart(unsigned node)
{
	fleet_crash(node);
	fleet_start(node, "");
}

static void strike(bool is_manual)
{
	unsigned node = roll(fleet.count);
	unsigned other = roll(fleet.count);
	unsigned choice = roll(16);

	if (choice < 4) {
		partition();
	} else if (choice < 6) {
		brant_sim_cut(fleet.sim, machine(node), machine(other));
		brant_sim_cut(fleet.sim, machine(other),
			      machine(roll(2) ? node : roll(fleet.count)));
	} else if (choice == 6) {
		fleet_heal();
	} else if (choice == 7) {
		flap(node);
	} else if (choice < 11 || !fleet_node(node)) {
		restart(node);
	} else if (choice == 11) {
		fleet_crash(node);
	} else if (choice < 14) {
		brant_sim_pause(machine(node), roll(BRANT_SECONDS(8)));
	} else if (choice == 14) {
		fleet_stop(node);
	} else if (fleet_node(other) &&
		   !is_manual) { /* There, nothing stops one that is cut off. */
		cluster_down(fleet_cluster(node), fleet_incarnation(other));
	}
}

static void trouble_journal(unsigned node)
{
	brant_sim_journal faults = { .is_unreachable = roll(3) == 0 };

	if (roll(2)) {
		faults.jitter_ns = BRANT_MS(20) << roll(9);
		faults.failure = 0.3 * (double)roll(2);
		faults.failure_after_commit = 0.3 * (double)roll(3);
	}
	brant_sim_set_journal(machine(node), &faults, NULL);
}

static void strike_at_lease(void)
{
	unsigned node = roll(fleet.count);
	unsigned choice = roll(8);

	if (choice < 3)
		trouble_journal(node);
	for (unsigned each = 0; each < fleet.count && choice == 3; each++)
		trouble_journal(each);
	if (choice == 4 && fleet.nodes[node].served_ns) {
		fleet_crash(node);
		fleet_forget(node);
		fleet_start(node, "");
	}
}

/* Chance alone seldom finds the moment between a change and the news of it. */
static void strike_at_change(unsigned node)
{
	if (roll(10 * (uint64_t)fleet.count * fleet.count) == 0)
		brant_sim_cut(fleet.sim, machine(node), NULL);
}

/* What the manual strategy leaves to an operator. */
static void down_the_dead(void)
{
	for (unsigned observer = 0; observer < fleet.count; observer++) {
		for (unsigned node = 0; node < fleet.count; node++) {
			const brant_member *member = fleet_view(observer, node);

			if (member && member->incarnation != fleet_incarnation(node))
				cluster_down(fleet_cluster(observer), member->incarnation);
		}
	}
}

static bool heal(bool is_manual)
{
	fleet.on_change = NULL;
	fleet_heal();
	for (unsigned node = 0; node < fleet.count; node++) {
		brant_sim_pause(machine(node), 0);
		brant_sim_set_journal(machine(node), NULL, NULL);
		if (!fleet_node(node))
			fleet_start(node, "");
	}
	for (unsigned second = 0; second < HEALING_SECONDS; second++) {
		if (fleet_converge(BRANT_SECONDS(1)) != TIME_NEVER &&
		    strlen(fleet_serving()) == fleet.count)
			return true;
		if (is_manual)
			down_the_dead();
	}
	return false;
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
	if (!heal(strategy == STRATEGY_MANUAL)) {
		printf("\nseed %" PRIu64 ": '%s' of %u serve\n", seed, fleet_serving(), count);
		CU_FAIL("a healed cluster did not converge");
	}
	if (prints_log)
		puts(brant_sim_log(fleet.sim));
	fleet_end();
}

static void run_seeds(enum strategy strategy)
{
	const char *usual = getenv("BRANT_SANITIZER") ? "1-24" : "1-1000";
	char *end;
	uint64_t first = strtoull(getenv("BRANT_CLUSTER_SEEDS") ?: usual, &end, 10);
	uint64_t last = *end ? strtoull(end + 1, NULL, 10) : first;

	for (uint64_t seed = first; seed <= last; seed++)
		if (seed % STRATEGIES == strategy % STRATEGIES)
			run_seed(seed, strategy, first == last);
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
