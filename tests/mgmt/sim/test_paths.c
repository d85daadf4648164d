/* Data paths between the members of a cluster, in the simulator. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "actors/cluster/loads.h"
#include "mgmt/sim/state.h"
#include "tests/support/suite.h"

#define NODES_MAX 9
#define SEEDS (getenv("BRANT_SANITIZER") ? 1U : 3U)
#define DETECTION_NS BRANT_SECONDS(3)
#define OLD_KEY "1111111111111111111111111111111111111111111111111111111111111111\n"
#define NEW_KEY "2222222222222222222222222222222222222222222222222222222222222222\n"

BRANT_EMPTY_MESSAGE(ping, 0x7400);
BRANT_EMPTY_MESSAGE(ignore, 0x7401);
struct watch {
	brant_ref actor;
};
BRANT_MESSAGE(watch, 0x7403);

static brant_sim *sim;
static brant_sim_node *nodes[NODES_MAX];
static uint64_t incarnations[NODES_MAX]; /* When the cluster had formed. */
static unsigned node_count;
static struct seen {
	unsigned ignored, deaths, failed_asks;
	brant_reason death_reason, ask_reason;
} seen;

static void desk_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_terminated *death = BRANT_AS(msg, brant_terminated);
	const struct brant_ask_failed *failure = BRANT_AS(msg, brant_ask_failed);
	const struct watch *watch = BRANT_AS(msg, watch);

	(void)state;
	seen.ignored += msg->type == BRANT_ID(ignore);
	if (death) {
		seen.deaths++;
		seen.death_reason = death->reason;
	} else if (failure) {
		seen.failed_asks++;
		seen.ask_reason = failure->reason;
	} else if (watch) {
		brant_watch(ctx, watch->actor);
		brant_ask(ctx, &(brant_letter){ .to = watch->actor,
						BRANT_BODY(ignore, 0),
						.timeout_ns = BRANT_SECONDS(60) });
	} else if (msg->type == BRANT_ID(ping)) {
		BRANT_REPLY(ctx, watch, brant_self(ctx));
	}
}

static int desk_start(brant_ctx *ctx)
{
	static const brant_actor_type desk = { .name = "desk", .receive = desk_receive };

	return brant_spawn(ctx, &desk, &(brant_spawn_options){ .name = "desk" }, NULL);
}

BRANT_MODULE(desk, desk_start);

static void run(uint64_t duration_ns)
{
	REQUIRE(brant_sim_run(sim, duration_ns, NULL) == 0);
}

/* Node 0 is "a". The nodes have from one to three lcores. */
static void start(unsigned index, unsigned host, const char *key, const char *value)
{
	brant_config *config = brant_config_create();
	brant_sim_plan plan = { config, (const brant_module *const[]){ &desk_module, NULL } };
	char listen[32];

	snprintf(listen, sizeof(listen), "127.0.0.%u:7000", host);
	REQUIRE(!brant_config_set(config, "name", (char[]){ 'a' + index, 0 }, NULL) &&
		!brant_config_set(config, "lcores", (char[]){ '1' + index % 3, 0 }, NULL) &&
		!brant_config_set(config, "listen", listen, NULL) &&
		!brant_config_set(config, "seeds", "127.0.0.1:7000,127.0.0.2:7000", NULL) &&
		!(key && brant_config_set(config, key, value, NULL)));
	REQUIRE((nodes[index] ? brant_sim_restart(nodes[index], &plan, NULL)
			      : brant_sim_add(sim, &plan, &nodes[index], NULL)) == 0);
	brant_config_destroy(config);
}

static brant_system *system_of(unsigned index)
{
	return nodes[index]->node->system;
}

static unsigned count_up(unsigned index)
{
	const struct member_view *view = cluster_view(nodes[index]->node->cluster);
	unsigned count = 0;

	for (unsigned i = 0; i < view->count; i++)
		count +=
			view->members[i].status == BRANT_MEMBER_UP && view->members[i].is_reachable;
	return count;
}

static bool is_whole(void *unused)
{
	(void)unused;
	for (unsigned i = 0; i < node_count; i++)
		if (count_up(i) != node_count)
			return false;
	return true;
}

static void await(bool (*holds)(void *), uint64_t within_ns)
{
	int rc = brant_sim_run_until(sim, holds, NULL, within_ns, NULL);

	if (rc)
		puts(brant_sim_log(sim));
	REQUIRE(rc == 0);
}

