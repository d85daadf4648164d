/* Replicated data as members join, leave and fail. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/remoting/data/clerk.h"
#include "tests/support/sizes.h"

#define LARGE BY_BUILD(100000, 30000, 30000)
#define MIDDLE BY_BUILD("00050000", "00015000", "00015000")
#define HEALING_NS BRANT_SECONDS(20)

static uint64_t wire_bytes(void)
{
	uint64_t total = 0;

	for (unsigned node = 0; node < fleet.count; node++)
		total += machine(node)->sent_bytes;
	return total;
}

/* The set is many times the largest message. */
TEST(a_node_joins_when_a_set_holds_100000_elements)
{
	uint64_t before, idle;

	replicas_form(2, MANUAL "limits.message_size=256KiB");
	CHECK_EQUAL(fill_set(A, "set", 0, LARGE, 8), 0);
	CU_ASSERT(replicas_await("set", HEALING_NS));
	brant_sim_set_link(fleet.sim, NULL, NULL, &(brant_sim_link){ .loss = 0.01 }, NULL);
	fleet_form(3);
	CU_ASSERT(replicas_await("set", HEALING_NS));
	CHECK_EQUAL(row_at(C, "set").count, LARGE);
	CU_ASSERT(status_at(C).counters[DATA_RECEIVED_BYTES] < 40ULL * LARGE);
	brant_sim_set_link(fleet.sim, NULL, NULL, NULL, NULL);
	fleet_run(BRANT_SECONDS(2));

	/* One more element costs the same as in a small set, at any level. */
	before = wire_bytes();
	fleet_run(BRANT_SECONDS(2));
	idle = wire_bytes() - before;
	CHECK_EQUAL(UPDATE(C, "set", WITH("local")), 0);
	CHECK_EQUAL(UPDATE(B, "set", WITH("all"), AT_ALL), 0);
	fleet_run(BRANT_SECONDS(2));
	CHECK_EQUAL(GET(A, "set", AT_ALL), 0);
	CU_ASSERT(wire_bytes() - before < 2 * idle + 4096);
	CHECK_EQUAL(row_at(A, "set").count, LARGE + 2);

	/* And so does one whose delta was lost. */
	fleet_split("AB|C");
	CHECK_EQUAL(UPDATE(A, "set", WITHOUT(MIDDLE)), 0);
	CHECK_EQUAL(UPDATE(C, "set", WITH("apart")), 0);
	fleet_run(BRANT_SECONDS(20));
	before = total_of(DATA_RECEIVED_BYTES);
	fleet_heal();
	CU_ASSERT(replicas_await("set", HEALING_NS));
	CU_ASSERT(total_of(DATA_RECEIVED_BYTES) - before < 128 << 10);
	fleet_end();
}

TEST(a_node_joins_when_there_are_many_keys)
{
	char key[16];

	replicas_form(2, "");
	for (unsigned i = 0; i < 5000; i++) {
		sprintf(key, "key %u", i);
		CHECK_EQUAL(i % 10 ? UPDATE(A, key, PLUS(i)) : DELETE(A, key), 0);
	}
	fleet_form(3);
	fleet_run(BRANT_SECONDS(2));
	CHECK_EQUAL(status_at(C).keys, 5000);
	CHECK_EQUAL(number_at(C, "key 4999"), 4999);
	fleet_end();
}

TEST(a_majority_made_of_new_members_sees_an_old_majority_write)
{
	replicas_form(3, MANUAL "data.gossip=3600s data.repair=3600s");
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_MAJORITY), 0);
	fleet_form(5);
	fleet_split("AB|CDE");
	CHECK_EQUAL(GET(E, "n", AT_MAJORITY), 0);
	fleet_end();
}

static void stop_replicator(unsigned node)
{
	brant_ref replicator;

	REQUIRE(brant_resolve(on(node), REPLICATOR_PATH, &replicator) == 0);
	brant_stop(on(node), replicator);
	fleet_run(BRANT_MS(10));
}

