/* Ways in which sharding is known to fail in the field, each with the outcome that it must have. */
#include <errno.h>
#include <stdlib.h>

#include "actors/ref.h"
#include "tests/mgmt/sharding/trail.h"

#define SEEDS (getenv("BRANT_SANITIZER") ? 1U : 5U)
#define DELAY_NS BRANT_US(100)
#define HIKER 1

static void form(uint64_t seed, unsigned count)
{
	trail_begin(seed, count, "lcores=2 limits.actors=256");
	trail.is_gentle = true;
	brant_sim_set_link(fleet.sim, NULL, NULL,
			   &(brant_sim_link){ .delay_ns = DELAY_NS / 2, .jitter_ns = DELAY_NS / 2 },
			   NULL);
	fleet_form(count);
	REQUIRE(trail_is_even());
}

static void start_traffic(uint64_t calm_ns, uint64_t hurried_ns)
{
	trail.calm_ns = calm_ns;
	trail.hurried_ns = hurried_ns;
	trail_hurry();
}

/* Where it last ran. */
static unsigned owner_of(unsigned entity)
{
	unsigned node = 0;

	while (node < fleet.count &&
	       (!fleet_node(node) ||
		fleet_incarnation(node) != place_incarnation(trail.places[entity])))
		node++;
	REQUIRE(node < fleet.count);
	return node;
}

static unsigned diarist_on(unsigned node)
{
	unsigned entity = TRAIL_DIARIST;

	while (entity < TRAIL_ENTITIES - 1 && owner_of(entity) != node)
		entity++;
	REQUIRE(owner_of(entity) == node);
	return entity;
}

static void delay_journal(unsigned node, uint64_t delay_ns)
{
	brant_sim_set_journal(machine(node), &(brant_sim_journal){ .delay_ns = delay_ns }, NULL);
}

static void split_and_write(uint64_t seed, bool is_owner_outnumbered)
{
	uint64_t before[TRAIL_NODES_MAX];

	form(seed, 5);
	trail.is_gentle = false;
	trail.focus = diarist_on(B);
	start_traffic(BRANT_MS(200), BRANT_MS(20));
	fleet_run(BRANT_MS(500));
	fleet_split(is_owner_outnumbered ? "AB|CDE" : "BCD|AE");
	fleet_run(BRANT_MS(10));
	memcpy(before, trail.acknowledged, sizeof(before));
	fleet_run(BRANT_SECONDS(1));
	CU_ASSERT(trail.acknowledged[B] > before[B]);
	fleet_run(BRANT_SECONDS(5));
	memcpy(before, trail.acknowledged, sizeof(before));
	fleet_run(BRANT_SECONDS(1));
	CU_ASSERT(trail.acknowledged[C] > before[C]);
	CHECK_EQUAL(trail.acknowledged[A], before[A]);
	CHECK_EQUAL(owner_of(trail.focus) == B, !is_owner_outnumbered);
	REQUIRE(strikes_heal(false));
	trail_end();
}

TEST(five_nodes_split_3_and_2_and_both_sides_write_to_one_history)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		split_and_write(seed, true);
		split_and_write(seed, false);
	}
}

TEST(numbered_messages_from_three_nodes_keep_their_order_across_100_moves)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		form(seed, 3);
		/* Slower than the news of a move, which comes from A. */
		brant_sim_set_link(fleet.sim, machine(B), machine(C),
				   &(brant_sim_link){ .delay_ns = 10 * DELAY_NS }, NULL);
		start_traffic(4 * DELAY_NS, 4 * DELAY_NS);
		for (unsigned move = 0; move < 100; move++) {
			trail.focus = move % (TRAIL_ENTITIES - 1) + 1;
			trail_ask(A, trail.focus);
			trail_move(trail.focus, (owner_of(trail.focus) + 1 + roll(2)) % 3);
			for (uint64_t moves = trail.moves, i = 0; trail.moves == moves; i++) {
				REQUIRE(i < 1000);
				trail_send(i % 3, trail.focus);
				fleet_run(DELAY_NS);
			}
		}
		CU_ASSERT(trail.moves >= 100 && trail.handled > 5000);
		trail_end();
	}
}

TEST(a_shard_moves_while_1000_commands_wait_on_a_slow_journal)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		unsigned entity;

		form(seed, 3);
		entity = diarist_on(B);
		for (unsigned node = A; node <= C; node++)
			delay_journal(node, BRANT_MS(5) * seed);
		for (unsigned i = 0; i < 1000; i++)
			trail_send(i % 3, entity);
		fleet_run(BRANT_MS(2));
		trail_move(entity, C);
		for (unsigned i = 0; i < 30; i++) {
			fleet_run(DELAY_NS);
			trail_send(i % 3, entity);
		}
		CHECK_EQUAL(trail.moves, 0);
		for (unsigned second = 0; second < 100 && trail.handled < 1030; second++)
			fleet_run(BRANT_SECONDS(1));
		CHECK_EQUAL(trail_ask(A, entity).count, 1030);
		CHECK_EQUAL(owner_of(entity), C);
		trail_end();
	}
}

static brant_entity_type odd_hikers;

static int odd_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &odd_hikers);
}

static const brant_module odd_module = { BRANT_ABI_VERSION, sizeof(brant_module), "odd",
					 .start = odd_start };

