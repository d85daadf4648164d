/* The failure detector, and which side of a partition goes on. */
#include <math.h>

#include "tests/mgmt/membership/world.h"

enum {
	A,
	B,
	C,
	D,
	E
};

static const struct policy majority = { STRATEGY_KEEP_MAJORITY, 0 };

TEST(phi_grows_with_the_silence)
{
	static const struct phi_config config = { BRANT_SECONDS(1), 0, BRANT_MS(100), 8 };
	static const double expected[][2] = {
		{ 1000, 0.3 }, { 1200, 1.6 }, { 1400, 4.7 }, { 1600, 10.8 }, { 1700, 15.3 }
	};
	struct phi phi = { 0 };

	CU_ASSERT(phi_value(&phi, &config, BRANT_SECONDS(100)) == 0);
	for (unsigned i = 1; i <= 10; i++)
		phi_hear(&phi, &config, BRANT_SECONDS(i));
	for (unsigned i = 0; i < ARRAY_COUNT(expected); i++)
		CU_ASSERT(
			fabs(phi_value(&phi, &config, BRANT_MS(10000 + (uint64_t)expected[i][0])) -
			     expected[i][1]) < 0.1);
	CU_ASSERT(phi_suspects(&phi, &config, BRANT_SECONDS(1000000)));
}

static struct ballot_box box_of(unsigned voters, unsigned ayes, unsigned oldest)
{
	struct ballot_box box = { 0 };

	for (unsigned i = 0; i < voters; i++)
		ballot_box_add(&box, ayes >> i & 1, i == oldest);
	return box;
}

TEST(no_two_sides_both_have_a_quorum)
{
	for (unsigned choice = 0; choice < 4 * 8 * 7; choice++) {
		struct policy policy = { choice % 4, choice / 4 % 8 };
		unsigned voters = 1 + choice / 32;
		unsigned all = (1U << voters) - 1;

		for (unsigned side = 0; side < voters << voters; side++)
			CU_ASSERT_FALSE(
				policy_is_quorum(policy, box_of(voters, side, side >> voters)) &&
				policy_is_quorum(policy, box_of(voters, ~side, side >> voters)));
		CU_ASSERT(policy_is_quorum(policy, box_of(voters, all, 0)));
	}
}

static void check_split(struct policy policy, unsigned count, const char *sides, const char *kept)
{
	struct world *world = world_create(count, count, policy);

	world_form(world);
	world_split(world, sides);
	world_run(world, BRANT_SECONDS(20));
	CHECK_TEXT(world_serving(world), kept);
	for (const char *letter = kept; *letter; letter++)
		CHECK_EQUAL(world->peers[*letter - 'A'].starts, 1);
	if (*kept)
		CHECK_EQUAL(membership_roster(world->peers[*kept - 'A'].membership)->count,
			    strlen(kept));
	world_heal(world);
	CU_ASSERT(world_converge(world, BRANT_SECONDS(*kept ? 2 : 6)) != TIME_NEVER);
	world_destroy(world);
}

TEST(the_majority_is_kept_and_a_tie_goes_to_the_lowest_address)
{
	check_split(majority, 5, "ACE|BD", "ACE");
	check_split(majority, 5, "AB|CDE", "CDE");
	check_split(majority, 4, "AB|CD", "AB");
	check_split(majority, 2, "A|B", "A");
	check_split(majority, 5, "AB|CD|E", "");
}

TEST(a_static_quorum_is_kept)
{
	check_split((struct policy){ STRATEGY_STATIC_QUORUM, 4 }, 5, "A|BCDE", "BCDE");
	check_split((struct policy){ STRATEGY_STATIC_QUORUM, 4 }, 5, "ABC|DE", "");
	check_split((struct policy){ STRATEGY_STATIC_QUORUM, 2 }, 5, "AB|CDE", "CDE");
}

TEST(the_oldest_is_kept_unless_it_is_alone)
{
	check_split((struct policy){ STRATEGY_KEEP_OLDEST, 0 }, 5, "AE|BCD", "AE");
	check_split((struct policy){ STRATEGY_KEEP_OLDEST, 0 }, 5, "A|BCDE", "BCDE");
}

TEST(with_the_manual_strategy_only_an_operator_ends_a_partition)
{
	struct world *world = world_create(1, 3, (struct policy){ STRATEGY_MANUAL, 0 });

	world_form(world);
	world_split(world, "AB|C");
	world_run(world, BRANT_SECONDS(60));
	CHECK_TEXT(world_serving(world), "ABC");
	CU_ASSERT_FALSE(member_is_reachable(world_view(world, B, C)));
	world_heal(world);
	CU_ASSERT(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);

	world_crash(world, A);
	world_crash(world, B);
	world_run(world, BRANT_SECONDS(10));
	CU_ASSERT(membership_down(world->peers[C].membership, world_address(A)));
	CU_ASSERT(membership_down(world->peers[C].membership, world_address(B)));
	CU_ASSERT_FALSE(membership_down(world->peers[C].membership, world_address(D)));
	world_poke(world, C);
	CU_ASSERT(world_converge(world, BRANT_SECONDS(10)) != TIME_NEVER);
	CHECK_EQUAL(world->peers[C].starts, 1);
	world_destroy(world);
}

