/* What regions do in a simulated cluster: waiting, pressing back, and moving busy entities. */
#include <brant/behaviour.h>

#include "actors/ref.h"
#include "dataplane/util.h"
#include "tests/mgmt/sharding/lodger.h"
#include "tests/mgmt/sim/crowd.h"

#define LODGERS 40

/* Only those after the first node host entities. */
static void form(unsigned count, brant_entity_type type, const char *const *settings)
{
	type.role = type.role ?: "host";
	lodgers_reset(type);
	crowd_form(1, (const char *const[]){ "", "host", "host" }, count, lodge, settings);
}

static void tell_all(enum deed deed)
{
	for (unsigned i = 0; i < LODGERS; i++)
		lodger_tell(crowd_ctx(0), lodger_numbered(i), deed);
}

static void check_all(uint64_t count)
{
	for (unsigned i = 0; i < LODGERS; i++)
		CHECK_EQUAL(lodger_count(crowd_ctx(0), lodger_numbered(i)), count);
}

static const char *hosted_by(unsigned node)
{
	uint64_t own = brant_self(crowd_ctx(node)).place;

	for (unsigned i = 0; i < LODGERS; i++)
		if (place_incarnation(lodger_ask(crowd_ctx(0), lodger_numbered(i))->sender.place) ==
		    place_incarnation(own))
			return lodger_numbered(i);
	return NULL;
}

TEST(with_no_host_messages_wait_within_the_bounds)
{
	brant_ctx *ctx;
	uint64_t began_ns;

	form(1, (brant_entity_type){ 0 },
	     (const char *const[]){ "sharding.buffer", "10", "sharding.wait", "2s", "lcores", "1",
				    NULL });
	ctx = crowd_ctx(0);
	began_ns = brant_sim_now(crowd.sim);
	CHECK_EQUAL(lodger_failure(ctx, lodger_path("a"), 0), BRANT_REASON_NO_OWNER);
	CU_ASSERT(brant_sim_now(crowd.sim) - began_ns >= BRANT_SECONDS(2));
	tell_all(DO_COUNT);
	crowd_run(BRANT_MS(1));
	brant_poll(ctx, 0);
	CHECK_EQUAL(dead_letters_at(ctx, BRANT_REASON_BUFFER_FULL), LODGERS - 10);
	CU_ASSERT(!brant_path_has_room(ctx, lodger_path("another")));
	crowd_run(BRANT_SECONDS(3));
	brant_poll(ctx, 0);
	CHECK_EQUAL(dead_letters_at(ctx, BRANT_REASON_NO_OWNER), 11);
	CU_ASSERT(brant_path_has_room(ctx, lodger_path("another")));
	crowd_finish();
}

TEST(only_members_with_the_role_host_and_a_proxy_never_does)
{
	form(3, (brant_entity_type){ 0 }, NULL);
	CU_ASSERT(!hosted_by(0) && hosted_by(1) && hosted_by(2));
	crowd_finish();
	form(2, (brant_entity_type){ .is_proxy = true },
	     (const char *const[]){ "sharding.wait", "1s", NULL });
	CHECK_EQUAL(lodger_failure(crowd_ctx(1), lodger_path("a"), 0), BRANT_REASON_NO_OWNER);
	crowd_finish();
}

static size_t save_count(const void *state, void *bytes, size_t capacity)
{
	if (capacity >= sizeof(uint64_t))
		memcpy(bytes, state, sizeof(uint64_t));
	return sizeof(uint64_t);
}

static int load_count(brant_ctx *ctx, void *state, uint32_t version, const void *bytes, size_t size)
{
	(void)ctx;
	CHECK_EQUAL(version, 3);
	memcpy(state, bytes, size);
	return 0;
}

TEST(a_move_keeps_a_stash_and_stops_children)
{
	form(3, (brant_entity_type){ .save = save_count, .load = load_count, .state_version = 3 },
	     NULL);
	tell_all(DO_SPAWN);
	tell_all(DO_HOLD);
	tell_all(DO_COUNT);
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	tell_all(DO_COUNT);
	crowd_run(BRANT_SECONDS(2));
	check_all(2);
	CU_ASSERT(lodging.stops > 0);
	CHECK_EQUAL(lodging.children, LODGERS - lodging.stops);
	crowd_finish();
}

/* It answers each ask with a count, a second later. */
static void sloth_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	uint64_t *tag = state;

	brant_schedule(ctx, &(brant_letter){ .to = msg->sender,
					     BRANT_BODY(order, .deed = DO_COUNT),
					     .tag = ++*tag,
					     .delay_ns = BRANT_SECONDS(1) });
}

TEST(replies_reach_entities_whose_node_leaves)
{
	static const brant_actor_type sloth = { "sloth", sizeof(uint64_t),
						.receive = sloth_receive };
	brant_ref ref;

	form(3, (brant_entity_type){ 0 }, NULL);
	REQUIRE(brant_spawn(crowd_ctx(0), &sloth, NULL, &ref) == 0);
	for (unsigned i = 0; i < LODGERS; i++)
		brant_send(crowd_ctx(0), &(brant_letter){ .path = lodger_numbered(i),
							  .sender = &ref,
							  BRANT_BODY(order, .deed = DO_ASK) });
	REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
	crowd_run(BRANT_SECONDS(2));
	check_all(1);
	crowd_finish();
}

static bool has_a_stop(void *unused)
{
	(void)unused;
	return lodging.stops;
}

