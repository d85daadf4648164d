/* Starting again as a new incarnation, in the simulator. */
#include <errno.h>
#include <stdio.h>

#include "actors/host.h"
#include "mgmt/sim/state.h"
#include "tests/support/suite.h"

#define SEEDS 20
#define ROUNDS 6
#define DESK "brant://a/user/desk"

BRANT_EMPTY_MESSAGE(ping, 0x7300);
BRANT_EMPTY_MESSAGE(ignore, 0x7301);
BRANT_EMPTY_MESSAGE(watch_sender, 0x7302);

static brant_sim *sim;
static brant_sim_node *a, *b;
static struct seen {
	unsigned handled_on_a, deaths, shut_outs, stops, starts, failures, refusals_left;
	brant_reason death_reason;
	char story[256];
} seen;

static void note(const char *word)
{
	size_t used = strlen(seen.story);

	snprintf(seen.story + used, sizeof(seen.story) - used, "%s ", word);
}

static bool is_on_a(brant_ctx *ctx)
{
	return !strcmp(brant_system_name(brant_system_of(ctx)), "a");
}

static int desk_begin(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_subscribe(ctx, BRANT_ID(brant_shut_out))
		       ?: brant_schedule(
				  ctx, &(brant_letter){ .path = is_on_a(ctx) ? "brant://b/user/desk"
									     : DESK,
							.type = BRANT_ID(ignore),
							.data = "",
							.size = sizeof(struct ignore),
							.period_ns = BRANT_MS(3) });
}

static void desk_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_terminated *death = BRANT_AS(msg, brant_terminated);

	(void)state;
	seen.handled_on_a += is_on_a(ctx);
	seen.shut_outs += msg->type == BRANT_ID(brant_shut_out);
	if (death) {
		seen.deaths++;
		seen.death_reason = death->reason;
	} else if (msg->type == BRANT_ID(ping)) {
		BRANT_REPLY(ctx, ping, 0);
	} else if (msg->type == BRANT_ID(watch_sender)) {
		brant_watch(ctx, msg->sender);
	}
}

static void desk_end(brant_ctx *ctx, void *state)
{
	(void)state;
	if (is_on_a(ctx))
		note("actor");
}

static const brant_actor_type desk = {
	.name = "desk", .pre_start = desk_begin, .receive = desk_receive, .post_stop = desk_end
};

static int desk_start(brant_ctx *ctx)
{
	unsigned *starts = brant_module_state(ctx, "desk");

	CHECK_EQUAL((*starts)++, 0);
	note("+desk");
	/* It waits, as a start may. */
	return brant_spawn(ctx, &desk, &(brant_spawn_options){ .name = "desk" }, NULL)
		       ?: brant_ask_wait(
				  ctx, &(brant_letter){ .path = "/user/desk", BRANT_BODY(ping, 0) },
				  NULL);
}

static void desk_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	note("-desk");
}

BRANT_MODULE(desk, desk_start, .stop = desk_stop, .state_size = sizeof(unsigned));

static int late_start(brant_ctx *ctx)
{
	(void)ctx;
	note("+late");
	if (!seen.refusals_left)
		return 0;
	seen.refusals_left--;
	return -EIO;
}

static void late_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	note("-late");
}

static void on_stopped(void *argument)
{
	(void)argument;
	seen.stops++;
	note("stopped");
}

static void on_started(void *argument, int rc, const brant_error *error)
{
	(void)argument;
	CHECK_EQUAL(error != NULL, rc < 0);
	seen.starts += rc == 0;
	seen.failures += rc == -EIO;
}

static brant_sim_node *add(const char *name, const char *listen, const char *seed)
{
	brant_config *config = brant_config_create();
	brant_sim_plan plan = { config, (const brant_module *const[]){ &desk_module, NULL } };
	brant_sim_node *node;

	REQUIRE(!brant_config_set(config, "name", name, NULL) &&
		!brant_config_set(config, "lcores", "2", NULL) &&
		!brant_config_set(config, "listen", listen, NULL) &&
		!brant_config_set(config, "peers", seed, NULL));
	REQUIRE(brant_sim_add(sim, &plan, &node, NULL) == 0);
	brant_config_destroy(config);
	return node;
}

