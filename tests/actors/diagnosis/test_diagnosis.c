#include <stdio.h>
#include <unistd.h>

#include "actors/diagnosis/census.h"
#include "actors/diagnosis/watchdog.h"
#include "actors/threads/janitor.h"
#include "tests/support/rig.h"

#define PATIENCE_NS BRANT_SECONDS(60)
#define THRESHOLD_NS BRANT_MS(200)

static struct stall stalls[STALLS_MAX];
static atomic_bool is_released;

static void block(void)
{
	while (!atomic_load(&is_released))
		usleep(10000);
}

/* @return How many are on record, once there have been @p total and the last is as wanted. */
static size_t await_stalls(struct rig *rig, uint64_t total, bool is_over)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + PATIENCE_NS;

	for (;; usleep(1000)) {
		uint64_t seen;
		size_t count = watchdog_read(rig->system, stalls, &seen);

		if (seen == total && stalls[count - 1].is_over == is_over)
			return count;
		REQUIRE(clock_now_ns(NULL) < deadline_ns);
	}
}

RECEIVE(blocker_receive)
{
	block();
}

static void blocking_hook(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	block();
}

static const brant_actor_type blocker = { .name = "blocker", .receive = blocker_receive };

static int parent_pre_start(brant_ctx *ctx, void *state)
{
	static const brant_actor_type child = { .name = "child",
						.receive = blocker_receive,
						.post_stop = blocking_hook };

	(void)state;
	return brant_spawn(
		ctx, &child,
		&(brant_spawn_options){ .name = "b", .placement = BRANT_PLACE_WORKER, .worker = 1 },
		NULL);
}

TEST(a_stalled_hook_is_named_and_its_record_outlasts_the_actor)
{
	static const brant_actor_type parent = { .receive = blocker_receive,
						 .pre_start = parent_pre_start };
	struct rig rig;
	brant_ref ref;

	atomic_store(&is_released, false);
	rig_open_threads(&rig, (struct system_config){ .lcores = 2, .stall_ns = THRESHOLD_NS });
	REQUIRE(brant_spawn(rig.ctx, &parent,
			    &(brant_spawn_options){ .name = "a", .placement = BRANT_PLACE_WORKER },
			    &ref) == 0);
	brant_stop(rig.ctx, ref);
	await_stalls(&rig, 1, false);
	atomic_store(&is_released, true);
	await_stalls(&rig, 1, true);
	CHECK_TEXT(stalls[0].actor, "/user/a/b");
	CHECK_TEXT(stalls[0].actor_type, "child");
	CHECK_TEXT(stalls[0].activity, "stop hook");
	CHECK_TEXT(stalls[0].message_type, "");
	REQUIRE(stalls[0].worker == 1 && stalls[0].length_ns >= THRESHOLD_NS);
	rig_close(&rig);
}

TEST(the_record_is_bounded)
{
	struct rig rig;
	brant_ref ref;

	atomic_store(&is_released, false);
	rig_open_threads(&rig, (struct system_config){ .stall_ns = PATIENCE_NS,
						       .blocking_stall_ns = THRESHOLD_NS });
	for (unsigned i = 0; i < STALLS_MAX + 3; i++) {
		REQUIRE(brant_spawn(rig.ctx, &blocker,
				    &(brant_spawn_options){ .dispatcher = BRANT_PINNED },
				    &ref) == 0);
		BRANT_TELL(rig.ctx, ref, go);
	}
	CHECK_EQUAL(await_stalls(&rig, STALLS_MAX + 3, false), STALLS_MAX);
	CHECK_EQUAL(stalls[0].number, 4);
	CHECK_TEXT(stalls[0].message_type, "0x7001");
	atomic_store(&is_released, true);
	rig_close(&rig);
}

RECEIVE(mayfly_receive)
{
	usleep(BRANT_AS(msg, number)->value);
	brant_stop(ctx, brant_self(ctx));
}

/* The test plays the janitor, with short pauses, so that workers wake in the middle of its reading.
 */
TEST(a_worker_may_wake_and_free_its_actor_while_its_names_are_read)
{
	static const brant_actor_type mayfly = { .name = "mayfly", .receive = mayfly_receive };
	uint64_t deadline_ns = clock_now_ns(NULL) + PATIENCE_NS;
	uint64_t total = 0;
	struct rig rig;

	rig_open_threads(&rig, (struct system_config){ .stall_ns = 1 });
	janitor_stop(rig.system);
	for (unsigned i = 0; total < 100; i++) {
		char name[32];
		brant_ref ref;

		snprintf(name, sizeof(name), "mayfly-%u", i);
		REQUIRE(brant_spawn(rig.ctx, &mayfly, &(brant_spawn_options){ .name = name },
				    &ref) == 0);
		BRANT_TELL(rig.ctx, ref, number, .value = i % 500);
		for (unsigned round = 0; round < 4; round++) {
			usleep(50);
			watchdog_round(rig.system);
		}
		for (size_t at = watchdog_read(rig.system, stalls, &total); at-- > 0;)
			REQUIRE(!strncmp(stalls[at].actor, "/user/mayfly-", 13) &&
				!strcmp(stalls[at].message_type, "0x7000"));
		REQUIRE(clock_now_ns(NULL) < deadline_ns);
	}
	rig_close(&rig);
}

RECEIVE(asker_receive)
{
	const struct number *count = BRANT_AS(msg, number);

	for (uint64_t i = 0; count && i < count->value; i++)
		brant_ask(ctx, &(brant_letter){ .to = brant_self(ctx),
						BRANT_BODY(go),
						.timeout_ns = PATIENCE_NS });
}

TEST(the_census_keeps_those_with_the_most_asks_from_all_workers)
{
	static const brant_actor_type asker = { .name = "asker", .receive = asker_receive };
	const unsigned askers = CENSUS_ASKERS_MAX + 51;
	const struct census_result *result;
	struct census *census;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2 });
	for (unsigned i = 0; i < askers; i++)
		BRANT_TELL(rig.ctx, rig_spawn(&rig, &asker, i, NULL), number,
			   .value = i * 7 % askers + 1);
	rig_settle(&rig);
	census_end(census_start(rig.ctx)); /* Its answers come too late. */
	census = census_start(rig.ctx);
	REQUIRE(!census_is_complete(census));
	rig_settle(&rig);
	REQUIRE(census_is_complete(census));
	result = census_close(census);
	CHECK_EQUAL(result->asker_total, askers);
	CHECK_EQUAL(result->asker_count, CENSUS_ASKERS_MAX);
	for (unsigned i = 0; i < CENSUS_ASKERS_MAX; i++)
		CHECK_EQUAL(result->askers[i].count, askers - i);
	census_end(census);
	rig_close(&rig);
}