TEST(of_two_that_are_cut_off_from_each_other_the_third_is_kept)
{
	static const char *const cases[][2] = { { "A|B", "C" }, { "B|C", "A" } };

	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		struct world *world = world_create(1, 3, majority);

		world_form(world);
		for (unsigned node = A; node <= C; node++)
			world->peers[node].stays_out = true;
		world_split(world, cases[i][0]);
		world_run(world, BRANT_SECONDS(10));
		CHECK_TEXT(world_serving(world), cases[i][1]);
		world_destroy(world);
	}
}

TEST(a_lasting_partial_partition_costs_the_others_one_restart_at_most)
{
	struct world *world = world_create(1, 5, majority);

	world_form(world);
	world_split(world, "D|E");
	world_run(world, BRANT_SECONDS(120));
	CHECK_EQUAL(world->peers[A].starts + world->peers[B].starts + world->peers[C].starts, 3);
	CU_ASSERT(MIN(world->peers[D].starts, world->peers[E].starts) <= 2);
	world_destroy(world);
}

TEST(one_that_only_hears_or_only_speaks_is_dropped)
{
	for (unsigned choice = 0; choice < 2 * 5; choice++) {
		struct world *world = world_create(choice, 5, majority);
		unsigned odd = choice / 2;

		world_form(world);
		for (unsigned other = A; other <= E; other++)
			world_cut(world, choice % 2 ? odd : other, choice % 2 ? other : odd);
		world_run(world, BRANT_SECONDS(15));
		CHECK_EQUAL(strlen(world_serving(world)), 4);
		for (unsigned other = A; other <= E; other++)
			CU_ASSERT((world->peers[other].starts > 1) == (other == odd));
		world_destroy(world);
	}
}

TEST(a_member_with_a_dead_data_path_is_unreachable_and_then_downed)
{
	struct world *world = world_create(1, 4, majority);

	world_form(world);
	world->peers[D].stays_out = true;
	membership_note_path(world->peers[B].membership, world_address(D), true);
	membership_note_path(world->peers[C].membership, world_address(D), true);
	world_run(world, BRANT_MS(500));
	CU_ASSERT_FALSE(member_is_reachable(world_view(world, A, D)));
	world_run(world, BRANT_SECONDS(2));
	CHECK_TEXT(world_serving(world), "ABC");
	CHECK_EQUAL(world->peers[D].last_end, STANDING_DOWNED);
	world_destroy(world);
}

TEST(a_leader_whose_own_data_port_is_dead_hands_over_and_is_downed)
{
	struct world *world = world_create(1, 4, majority);

	world_form(world);
	world->peers[A].stays_out = true;
	for (unsigned node = B; node <= D; node++) {
		membership_note_path(world->peers[A].membership, world_address(node), true);
		membership_note_path(world->peers[node].membership, world_address(A), true);
	}
	world_run(world, BRANT_SECONDS(2));
	CHECK_TEXT(world_serving(world), "BCD");
	CHECK_EQUAL(world->peers[A].last_end, STANDING_DOWNED);
	world_destroy(world);
}

TEST(the_accusations_of_a_leaving_node_down_nobody_else)
{
	struct world *world = world_create(1, 5, majority);

	world_form(world);
	membership_leave(world->peers[E].membership);
	membership_note_path(world->peers[E].membership, world_address(B), true);
	world_cut(world, C, E);
	world_cut(world, D, E);
	world_run(world, BRANT_SECONDS(20));
	CU_ASSERT(strncmp(world_serving(world), "ABCD", 4) == 0);
	for (unsigned node = A; node <= D; node++)
		CHECK_EQUAL(world->peers[node].starts, 1);
	world_destroy(world);
}

TEST(a_short_pause_is_borne_and_a_long_one_ends_the_incarnation)
{
	for (unsigned paused = A; paused <= C; paused++) {
		struct world *world = world_create(paused, 3, majority);

		world_form(world);
		world->peers[paused].paused_until_ns = world->now_ns + BRANT_MS(1200);
		world_run(world, BRANT_SECONDS(10));
		CHECK_EQUAL(world->peers[paused].starts, 1);
		world->peers[paused].paused_until_ns = world->now_ns + BRANT_SECONDS(10);
		world_run(world, BRANT_SECONDS(10));
		CHECK_EQUAL(world->peers[paused].last_end, STANDING_CUT_OFF);
		CU_ASSERT(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);
		CHECK_EQUAL(world->peers[A].starts + world->peers[B].starts +
				    world->peers[C].starts,
			    4);
		world_destroy(world);
	}
}

TEST(a_lone_member_outlives_any_pause)
{
	struct world *world = world_create(1, 1, majority);

	world_form(world);
	world->peers[A].paused_until_ns = world->now_ns + BRANT_SECONDS(3600);
	world_run(world, BRANT_SECONDS(3601));
	CHECK_TEXT(world_serving(world), "A");
	CHECK_EQUAL(world->peers[A].starts, 1);
	world_destroy(world);
}
