/* The simulator, through its public header. */
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include <brant/sim.h>

#include "tests/support/sizes.h"
#include "tests/support/suite.h"

#define CROWD BY_BUILD(500, 100, 100)

struct ping {
	uint64_t number;
	uint8_t padding[];
};
BRANT_MESSAGE(ping, 0x7200, BRANT_TAIL(ping, padding));
BRANT_EMPTY_MESSAGE(spin, 0x7201);

static brant_sim *sim;
static brant_sim_node *nodes[CROWD];
static brant_error error;
static unsigned pings, actor_stops, module_starts, module_stops;

struct desk {
	uint64_t offset;
};

static void desk_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct desk *desk = brant_module_state(ctx, "desk");
	const struct ping *ping = BRANT_AS(msg, ping);

	(void)state;
	pings += ping != NULL;
	if (!ping)
		BRANT_TELL(ctx, brant_self(ctx), spin, 0);
	else if (!brant_is_nobody(msg->sender))
		BRANT_REPLY(ctx, ping, ping->number + desk->offset);
}

static void desk_stopped(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	actor_stops++;
}

static const brant_actor_type desk_type = { .name = "desk",
					    .receive = desk_receive,
					    .post_stop = desk_stopped };

static int desk_start(brant_ctx *ctx)
{
	module_starts++;
	return brant_spawn(ctx, &desk_type, &(brant_spawn_options){ .name = "desk" }, NULL);
}

static void desk_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	module_stops++;
}

static const brant_setting desk_settings[] = { BRANT_SETTING(struct desk, offset, COUNT, "offset"),
					       { 0 } };
BRANT_MODULE(desk, desk_start, .stop = desk_stop, .state_size = sizeof(struct desk),
	     .settings = desk_settings);
static const brant_module *const modules[] = { &desk_module, NULL };

static bool succeeds(int rc)
{
	if (rc != 0)
		printf("%s\n", error.text);
	return rc == 0;
}

/* Each node but the first has its parent in a tree as its seed. @p key is set last, if given. */
static int start(unsigned index, const char *key, const char *value)
{
	brant_config *config = brant_config_create();
	brant_sim_plan plan = { config, modules };
	char text[32];
	int rc;

	snprintf(text, sizeof(text), "n%u", index);
	brant_config_set(config, "name", text, NULL);
	snprintf(text, sizeof(text), "127.0.0.1:%u", 7000 + 10 * index);
	brant_config_set(config, "listen", text, NULL);
	snprintf(text, sizeof(text), "127.0.0.1:%u", 7000 + 10 * (index / 4));
	brant_config_set(config, "peers", text, NULL);
	brant_config_set(config, "limits.actors", "1000", NULL);
	REQUIRE(!key || succeeds(brant_config_set(config, key, value, &error)));
	rc = nodes[index] ? brant_sim_restart(nodes[index], &plan, &error)
			  : brant_sim_add(sim, &plan, &nodes[index], &error);
	brant_config_destroy(config);
	return rc;
}

static void run(uint64_t duration_ns)
{
	REQUIRE(succeeds(brant_sim_run(sim, duration_ns, &error)));
}

static void begin(unsigned count)
{
	memset(nodes, 0, sizeof(nodes));
	pings = actor_stops = module_starts = module_stops = 0;
	REQUIRE(brant_sim_create(&(brant_sim_options){ 41, .steps_max = 20000 }, &sim, &error) ==
		0);
	for (unsigned i = 0; i < count; i++)
		REQUIRE(succeeds(start(i, NULL, NULL)));
	run(BRANT_MS(1));
}

static void finish(void)
{
	REQUIRE(succeeds(brant_sim_finish(sim, &error)));
}

/* @return The answer to 7, or a negative errno. */
static int ask(unsigned from, unsigned to, size_t padding_bytes)
{
	static const uint8_t padding[100000];
	const brant_msg *reply;
	char path[64];
	brant_letter letter = { .path = path,
				BRANT_BODY(ping, 7),
				.tail = padding,
				.tail_size = padding_bytes,
				.timeout_ns = BRANT_SECONDS(1) };

	snprintf(path, sizeof(path), "brant://n%u/user/desk", to);
	return brant_ask_wait(brant_sim_ctx(nodes[from]), &letter, &reply)
		       ?: (int)BRANT_AS(reply, ping)->number;
}