static void run(uint64_t duration_ns)
{
	REQUIRE(brant_sim_run(sim, duration_ns, NULL) == 0);
}

/* Only b has a seed, so a must remember whom to call. */
static void begin(uint64_t seed)
{
	brant_module late = desk_module;

	late.name = "late";
	late.start = late_start;
	late.stop = late_stop;
	seen = (struct seen){ 0 };
	REQUIRE(brant_sim_create(&(brant_sim_options){ .seed = seed }, &sim, NULL) == 0);
	a = add("a", "127.0.0.1:7000", "");
	b = add("b", "127.0.0.2:7000", "127.0.0.1:7000");
	REQUIRE(brant_module_start(a->ctx, &late, NULL) == 0);
	a->node->rebirth.hooks =
		(struct rebirth_hooks){ .stopped = on_stopped, .started = on_started };
	run(BRANT_MS(100));
	seen.story[0] = '\0';
}

static void finish(void)
{
	brant_error error = { "" };

	brant_sim_finish(sim, &error);
	CHECK_TEXT(error.text, "");
}

static brant_reason ask(brant_sim_node *from, brant_letter letter, brant_ref *replier)
{
	const brant_msg *reply;
	int rc;

	letter.type = letter.type ?: BRANT_ID(ping);
	letter.data = "";
	letter.size = sizeof(struct ping);
	rc = brant_ask_wait(from->ctx, &letter, &reply);
	if (replier)
		*replier = reply->sender;
	return rc == 0 ? BRANT_REASON_NONE : BRANT_AS(reply, brant_ask_failed)->reason;
}

static brant_ref watch_desk(void)
{
	brant_ref ref;

	CHECK_EQUAL(ask(b, (brant_letter){ .path = DESK }, &ref), BRANT_REASON_NONE);
	REQUIRE(brant_send(b->ctx, &(brant_letter){ .path = "/user/desk",
						    .sender = &ref,
						    BRANT_BODY(watch_sender, 0) }) == 0);
	run(BRANT_MS(5) + brant_sim_random(sim) % BRANT_MS(3));
	return ref;
}

static void check_round(unsigned round)
{
	brant_ref old = watch_desk();

	seen.story[0] = '\0';
	for (int i = 0; i < 50; i++)
		REQUIRE(BRANT_TELL(a->ctx, old, ignore, 0) == 0);
	node_start_again(a->node, "the test says so");
	seen.handled_on_a = 0;
	while (!strstr(seen.story, "-desk")) {
		CHECK_EQUAL(seen.handled_on_a, 0);
		REQUIRE(schedule_step(sim, TIME_NEVER));
	}
	run(BRANT_MS(50));
	CHECK_TEXT(seen.story, "stopped actor -late -desk +desk +late ");
	CHECK_EQUAL(seen.starts, round);
	CHECK_EQUAL(seen.deaths, round);
	CHECK_EQUAL(seen.death_reason, BRANT_REASON_STALE_INCARNATION);
	CHECK_EQUAL(ask(a, (brant_letter){ .to = old }, NULL), BRANT_REASON_STALE_INCARNATION);
	CHECK_EQUAL(ask(b, (brant_letter){ .to = old }, NULL), BRANT_REASON_STALE_INCARNATION);
	CHECK_EQUAL(ask(a, (brant_letter){ .path = "brant://b/user/desk" }, NULL),
		    BRANT_REASON_NONE);
}

TEST(a_node_starts_again_and_again_under_traffic)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		brant_ledger ledger;

		begin(seed);
		for (unsigned round = 1; round <= ROUNDS; round++)
			check_round(round);
		brant_sim_ledger(a, &ledger);
		CU_ASSERT(ledger.dead_letters[BRANT_REASON_SHUTDOWN] >= 50UL * ROUNDS);
		finish();
	}
}

