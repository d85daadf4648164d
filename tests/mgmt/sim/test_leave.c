/* The phases of a graceful stop. */
#include <errno.h>
#include <stdio.h>

#include "mgmt/sim/state.h"
#include "tests/support/suite.h"

#define SEEDS 10
#define TIMEOUT_NS BRANT_SECONDS(20)
#define WORK_NS BRANT_SECONDS(1)
#define CROWD 20

BRANT_EMPTY_MESSAGE(work_done, 0x7310);

enum manner {
	PROMPT,
	SLOW, /* It takes WORK_NS. */
	SILENT,
	STOPS,
	FAILS_ONCE,
	WITHDRAWS,
	REGISTERS_LATE, /* For the two earlier phases, whose calls overfill its mailbox. */
	IS_CUT_OFF,
	IS_DOWNED,
};

struct hook {
	brant_leave_phase phase;
	enum manner manner;
};

static brant_sim *sim;
static brant_sim_node *nodes[3];
static struct {
	char story[256];
	unsigned calls, stops;
	bool has_failed;
} seen;

static void note(brant_ctx *ctx, const struct brant_leave *leave)
{
	size_t used = strlen(seen.story);
	brant_member members[ARRAY_COUNT(nodes)];
	int count = brant_members(ctx, members, ARRAY_COUNT(members));
	const char *status = "out";

	for (int i = 0; i < count; i++)
		if (members[i].is_self)
			status = brant_member_status_name(members[i].status);
	snprintf(seen.story + used, sizeof(seen.story) - used, "%u:%s ", leave->phase, status);
	seen.calls++;
}

static int hook_begin(brant_ctx *ctx, void *state)
{
	const struct hook *hook = state;
	int rc = brant_on_leave(ctx, hook->phase) ?: brant_on_leave(ctx, hook->phase);

	if (sim)
		CHECK_EQUAL(brant_on_leave(ctx, hook->phase + 1), -EINVAL);
	return hook->manner == WITHDRAWS ? brant_leave_done(ctx, hook->phase) : rc;
}

static void react(brant_ctx *ctx, struct hook *hook, const struct brant_leave *leave)
{
	if (hook->manner == SLOW) {
		brant_schedule(ctx, &(brant_letter){ .to = brant_self(ctx),
						     BRANT_BODY(work_done, 0),
						     .delay_ns = WORK_NS });
	} else if (hook->manner == STOPS) {
		brant_stop(ctx, brant_self(ctx));
	} else if (hook->manner == FAILS_ONCE && !seen.has_failed) {
		seen.has_failed = true;
		brant_fail(ctx, -EIO, "the first try fails");
	} else if (hook->manner == IS_CUT_OFF) {
		brant_sim_cut(sim, nodes[0], NULL);
		brant_sim_cut(sim, NULL, nodes[0]);
	} else if (hook->manner == IS_DOWNED) {
		cluster_down(nodes[1]->node->cluster, system_incarnation(brant_system_of(ctx)));
	} else if (hook->manner != SILENT) {
		if (hook->manner == REGISTERS_LATE && leave->phase == hook->phase) {
			brant_on_leave(ctx, BRANT_LEAVE_STOP_ACCEPTING);
			brant_on_leave(ctx, BRANT_LEAVE_FINISH_REQUESTS);
		}
		brant_leave_done(ctx, leave->phase);
	}
}

static void hook_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_leave *leave = BRANT_AS(msg, brant_leave);
	struct hook *hook = state;

	if (msg->type == BRANT_ID(work_done))
		brant_leave_done(ctx, hook->phase);
	if (!leave)
		return;
	note(ctx, leave);
	if (sim)
		CU_ASSERT(leave->deadline_ns > brant_now(ctx) &&
			  leave->deadline_ns <= brant_now(ctx) + TIMEOUT_NS);
	react(ctx, hook, leave);
}

static void hook_end(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	__atomic_fetch_add(&seen.stops, 1, __ATOMIC_RELAXED);
}

