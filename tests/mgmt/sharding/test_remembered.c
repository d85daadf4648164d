/* Remembered entities in a simulated cluster. */
#include <stdio.h>
#include <stdlib.h>

#include <brant/sharding.h>

#include "actors/persistence/journal.h"
#include "actors/persistence/record.h"
#include "tests/mgmt/sim/crowd.h"
#include "tests/support/sizes.h"

#define LAMPS_MAX 2000
#define LAMPS 60
#define NODES 3
#define DATABASE "postgresql://db/lamps"

enum deed {
	LIGHT,
	PASSIVATE,
	STOP,
};

struct lamp_order {
	uint32_t id;
	uint32_t deed;
};
BRANT_MESSAGE(lamp_order, 0x7580, BRANT_FIELDS(BRANT_FIELD(lamp_order, id)));

/* A crash runs no hook, so each is counted by node. */
static int lit[NODES][LAMPS_MAX];
static char started[32]; /* The first few ids. */
static brant_entity_type lamps;

static int *tally_of(brant_ctx *ctx)
{
	char path[BRANT_PATH_MAX];

	brant_self_path(ctx, path);
	return &lit[path[strlen("brant://")] - 'a'][strtoul(brant_entity_id(ctx, NULL), NULL, 10)];
}

static int lamp_start(brant_ctx *ctx, void *state)
{
	(void)state;
	snprintf(started + strlen(started), sizeof(started) - strlen(started), "%s;",
		 brant_entity_id(ctx, NULL));
	++*tally_of(ctx);
	return 0;
}

static void lamp_stop(brant_ctx *ctx, void *state)
{
	(void)state;
	--*tally_of(ctx);
}

static void lamp_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	uint32_t deed = BRANT_AS(msg, lamp_order)->deed;

	(void)state;
	if (deed == PASSIVATE)
		brant_passivate(ctx);
	if (deed == STOP)
		brant_stop(ctx, brant_self(ctx));
}

static const brant_actor_type lamp = {
	.name = "lamp", sizeof(uint64_t), lamp_receive, lamp_start, lamp_stop
};

static int street_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &lamps);
}

BRANT_MODULE(street, street_start);

static void form(uint64_t seed, unsigned nodes, uint32_t shards, const char *journal)
{
	memset(lit, 0, sizeof(lit));
	*started = 0;
	lamps = (brant_entity_type){
		.actor = &lamp, .shards = shards, .is_remembered = true, .is_flat = seed % 2
	};
	crowd_form(seed, (const char *const[]){ "", "", "" }, nodes, &street_module,
		   (const char *const[]){ "lcores", nodes > 1 ? "2" : "1",
					  journal ? "journal" : NULL, journal, NULL });
}

static void order(unsigned node, uint32_t from, uint32_t to, enum deed deed)
{
	for (uint32_t id = from; id < to; id++)
		REQUIRE(brant_send(crowd_ctx(node),
				   &(brant_letter){ .path = "/sharded/lamp",
						    BRANT_BODY(lamp_order, id, deed) }) == 0);
}

static unsigned count_lit(uint32_t from, uint32_t to)
{
	unsigned count = 0;

	for (uint32_t id = from; id < to; id++) {
		int instances = lit[0][id] + lit[1][id] + lit[2][id];

		REQUIRE(instances == 0 || instances == 1);
		count += instances;
	}
	return count;
}

/* Lamps 20 to 60 are to stay. */
static void light_and_put_some_out(unsigned node, uint64_t between_ns)
{
	order(node, 0, LAMPS, LIGHT);
	crowd_run(between_ns);
	order(node, 0, 10, PASSIVATE);
	order(node, 10, 20, STOP);
}

#define CHECK_THE_RIGHT_ONES_ARE_LIT() \
	(CHECK_EQUAL(count_lit(0, 20), 0), CHECK_EQUAL(count_lit(20, LAMPS), LAMPS - 20))

static void crash(unsigned node)
{
	REQUIRE(brant_sim_crash(crowd.nodes[node], NULL) == 0);
	memset(lit[node], 0, sizeof(lit[node]));
}

static void stop(unsigned node)
{
	REQUIRE(brant_sim_stop(crowd.nodes[node], NULL) == 0);
}

static void restart(unsigned node)
{
	REQUIRE(brant_sim_restart(crowd.nodes[node], NULL, NULL) == 0);
}

