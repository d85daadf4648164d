/* Remoting under seeded storms. A single seed tells its story. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/mgmt/sim/world.h"
#include "tests/support/seeds.h"
#include "tests/support/sizes.h"
#include "tests/support/suite.h"

#define REPLAYED_SEEDS BY_BUILD(30, 8, 8)

static struct world world;

TEST(remoting_keeps_its_promises)
{
	uint64_t items = 0, delivered = 0, lives = 0;

	FOR_EACH_SEED(seed, .usual = 1000, .sanitized = 50) {
		storm_run(&world, seed, seeds_are_one());
		if (world.has_failed)
			printf("\n%s\n", world.error.text);
		CU_ASSERT(!world.has_failed);
		items += world.item_count;
		lives += world.lives;
		for (unsigned i = 0; i < world.item_count; i++)
			delivered += world.items[i].is_delivered;
	}
	printf("\n%" PRIu64 " starts, %" PRIu64 " messages, %" PRIu64 " delivered\n", lives, items,
	       delivered);
}

TEST(a_seed_replays_exactly_and_seeds_differ)
{
	uint64_t last_digest = 0;

	for (uint64_t seed = 1; seed <= REPLAYED_SEEDS; seed++) {
		uint64_t digest = storm_run(&world, seed, false);

		CHECK_EQUAL(storm_run(&world, seed, false), digest);
		CU_ASSERT(digest != last_digest);
		last_digest = digest;
	}
}