/* Only A holds the write. B answers C's read without it, and can then reach A, as C cannot. */
static void begin_a_read_that_must_wait(struct clerk *clerk, const char *settings)
{
	replicas_form(3, settings);
	clerk_hire(clerk, C);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_ALL), 0);
	fleet_run(BRANT_SECONDS(1));
	fleet_split("A|BC");
	stop_replicator(B);
	stop_replicator(C);
	CHECK_EQUAL(GET(C, "other"), -ENOENT);
	fleet_run(BRANT_SECONDS(2));
	CHECK_EQUAL(CALL(clerk, get, "n", AT_MAJORITY, .timeout_ns = BRANT_SECONDS(100)), 0);
	fleet_run(BRANT_SECONDS(1));
	fleet_heal();
	fleet_split("A|C");
}

TEST(a_waiting_read_ends_as_soon_as_its_node_has_caught_up)
{
	static struct clerk clerk;

	begin_a_read_that_must_wait(&clerk, MANUAL "membership.pause=600s data.repair=20s");
	for (unsigned i = 0; i < 600 && number_at(C, "n") != 1; i++)
		fleet_run(BRANT_MS(100));
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(clerk.count, 1);
	CHECK_EQUAL(clerk.last.number, 1);
	fleet_end();
}

TEST(a_member_that_catches_up_after_it_answered_a_read_does_not_vouch_for_it)
{
	static struct clerk clerk;

	begin_a_read_that_must_wait(&clerk, MANUAL
				    "membership.pause=60s data.gossip=3600s data.repair=3600s");
	fleet_run(BRANT_SECONDS(10));
	CHECK_EQUAL(number_at(B, "n"), 1);
	CHECK_EQUAL(UPDATE(C, "n", PLUS(10), AT_MAJORITY), 0);
	fleet_heal();
	fleet_run(HEALING_NS);
	CHECK_EQUAL(clerk.count, 1);
	CHECK_EQUAL(clerk.last.number, 11);
	fleet_end();
}

TEST(a_node_that_leaves_hands_on_its_last_writes)
{
	static struct clerk clerk;

	replicas_form(3, "data.gossip=3600s data.repair=3600s");
	clerk_hire(&clerk, C);
	CHECK_EQUAL(fill_set(C, "set", 0, 5000, 100), 0);
	CHECK_EQUAL(CALL(&clerk, update, "n", PLUS(7), .is_one_way = true), 0);
	CU_ASSERT(fleet_stop(C) < BRANT_SECONDS(3));
	CHECK_EQUAL(GET(A, "n", AT_ALL), 0);
	CHECK_EQUAL(number_at(A, "n"), 7);
	CHECK_EQUAL(GET(A, "set", AT_ALL), 0);
	CHECK_EQUAL(row_at(A, "set").count, 5000);
	fleet_end();
}

#define GUESTS 3000

static void say_goodbye(brant_ctx *ctx, void *state)
{
	static const char words[200];
	char key[16];

	sprintf(key, "%u", *(unsigned *)state);
	BRANT_DATA_UPDATE(ctx, key, BRANT_LWWREGISTER,
			  { BRANT_DATA_SET, .value = { words, sizeof(words) } });
}

static void ignore(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx, (void)state, (void)msg;
}

TEST(what_actors_write_as_their_node_stops_is_handed_on)
{
	static const brant_actor_type guest = { .name = "guest",
						.state_size = sizeof(unsigned),
						.receive = ignore,
						.post_stop = say_goodbye };

	replicas_form(2, "");
	brant_sim_set_link(fleet.sim, NULL, NULL, &(brant_sim_link){ .delay_ns = BRANT_US(200) },
			   NULL);
	for (unsigned i = 0; i < GUESTS; i++)
		REQUIRE(brant_spawn(on(B), &guest, &(brant_spawn_options){ .state = &i }, NULL) ==
			0);
	fleet_stop(B);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(status_at(A).keys, GUESTS);
	fleet_end();
}

TEST(a_request_for_all_ends_well_once_a_dead_member_is_removed)
{
	replicas_form(3, "");
	fleet_crash(C);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_ALL, .timeout_ns = BRANT_SECONDS(30)), 0);
	CHECK_EQUAL(answer->replicas, 2);
	fleet_end();
}

TEST(the_smaller_side_has_no_majority_while_the_larger_still_serves)
{
	replicas_form(5, "membership.strategy=keep-oldest");
	fleet_split("AB|CDE");
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_MAJORITY, .timeout_ns = BRANT_SECONDS(30)), 0);
	CHECK_EQUAL(answer->replicas, 2);
	CU_ASSERT_STRING_EQUAL(fleet_serving(), "AB");
	fleet_end();
}