static void crash_and_restart_all(unsigned nodes)
{
	for (unsigned i = 0; i < nodes; i++)
		crash(i);
	for (unsigned i = 0; i < nodes; i++)
		restart(i);
	crowd_run(BRANT_SECONDS(8));
}

static void set_journals(unsigned nodes, brant_sim_journal journal)
{
	for (unsigned i = 0; i < nodes; i++)
		REQUIRE(brant_sim_set_journal(crowd.nodes[i], &journal, NULL) == 0);
}

static uint64_t journal_count(enum journal_counter counter)
{
	struct journal_status status;

	journal_read_status(brant_system_of(crowd_ctx(0)), &status);
	return status.counters[counter];
}

static bool keep_history(void *argument, const brant_history *history)
{
	*(brant_history *)argument = *history;
	return false;
}

static const struct store *first_store(void)
{
	return journal_store(brant_system_of(crowd_ctx(0)));
}

static brant_history first_history(void)
{
	brant_history history = { 0 };
	brant_error error;

	REQUIRE(first_store()->backend->list(first_store()->self, (brant_bytes){ "$", 1 }, 1,
					     keep_history, &history, &error) == 0);
	return history;
}

TEST(they_come_back_after_any_member_crashes)
{
	for (unsigned victim = 0; victim < NODES; victim++) {
		form(victim, NODES, 30, DATABASE);
		light_and_put_some_out(0, BRANT_MS(50));
		crowd_run(BRANT_MS(50));
		crash(victim);
		CU_ASSERT(count_lit(20, LAMPS) < LAMPS - 20);
		crowd_run(BRANT_SECONDS(8));
		CHECK_THE_RIGHT_ONES_ARE_LIT();
		crowd_finish();
	}
}

TEST(they_come_back_after_the_whole_cluster_stops_with_no_time_to_spare)
{
	for (uint64_t seed = 0; seed < 4; seed++) {
		form(seed, NODES, 30, DATABASE);
		set_journals(NODES, (brant_sim_journal){ .delay_ns = BRANT_MS(seed * 40) });
		light_and_put_some_out(0, BRANT_MS(seed * 50));
		crowd_run(BRANT_MS(1));
		for (unsigned i = 0; i < NODES; i++)
			stop(i);
		CHECK_EQUAL(count_lit(0, LAMPS), 0);
		for (unsigned i = 0; i < NODES; i++)
			restart(i);
		crowd_run(BRANT_SECONDS(10));
		CHECK_THE_RIGHT_ONES_ARE_LIT();
		crowd_finish();
	}
}

TEST(a_lone_node_keeps_them_in_its_own_journal)
{
	form(1, 1, 30, "leveldb:/data");
	light_and_put_some_out(0, BRANT_MS(50));
	crowd_run(BRANT_MS(1));
	stop(0);
	restart(0);
	crowd_run(BRANT_SECONDS(5));
	CHECK_THE_RIGHT_ONES_ARE_LIT();
	crowd_finish();
}

TEST(moves_keep_them_without_a_usable_journal_and_the_log_says_what_is_missing)
{
	for (uint64_t seed = 0; seed < 2; seed++) {
		form(seed, NODES, 30, seed ? "leveldb:/data" : NULL);
		light_and_put_some_out(0, BRANT_MS(50));
		stop(1);
		stop(2);
		crowd_run(BRANT_SECONDS(1));
		CHECK_THE_RIGHT_ONES_ARE_LIT();
		CU_ASSERT(strstr(brant_sim_log(crowd.sim),
				 seed ? "since no other member could read this node's journal"
				      : "since this node has no journal") != NULL);
		crowd_finish();
	}
}

TEST(a_database_that_is_away_holds_nothing_up_and_catches_up_later)
{
	for (uint64_t seed = 0; seed < 2; seed++) {
		form(seed, NODES, 30, DATABASE);
		order(0, 0, 30, LIGHT);
		crowd_run(BRANT_MS(50));
		set_journals(NODES, (brant_sim_journal){ .is_unreachable = true });
		light_and_put_some_out(0, BRANT_MS(1));
		crowd_run(BRANT_MS(1));
		CHECK_THE_RIGHT_ONES_ARE_LIT();
		stop(2);
		crowd_run(BRANT_SECONDS(5));
		CHECK_THE_RIGHT_ONES_ARE_LIT();
		CU_ASSERT(strstr(brant_sim_log(crowd.sim), "is out of date until") != NULL);
		set_journals(NODES, (brant_sim_journal){ 0 });
		restart(2);
		crowd_run(BRANT_SECONDS(8));
		crash_and_restart_all(NODES);
		CHECK_THE_RIGHT_ONES_ARE_LIT();
		crowd_finish();
	}
}