static const brant_actor_type hook_type = { .name = "hook",
					    .state_size = sizeof(struct hook),
					    .pre_start = hook_begin,
					    .receive = hook_receive,
					    .post_stop = hook_end };

static bool all_are_up(void *count)
{
	for (unsigned i = 0; i < *(unsigned *)count; i++)
		if (cluster_own_status(nodes[i]->node->cluster) != BRANT_MEMBER_UP)
			return false;
	return true;
}

/* A node that is alone does not listen. */
static void begin(uint64_t seed, unsigned count)
{
	brant_config *config = brant_config_create();

	memset(&seen, 0, sizeof(seen));
	REQUIRE(brant_sim_create(&(brant_sim_options){ .seed = seed }, &sim, NULL) == 0);
	REQUIRE(brant_config_set(config, "lcores", "2", NULL) == 0);
	REQUIRE(brant_config_set(config, "shutdown.timeout", "20s", NULL) == 0);
	for (unsigned i = 0; i < count; i++) {
		char address[NET_ADDRESS_TEXT_BYTES];

		snprintf(address, sizeof(address), "127.0.0.%u:7470", (uint8_t)(i + 1));
		if (count > 1) {
			REQUIRE(brant_config_set(config, "listen", address, NULL) == 0);
			REQUIRE(brant_config_set(config, "seeds",
						 "127.0.0.1:7470,127.0.0.2:7470,127.0.0.3:7470",
						 NULL) == 0);
		}
		REQUIRE(brant_sim_add(sim, &(brant_sim_plan){ .config = config }, &nodes[i],
				      NULL) == 0);
	}
	brant_config_destroy(config);
	REQUIRE(brant_sim_run_until(sim, all_are_up, &count, TIMEOUT_NS, NULL) == 0);
}

static void add_hook(const char *name, brant_leave_phase phase, enum manner manner)
{
	brant_spawn_options options = { .name = name,
					.state = &(struct hook){ phase, manner },
					.mailbox = BRANT_MAILBOX_BOUNDED,
					.mailbox_capacity = 1 };

	REQUIRE(brant_spawn(brant_sim_ctx(nodes[0]), &hook_type, &options, NULL) == 0);
	REQUIRE(brant_sim_run(sim, BRANT_MS(1), NULL) == 0);
}

/* @return How long the first node took to stop. */
static uint64_t stop(void)
{
	uint64_t began_ns = brant_sim_now(sim);
	brant_error error = { "" };

	brant_sim_stop(nodes[0], &error);
	CHECK_TEXT(error.text, "");
	return brant_sim_now(sim) - began_ns;
}

static void finish(void)
{
	CHECK_EQUAL(brant_sim_finish(sim, NULL), 0);
	sim = NULL;
}

TEST(phases_come_in_order_and_the_hooks_of_one_run_at_once)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		begin(seed, seed % 2 ? 3 : 1);
		add_hook(NULL, BRANT_LEAVE_HAND_OVER, SLOW);
		add_hook(NULL, BRANT_LEAVE_FINISH_REQUESTS, SLOW);
		add_hook(NULL, BRANT_LEAVE_FINISH_REQUESTS, SLOW);
		add_hook(NULL, BRANT_LEAVE_STOP_ACCEPTING, SLOW);
		CHECK_EQUAL(stop() / WORK_NS, 3);
		CHECK_TEXT(seen.story, "100:up 200:up 200:up 300:leaving ");
		CHECK_EQUAL(seen.stops, 4);
		finish();
	}
}

TEST(a_hook_may_stop_fail_withdraw_or_come_late)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		begin(seed, 1);
		CHECK_EQUAL(brant_on_leave(brant_sim_ctx(nodes[0]), BRANT_LEAVE_HAND_OVER), -EPERM);
		add_hook(NULL, BRANT_LEAVE_STOP_ACCEPTING, STOPS);
		add_hook(NULL, BRANT_LEAVE_STOP_ACCEPTING, WITHDRAWS);
		add_hook(NULL, BRANT_LEAVE_FINISH_REQUESTS, FAILS_ONCE);
		add_hook(NULL, BRANT_LEAVE_HAND_OVER, REGISTERS_LATE);
		CU_ASSERT(stop() < WORK_NS);
		CHECK_TEXT(seen.story, "100:up 200:up 200:up 300:leaving 100:leaving 200:leaving ");
		finish();
	}
}