static void check_refused(unsigned node)
{
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(
			brant_sim_ctx(machine(node)),
			&(brant_letter){ .path = "/sharded/hiker/9", BRANT_BODY(step, .id = 9) },
			&reply) == -ECOMM);
	CHECK_EQUAL(BRANT_AS(reply, brant_ask_failed)->reason, BRANT_REASON_OTHER_SHARDS);
}

TEST(a_node_with_another_shard_count_is_refused_even_once_it_coordinates)
{
	odd_hikers = trail_hikers;
	odd_hikers.shards = TRAIL_SHARDS - 1;
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		form(seed, 1);
		start_traffic(BRANT_MS(100), BRANT_MS(1));
		fleet.module = &odd_module;
		fleet_form(2);
		check_refused(B);
		CU_ASSERT(fleet_logged("n1",
				       "the cluster has 8 shards of hiker and this node has 7"));
		fleet.module = &trail_module;
		fleet_form(3);
		trail_stop(A);
		REQUIRE(fleet_converge(BRANT_SECONDS(3)) != TIME_NEVER);
		fleet_run(BRANT_SECONDS(2));
		check_refused(B);
		for (unsigned entity = 0; entity < TRAIL_ENTITIES; entity++) {
			trail_ask(C, entity);
			CHECK_EQUAL(owner_of(entity), C);
		}
		trail_stop(B);
		trail_end();
	}
}

TEST(no_ask_of_1_s_fails_while_every_other_node_restarts_in_turn)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		unsigned stays = seed % 4;

		form(seed, 4);
		start_traffic(BRANT_MS(20), DELAY_NS);
		for (unsigned node = 0; node < fleet.count; node++) {
			if (node == stays)
				continue;
			trail_hurry();
			trail_stop(node);
			fleet_start(node, "");
			REQUIRE(fleet_converge(BRANT_SECONDS(5)) != TIME_NEVER);
			fleet_run(roll(BRANT_MS(500)));
		}
		fleet_run(BRANT_SECONDS(2));
		CU_ASSERT(trail.asks[stays] > 50);
		CHECK_EQUAL(trail.failed_asks[stays], 0);
		CU_ASSERT(trail_is_even());
		trail_end();
	}
}

/* The write reaches the store after @p delay_ns. @return Whether the history has it. */
static bool keeps_delayed_write(uint64_t seed, uint64_t delay_ns, bool does_successor_write)
{
	unsigned entity;
	uint64_t count;

	form(seed, 3);
	trail.is_gentle = false;
	entity = diarist_on(B);
	delay_journal(B, delay_ns);
	trail_send(B, entity);
	fleet_run(BRANT_MS(1));
	CHECK_EQUAL(trail.handled, 1);
	fleet_split("B|AC");
	/* A node that runs would see its lease end, and give up the write. */
	if (delay_ns > BRANT_SECONDS(1))
		brant_sim_pause(machine(B), delay_ns);
	fleet_run(BRANT_SECONDS(6));
	if (does_successor_write)
		trail_send(A, entity);
	count = trail_ask(A, entity).count;
	CU_ASSERT(owner_of(entity) != B);
	fleet_run(delay_ns);
	REQUIRE(strikes_heal(false));
	CHECK_EQUAL(trail_ask(B, entity).count, count);
	trail_end();
	return count > does_successor_write;
}

TEST(a_write_delayed_until_after_its_entity_has_moved_is_refused_or_seen)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		CU_ASSERT(keeps_delayed_write(seed, BRANT_MS(900), seed % 2));
		CU_ASSERT(!keeps_delayed_write(seed, BRANT_SECONDS(8), false));
		CU_ASSERT(!keeps_delayed_write(seed, BRANT_SECONDS(8), true));
	}
}

/*
 * The table, the marker, its echo and the report; the table, the cargo and the report; the table,
 * and the message itself.
 */
#define HAND_OFF_DELAYS 9

TEST(a_hand_off_takes_a_few_network_delays_and_waits_on_no_timer)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		unsigned leaver;

		form(seed, 4);
		/* Without jitter, the time counts the hops exactly. */
		brant_sim_set_link(fleet.sim, NULL, NULL, &(brant_sim_link){ .delay_ns = DELAY_NS },
				   NULL);
		trail.focus = HIKER;
		start_traffic(DELAY_NS, DELAY_NS);
		for (unsigned move = 1; move <= 4; move++) {
			trail_move(HIKER, (owner_of(HIKER) + 1) % 4);
			fleet_run((HAND_OFF_DELAYS + 1) * DELAY_NS);
			CHECK_EQUAL(trail.moves, move);
			/* A move takes longer while the last one's traffic is still on its way. */
			fleet_run(30 * DELAY_NS);
		}
		CU_ASSERT(trail.longest_wait_ns <= HAND_OFF_DELAYS * DELAY_NS);
		leaver = owner_of(HIKER);
		start_traffic(BRANT_MS(500), 2 * DELAY_NS);
		trail_stop(leaver);
		trail_ask((leaver + 1) % 4, HIKER);
		CHECK_EQUAL(trail.moves, 5);
		CU_ASSERT(trail.longest_wait_ns <= (HAND_OFF_DELAYS + 1) * DELAY_NS);
		trail_end();
	}
}