TEST(the_record_ends_up_right_through_moves_and_failing_writes)
{
	for (uint64_t seed = 0; seed < BY_BUILD(8, 3, 3); seed++) {
		bool should_be_lit[LAMPS] = { 0 };

		form(seed, NODES, 8, DATABASE);
		for (unsigned round = 0; round < 600; round++) {
			uint32_t id = brant_sim_random(crowd.sim) % LAMPS;

			should_be_lit[id] = !should_be_lit[id];
			order(0, id, id + 1, should_be_lit[id] ? LIGHT : PASSIVATE);
			if (round % 100 == 50) {
				stop(1 + round / 100 % 2);
				set_journals(NODES, (brant_sim_journal){ 0 });
				restart(1 + round / 100 % 2);
				set_journals(NODES,
					     (brant_sim_journal){ .jitter_ns = BRANT_MS(20),
								  .failure = 0.1,
								  .failure_after_commit = 0.1 });
			}
			crowd_run(BRANT_MS(20));
		}
		set_journals(NODES, (brant_sim_journal){ 0 });
		crowd_run(BRANT_SECONDS(5));
		crash_and_restart_all(NODES);
		for (uint32_t id = 0; id < LAMPS; id++)
			CHECK_EQUAL(count_lit(id, id + 1), should_be_lit[id]);
		crowd_finish();
	}
}

TEST(empty_shards_are_neither_claimed_nor_written)
{
	form(0, 1, 1000, DATABASE);
	CHECK_EQUAL(journal_count(JOURNAL_CLAIMS) + journal_count(JOURNAL_WRITES), 0);
	order(0, 0, 1, LIGHT);
	crowd_run(BRANT_MS(50));
	crash_and_restart_all(1);
	CHECK_EQUAL(count_lit(0, 1), 1);
	CHECK_EQUAL(journal_count(JOURNAL_CLAIMS), 1);
	order(0, 0, 1, STOP);
	crowd_run(BRANT_MS(50));
	crash_and_restart_all(1);
	crash_and_restart_all(1);
	CHECK_EQUAL(journal_count(JOURNAL_CLAIMS), 0);
	crowd_finish();
}

static bool is_any_lit(void *argument)
{
	(void)argument;
	return count_lit(0, LAMPS_MAX);
}

TEST(starts_are_written_together_and_come_back_at_a_bounded_pace)
{
	form(0, 1, 1, DATABASE);
	order(0, 0, LAMPS_MAX, LIGHT);
	crowd_run(BRANT_MS(50));
	CHECK_EQUAL(journal_count(JOURNAL_WRITES), 1);
	crash(0);
	restart(0);
	REQUIRE(brant_sim_run_until(crowd.sim, is_any_lit, NULL, BRANT_SECONDS(9), NULL) == 0);
	crowd_run(BRANT_MS(100));
	CU_ASSERT(count_lit(0, LAMPS_MAX) <= 850);
	crowd_run(BRANT_MS(200));
	CHECK_EQUAL(count_lit(0, LAMPS_MAX), LAMPS_MAX);
	crowd_finish();
}

TEST(the_record_does_not_grow_with_comings_and_goings)
{
	form(0, 1, 1, DATABASE);
	order(0, 20, LAMPS, LIGHT);
	for (uint32_t i = 0; i < 2000; i++) {
		order(0, i / 2 % 20, i / 2 % 20 + 1, i % 2 ? STOP : LIGHT);
		crowd_run(BRANT_MS(5));
	}
	CU_ASSERT(first_history().last >= 2000);
	CU_ASSERT(first_history().last - first_history().trimmed < 150);
	crash_and_restart_all(1);
	CHECK_THE_RIGHT_ONES_ARE_LIT();
	crowd_finish();
}

TEST(an_owner_that_is_fenced_by_a_late_claim_claims_again)
{
	brant_history late = { .id = { "$remembered/lamp/1/0", 20 } };
	brant_error error;

	form(0, 1, 1, DATABASE);
	order(0, 0, 30, LIGHT);
	crowd_run(BRANT_MS(50));
	REQUIRE(first_store()->backend->claim(first_store()->self, &late, 1, &error) == 0);
	light_and_put_some_out(0, BRANT_MS(50));
	crowd_run(BRANT_SECONDS(2));
	CHECK_EQUAL(journal_count(JOURNAL_FENCED), 1);
	crash_and_restart_all(1);
	CHECK_THE_RIGHT_ONES_ARE_LIT();
	crowd_finish();
}