static void form(uint64_t seed, unsigned count, const char *key, const char *value)
{
	REQUIRE(brant_sim_create(&(brant_sim_options){ .seed = seed }, &sim, NULL) == 0);
	memset(nodes, 0, sizeof(nodes));
	seen = (struct seen){ 0 };
	node_count = count;
	for (unsigned i = 0; i < count; i++) {
		start(i, i + 1, key, value);
		run(brant_sim_random(sim) % BRANT_MS(200));
	}
	await(is_whole, BRANT_SECONDS(10));
	run(BRANT_SECONDS(2) + brant_sim_random(sim) % BRANT_SECONDS(1));
	for (unsigned i = 0; i < count; i++)
		incarnations[i] = system_incarnation(system_of(i));
}

static void finish(void)
{
	CHECK_EQUAL(brant_sim_finish(sim, NULL), 0);
}

static bool has_logged(const char *text)
{
	return strstr(brant_sim_log(sim), text);
}

static brant_reason ask(unsigned from, brant_letter letter, brant_ref *desk)
{
	const brant_msg *reply;
	int rc;

	letter.type = BRANT_ID(ping);
	letter.data = "";
	letter.size = sizeof(struct ping);
	letter.timeout_ns = BRANT_SECONDS(20);
	rc = brant_ask_wait(brant_sim_ctx(nodes[from]), &letter, &reply);
	REQUIRE(reply);
	if (rc == 0 && desk)
		*desk = BRANT_AS(reply, watch)->actor;
	return rc ? BRANT_AS(reply, brant_ask_failed)->reason : BRANT_REASON_NONE;
}

static brant_reason ask_path(unsigned from, const char *path)
{
	return ask(from, (brant_letter){ .path = path }, NULL);
}

static brant_reason ask_ref(unsigned from, brant_ref to)
{
	return ask(from, (brant_letter){ .to = to }, NULL);
}

static brant_ref desk_of(unsigned index)
{
	brant_ref desk = BRANT_NOBODY;

	CHECK_EQUAL(ask(index, (brant_letter){ .path = "/user/desk" }, &desk), BRANT_REASON_NONE);
	return desk;
}

static void watch_and_ask(unsigned from, brant_ref actor)
{
	CHECK_EQUAL(BRANT_TELL(brant_sim_ctx(nodes[from]), desk_of(from), watch, actor), 0);
	run(BRANT_MS(10));
}

static uint64_t counter(unsigned index, enum remoting_counter which)
{
	uint64_t counters[REMOTING_COUNTER_COUNT];

	remoting_read_counters(nodes[index]->node->remoting, counters);
	return counters[which];
}

static enum path_health path(unsigned from, unsigned to)
{
	return remoting_read_health(nodes[from]->node->remoting, incarnations[to]).path;
}

static void lose_data(brant_sim_node *from, brant_sim_node *to, double chance)
{
	REQUIRE(!brant_sim_set_link(sim, from, to, &(brant_sim_link){ .data_loss = chance }, NULL));
}

static void check_untouched(void)
{
	CU_ASSERT(is_whole(NULL) && !has_logged("unreachable") && !has_logged("is dead"));
	for (unsigned i = 0; i < node_count; i++)
		CHECK_EQUAL(counter(i, REMOTING_PEERS_LOST), 0);
}

TEST(members_that_never_met_are_reached_by_name_and_by_ref)
{
	form(1, 9, NULL, NULL);
	CHECK_EQUAL(path(3, 7), PATH_UNTRIED);
	CHECK_EQUAL(ask_path(3, "brant://h/user/desk"), BRANT_REASON_NONE);
	CHECK_EQUAL(path(4, 8), PATH_UNTRIED);
	CHECK_EQUAL(ask_ref(4, desk_of(8)), BRANT_REASON_NONE);
	CHECK_EQUAL(counter(4, REMOTING_SEARCHES), 0);
	CHECK_EQUAL(ask_path(3, "brant://nobody/user/desk"), BRANT_REASON_UNKNOWN_NODE);
	finish();
}

