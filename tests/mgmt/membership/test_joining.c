/* Forming, joining, leaving and dying. */
#include <stdio.h>

#include "tests/mgmt/membership/world.h"

enum {
	A,
	B,
	C,
	D,
	E
};

static const struct policy majority = { STRATEGY_KEEP_MAJORITY, 0 };

TEST(three_seeds_form_in_any_order)
{
	static const char *const orders[] = { "ABC", "ACB", "BAC", "BCA", "CAB", "CBA" };

	for (unsigned i = 0; i < 3 * ARRAY_COUNT(orders); i++) {
		struct world *world = world_create(i, 3, majority);

		for (const char *letter = orders[i / 3]; *letter; letter++) {
			world_run(world, BRANT_MS(130) * (i % 3) * (i % 3));
			world_start(world, *letter - 'A');
		}
		CU_ASSERT(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);
		CHECK_TEXT(world_view(world, A, B)->roles, "odd");
		CHECK_TEXT(world_view(world, B, C)->name, "node-2");
		world_destroy(world);
	}
}

TEST(a_minority_of_the_seeds_founds_nothing_unless_an_operator_says_so)
{
	struct world *world = world_create(1, 5, majority);

	world_start(world, C);
	world_start(world, D);
	world_start(world, E);
	world_run(world, BRANT_SECONDS(60));
	CHECK_TEXT(world_serving(world), "");
	membership_join(world->peers[C].membership, world_address(C), world->now_ns);
	world_poke(world, C);
	CU_ASSERT(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);
	world_destroy(world);
}

TEST(seeds_that_restart_during_a_partition_found_no_second_cluster)
{
	struct world *world = world_create(1, 5, majority);

	world_form(world);
	world_split(world, "AB|CDE");
	world_start(world, A);
	world_start(world, B);
	world_run(world, BRANT_SECONDS(60));
	CHECK_TEXT(world_serving(world), "CDE");
	world_destroy(world);
}

TEST(a_majority_of_an_outdated_list_founds_nothing)
{
	struct world *world = world_create(1, 5, majority);

	world->seed_count = 5;
	world_form(world);
	world_split(world, "ABC|DE");
	world_run(world, BRANT_SECONDS(10));
	world_heal(world);
	world_split(world, "AB|CDE");
	world_run(world, BRANT_SECONDS(60));
	CHECK_TEXT(world_serving(world), "AB");
	world_destroy(world);
}

TEST(a_dead_member_is_removed_within_five_seconds_and_may_return)
{
	for (unsigned i = 0; i < 3 * 10; i++) {
		struct world *world = world_create(i, 3, majority);
		unsigned dead = i % 3;
		unsigned observer = (dead + 1) % 3;

		world_form(world);
		world_run(world, BRANT_MS(7) * i);
		world_crash(world, dead);
		world_run(world, BRANT_MS(1700));
		CU_ASSERT(member_is_reachable(world_view(world, observer, dead)));
		world_run(world, BRANT_MS(600));
		CU_ASSERT_FALSE(member_is_reachable(world_view(world, observer, dead)));
		CU_ASSERT(world_converge(world, BRANT_MS(2400)) != TIME_NEVER);
		world_start(world, dead);
		CU_ASSERT(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);
		CHECK_EQUAL(world->peers[observer].starts, 1);
		world_destroy(world);
	}
}

TEST(a_new_incarnation_downs_the_old_one_at_once)
{
	struct world *world = world_create(1, 3, majority);

	world_form(world);
	world_start(world, C);
	world_run(world, BRANT_MS(50));
	CHECK_EQUAL(world_view(world, B, C)->status, MEMBER_DOWN);
	CU_ASSERT(world_converge(world, BRANT_SECONDS(6)) != TIME_NEVER);
	world_destroy(world);
}

static void deafen_at_join(struct world *world, unsigned from, unsigned to, const void *data,
			   size_t size)
{
	struct gossip gossip;

	if (!gossip_read(data, size, &gossip) || gossip.kind != GOSSIP_JOIN)
		return;
	world_cut(world, to, from);
	world_cut(world, B, from);
}