static uint64_t time_of_ask(size_t padding_bytes)
{
	uint64_t began_ns = brant_sim_now(sim);

	CHECK_EQUAL(ask(1, 0, padding_bytes), 7);
	return brant_sim_now(sim) - began_ns;
}

static void set_link(brant_sim_node *from, brant_sim_node *to, brant_sim_link link)
{
	REQUIRE(succeeds(brant_sim_set_link(sim, from, to, &link, &error)));
}

TEST(an_ask_moves_every_node_and_takes_the_delays_of_its_links)
{
	begin(2);
	CHECK_EQUAL(time_of_ask(0), BRANT_US(20));
	set_link(nodes[1], nodes[0], (brant_sim_link){ .delay_ns = BRANT_US(500) });
	CHECK_EQUAL(time_of_ask(0), BRANT_US(510));
	set_link(NULL, NULL, (brant_sim_link){ .bits_per_second = 8000000 });
	CU_ASSERT(time_of_ask(100000) > BRANT_MS(100));
	set_link(NULL, NULL, (brant_sim_link){ .loss = 1 });
	CHECK_EQUAL(ask(1, 0, 0), -ETIMEDOUT);
	finish();
}

TEST(a_cut_acts_on_one_direction_of_one_pair)
{
	begin(3);
	brant_sim_cut(sim, nodes[0], nodes[1]);
	CHECK_EQUAL(ask(1, 0, 0), -ETIMEDOUT);
	CHECK_EQUAL(pings, 1);
	CHECK_EQUAL(ask(2, 0, 0), 7);
	brant_sim_heal(sim, NULL, NULL);
	CHECK_EQUAL(ask(1, 0, 0), 7);
	finish();
}

TEST(a_paused_node_answers_when_it_wakes)
{
	begin(2);
	brant_sim_pause(nodes[0], BRANT_MS(300));
	CHECK_EQUAL(time_of_ask(0), BRANT_MS(300) + BRANT_US(10));
	brant_sim_pause(nodes[1], UINT64_MAX);
	CHECK_EQUAL(time_of_ask(0), BRANT_US(20));
	finish();
}

TEST(a_crash_runs_no_actor_and_a_restart_starts_the_modules_again)
{
	brant_ledger ledger;
	brant_probe *probe;

	begin(2);
	REQUIRE(brant_probe_create(brant_sim_ctx(nodes[0]), NULL, &probe) == 0);
	run(0);
	brant_probe_send(probe, &(brant_letter){ .path = "/user/desk", BRANT_BODY(ping, 1) });
	REQUIRE(succeeds(brant_sim_crash(nodes[0], &error)));
	CU_ASSERT(!brant_sim_ctx(nodes[0]) && !pings && !actor_stops && module_stops == 1);
	brant_sim_ledger(nodes[0], &ledger);
	CHECK_EQUAL(ledger.in_flight, 1);
	CHECK_EQUAL(brant_expect_nothing(probe, 1, &error), -ESRCH);
	brant_probe_destroy(probe);

	REQUIRE(succeeds(start(0, "desk.offset", "100")));
	CHECK_EQUAL(brant_sim_restart(nodes[0], NULL, &error), -EALREADY);
	run(BRANT_SECONDS(2));
	CHECK_EQUAL(module_starts, 3);
	CHECK_EQUAL(ask(1, 0, 0), 107);
	finish();
}