TEST(a_crashed_member_is_quarantined_and_found_again_at_a_new_address)
{
	brant_ref desk;

	form(2, 9, NULL, NULL);
	desk = desk_of(7);
	watch_and_ask(3, desk);
	CHECK_EQUAL(brant_sim_crash(nodes[7], NULL), 0);
	run(BRANT_SECONDS(5));
	CU_ASSERT(seen.deaths == 1 && seen.death_reason == BRANT_REASON_QUARANTINED);
	CU_ASSERT(seen.failed_asks == 1 && seen.ask_reason == BRANT_REASON_QUARANTINED);
	CHECK_EQUAL(ask_ref(3, desk), BRANT_REASON_QUARANTINED);
	CHECK_EQUAL(ask_ref(4, desk), BRANT_REASON_QUARANTINED);
	CHECK_EQUAL(ask_path(3, "brant://h/user/desk"), BRANT_REASON_QUARANTINED);
	CHECK_EQUAL(member_load(system_of(3), incarnations[7]), -ENODATA);
	start(7, 77, NULL, NULL);
	await(is_whole, BRANT_SECONDS(5));
	CHECK_EQUAL(ask_path(3, "brant://h/user/desk"), BRANT_REASON_NONE);
	CHECK_EQUAL(ask_ref(3, desk), BRANT_REASON_STALE_INCARNATION);
	finish();
}

TEST(an_ask_by_path_from_a_thread_fails_when_its_member_is_removed)
{
	brant_letter letter = { .path = "brant://c/user/desk",
				BRANT_BODY(ping, 0),
				.timeout_ns = BRANT_SECONDS(60) };
	const brant_msg *reply;

	form(1, 3, NULL, NULL);
	REQUIRE(brant_sim_crash(nodes[2], NULL) == 0);
	CHECK_EQUAL(brant_ask_wait(nodes[0]->ctx, &letter, &reply), -ECOMM);
	CHECK_EQUAL(BRANT_AS(reply, brant_ask_failed)->reason, BRANT_REASON_QUARANTINED);
	finish();
}

TEST(a_removed_member_is_soon_called_no_more)
{
	form(3, 3, NULL, NULL);
	CHECK_EQUAL(brant_sim_crash(nodes[2], NULL), 0);
	run(BRANT_SECONDS(12));
	start(2, 3, "seeds", "127.0.0.3:7000");
	run(BRANT_SECONDS(10));
	CHECK_EQUAL(counter(2, REMOTING_PEERS_MET), 0);
	CHECK_EQUAL(ask_path(0, "brant://127.0.0.3:7000/user/desk"), BRANT_REASON_NONE);
	finish();
}

TEST(a_member_leaves_without_a_warning_and_its_paths_wait_for_its_return)
{
	brant_ref desk;

	form(4, 3, NULL, NULL);
	desk = desk_of(2);
	watch_and_ask(0, desk);
	CHECK_EQUAL(brant_sim_stop(nodes[2], NULL), 0);
	run(BRANT_SECONDS(2));
	CU_ASSERT(count_up(0) == 2 && !has_logged("quarantined") && !has_logged("unreachable"));
	CU_ASSERT(seen.deaths == 1 && seen.death_reason == BRANT_REASON_NONE);
	CU_ASSERT(seen.failed_asks == 1 && seen.ask_reason == BRANT_REASON_CONNECTION_LOST);
	CHECK_EQUAL(ask_ref(0, desk), BRANT_REASON_QUARANTINED);
	CHECK_EQUAL(ask_path(0, "brant://c/user/desk"), BRANT_REASON_CONNECTION_LOST);
	seen.ignored = 0;
	brant_send(brant_sim_ctx(nodes[0]),
		   &(brant_letter){ .path = "brant://c/user/desk", BRANT_BODY(ignore, 0) });
	run(BRANT_SECONDS(1));
	start(2, 33, NULL, NULL);
	run(BRANT_SECONDS(3));
	CHECK_EQUAL(seen.ignored, 1);
	finish();
}

static bool both_accuse(void *unused)
{
	(void)unused;
	return count_up(1) < node_count && count_up(2) < node_count;
}

TEST(a_path_that_is_dead_one_way_is_found_and_cleared_with_nothing_lost)
{
	for (unsigned seed = 1; seed <= 4 * SEEDS; seed++) {
		unsigned messages = seed % 2 ? 100 : 0;
		brant_ref desk;

		form(seed, 3, "membership.strategy", "manual");
		desk = desk_of(2);
		lose_data(nodes[1], nodes[2], 1);
		for (unsigned i = 0; i < messages; i++)
			BRANT_TELL(brant_sim_ctx(nodes[1]), desk, ignore, 0);
		await(both_accuse, DETECTION_NS);
		run(BRANT_SECONDS(15));
		CU_ASSERT(path(1, 2) == PATH_DEAD && path(2, 1) == PATH_DEAD);
		CU_ASSERT(path(0, 1) == PATH_SOUND && path(0, 2) == PATH_SOUND);
		lose_data(nodes[1], nodes[2], 0);
		await(is_whole, BRANT_SECONDS(1));
		run(BRANT_SECONDS(2));
		CHECK_EQUAL(seen.ignored, messages);
		CHECK_EQUAL(counter(1, REMOTING_PEERS_LOST), 0);
		finish();
	}
}