TEST(late_hooks_are_named_and_hold_up_only_their_own_phase)
{
	begin(1, 1);
	add_hook("sloth", BRANT_LEAVE_STOP_ACCEPTING, SILENT);
	add_hook(NULL, BRANT_LEAVE_FINISH_REQUESTS, PROMPT);
	for (unsigned i = 0; i < CROWD; i++)
		add_hook(NULL, BRANT_LEAVE_HAND_OVER, SILENT);
	CHECK_EQUAL(stop() / WORK_NS, 2 * TIMEOUT_NS / WORK_NS);
	CHECK_EQUAL(seen.calls, 2 + CROWD);
	CHECK_EQUAL(brant_sim_expect_log(
			    sim, "/user/sloth was not done with the phase stop_accepting", NULL),
		    0);
	CHECK_EQUAL(
		brant_sim_expect_log(sim, "4 more hooks were late in the phase hand_over", NULL),
		0);
	finish();
}

TEST(a_node_that_loses_its_place_in_the_middle_skips_the_rest)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		begin(seed, 3);
		add_hook(NULL, BRANT_LEAVE_FINISH_REQUESTS, seed % 2 ? IS_CUT_OFF : IS_DOWNED);
		add_hook(NULL, BRANT_LEAVE_HAND_OVER, PROMPT);
		CU_ASSERT(stop() < TIMEOUT_NS / 2);
		CHECK_TEXT(seen.story, "200:up ");
		CHECK_EQUAL(seen.stops, 2);
		finish();
	}
}

TEST(no_phase_runs_on_a_crash_or_a_downing)
{
	begin(1, 3);
	add_hook(NULL, BRANT_LEAVE_STOP_ACCEPTING, PROMPT);
	CHECK_EQUAL(
		cluster_down(nodes[1]->node->cluster, system_incarnation(nodes[0]->node->system)),
		0);
	REQUIRE(brant_sim_run(sim, BRANT_SECONDS(10), NULL) == 0);
	CHECK_EQUAL(seen.stops, 1);
	add_hook(NULL, BRANT_LEAVE_STOP_ACCEPTING, PROMPT);
	CHECK_EQUAL(brant_sim_crash(nodes[0], NULL), 0);
	CHECK_TEXT(seen.story, "");
	finish();
}

TEST(a_program_that_stops_its_node_runs_the_phases_on_real_threads)
{
	static const brant_leave_phase phases[] = { BRANT_LEAVE_HAND_OVER,
						    BRANT_LEAVE_STOP_ACCEPTING };
	brant_config *config = brant_config_create();
	brant_node *node;
	brant_ctx *ctx;

	memset(&seen, 0, sizeof(seen));
	REQUIRE(brant_config_set(config, "cpus", "none", NULL) == 0);
	REQUIRE(brant_node_start(config, &node, NULL) == 0);
	brant_config_destroy(config);
	REQUIRE(brant_attach(brant_node_system(node), &ctx) == 0);
	while (cluster_own_status(node->cluster) != BRANT_MEMBER_UP)
		brant_poll(ctx, BRANT_MS(1));
	for (unsigned i = 0; i < ARRAY_COUNT(phases); i++) {
		brant_spawn_options options = { .state = &(struct hook){ phases[i], PROMPT } };
		brant_letter letter = { BRANT_BODY(brant_identify, 0), .timeout_ns = TIMEOUT_NS };

		REQUIRE(brant_spawn(ctx, &hook_type, &options, &letter.to) == 0);
		CHECK_EQUAL(brant_ask_wait(ctx, &letter, NULL), 0);
	}
	brant_detach(ctx);
	CHECK_EQUAL(brant_node_stop(node), 0);
	CHECK_TEXT(seen.story, "100:up 300:leaving ");
}
