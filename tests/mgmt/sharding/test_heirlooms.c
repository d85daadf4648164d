/* Persistent entities that move, or have deliveries to make. */
#include <stdio.h>

#include <brant/delivery.h>
#include <brant/persistence.h>

#include "tests/mgmt/sharding/lodger.h"
#include "tests/mgmt/sim/crowd.h"

#define DIARIES 20

struct diary {
	uint64_t entries;
};

static unsigned applied, recoveries;

/* DO_FORWARD delivers a count to a lodger. */
static void diary_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	enum deed deed = BRANT_AS(command, order)->deed;
	const struct diary *self = state;

	if (deed == DO_COUNT)
		BRANT_PERSIST(ctx, order, .deed = DO_COUNT);
	else if (deed == DO_FORWARD)
		brant_deliver(ctx, &(brant_letter){ .path = lodger_path(brant_entity_id(ctx, NULL)),
						    BRANT_BODY(order, .deed = DO_COUNT) });
	else
		BRANT_REPLY(ctx, reading, .count = self->entries);
}

static int diary_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	struct diary *self = state;

	(void)ctx, (void)event;
	self->entries++;
	applied++;
	return 0;
}

static void diary_recovered(brant_ctx *ctx, const void *state)
{
	(void)ctx, (void)state;
	recoveries++;
}

BRANT_PERSISTENT(diary, diary_decide, diary_apply, .recovered = diary_recovered);

static brant_entity_type diaries;

static int write_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &diaries);
}

BRANT_MODULE(write, write_start);

static void form(unsigned count, const char *journal, bool is_flat, uint64_t idle_ns)
{
	applied = recoveries = 0;
	lodgers_reset((brant_entity_type){ 0 });
	diaries = (brant_entity_type){ &diary.actor, 10, .is_flat = is_flat, .idle_ns = idle_ns };
	crowd_form(1, (const char *const[]){ "", "", "" }, count, &write_module,
		   (const char *const[]){ "journal", journal, NULL });
}

static const char *diary_path(unsigned number)
{
	static char path[32];

	snprintf(path, sizeof(path), "/sharded/diary/%u", number);
	return path;
}

static void tell_all(enum deed deed)
{
	for (unsigned i = 0; i < DIARIES; i++)
		lodger_tell(crowd_ctx(0), diary_path(i), deed);
}

static void check_all(uint64_t count)
{
	for (unsigned i = 0; i < DIARIES; i++)
		CHECK_EQUAL(lodger_count(crowd_ctx(0), diary_path(i)), count);
}

TEST(one_that_can_snapshot_moves_without_a_replay)
{
	for (int is_flat = 0; is_flat < 2; is_flat++) {
		form(3, "postgresql://store", is_flat, 0);
		for (unsigned leaver = 1; leaver <= 2; leaver++) {
			tell_all(DO_COUNT);
			REQUIRE(brant_sim_stop(crowd.nodes[leaver], NULL) == 0);
			check_all(leaver);
		}
		CU_ASSERT(recoveries > DIARIES);
		CHECK_EQUAL(applied == 2 * DIARIES, is_flat);
		crowd_finish();
	}
}

TEST(a_state_that_the_history_has_left_behind_is_not_used)
{
	form(2, "postgresql://store", true, 0);
	tell_all(DO_COUNT);
	check_all(1);
	/* Plain actors with the same histories write behind the entities' backs. */
	for (unsigned i = 0; i < DIARIES; i++) {
		const char *id = strrchr(diary_path(i), '/') + 1;
		brant_ref rival;

		REQUIRE(brant_spawn(crowd_ctx(1), &diary.actor,
				    &(brant_spawn_options){ .id = id, .id_size = strlen(id) },
				    &rival) == 0);
		BRANT_TELL(crowd_ctx(1), rival, order, .deed = DO_COUNT);
	}
	crowd_run(BRANT_MS(100));
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	crowd_run(BRANT_SECONDS(1));
	for (unsigned i = 0, moved = 0; i < DIARIES; i++) {
		moved += lodger_count(crowd_ctx(0), diary_path(i)) == 2;
		if (i == DIARIES - 1)
			CHECK_EQUAL(moved, recoveries - 2 * DIARIES);
	}
	CU_ASSERT(recoveries > 2 * DIARIES);
	crowd_finish();
}

TEST(one_with_unconfirmed_deliveries_stays_and_starts_again_after_a_move)
{
	form(2, "postgresql://store", false, BRANT_SECONDS(1));
	tell_all(DO_FORWARD);
	crowd_run(BRANT_SECONDS(5));
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	crowd_run(BRANT_SECONDS(5));
	CU_ASSERT(recoveries > DIARIES);
	REQUIRE(brant_shard(crowd_ctx(0), &lodgers) == 0);
	crowd_run(BRANT_SECONDS(60));
	for (unsigned i = 0; i < DIARIES; i++)
		CU_ASSERT(lodger_count(crowd_ctx(0), lodger_numbered(i)) >= 1);
	crowd_finish();
}

TEST(a_journal_of_one_node_serves_only_a_cluster_of_one)
{
	form(1, "memory:", false, 0);
	tell_all(DO_COUNT);
	check_all(1);
	crowd_finish();
	form(2, "memory:", false, 0);
	CHECK_EQUAL(lodger_failure(crowd_ctx(1), diary_path(0), 0), BRANT_REASON_LOCAL_JOURNAL);
	CHECK_EQUAL(brant_sim_expect_log(crowd.sim, "postgresql://", NULL), 0);
	crowd_finish();
}
