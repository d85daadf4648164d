/* Placement in a simulated cluster, as an operator sees it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "mgmt/placement/operator.h"
#include "tests/mgmt/sim/crowd.h"

#define SHARDS 60

BRANT_EMPTY_MESSAGE(poke, 0x7500);

static void cell_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)msg;
	++*(uint64_t *)state;
}

static uint64_t shard_by_number(const char *id, size_t size)
{
	char text[16] = "";

	memcpy(text, id, size < sizeof(text) ? size : sizeof(text) - 1);
	return strtoul(text, NULL, 10);
}

static const brant_actor_type cell = { "cell", sizeof(uint64_t), .receive = cell_receive };
static const brant_entity_type cells = { &cell, SHARDS, shard_by_number, .is_flat = true };

static int cells_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &cells);
}

BRANT_MODULE(cells, cells_start);

static struct brant_shard_row rows[SHARDS];

static void form(uint64_t seed, const brant_module *module)
{
	crowd_form(seed, (const char *const[]){ "", "x", "x" }, 3, module,
		   (const char *const[]){ "lcores", "2", "sharding.hot_rate", "300", NULL });
}

static const brant_msg *ask(unsigned node, brant_letter letter)
{
	const brant_msg *reply;

	letter.path = "/system/placement";
	REQUIRE(brant_ask_wait(crowd_ctx(node), &letter, &reply) == 0);
	return reply;
}

#define ASK(node, ...) ask(node, (brant_letter){ BRANT_BODY(__VA_ARGS__) })

static const char *refusal(const brant_msg *reply)
{
	const struct brant_placement_refused *refused = BRANT_AS(reply, brant_placement_refused);

	return refused ? refused->text : "";
}

/* @return How many shards have another owner than at the last look. */
static unsigned look(unsigned node)
{
	const brant_msg *reply = ASK(node, brant_list_shards, .type = "cell");
	const struct brant_shard_list *list = BRANT_AS(reply, brant_shard_list);
	unsigned moved = 0;

	REQUIRE(list && BRANT_TAIL_COUNT(reply, brant_shard_list) == SHARDS);
	CHECK_EQUAL(list->silent, 0);
	for (unsigned i = 0; i < SHARDS; i++)
		moved += *rows[i].node != *list->rows[i].node ||
			 rows[i].lcore != list->rows[i].lcore;
	memcpy(rows, list->rows, sizeof(rows));
	return moved;
}

static bool is_on(unsigned shard, unsigned node, unsigned lcore)
{
	return *rows[shard].node == (char)('a' + node) && rows[shard].lcore == lcore;
}

static void check_spread(unsigned asker, const unsigned on_each_lcore[3])
{
	look(asker);
	for (unsigned lane = 0; lane < 6; lane++) {
		unsigned count = 0;

		for (unsigned i = 0; i < SHARDS; i++)
			count += is_on(i, lane / 2, lane % 2) && !rows[i].phase;
		CHECK_EQUAL(count, on_each_lcore[lane / 2]);
	}
}

/* Each id is sent ten times its weight a second. */
static void run_load(const unsigned weights[SHARDS], unsigned seconds)
{
	for (unsigned step = 0; step < 10 * seconds; step++) {
		for (unsigned id = 0; id < SHARDS; id++) {
			char text[8];

			sprintf(text, "%u", id);
			for (unsigned i = 0; i < weights[id]; i++)
				REQUIRE(BRANT_TELL_ENTITY(crowd_ctx(1), &cells, text, poke, 0) ==
					0);
		}
		crowd_run(BRANT_MS(100));
	}
}

TEST(a_new_cluster_is_even_and_stays_still)
{
	const struct brant_type_list *types;

	form(1, &cells_module);
	check_spread(2, (unsigned[]){ 10, 10, 10 });
	types = BRANT_AS(ASK(1, brant_list_types, 0), brant_type_list);
	CHECK_TEXT(types->rows[0].type, "cell");
	CHECK_EQUAL(types->rows[0].hosted, 20);
	CHECK_EQUAL(types->rows[0].unowned + types->rows[0].moving, 0);
	crowd_run(BRANT_SECONDS(20));
	CHECK_EQUAL(look(0), 0);
	crowd_finish();
}