static void lose_port(uint64_t seed, unsigned count, unsigned victim)
{
	form(seed, count, NULL, NULL);
	if (seed % 3 != 1)
		lose_data(nodes[victim], NULL, 1);
	if (seed % 3 != 2)
		lose_data(NULL, nodes[victim], 1);
	run(BRANT_SECONDS(6));
	CU_ASSERT(system_incarnation(system_of(victim)) != incarnations[victim]);
	run(BRANT_SECONDS(30));
	CU_ASSERT(has_logged("waits 4 s before it joins again"));
	lose_data(NULL, NULL, 0);
	await(is_whole, BRANT_SECONDS(35));
	for (unsigned i = 0; i < count; i++)
		CU_ASSERT(i == victim || system_incarnation(system_of(i)) == incarnations[i]);
	finish();
}

/* Node 0 is the leader, and becomes that again each time that it comes back. */
TEST(only_the_node_whose_data_port_is_dead_goes_however_often_it_comes_back)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		lose_port(seed, 3, 0);
		lose_port(seed, 3, 2);
		lose_port(seed, 5, 0);
		lose_port(seed, 7, seed % 7);
	}
}

TEST(a_lossy_path_is_not_dead)
{
	form(5, 3, NULL, NULL);
	lose_data(NULL, NULL, 0.2);
	run(BRANT_SECONDS(120));
	check_untouched();
	finish();
}

/* Simulated handlers take no time, so this lcore is stalled by taking its stages away. */
TEST(a_stalled_lcore_makes_nobody_unreachable_and_keeps_its_sessions)
{
	for (unsigned stalled = 0; stalled < 2; stalled++) {
		struct worker *worker;
		unsigned stage_count;
		brant_ref desk;

		form(6, 3, NULL, NULL);
		desk = desk_of(stalled);
		worker = ctx_worker(system_lcore(system_of(stalled), 0));
		stage_count = worker->stage_count;
		worker->stage_count = 0;
		BRANT_TELL(brant_sim_ctx(nodes[2]), desk, ignore, 0);
		run(BRANT_SECONDS(30));
		CHECK_EQUAL(path(2, stalled), PATH_IN_DOUBT);
		worker->stage_count = stage_count;
		run(BRANT_SECONDS(5));
		CHECK_EQUAL(path(2, stalled), PATH_SOUND);
		CHECK_EQUAL(seen.ignored, 1);
		check_untouched();
		finish();
	}
}

TEST(a_backlog_is_reported_as_load)
{
	brant_ref desk;

	form(7, 3, "membership.strategy", "manual");
	CHECK_EQUAL(member_load(system_of(0), incarnations[0]), 0);
	CHECK_EQUAL(member_load(system_of(1), incarnations[0]), 0);
	desk = desk_of(2);
	lose_data(nodes[0], nodes[2], 1);
	for (unsigned i = 0; i < 3072; i++)
		BRANT_TELL(brant_sim_ctx(nodes[0]), desk, ignore, 0);
	run(BRANT_SECONDS(5));
	CU_ASSERT(member_load(system_of(0), incarnations[0]) > 700);
	CU_ASSERT(member_load(system_of(1), incarnations[0]) > 700);
	lose_data(NULL, NULL, 0);
	run(BRANT_SECONDS(10));
	CHECK_EQUAL(member_load(system_of(1), incarnations[0]), 0);
	finish();
}

static void write_keys(const char *name, const char *keys)
{
	FILE *file = fopen(name, "w");

	REQUIRE(file && fputs(keys, file) >= 0 && fclose(file) == 0);
}

TEST(a_cluster_stays_whole_through_each_step_of_a_key_change)
{
	static const char *const steps[] = { OLD_KEY NEW_KEY, NEW_KEY };
	char name[] = "/tmp/brant-keys-XXXXXX";

	close(mkstemp(name));
	write_keys(name, OLD_KEY);
	form(8, 4, "key_file", name);
	for (unsigned step = 0; step < ARRAY_COUNT(steps); step++) {
		write_keys(name, steps[step]);
		for (unsigned i = 0; i < node_count; i++) {
			CHECK_EQUAL(brant_node_reload_keys(nodes[i]->node, NULL), 0);
			run(BRANT_SECONDS(6));
			check_untouched();
		}
	}
	unlink(name);
	CU_ASSERT(!has_logged("wrong_key") && !has_logged("stale"));
	finish();
}