TEST(pruning_keeps_values_and_lowers_their_writers)
{
	brant_change tally = { BRANT_DATA_INCREMENT, brant_text("x"), .amount = -3 };

	replicas_form(3, "data.prune_after=10s");
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1)), 0);
	for (unsigned life = 0; life < 4; life++) {
		CHECK_EQUAL(UPDATE(C, "n", PLUS(10), AT_ALL), 0);
		CHECK_EQUAL(UPDATE(C, "map", BRANT_PNCOUNTERMAP, &tally, 1, AT_ALL), 0);
		CHECK_EQUAL(fill_set(C, "set", life, 1, 1), 0);
		fleet_stop(C);
		fleet_start(C, "");
		REQUIRE(fleet_converge(HEALING_NS) != TIME_NEVER);
	}
	CHECK_EQUAL(row_at(B, "n").writers, 5);
	for (unsigned look = 0; look < 120; look++) {
		fleet_run(BRANT_MS(500));
		CHECK_EQUAL(number_at(look % 3, "n"), 41);
	}
	CU_ASSERT(total_of(DATA_PRUNED) > 0);
	for (unsigned node = A; node <= C; node++) {
		brant_value map;

		CHECK_EQUAL(row_at(node, "n").writers, 1);
		CHECK_EQUAL(row_at(node, "map").writers, 1);
		CHECK_TEXT(elements_at(node, "set"), "0 1 2 3 ");
		REQUIRE(GET(node, "map") == 0);
		map = brant_data_value(answer);
		CHECK_EQUAL(number_of(brant_value_at(&map, tally.key)), -12);
	}
	fleet_end();
}

static bool has_pruned(void *unused)
{
	(void)unused;
	return total_of(DATA_PRUNED);
}

static bool is_about_to_fold(void *unused)
{
	(void)unused;
	return status_at(A).requests;
}

TEST(an_update_after_a_fold_that_was_lost_counts_nothing_twice)
{
	replicas_form(3, MANUAL "data.prune_after=2s data.repair=3600s");
	CHECK_EQUAL(UPDATE(C, "n", PLUS(10), AT_ALL), 0);
	fleet_stop(C);
	brant_sim_set_link(fleet.sim, machine(B), machine(A),
			   &(brant_sim_link){ .delay_ns = BRANT_MS(20) }, NULL);
	REQUIRE(brant_sim_run_until(fleet.sim, is_about_to_fold, NULL, HEALING_NS, NULL) == 0);
	fleet_run(BRANT_MS(10));
	fleet_split("A|B");
	fleet_run(HEALING_NS);
	CU_ASSERT(has_pruned(NULL));
	fleet_heal();
	REQUIRE(fleet_converge(HEALING_NS) != TIME_NEVER);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_ALL), 0);
	CHECK_EQUAL(number_at(B, "n"), 11);
	fleet_end();
}

static int64_t sum_at(unsigned node, const char *key)
{
	brant_value map = GET(node, key) ? (brant_value){ 0 } : brant_data_value(answer);
	int64_t sum = 0;

	for (brant_bytes at = { 0 }; brant_value_next(&map, &at);)
		sum += number_of(brant_value_at(&map, at));
	return sum;
}

static bool has_received_a_message(void *before)
{
	return status_at(B).counters[DATA_RECEIVED_BYTES] > *(uint64_t *)before + 60000;
}

TEST(a_fold_of_several_messages_counts_nothing_twice_if_its_author_dies)
{
	uint64_t before;

	replicas_form(4, "data.prune_after=5s");
	for (unsigned i = 0; i < 5000; i++)
		UPDATE(D, "map", BRANT_PNCOUNTERMAP,
		       BRANT_CHANGES({ BRANT_DATA_INCREMENT, { &i, sizeof(i) }, .amount = 1 }));
	fleet_stop(D);
	brant_sim_set_link(fleet.sim, NULL, NULL, &(brant_sim_link){ .bits_per_second = 100000000 },
			   NULL);
	REQUIRE(brant_sim_run_until(fleet.sim, has_pruned, NULL, HEALING_NS, NULL) == 0);
	before = status_at(B).counters[DATA_RECEIVED_BYTES];
	REQUIRE(brant_sim_run_until(fleet.sim, has_received_a_message, &before, HEALING_NS, NULL) ==
		0);
	CHECK_EQUAL(sum_at(B, "map"), 5000);
	fleet_crash(A);
	fleet_run(HEALING_NS);
	CU_ASSERT(has_pruned(NULL));
	CHECK_EQUAL(sum_at(C, "map"), 5000);
	fleet_end();
}