TEST(another_number_of_shards_is_noticed_and_spoils_nothing)
{
	form(0, 1, 30, DATABASE);
	light_and_put_some_out(0, 0);
	crowd_run(BRANT_MS(50));
	lamps.shards = 31;
	crash_and_restart_all(1);
	CHECK_EQUAL(count_lit(0, LAMPS), 0);
	CU_ASSERT(strstr(brant_sim_log(crowd.sim), "lamp now has 31 shards") != NULL);
	lamps.shards = 30;
	crash_and_restart_all(1);
	CHECK_THE_RIGHT_ONES_ARE_LIT();
	crowd_finish();
}

/* Version 1, which later versions must still read, so never change it: add another. */
static const char *const sample[] = {
	/* +void +Zoë */
	"3577eb8722e867500107000001000000010000000c00000000bca065010000002b766f6964002b5a6fc3ab00",
	/* The whole: +1 +2 +a/b c */
	"a1bef46e7538e56e0107000002000000010000000d00000000bca065010000002b31002b32002b612f6220630"
	"0",
	/* -2 +Zoë -never */
	"0d334760cdce24b10107000001000000010000001000000000bca065010000002d32002b5a6fc3ab002d6e6576"
	"65"
	"7200",
	/* -1 +2 */
	"2db039f98c7dfea50107000001000000010000000600000000bca065010000002d31002b3200",
};

#define SAMPLE_RECORDS (sizeof(sample) / sizeof(*sample))

/* @p spoil may alter the last record. */
static void start_on_sample(void (*spoil)(struct record *record, brant_bytes id))
{
	brant_history history = { .id = { "$remembered/lamp/1/0", 20 } };
	alignas(8) uint8_t bytes[SAMPLE_RECORDS][64];
	brant_entry entries[SAMPLE_RECORDS];
	brant_append append = { history.id, 1, 1, entries, SAMPLE_RECORDS, 0 };
	brant_error error;

	for (unsigned i = 0; i < SAMPLE_RECORDS; i++) {
		entries[i] = (brant_entry){ .bytes = { bytes[i], strlen(sample[i]) / 2 } };
		for (size_t at = 0; at < entries[i].bytes.size; at++)
			bytes[i][at] = strtoul(
				(char[]){ sample[i][2 * at], sample[i][2 * at + 1], 0 }, NULL, 16);
	}
	if (spoil)
		spoil((struct record *)bytes[SAMPLE_RECORDS - 1], history.id);
	form(0, 1, 1, DATABASE);
	REQUIRE(first_store()->backend->claim(first_store()->self, &history, 1, &error) == 0);
	REQUIRE(first_store()->backend->append(first_store()->self, &append, 1, &error) == 0);
	crash_and_restart_all(1);
}

TEST(the_stored_sample_opens)
{
	start_on_sample(NULL);
	CHECK_TEXT(started, "2;Zoë;a/b c;");
	crowd_finish();
}

static void flip_a_bit(struct record *record, brant_bytes id)
{
	(void)id;
	record->payload[1] ^= 4;
}

TEST(a_damaged_record_is_named_and_the_others_still_count)
{
	start_on_sample(flip_a_bit);
	CHECK_TEXT(started, "1;Zoë;a/b c;");
	CU_ASSERT(strstr(brant_sim_log(crowd.sim), "record 4 of $remembered/lamp/1/0 is damaged") !=
		  NULL);
	crowd_finish();
}

static void make_newer(struct record *record, brant_bytes id)
{
	record->version++;
	record_seal(record, id, SAMPLE_RECORDS);
}

TEST(the_record_of_a_newer_brant_is_left_alone)
{
	start_on_sample(make_newer);
	order(0, 7, 8, LIGHT);
	crowd_run(BRANT_SECONDS(3));
	CHECK_TEXT(started, "7;");
	CHECK_EQUAL(first_history().last, SAMPLE_RECORDS);
	CU_ASSERT(strstr(brant_sim_log(crowd.sim), "is in the format of a newer Brant") != NULL);
	crowd_finish();
}
