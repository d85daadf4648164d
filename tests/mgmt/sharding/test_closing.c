/* A graceful stop with no heir. */
#include "tests/mgmt/sharding/trail.h"

#define STEPS 300

static void start_alone(uint64_t seed)
{
	trail_begin(seed, 1, "lcores=2 limits.actors=256");
	trail.is_gentle = true;
	fleet_form(1);
	trail_ask(A, TRAIL_DIARIST);
	brant_sim_set_journal(machine(A), &(brant_sim_journal){ .delay_ns = BRANT_MS(2) }, NULL);
	for (unsigned i = 0; i < STEPS; i++)
		trail_send(A, TRAIL_DIARIST + i % TRAIL_IDS);
}

TEST(a_lone_node_handles_what_was_still_in_its_lanes)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		start_alone(seed);
		trail_stop(A);
		CHECK_EQUAL(trail.handled, STEPS);
		CU_ASSERT(!fleet_logged("n0", "shutdown.timeout"));
		fleet_start(A, "");
		trail_end();
	}
}

TEST(a_node_that_joins_meanwhile_finds_every_write)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		start_alone(seed);
		fleet_start(B, "");
		fleet_run(BRANT_MS(seed - 1));
		trail_stop(A);
		CHECK_EQUAL(trail.handled, STEPS);
		fleet_start(A, "");
		REQUIRE(fleet_converge(BRANT_SECONDS(30)) != TIME_NEVER);
		trail_end();
	}
}