TEST(a_move_whose_target_crashes_keeps_the_state)
{
	unsigned crashes_in_time = 0;

	for (uint64_t delay_us = 0; delay_us < 8; delay_us++) {
		form(3, (brant_entity_type){ 0 }, NULL);
		REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
		tell_all(DO_COUNT);
		check_all(1);
		REQUIRE(brant_sim_restart(crowd.nodes[2], NULL, NULL) == 0);
		lodging.stops = 0;
		REQUIRE(brant_sim_run_until(crowd.sim, has_a_stop, NULL, BRANT_SECONDS(60), NULL) ==
			0);
		crowd_run(BRANT_US(delay_us));
		crashes_in_time += brant_sim_crash(crowd.nodes[2], NULL) == 0;
		tell_all(DO_COUNT);
		crowd_run(BRANT_SECONDS(10));
		check_all(2);
		crowd_finish();
	}
	CHECK_EQUAL(crashes_in_time, 8);
}

TEST(an_ask_fails_with_its_entitys_node_and_the_next_is_answered)
{
	const char *path;
	brant_reason reason;

	form(3, (brant_entity_type){ 0 }, NULL);
	path = hosted_by(2);
	REQUIRE(brant_sim_crash(crowd.nodes[2], NULL) == 0);
	reason = lodger_failure(crowd_ctx(0), path, BRANT_SECONDS(60));
	CU_ASSERT(reason != BRANT_REASON_NONE && reason != BRANT_REASON_TIMEOUT);
	CHECK_EQUAL(lodger_failure(crowd_ctx(0), path, 0), BRANT_REASON_NONE);
	crowd_finish();
}

TEST(a_mailbox_that_fills_holds_up_senders_near_and_far)
{
	static const brant_supervision slowly = { .backoff_min_ns = BRANT_SECONDS(5),
						  .backoff_max_ns = BRANT_SECONDS(5) };

	form(2, (brant_entity_type){ .supervision = &slowly },
	     (const char *const[]){ "memory.high_mark", "64KiB", "lcores", "2", NULL });
	for (unsigned sender = 0; sender < 2; sender++) {
		brant_ctx *ctx = crowd_ctx(sender);
		const char *path = lodger_numbered(sender);
		uint64_t began_ns = brant_sim_now(crowd.sim), sent = 0;

		lodger_tell(ctx, path, DO_FAIL);
		for (; sent < 10000 && brant_path_has_room(ctx, path); sent++) {
			lodger_tell(ctx, path, DO_COUNT);
			crowd_run(BRANT_US(100));
			brant_poll(ctx, 0);
		}
		CU_ASSERT(sent < 10000);
		CU_ASSERT(brant_path_has_room(ctx, "/sharded/lodger/another"));
		lodger_tell(ctx, path, DO_COUNT);
		CU_ASSERT(brant_sim_now(crowd.sim) - began_ns >= BRANT_SECONDS(5));
		CHECK_EQUAL(lodger_count(ctx, path), sent + 1);
	}
	crowd_finish();
}

TEST(a_node_with_another_number_of_shards_serves_none)
{
	form(3, (brant_entity_type){ 0 }, NULL);
	tell_all(DO_COUNT);
	REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
	lodgers.shards++;
	REQUIRE(brant_sim_restart(crowd.nodes[2], NULL, NULL) == 0);
	crowd_run(BRANT_SECONDS(5));
	CHECK_EQUAL(lodger_failure(crowd_ctx(2), lodger_path("a"), 0), BRANT_REASON_OTHER_SHARDS);
	CHECK_EQUAL(brant_sim_expect_log(crowd.sim, "the cluster has 20 shards of lodger", NULL),
		    0);
	CU_ASSERT(!hosted_by(2));
	check_all(1);
	crowd_finish();
}

TEST(a_node_that_was_cut_off_hosts_again_as_a_new_incarnation)
{
	form(3, (brant_entity_type){ 0 }, NULL);
	tell_all(DO_COUNT);
	crowd_run(BRANT_SECONDS(1));
	brant_sim_cut(crowd.sim, crowd.nodes[2], NULL);
	brant_sim_cut(crowd.sim, NULL, crowd.nodes[2]);
	for (unsigned i = 0; i < LODGERS; i++)
		lodger_tell(crowd_ctx(2), lodger_numbered(i), DO_COUNT);
	crowd_run(BRANT_SECONDS(15));
	brant_sim_heal(crowd.sim, NULL, NULL);
	crowd_run(BRANT_SECONDS(15));
	CHECK_EQUAL(lodger_failure(crowd_ctx(2), lodger_numbered(0), 0), BRANT_REASON_NONE);
	CU_ASSERT(hosted_by(2) != NULL);
	CHECK_EQUAL(lodging.starts - lodging.stops <= LODGERS, true);
	crowd_finish();
}

TEST(a_move_waits_on_no_timer)
{
	uint64_t longest_ns = 0;

	form(3, (brant_entity_type){ 0 }, NULL);
	REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
	check_all(0);
	REQUIRE(brant_sim_restart(crowd.nodes[2], NULL, NULL) == 0);
	lodging.stops = 0;
	for (unsigned rounds = 0; rounds < 2; rounds += lodging.stops != 0) {
		uint64_t began_ns = brant_sim_now(crowd.sim);

		check_all(0);
		longest_ns = MAX(longest_ns, brant_sim_now(crowd.sim) - began_ns);
	}
	/* For all of them in turn. */
	CU_ASSERT(longest_ns < BRANT_MS(10));
	CU_ASSERT(hosted_by(2) != NULL);
	crowd_finish();
}