TEST(a_moved_shard_stays_even_when_the_coordinator_is_lost)
{
	const struct brant_shard_row *row;

	form(2, &cells_module);
	for (unsigned shard = 0; shard < 6; shard++)
		CHECK_TEXT(refusal(ASK(shard % 3, brant_move_shard, .type = "cell", "c", shard, 1,
				       true)),
			   "");
	REQUIRE(brant_sim_crash(crowd.nodes[0], NULL) == 0);
	crowd_run(BRANT_SECONDS(10));
	check_spread(1, (unsigned[]){ 0, 15, 15 });
	for (unsigned shard = 0; shard < 6; shard++)
		CU_ASSERT(is_on(shard, 2, 1) && rows[shard].is_pinned);
	row = BRANT_AS(ask(1, (brant_letter){ BRANT_BODY(brant_locate_entity, "cell"), .tail = "65",
					      .tail_size = 2 }),
		       brant_shard_row);
	CHECK_EQUAL(row->shard, 5);
	CHECK_TEXT(row->node, "c");
	row = BRANT_AS(ASK(2, brant_move_shard, .type = "cell", .shard = 5), brant_shard_row);
	CU_ASSERT(!row->is_pinned);
	crowd_finish();
}

TEST(a_bad_request_is_refused_with_its_cause)
{
	form(3, &cells_module);
	CHECK_TEXT(refusal(ASK(1, brant_move_shard, .type = "cell", "z")), "z is not a member");
	CHECK_TEXT(refusal(ASK(1, brant_move_shard, .type = "cell", "a", SHARDS)),
		   "cell has the shards 0 to 59");
	CHECK_TEXT(refusal(ASK(1, brant_move_shard, .type = "cell", "a", 0, 2, true)),
		   "a has no such lcore for entities");
	CHECK_TEXT(refusal(ASK(1, brant_move_shard, .type = "cel", "a")),
		   "the cluster has no entity type 'cel'");
	CHECK_TEXT(refusal(ASK(1, brant_list_shards, .type = "")),
		   "this node has no entity type ''");
	CHECK_TEXT(refusal(ASK(1, brant_list_hot_ids, "cell", 101)),
		   "from 1 to 100 ids can be listed");
	CHECK_TEXT(refusal(ASK(1, brant_locate_entity, "cell")),
		   "an id has from 1 to 512 bytes, and no NUL");
	crowd_finish();
}

/* A new coordinator decides nothing until it has every member's tables, in one message each. */
TEST(types_whose_tables_would_not_fit_in_one_message_are_refused)
{
	static const brant_actor_type actors[] = { { "first", .receive = cell_receive },
						   { "second", .receive = cell_receive } };
	static const brant_entity_type types[] = { { .actor = &actors[0] },
						   { .actor = &actors[1] } };

	crowd_form(1, (const char *const[]){ "" }, 1, NULL,
		   (const char *const[]){ "limits.message_size", "60KiB", NULL });
	CHECK_EQUAL(brant_shard(crowd_ctx(0), &types[0]), 0);
	CHECK_EQUAL(brant_shard(crowd_ctx(0), &types[0]), 0);
	CHECK_EQUAL(brant_shard(crowd_ctx(0), &types[1]), -EINVAL);
	crowd_run(BRANT_MS(100));
	CU_ASSERT(strstr(brant_sim_log(crowd.sim), "raise limits.message_size") != NULL);
	crowd_finish();
}

static struct brant_drain_status drain(unsigned node, bool is_undone)
{
	ASK(node, brant_drain, .is_undone = is_undone);
	crowd_run(BRANT_MS(100));
	return *BRANT_AS(ASK(node, brant_drain, .only_asks = true), brant_drain_status);
}

TEST(a_node_drains_unless_it_is_the_last_and_fills_again)
{
	struct brant_drain_status status;

	form(4, &cells_module);
	CU_ASSERT(drain(0, false).is_empty);
	CU_ASSERT(drain(2, false).is_empty);
	status = drain(1, false);
	CU_ASSERT(status.is_draining && !status.is_empty);
	CHECK_EQUAL(status.stranded, SHARDS);
	for (unsigned node = 0; node < 3; node++)
		CU_ASSERT(!drain(node, true).is_draining);
	check_spread(0, (unsigned[]){ 10, 10, 10 });
	crowd_finish();
}

TEST(the_coordinator_may_be_lost_at_any_moment_of_a_drain)
{
	for (uint64_t delay_us = 0; delay_us < 240; delay_us += 15) {
		form(delay_us, &cells_module);
		ASK(2, brant_drain, false);
		crowd_run(BRANT_US(delay_us));
		REQUIRE(brant_sim_crash(crowd.nodes[0], NULL) == 0);
		crowd_run(BRANT_SECONDS(8));
		check_spread(2, (unsigned[]){ 0, 30, 0 });
		crowd_finish();
	}
}

TEST(a_type_may_come_late_and_only_its_role_hosts_it)
{
	static const brant_entity_type some_cells = { &cell, SHARDS, .role = "x" };

	form(5, NULL);
	REQUIRE(brant_shard(crowd_ctx(2), &some_cells) == 0);
	crowd_run(BRANT_SECONDS(2));
	check_spread(2, (unsigned[]){ 0, 0, 30 });
	REQUIRE(brant_shard(crowd_ctx(0), &some_cells) == 0);
	REQUIRE(brant_shard(crowd_ctx(1), &some_cells) == 0);
	crowd_run(BRANT_MS(100));
	check_spread(0, (unsigned[]){ 0, 15, 15 });
	crowd_finish();
}