TEST(a_member_that_cannot_be_compared_with_is_named_and_holds_up_no_repair)
{
	replicas_form(3, MANUAL);
	CHECK_EQUAL(UPDATE(A, "other", PLUS(1)), 0);
	fleet_start(D, "limits.message_size=2KiB");
	fleet_run(BRANT_SECONDS(5));
	fleet_split("B|ACD");
	fleet_run(BRANT_SECONDS(5));
	CHECK_EQUAL(UPDATE(B, "n", PLUS(5)), 0);
	fleet_run(BRANT_SECONDS(1));
	fleet_heal();
	fleet_run(HEALING_NS);
	CHECK_EQUAL(number_at(A, "n"), 5);
	CHECK_EQUAL(number_at(C, "n"), 5);
	CU_ASSERT(fleet_logged("n3", "needs a limits.message_size"));
	CU_ASSERT(fleet_logged("n2", "comparisons with brant://n3"));
	fleet_end();
}

TEST(a_replicator_that_was_stopped_starts_again_as_another_writer)
{
	static struct clerk clerk;

	replicas_form(2, MANUAL);
	clerk_hire(&clerk, A);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_ALL), 0);
	fleet_split("A|B");
	CHECK_EQUAL(CALL(&clerk, get, "n", AT_ALL), 0);
	stop_replicator(A);
	CU_ASSERT(clerk.count == 1 && clerk.last.reason == BRANT_REASON_SHUTDOWN);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(10)), 0);
	fleet_heal();
	CU_ASSERT(replicas_await("n", HEALING_NS));
	CHECK_EQUAL(number_at(A, "n"), 11);
	fleet_end();
}

TEST(a_downed_node_rejoins_and_catches_up)
{
	uint64_t incarnation;

	replicas_form(3, "data.prune_after=2s");
	incarnation = fleet_incarnation(C);
	CHECK_EQUAL(UPDATE(C, "n", PLUS(1), AT_ALL), 0);
	fleet_split("AB|C");
	fleet_run(BRANT_SECONDS(30));
	CHECK_EQUAL(UPDATE(A, "n", PLUS(10), AT_ALL), 0);
	CHECK_EQUAL(GET(C, "n", AT_MAJORITY), -ETIMEDOUT);
	fleet_heal();
	REQUIRE(fleet_converge(HEALING_NS) != TIME_NEVER);
	CU_ASSERT(fleet_incarnation(C) != incarnation);
	CHECK_EQUAL(UPDATE(C, "n", PLUS(100), AT_ALL), 0);
	CU_ASSERT(replicas_await("n", HEALING_NS));
	CHECK_EQUAL(number_at(C, "n"), 111);
	fleet_end();
}

/* Of every type that is the replicator's, from its own node and from another. */
TEST(malformed_messages_harm_nothing)
{
	static uint8_t noise[2048];

	replicas_form(2, "log.level=error");
	CHECK_EQUAL(UPDATE(A, "set", WITH("tea"), AT_ALL), 0);
	for (unsigned i = 0; i < 4000; i++) {
		brant_letter letter = { .path = "brant://n0" REPLICATOR_PATH,
					.type = BRANT_ID(brant_data_reply) + roll(16),
					.data = noise,
					.size = roll(2) ? 8 * roll(48) : roll(sizeof(noise)) };
		unsigned limit = roll(2) ? 256 : 4;

		for (size_t at = 0; at < letter.size; at++)
			noise[at] = roll(2) ? roll(limit) : 0;
		brant_send(on(i % 2), &letter);
		fleet_run(BRANT_US(100));
	}
	CHECK_EQUAL(UPDATE(B, "set", WITH("jam"), AT_ALL), 0);
	CHECK_TEXT(elements_at(A, "set"), "jam tea ");
	fleet_stop(A);
	fleet_end();
}
