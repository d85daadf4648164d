/* Random faults, also at the votes that a seal hides. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/mgmt/membership/world.h"
#include "tests/support/seeds.h"

#define FAULTS 12

static void cut_at_random(struct world *world)
{
	unsigned sides[16] = { 0 };
	unsigned side_count = 2 + world_roll(world, 2);
	bool is_one_way = world_roll(world, 4) == 0;

	for (unsigned i = 0; i < world->count; i++)
		sides[i] = world_roll(world, side_count);
	for (unsigned a = 0; a < world->count; a++)
		for (unsigned b = 0; b < world->count; b++)
			if (is_one_way ? sides[a] < sides[b] : sides[a] != sides[b])
				world_cut(world, a, b);
}

static void strike(struct world *world)
{
	unsigned index = world_roll(world, world->count);
	unsigned other = world_roll(world, world->count);
	struct peer *peer = &world->peers[index];
	unsigned choice = world_roll(world, 12);

	if (choice < 3) {
		world_heal(world);
		cut_at_random(world);
	} else if (choice == 3) {
		world_heal(world);
	} else if (choice == 4) {
		world_cut(world, index, other);
		world_cut(world, other, world_roll(world, world->count));
	} else if (choice == 5) {
		world_crash(world, index);
	} else if (choice < 8 || !peer->membership) {
		world_start(world, index);
	} else if (choice < 10) {
		peer->paused_until_ns = world->now_ns + world_roll(world, BRANT_SECONDS(8));
	} else {
		if (choice == 10)
			membership_exit(peer->membership);
		else
			membership_down(peer->membership, world_address(other));
		world_poke(world, index);
	}
}

/* Chance alone seldom finds the moment between a quorum's acceptance and the news of it. */
static void strike_at_commit(struct world *world, unsigned from, unsigned to, const void *data,
			     size_t size)
{
	struct gossip gossip;

	if (!gossip_read(data, size, &gossip) || gossip.kind != GOSSIP_ACCEPTED ||
	    world_roll(world, 8))
		return;
	(void)from;
	for (unsigned other = 0; other < world->count; other++)
		world_cut(world, to, other);
}

/* Every node goes down, and comes back at any of the addresses. */
static void shuffle_disks(struct world *world)
{
	world->allows_second_history = true;
	for (unsigned i = 1; i < world->count; i++)
		world_swap_disks(world, i, world_roll(world, i));
	for (unsigned i = 0; i < world->count; i++)
		world_start(world, i);
}

/* The remedy for two histories: stop every node, found by order, and start the rest. */
static void found_by_order(struct world *world)
{
	for (unsigned i = 0; i < world->count; i++)
		world_crash(world, i);
	world_start(world, 0);
	membership_join(world->peers[0].membership, world_address(0), world->now_ns);
	world_run(world, BRANT_SECONDS(1));
	for (unsigned i = 1; i < world->count; i++)
		world_start(world, i);
}

static void run_seed(uint64_t seed)
{
	struct policy policy = { seed % 3, 1 + seed / 3 % 5 };
	struct world *world = world_create(seed, 2 + seed / 15 % 8, policy);

	world->seed_count = 1 + world_roll(world, world->count);
	world->loss_percent = world_roll(world, 3) * 5;
	world->tap = world_roll(world, 3) ? NULL : strike_at_commit;
	world->repeat_percent = world_roll(world, 5);
	world->jitter_ns = BRANT_US(100) << world_roll(world, 10);
	for (unsigned i = 0; i < world->count; i++)
		world_start(world, i);
	for (unsigned i = 0; i < FAULTS; i++) {
		/* Short waits catch a change half made, and long ones let it finish. */
		world_run(world, world_roll(world, BRANT_SECONDS(9) >> 2 * world_roll(world, 4)));
		strike(world);
		if (seed % 4 == 0 && i == FAULTS / 2)
			shuffle_disks(world);
	}
	world_run(world, world_roll(world, BRANT_SECONDS(8)));
	world->tap = NULL;
	world_heal(world);
	for (unsigned i = 0; i < world->count; i++)
		if (!world->peers[i].membership)
			world_start(world, i);
	if (world->may_split && world_converge(world, BRANT_SECONDS(40)) == TIME_NEVER)
		found_by_order(world);
	if (world_converge(world, BRANT_SECONDS(40)) == TIME_NEVER) {
		printf("\nseed %" PRIu64 ": only '%s' of %u serve\n", seed, world_serving(world),
		       world->count);
		world_describe(world);
		CU_FAIL("a healed cluster did not converge");
	}
	world_destroy(world);
}

TEST(no_fault_leaves_two_clusters_and_every_healed_one_converges)
{
	FOR_EACH_SEED(seed, .usual = 300, .sanitized = 60,
		      .kept = { 1168, 2540, 4068, 11120, 14432 })
		run_seed(seed);
}

TEST(a_blank_node_at_the_former_address_of_a_founder_frees_nobody_of_a_pledge)
{
	run_seed(796);
}