static void beater_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	(void)msg;
	for (unsigned i = 0; i < 3; i++)
		BRANT_TELL_ENTITY(ctx, &cells, "7", poke, 0);
	BRANT_TELL_ENTITY(ctx, &cells, "67", poke, 0);
	for (unsigned i = 0; i < 2; i++)
		BRANT_TELL_ENTITY(ctx, &cells, "8", poke, 0);
}

static int beater_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_schedule(ctx,
			      &(brant_letter){ BRANT_BODY(poke, 0), .period_ns = BRANT_MS(50) });
}

TEST(the_hottest_shards_and_ids_are_listed_from_any_node)
{
	static const brant_actor_type beater = { "beater", .receive = beater_receive,
						 .pre_start = beater_start };
	const struct brant_shard_list *shards;
	const struct brant_hot_list *ids;
	const brant_msg *reply;

	form(6, &cells_module);
	REQUIRE(brant_spawn(crowd_ctx(0), &beater, NULL, NULL) == 0);
	crowd_run(BRANT_SECONDS(3));
	shards = BRANT_AS(ASK(1, brant_list_shards, .type = "cell", 2), brant_shard_list);
	CHECK_EQUAL(shards->rows[0].shard, 7);
	CHECK_EQUAL(shards->rows[0].entities, 2);
	CU_ASSERT(shards->rows[0].load >= 76 && shards->rows[0].load <= 84);
	CHECK_EQUAL(shards->rows[1].shard, 8);
	reply = ASK(2, brant_list_hot_ids, "cell", 10);
	ids = BRANT_AS(reply, brant_hot_list);
	REQUIRE(ids && BRANT_TAIL_COUNT(reply, brant_hot_list) == 3);
	CHECK_TEXT(ids->rows[0].id, "7");
	CU_ASSERT(ids->rows[0].load >= 57 && ids->rows[0].load <= 63);
	CHECK_TEXT(ids->rows[1].id, "8");
	CHECK_TEXT(ids->rows[2].id, "67");
	crowd_finish();
}

TEST(load_on_one_lcore_spreads_over_all_and_then_rests)
{
	unsigned weights[SHARDS] = { 0 }, loads[6] = { 0 };

	form(7, &cells_module);
	look(0);
	for (unsigned i = 0, hot = 0; i < SHARDS && hot < 6; i++)
		if (is_on(i, 2, 1)) {
			weights[i] = 40;
			hot++;
		}
	run_load(weights, 10);
	check_spread(0, (unsigned[]){ 10, 10, 10 });
	for (unsigned i = 0; i < SHARDS; i++)
		loads[(*rows[i].node - 'a') * 2 + rows[i].lcore] += weights[i];
	for (unsigned lane = 0; lane < 6; lane++)
		CHECK_EQUAL(loads[lane], 40);
	run_load(weights, 20);
	CHECK_EQUAL(look(0), 0);
	crowd_finish();
}

static void upgrade(unsigned node)
{
	const brant_module *modules[] = { &cells_module, NULL };
	brant_config *config = brant_config_create();
	char listen[32], name[] = { (char)('a' + node), 0 };
	const char *settings[][2] = { { "name", name },
				      { "listen", listen },
				      { "seeds", "127.0.0.1:7000,127.0.0.2:7000,127.0.0.3:7000" },
				      { "lcores", "2" },
				      { "app_version", "2" } };

	sprintf(listen, "127.0.0.%u:7000", node + 1);
	for (size_t i = 0; i < sizeof(settings) / sizeof(*settings); i++)
		REQUIRE(brant_config_set(config, settings[i][0], settings[i][1], NULL) == 0);
	REQUIRE(brant_sim_stop(crowd.nodes[node], NULL) == 0);
	REQUIRE(brant_sim_restart(crowd.nodes[node], &(brant_sim_plan){ config, modules }, NULL) ==
		0);
	brant_config_destroy(config);
	crowd_run(BRANT_SECONDS(5));
}

static uint32_t oldest_version(void)
{
	return BRANT_AS(ASK(0, brant_list_types, 0), brant_type_list)->rows[0].oldest_version;
}

TEST(a_rolling_upgrade_favours_the_newer_nodes_and_ends_even)
{
	form(8, &cells_module);
	upgrade(0);
	CHECK_EQUAL(oldest_version(), 0);
	ASK(1, brant_drain, .is_undone = false);
	crowd_run(BRANT_MS(100));
	check_spread(0, (unsigned[]){ 20, 0, 10 });
	upgrade(1);
	upgrade(2);
	check_spread(0, (unsigned[]){ 10, 10, 10 });
	CHECK_EQUAL(oldest_version(), 2);
	crowd_finish();
}