TEST(a_node_that_was_removed_before_it_heard_of_its_admission_starts_again)
{
	struct world *world = world_create(1, 3, majority);
	uint64_t epoch;

	world_start(world, A);
	world_start(world, B);
	world_converge(world, BRANT_SECONDS(2));
	world->tap = deafen_at_join;
	world_start(world, C);
	world_run(world, BRANT_SECONDS(1));
	CHECK_EQUAL(world_view(world, B, C)->status, MEMBER_JOINING);
	world_run(world, BRANT_SECONDS(5));
	CU_ASSERT(!world_view(world, B, C));
	epoch = membership_roster(world->peers[A].membership)->epoch;
	world->tap = NULL;
	world_heal(world);
	REQUIRE(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);
	CHECK_EQUAL(world->peers[C].starts, 2);
	CHECK_EQUAL(world_view(world, A, C)->joined_epoch, epoch + 1);
	world_destroy(world);
}

static void leave(struct world *world, unsigned node, void (*step)(struct membership *membership))
{
	world->peers[node].stays_out = true;
	step(world->peers[node].membership);
	world_poke(world, node);
}

TEST(members_leave_in_steps_down_to_the_last)
{
	struct world *world = world_create(1, 4, majority);

	world_form(world);
	for (unsigned node = A; node <= D; node++) {
		leave(world, node, membership_leave);
		world_run(world, BRANT_SECONDS(10));
		CHECK_EQUAL(world_view(world, D, node)->status, MEMBER_LEAVING);
		CHECK_EQUAL(world_serving(world)[0], 'A' + node);
		leave(world, node, membership_exit);
		world_run(world, BRANT_MS(500));
		CHECK_EQUAL(world->peers[node].last_end, STANDING_LEFT);
		CU_ASSERT(node == D || world_has_converged(world));
	}
	world_destroy(world);
}

static void check_all_leave_and_return(struct world *world)
{
	world_run(world, BRANT_SECONDS(1));
	for (unsigned node = A; node <= E; node++) {
		CHECK_EQUAL(world->peers[node].last_end, STANDING_LEFT);
		world_start(world, node);
	}
	CU_ASSERT(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);
}

TEST(all_may_leave_at_once_and_form_again)
{
	struct world *world = world_create(1, 5, majority);

	world_form(world);
	for (unsigned node = A; node <= E; node++)
		leave(world, node, membership_exit);
	check_all_leave_and_return(world);
	world_destroy(world);
}

TEST(an_operator_downs_any_member_from_any_other)
{
	for (unsigned downed = A; downed <= C; downed++) {
		struct world *world = world_create(1, 3, majority);

		world_form(world);
		world->peers[downed].stays_out = true;
		CU_ASSERT(membership_down(world->peers[B].membership, world_address(downed)));
		world_run(world, BRANT_SECONDS(1));
		CHECK_EQUAL(world->peers[downed].last_end, STANDING_DOWNED);
		CU_ASSERT(world_has_converged(world));
		world_destroy(world);
	}
}

TEST(a_taken_name_and_other_terms_are_reported_and_change_nothing)
{
	struct world *world = world_create(1, 5, majority);

	for (unsigned node = A; node <= E; node++)
		world->peers[node].terms =
			"strategy = keep-majority\nshards = 1000\nbeat = 200ms\n";
	for (unsigned node = A; node <= C; node++)
		world_start(world, node);
	world_converge(world, BRANT_SECONDS(2));
	snprintf(world->peers[D].name, sizeof(world->peers[D].name), "node-1");
	world->peers[E].terms = "strategy = keep-majority\nshards = 100\nbeat = 200ms\n";
	world_start(world, D);
	world_start(world, E);
	world_run(world, BRANT_SECONDS(10));
	CHECK_TEXT(world_serving(world), "ABC");
	CU_ASSERT(world->peers[A].problems[PROBLEM_NAME_TAKEN] &&
		  world->peers[D].problems[PROBLEM_NAME_TAKEN]);
	CHECK_TEXT(world->peers[D].detail, "node-1");
	CU_ASSERT(world->peers[E].problems[PROBLEM_OTHER_TERMS]);
	CHECK_TEXT(world->peers[E].detail, "shards = 1000");
	world_destroy(world);
}