TEST(a_probe_hears_of_a_graceful_stop_on_another_node)
{
	brant_probe *probe;
	brant_ref desk;

	begin(2);
	REQUIRE(brant_probe_create(brant_sim_ctx(nodes[1]), NULL, &probe) == 0);
	REQUIRE(brant_resolve(brant_sim_ctx(nodes[0]), "/user/desk", &desk) == 0);
	brant_probe_watch(probe, desk);
	CHECK_EQUAL(BRANT_EXPECT(probe, &error, .type = BRANT_ID(brant_terminated)), -ETIMEDOUT);
	CU_ASSERT(strstr(error.text, "(seed 41)") != NULL);
	REQUIRE(succeeds(brant_sim_stop(nodes[0], &error)));
	CU_ASSERT(
		succeeds(BRANT_EXPECT(probe, &error, BRANT_BODY(brant_terminated, .actor = desk))));
	CHECK_EQUAL(actor_stops, 1);
	run(BRANT_MS(1));
	CU_ASSERT(succeeds(brant_sim_expect_log(sim, "said goodbye", &error)));
	CHECK_EQUAL(brant_sim_expect_log(sim, "said goodbye", &error), -ENOMSG);
	REQUIRE(succeeds(brant_sim_restart(nodes[0], NULL, &error)));
	finish();
	brant_probe_destroy(probe);
}

static bool has_pings(void *count)
{
	CHECK_EQUAL(brant_sim_crash(nodes[0], NULL), -EPERM);
	return pings == *(unsigned *)count;
}

TEST(a_wait_ends_with_its_condition_its_time_or_a_livelock)
{
	brant_letter letter = { .path = "brant://n0/user/desk", BRANT_BODY(ping, 1) };
	uint64_t began_ns;

	begin(2);
	began_ns = brant_sim_now(sim);
	brant_send(brant_sim_ctx(nodes[1]), &letter);
	CHECK_EQUAL(brant_sim_run_until(sim, has_pings, &(unsigned){ 1 }, BRANT_MS(5), &error), 0);
	CHECK_EQUAL(brant_sim_now(sim) - began_ns, BRANT_US(10));
	CHECK_EQUAL(brant_sim_run_until(sim, has_pings, &(unsigned){ 2 }, BRANT_MS(5), &error),
		    -ETIMEDOUT);
	CHECK_EQUAL(brant_sim_now(sim) - began_ns, BRANT_US(5010));
	brant_send(brant_sim_ctx(nodes[0]),
		   &(brant_letter){ .path = "/user/desk", BRANT_BODY(spin, 0) });
	CHECK_EQUAL(brant_sim_run(sim, 1, &error), -ELOOP);
	finish();
}

TEST(mistakes_are_refused_by_name)
{
	begin(1);
	CHECK_EQUAL(start(1, "listen", "127.0.0.1:7001"), -EADDRINUSE);
	CHECK_EQUAL(start(1, "listen", "127.0.0.1:65535"), -EINVAL);
	CHECK_EQUAL(start(1, "listen", "10.0.0.1:7000"), -EINVAL);
	CU_ASSERT(strstr(error.text, "needs a key") != NULL);
	CU_ASSERT(start(1, "desk.ofset", "1") < 0 && strstr(error.text, "offset") && !nodes[1]);
	CHECK_EQUAL(brant_sim_set_link(sim, NULL, NULL, &(brant_sim_link){ .loss = 5 }, &error),
		    -EINVAL);
	CHECK_EQUAL(brant_sim_set_link(sim, NULL, NULL, &(brant_sim_link){ .loss = NAN }, NULL),
		    -EINVAL);
	REQUIRE(succeeds(start(1, NULL, NULL)));
	CHECK_EQUAL(ask(1, 0, 0), 7);
	REQUIRE(succeeds(brant_sim_add(sim, NULL, &nodes[2], &error)));
	finish();
}

static bool counts_steps(void *steps)
{
	++*(uint64_t *)steps;
	return pings > 0;
}

TEST(idle_nodes_take_no_steps_in_a_crowd)
{
	brant_letter letter = { .path = "brant://n0/user/desk", BRANT_BODY(ping, 1) };
	uint64_t steps = 0;

	begin(CROWD);
	brant_send(brant_sim_ctx(nodes[1]), &letter);
	CHECK_EQUAL(brant_sim_run_until(sim, counts_steps, &steps, BRANT_MS(1), &error), 0);
	CU_ASSERT(steps < 10);
	for (unsigned i = 1; i < CROWD; i++)
		CHECK_EQUAL(ask(i, i / 4, 0), 7);
	finish();
}