TEST(a_node_that_wakes_after_its_lease_handles_nothing)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		uint64_t now_ns;

		begin(seed);
		now_ns = brant_sim_now(sim);
		REQUIRE(node_set_lease(a->node, now_ns + BRANT_MS(50), now_ns));
		REQUIRE(node_set_lease(a->node, now_ns + BRANT_MS(200), now_ns));
		run(BRANT_MS(100));
		CHECK_EQUAL(seen.stops, 0);
		brant_sim_pause(a, BRANT_MS(200));
		seen.handled_on_a = 0;
		while (!seen.stops)
			REQUIRE(schedule_step(sim, TIME_NEVER));
		CHECK_EQUAL(seen.handled_on_a, 0);
		CU_ASSERT(!node_set_lease(a->node, TIME_NEVER, brant_sim_now(sim)));
		run(BRANT_MS(50));
		CHECK_EQUAL(seen.starts, 1);
		CHECK_EQUAL(ask(b, (brant_letter){ .path = DESK }, NULL), BRANT_REASON_NONE);
		finish();
	}
}

TEST(a_pending_ask_fails_when_the_lease_ends)
{
	uint64_t now_ns;

	begin(1);
	now_ns = brant_sim_now(sim);
	REQUIRE(node_set_lease(a->node, now_ns + BRANT_MS(20), now_ns));
	CHECK_EQUAL(ask(a, (brant_letter){ .path = "/user/desk", .type = BRANT_ID(ignore) }, NULL),
		    BRANT_REASON_SHUTDOWN);
	CHECK_EQUAL(brant_spawn(a->ctx, &desk, NULL, NULL), -ESHUTDOWN);
	finish();
}

TEST(a_quarantined_node_comes_back_as_another)
{
	begin(1);
	watch_desk();
	REQUIRE(remoting_quarantine(b->node->remoting, system_incarnation(a->node->system),
				    TIME_NEVER, brant_sim_now(sim)) == 0);
	run(BRANT_SECONDS(2));
	CHECK_EQUAL(seen.starts, 1);
	CHECK_EQUAL(seen.deaths, 1);
	CHECK_EQUAL(seen.shut_outs, 1);
	CHECK_EQUAL(ask(b, (brant_letter){ .path = DESK }, NULL), BRANT_REASON_NONE);
	finish();
}

TEST(a_module_that_fails_is_tried_again_and_nothing_serves_meanwhile)
{
	begin(1);
	seen.refusals_left = 2;
	node_start_again(a->node, "the test says so");
	run(BRANT_SECONDS(2));
	CHECK_EQUAL(seen.failures, 2);
	CHECK_EQUAL(a->node->phase, NODE_STARTING_AGAIN);
	CU_ASSERT(ask(a, (brant_letter){ .path = "/user/desk" }, NULL) != BRANT_REASON_NONE);
	CHECK_EQUAL(brant_sim_expect_log(sim, "module late failed to start", NULL), 0);
	run(BRANT_SECONDS(2));
	CHECK_EQUAL(seen.starts, 1);
	CHECK_EQUAL(ask(b, (brant_letter){ .path = DESK }, NULL), BRANT_REASON_NONE);
	finish();
}

static int outer_start(brant_ctx *ctx)
{
	brant_module inner = desk_module;

	inner.name = "inner";
	inner.start = late_start;
	inner.stop = late_stop;
	return brant_module_start(ctx, &inner, NULL);
}

TEST(nested_modules_start_once_each_time_and_nothing_piles_up)
{
	brant_module outer = desk_module;
	unsigned hosts = 0;

	outer.name = "outer";
	outer.start = outer_start;
	outer.stop = NULL;
	begin(1);
	REQUIRE(brant_module_start(a->ctx, &outer, NULL) == 0);
	for (unsigned round = 1; round <= 300; round++) {
		seen.story[0] = '\0';
		node_start_again(a->node, "the test says so");
		run(BRANT_MS(20));
		CHECK_TEXT(seen.story, "stopped actor -late -late -desk +desk +late +late ");
		hosts = hosts ?: system_host_count(a->node->system);
	}
	CHECK_EQUAL(system_host_count(a->node->system), hosts);
	finish();
}

TEST(a_node_may_stop_or_crash_at_any_step)
{
	for (unsigned steps = 0; steps < 40; steps++) {
		begin(steps + 1);
		node_start_again(a->node, "the test says so");
		for (unsigned i = 0; i < steps; i++)
			schedule_step(sim, TIME_NEVER);
		CHECK_EQUAL((steps % 2 ? brant_sim_stop : brant_sim_crash)(a, NULL), 0);
		finish();
	}
}