static struct recording {
	unsigned to;
	size_t size;
	uint8_t bytes[GOSSIP_MAX_BYTES];
} recordings[4096];
static unsigned recording_count;

static void record(struct world *world, unsigned from, unsigned to, const void *data, size_t size)
{
	struct recording *recording = &recordings[recording_count++];

	(void)world;
	(void)from;
	REQUIRE(recording_count < ARRAY_COUNT(recordings));
	recording->to = to;
	recording->size = size;
	memcpy(recording->bytes, data, size);
}

TEST(replayed_gossip_changes_nothing_and_keeps_nobody_alive)
{
	struct world *world = world_create(1, 4, majority);
	uint64_t epoch = 0;

	world->tap = record;
	world_form(world);
	world->tap = NULL;
	world_crash(world, D);
	for (unsigned round = 0; round < 100; round++) {
		for (unsigned i = 0; i < recording_count; i++)
			world_inject(world, recordings[i].to, recordings[i].bytes,
				     recordings[i].size);
		world_run(world, BRANT_MS(100));
		if (round == 47)
			CU_ASSERT(world_has_converged(world));
		epoch = round <= 47 ? membership_roster(world->peers[A].membership)->epoch : epoch;
	}
	CU_ASSERT(world_has_converged(world));
	CHECK_EQUAL(membership_roster(world->peers[A].membership)->epoch, epoch);
	CU_ASSERT(world->peers[A].problems[PROBLEM_STALE] &&
		  world->peers[B].problems[PROBLEM_STALE]);
	world_destroy(world);
}

/* Sends each datagram again, first with a field that nobody knows, and then as a new kind. */
static void extend(struct world *world, unsigned from, unsigned to, const void *data, size_t size)
{
	static const uint8_t new_field[] = { 200, 2, 0, 'h', 'i' };
	static const uint8_t new_kind[] = { 1, 1, 0, 200 };
	uint8_t bytes[GOSSIP_MAX_BYTES + sizeof(new_field)];

	(void)from;
	memcpy(bytes, data, size);
	memcpy(bytes + size, new_field, sizeof(new_field));
	world_inject(world, to, bytes, size + sizeof(new_field));
	memcpy(bytes + size, new_kind, sizeof(new_kind));
	world_inject(world, to, bytes, size + sizeof(new_kind));
}

TEST(unknown_fields_and_kinds_are_passed_over)
{
	struct world *world = world_create(1, 3, majority);

	world->tap = extend;
	world_form(world);
	for (unsigned node = A; node <= C; node++)
		CHECK_EQUAL(world->peers[node].problems[PROBLEM_MALFORMED], 0);
	world_inject(world, A, "\x01\x09", 2);
	world_run(world, BRANT_MS(1));
	CHECK_EQUAL(world->peers[A].problems[PROBLEM_MALFORMED], 1);
	world_destroy(world);
}

TEST(a_sole_seed_that_restarts_with_no_memory_takes_nobody_into_a_second_cluster)
{
	for (unsigned i = 0; i < 20; i++) {
		struct world *world = world_create(i, i % 4 < 2 ? 3 : 5, majority);

		world->seed_count = 1;
		world_form(world);
		world_run(world, BRANT_MS(53) * i);
		if (i % 2) {
			leave(world, A, membership_exit);
			leave(world, B, membership_exit);
			world_run(world, BRANT_MS(20) + BRANT_MS(31) * i);
		}
		for (unsigned node = A; node <= B; node++) {
			world->peers[node].disk = (struct recollection){ 0 };
			world->peers[node].stays_out = false;
			world_start(world, node);
		}
		CU_ASSERT(world_converge(world, BRANT_SECONDS(15)) != TIME_NEVER);
		world_destroy(world);
	}
}

/* The world fails the test if two clusters serve. */
TEST(a_sole_seed_that_is_killed_and_remembers_nothing_is_never_up_alone)
{
	for (unsigned i = 0; i < 3 * 40; i++) {
		struct world *world = world_create(i, 2 + i % 3, majority);

		world->seed_count = 1;
		world_form(world);
		world_run(world, BRANT_MS(17) * i);
		world_crash(world, A);
		world_run(world, BRANT_MS(4) * (i / 3) * (i / 3));
		world->peers[A].disk = (struct recollection){ 0 };
		world_start(world, A);
		CU_ASSERT(world_converge(world, BRANT_SECONDS(15)) != TIME_NEVER);
		world_destroy(world);
	}
}

