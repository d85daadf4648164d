/* Replicated data under random faults from a seed. A single seed also prints its log. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/remoting/data/model.h"
#include "tests/support/seeds.h"

#define EVENTS 4U
#define NODES_MAX 5U

enum weather {
	WEATHER_GENTLE,
	WEATHER_PARTITIONS,
	WEATHER_FAULTS,
	WEATHER_DURABLE_FAULTS,
	WEATHER_COUNT,
};

static uint64_t delay_ns;

static void pass(uint64_t duration_ns)
{
	for (unsigned i = 0; i < 4; i++) {
		model_hurry();
		fleet_run(duration_ns / 4);
	}
}

static void join_or_leave(void)
{
	unsigned node = roll(MIN(fleet.count + 1, NODES_MAX));

	if (node == fleet.count || !fleet_node(node)) {
		fleet_start(node, "");
	} else if (fleet_converge(BRANT_SECONDS(10)) != TIME_NEVER && strlen(fleet_serving()) > 1) {
		model_hurry();
		fleet_stop(node);
		if (roll(3))
			fleet_start(node, "");
	}
}

/* Only a member that is still joining is ever removed for one of these. */
static void divide(void)
{
	static const char *const splits[] = { "A|BC", "AB|C", "AC|BD", "AB|CDE", "AE|BC|D" };
	unsigned node = roll(fleet.count);

	fleet_heal();
	if (roll(4) == 0)
		brant_sim_pause(machine(node), roll(BRANT_SECONDS(4)));
	else if (roll(4) == 0)
		brant_sim_cut(fleet.sim, machine(node), NULL);
	else if (roll(4) == 0 && fleet.count < NODES_MAX)
		fleet_start(fleet.count, "");
	else
		fleet_split(splits[roll(fleet.count == NODES_MAX ? 5 : fleet.count - 1)]);
}

static void harm(void)
{
	if (model.is_durable && roll(3) == 0)
		strike_journal(roll(fleet.count));
	if (roll(6) == 0 && fleet.count < NODES_MAX)
		fleet_start(fleet.count, "");
	else
		strike(false);
}

static void form(uint64_t seed, enum weather weather, bool prints_log)
{
	unsigned count = 3 + seed / WEATHER_COUNT % 3;
	brant_sim_link link = { 0 };

	fleet_begin(seed, count, "");
	model_begin();
	model.is_gentle = weather == WEATHER_GENTLE;
	model.is_durable =
		weather < WEATHER_FAULTS ? roll(3) == 0 : weather == WEATHER_DURABLE_FAULTS;
	model.pace_ns = BRANT_MS(150) << roll(3);
	sprintf(fleet.settings, "limits.actors=256 shutdown.timeout=30s log.level=%s %s%s",
		prints_log ? "info" : "error", weather == WEATHER_PARTITIONS ? MANUAL : "",
		model.is_durable ? "data.durable=* " : "");
	/* With slow gossip, only the quorums keep a read right. */
	sprintf(strchr(fleet.settings, '\0'), "data.gossip=%dms ", 10 << 4 * roll(3));
	sprintf(strchr(fleet.settings, '\0'), "data.prune_after=%dms", 500 << 2 * roll(3));
	fleet.module = &scribes_module;
	fleet.prints_log = prints_log;
	link.jitter_ns = delay_ns = BRANT_US(50) << roll(8);
	link.loss = 0.02 * (double)roll(3);
	link.duplication = 0.02 * (double)roll(2);
	brant_sim_set_link(fleet.sim, NULL, NULL, &link, NULL);
	for (unsigned node = 0; node < count; node++)
		fleet_start(node, "");
	if (fleet_converge(BRANT_SECONDS(10)) == TIME_NEVER)
		fleet_condemn("the cluster does not form");
}

static void run_seed(uint64_t seed, enum weather weather, bool prints_log)
{
	form(seed, weather, prints_log);
	for (unsigned i = 0; i <= EVENTS; i++) {
		/* Short waits catch a change half made, and long ones let it finish. */
		pass(roll(2) ? roll(16 * delay_ns) : roll(BRANT_SECONDS(weather ? 7 : 2)));
		if (i == EVENTS)
			break;
		if (weather == WEATHER_GENTLE)
			join_or_leave();
		else if (weather == WEATHER_PARTITIONS)
			divide();
		else
			harm();
	}
	/* An operator's order to down a member may still be on its way as the views agree. */
	if (strikes_heal(false))
		pass(BRANT_SECONDS(1));
	if (!strikes_heal(false))
		fleet_condemn("the healed cluster does not converge");
	model_end();
	fleet_end();
}

static void run_seeds(enum weather weather)
{
	uint64_t proofs = 0;

	FOR_EACH_SEED(seed, .usual = 80, .sanitized = 16, .shares = WEATHER_COUNT, .share = weather,
		      .kept = { 4034, 7040, 10898 }) {
		run_seed(seed, weather, seeds_are_one());
		proofs += model.proofs;
	}
	CU_ASSERT(proofs > 0 || seeds_are_chosen());
}

TEST(joins_and_leaves_lose_nothing)
{
	run_seeds(WEATHER_GENTLE);
}

TEST(partitions_and_pauses_lose_nothing)
{
	run_seeds(WEATHER_PARTITIONS);
}

TEST(faults_lose_a_write_only_with_all_its_holders)
{
	run_seeds(WEATHER_FAULTS);
}

TEST(faults_lose_no_durable_majority_write)
{
	run_seeds(WEATHER_DURABLE_FAULTS);
}