TEST(a_sole_seed_waits_three_beats_and_a_node_with_no_seeds_does_not)
{
	for (unsigned seeds = 0; seeds <= 1; seeds++) {
		struct world *world = world_create(1, 1, majority);

		world->seed_count = seeds;
		world_start(world, A);
		world_run(world, BRANT_MS(1));
		CHECK_TEXT(world_serving(world), seeds ? "" : "A");
		world_run(world, BRANT_MS(650));
		CHECK_TEXT(world_serving(world), "A");
		world_destroy(world);
	}
}

/* Each leader hands over as it goes, so a farewell has to reach the next ones too. */
TEST(a_cluster_that_was_stopped_at_once_waits_out_no_lease)
{
	for (unsigned seed = 0; seed < 100; seed++) {
		struct world *world = world_create(seed, 5, majority);

		world->jitter_ns = BRANT_MS(2);
		world_form(world);
		for (unsigned node = A; node <= E; node++)
			leave(world, node, membership_leave);
		for (unsigned i = 0; i < 5; i++) {
			world_run(world, world_roll(world, BRANT_MS(8)));
			leave(world, (seed + i * (1 + seed / 5 % 4)) % 5, membership_exit);
		}
		check_all_leave_and_return(world);
		world_destroy(world);
	}
}

/* Five nodes form, and their disks then go to the first five addresses, of which some are seeds. */
static struct world *form_and_move(unsigned seed, unsigned seed_count, bool is_graceful)
{
	struct world *world = world_create(seed, 10, majority);

	for (unsigned node = 5; node < 10; node++) {
		world_start(world, node);
		membership_join(world->peers[node].membership, world_address(5), world->now_ns);
	}
	REQUIRE(world_converge(world, BRANT_SECONDS(5)) != TIME_NEVER);
	for (unsigned node = 5; is_graceful && node < 10; node++)
		leave(world, node, membership_exit);
	world_run(world, BRANT_SECONDS(1));
	for (unsigned node = A; node <= E; node++)
		world_swap_disks(world, node, 5 + (node + seed) % 5);
	world->seed_count = seed_count;
	return world;
}

TEST(the_same_disks_at_new_addresses_form_again)
{
	for (unsigned i = 0; i < 5 * 5 * 2; i++) {
		struct world *world = form_and_move(i, 1 + i / 5 % 5, i / 25);

		/* So that the seed is not always the lowest of equals. */
		world->peers[E].disk.rank.accepted += i % 2;
		for (unsigned node = A; node <= E; node++)
			world_start(world, node);
		CU_ASSERT(world_converge(world, BRANT_SECONDS(6)) != TIME_NEVER);
		CHECK_EQUAL(world->peers[A].disk.former, 0);
		world_destroy(world);
	}
}

TEST(a_minority_that_has_moved_founds_nothing)
{
	struct world *world = form_and_move(0, 1, false);

	world_start(world, A);
	world_start(world, B);
	world_run(world, BRANT_SECONDS(30));
	CHECK_TEXT(world_serving(world), "");
	world_start(world, E);
	CU_ASSERT(world_converge(world, BRANT_SECONDS(6)) != TIME_NEVER);
	world_destroy(world);
}

TEST(a_node_that_has_moved_cannot_vote_for_its_successor_at_the_old_address)
{
	struct world *world = world_create(1, 4, majority);

	world->seed_count = 2;
	for (unsigned node = A; node <= C; node++)
		world_start(world, node);
	REQUIRE(world_converge(world, BRANT_SECONDS(2)) != TIME_NEVER);
	world_swap_disks(world, C, D);
	world_start(world, C);
	REQUIRE(world_converge(world, BRANT_SECONDS(10)) != TIME_NEVER);
	world_split(world, "AD|BC");
	world->seed_count = 1;
	world_start(world, A);
	world_start(world, D);
	world_run(world, BRANT_SECONDS(30));
	CHECK_TEXT(world_serving(world), "BC");
	world_destroy(world);
}
