/* Routers that follow the members of a simulated cluster. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/remote_spawn.h>
#include <brant/router.h>

#include "actors/cluster/loads.h"
#include "actors/cluster/members.h"
#include "tests/mgmt/sim/crowd.h"

#define KEYS 120

struct job {
	uint32_t key;
};
BRANT_MESSAGE(job, 0x7410, BRANT_FIELDS(BRANT_FIELD(job, key)));
BRANT_EMPTY_MESSAGE(done, 0x7411);

static unsigned jobs[CROWD_MAX], workers[CROWD_MAX], node_of_key[KEYS];
static const char *const paths[] = { "/user/worker", "/user/worker" };

static unsigned node_of(brant_ctx *ctx)
{
	return *brant_system_name(brant_system_of(ctx)) - 'a';
}

static int worker_begin(brant_ctx *ctx, void *state)
{
	(void)state;
	workers[node_of(ctx)]++;
	return 0;
}

static void worker_end(brant_ctx *ctx, void *state)
{
	(void)state;
	workers[node_of(ctx)]--;
}

static void work(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	jobs[node_of(ctx)]++;
	node_of_key[BRANT_AS(msg, job)->key % KEYS] = node_of(ctx);
	if (!brant_is_nobody(msg->sender))
		BRANT_REPLY(ctx, done, 0);
}

static const brant_actor_type worker = { .name = "worker", .receive = work };
static const brant_actor_type pooled = {
	.name = "pooled", .pre_start = worker_begin, .receive = work, .post_stop = worker_end
};

static int works_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &worker, &(brant_spawn_options){ .name = "worker" }, NULL)
		       ?: brant_register_actor_type(ctx, &pooled, NULL);
}

BRANT_MODULE(works, works_start);

/* Node a has another role than the rest. */
static void form_with(const char *const *settings)
{
	memset(workers, 0, sizeof(workers));
	crowd_form(3, (const char *[]){ "front", "back", "disk,back", "back" }, 4, &works_module,
		   settings);
}

static void form(void)
{
	form_with((const char *[]){ "remoting.allow_spawn", "pooled", NULL });
}

static brant_ref add_router(unsigned node, brant_router router)
{
	brant_ref ref;

	router.routing = router.routing ?: BRANT_ROUND_ROBIN;
	router.members = router.members ?: BRANT_ALL_MEMBERS;
	router.paths = router.path_count ? paths : NULL;
	REQUIRE(brant_spawn(crowd_ctx(node), router.path_count ? NULL : &pooled,
			    &(brant_spawn_options){ .router = &router }, &ref) == 0);
	return ref;
}

static const char *by_node(const unsigned *counts)
{
	static char text[64];

	snprintf(text, sizeof(text), "%u %u %u %u", counts[0], counts[1], counts[2], counts[3]);
	return text;
}

/* @return How many each node has handled. */
static const char *send_jobs(unsigned node, brant_ref router, unsigned count)
{
	memset(jobs, 0, sizeof(jobs));
	for (unsigned key = 0; key < count; key++)
		CHECK_EQUAL(BRANT_TELL(crowd_ctx(node), router, job, key), 0);
	crowd_run(BRANT_MS(100));
	return by_node(jobs);
}

static uint64_t dead_letters(brant_reason reason)
{
	brant_ledger ledger;

	brant_sim_ledger(crowd.nodes[0], &ledger);
	return ledger.dead_letters[reason];
}

static struct member_view *copy_view(unsigned node)
{
	struct member_view *view = calloc(1, member_view_bytes(CROWD_MAX));

	REQUIRE(view);
	view->count = brant_members(crowd_ctx(node), view->members, CROWD_MAX);
	return view;
}

static brant_member *find(struct member_view *view, unsigned node)
{
	brant_member *member = view->members;

	while (*member->name != (char)('a' + node))
		member++;
	return member;
}

/* Hold a state that passes too quickly in a cluster. Node a sees it until the next real change. */
static void show(unsigned node, brant_member_status status, bool is_reachable)
{
	struct member_view *view = copy_view(0);

	find(view, node)->status = status;
	find(view, node)->is_reachable = is_reachable;
	REQUIRE(members_publish(brant_system_of(crowd_ctx(0)), view));
	free(view);
}

TEST(a_group_chooses_members_by_role_and_with_or_without_its_own)
{
	form();
	CHECK_TEXT(send_jobs(0, add_router(0, (brant_router){ .path_count = 2 }), 12), "3 3 3 3");
	CHECK_TEXT(
		send_jobs(1, add_router(1, (brant_router){ .path_count = 1, .role = "back" }), 12),
		"0 4 4 4");
	CHECK_TEXT(send_jobs(1,
			     add_router(1, (brant_router){ .path_count = 1,
							   .role = "back",
							   .members = BRANT_OTHER_MEMBERS }),
			     12),
		   "0 0 6 6");
	for (unsigned count = 0; count < 2; count++)
		CHECK_TEXT(send_jobs(0,
				     add_router(0, (brant_router){ .path_count = count,
								   .role = "bac" }),
				     5),
			   "0 0 0 0");
	CHECK_EQUAL(dead_letters(BRANT_REASON_NO_ROUTEES), 10);
	crowd_finish();
}

TEST(groups_and_pools_follow_a_crash_a_return_and_a_leave)
{
	for (unsigned count = 0; count < 2; count++) {
		brant_ref router;

		form();
		router = add_router(0, (brant_router){ .path_count = count, .role = "back" });
		CHECK_TEXT(send_jobs(0, router, 12), "0 4 4 4");
		CHECK_EQUAL(brant_sim_crash(crowd.nodes[3], NULL), 0);
		crowd_run(BRANT_SECONDS(10));
		CHECK_TEXT(send_jobs(0, router, 12), "0 6 6 0");
		CHECK_EQUAL(brant_sim_restart(crowd.nodes[3], NULL, NULL), 0);
		crowd_run(BRANT_SECONDS(5));
		CHECK_TEXT(send_jobs(0, router, 12), "0 4 4 4");
		CHECK_EQUAL(brant_sim_stop(crowd.nodes[1], NULL), 0);
		CHECK_TEXT(send_jobs(0, router, 12), "0 0 6 6");
		crowd_finish();
	}
}

TEST(an_unreachable_member_keeps_its_routees_and_a_leaving_one_does_not)
{
	brant_ref pool;

	form();
	pool = add_router(0, (brant_router){ .size_per_member = 2, .role = "back" });
	CHECK_TEXT(send_jobs(0, pool, 12), "0 4 4 4");
	show(2, BRANT_MEMBER_UP, false);
	CHECK_TEXT(send_jobs(0, pool, 12), "0 6 0 6");
	CHECK_TEXT(by_node(workers), "0 2 2 2");
	show(2, BRANT_MEMBER_UP, true);
	CHECK_TEXT(send_jobs(0, pool, 12), "0 4 4 4");
	show(2, BRANT_MEMBER_LEAVING, true);
	CHECK_TEXT(send_jobs(0, pool, 12), "0 6 0 6");
	CHECK_TEXT(by_node(workers), "0 2 0 2");
	crowd_finish();
}

TEST(a_pool_deals_its_total_out_evenly)
{
	brant_ref pool;

	form();
	pool = add_router(0, (brant_router){ .size_per_member = 5, .size = 6, .role = "back" });
	CHECK_TEXT(send_jobs(0, pool, 12), "0 4 4 4");
	show(1, BRANT_MEMBER_JOINING, true);
	crowd_run(BRANT_MS(100));
	CHECK_TEXT(by_node(workers), "0 0 3 3");
	show(1, BRANT_MEMBER_UP, true);
	BRANT_TELL(crowd_ctx(0), pool, brant_adjust_pool, 1);
	crowd_run(BRANT_MS(100));
	CHECK_TEXT(by_node(workers), "0 2 2 2");
	CHECK_EQUAL(dead_letters(BRANT_REASON_UNHANDLED), 1);
	crowd_finish();
}

TEST(a_pool_replaces_a_routee_and_drains_at_a_poison_pill)
{
	const brant_msg *reply;
	brant_probe *probe;
	brant_ref pool;

	form();
	pool = add_router(2, (brant_router){ .role = "disk" });
	REQUIRE(brant_ask_wait(crowd_ctx(2),
			       &(brant_letter){ .to = pool, BRANT_BODY(brant_get_routees, 0) },
			       &reply) == 0);
	brant_stop(crowd_ctx(2), BRANT_AS(reply, brant_routees)->refs[0]);
	crowd_run(BRANT_MS(100));
	CHECK_TEXT(by_node(workers), "0 0 0 0");
	crowd_run(BRANT_SECONDS(1));
	CHECK_TEXT(send_jobs(2, pool, 3), "0 0 3 0");

	memset(jobs, 0, sizeof(jobs));
	REQUIRE(brant_probe_create(crowd_ctx(0), NULL, &probe) == 0);
	pool = add_router(0, (brant_router){ 0 });
	for (unsigned key = 0; key < 12; key++)
		BRANT_TELL(crowd_ctx(0), pool, job, key);
	BRANT_TELL(crowd_ctx(0), pool, brant_poison_pill, 0);
	CHECK_EQUAL(brant_expect_terminated(probe, pool, NULL), 0);
	CHECK_TEXT(by_node(jobs), "3 3 3 3");
	CHECK_TEXT(by_node(workers), "0 0 1 0");
	brant_probe_destroy(probe);
	crowd_finish();
}

TEST(a_member_that_forbids_the_spawn_is_named)
{
	form_with(NULL);
	CHECK_TEXT(send_jobs(0, add_router(0, (brant_router){ 0 }), 4), "4 0 0 0");
	CHECK_EQUAL(brant_sim_expect_log(crowd.sim, "on node b, and will keep trying: add", NULL),
		    0);
	crowd_finish();
}

TEST(every_logic_reaches_the_members)
{
	form();
	for (unsigned i = 0; i < 2 * BRANT_ADAPTIVE; i++) {
		brant_routing routing = BRANT_ROUND_ROBIN + i / 2;
		bool is_for_all = routing == BRANT_BROADCAST || routing == BRANT_SCATTER_GATHER;

		brant_ref router = add_router(
			0,
			(brant_router){ .routing = routing, .role = "back", .path_count = i % 2 });

		memset(jobs, 0, sizeof(jobs));
		for (unsigned key = 0; key < 60; key++)
			CHECK_EQUAL(brant_ask_wait(
					    crowd_ctx(0),
					    &(brant_letter){ .to = router, BRANT_BODY(job, key) },
					    NULL),
				    0);
		crowd_run(BRANT_MS(100));
		CHECK_EQUAL(jobs[1] + jobs[2] + jobs[3], is_for_all ? 180 : 60);
		CHECK_EQUAL(jobs[1] && jobs[2] && jobs[3], true);
	}
	crowd_finish();
}

TEST(a_key_goes_to_the_same_member_from_every_node)
{
	static const brant_router routers[] = {
		{ .routing = BRANT_CONSISTENT_HASHING, .path_count = 1 },
		{ .routing = BRANT_CONSISTENT_HASHING, .size_per_member = 3, .size = 7 },
	};
	unsigned first[KEYS];

	form();
	for (unsigned i = 0; i < ARRAY_COUNT(routers); i++) {
		for (unsigned node = 0; node < 4; node++) {
			send_jobs(node, add_router(node, routers[i]), KEYS);
			CHECK_EQUAL(jobs[0] && jobs[1] && jobs[2] && jobs[3], true);
			if (node == 0)
				memcpy(first, node_of_key, sizeof(first));
			CHECK_EQUAL(memcmp(first, node_of_key, sizeof(first)), 0);
		}
	}
	crowd_finish();
}

static void count_job(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	jobs[*(unsigned *)state] += msg->type == BRANT_ID(job);
}

/* In a kit, where nothing else reports loads: this node, and a member whose jobs are lost. */
TEST(the_adaptive_logic_settles_though_reports_are_late)
{
	static const brant_actor_type counter = { .state_size = sizeof(unsigned),
						  .receive = count_job };
	struct member_view *view = calloc(1, member_view_bytes(2));
	unsigned loads[3][2] = { 0 }, least = 1000, most = 0;
	brant_ref router, actor;
	brant_kit *kit;
	brant_ctx *ctx;

	REQUIRE(view && brant_kit_create(&(brant_kit_options){ .name = "a" }, &kit, NULL) == 0);
	ctx = brant_kit_ctx(kit);
	for (; view->count < 2; view->count++)
		view->members[view->count] =
			(brant_member){ .incarnation = view->count + 1,
					.status = BRANT_MEMBER_UP,
					.is_reachable = true,
					.name = { (char)('a' + view->count) } };
	REQUIRE(members_publish(brant_system_of(ctx), view));
	free(view);
	REQUIRE(brant_spawn(ctx, &counter, &(brant_spawn_options){ .name = "worker" }, &actor) ==
		0);
	REQUIRE(brant_spawn(ctx, NULL,
			    &(brant_spawn_options){
				    .router = &(brant_router){ .routing = BRANT_ADAPTIVE,
							       .members = BRANT_ALL_MEMBERS,
							       .paths = paths,
							       .path_count = 1 } },
			    &router) == 0);
	CHECK_EQUAL(brant_member_load(ctx, 1), -ENODATA);
	/* From the 60th second, other work takes 40% of a. The jobs come to 140% of a member. */
	for (unsigned second = 0; second < 120; second++) {
		unsigned *load = loads[second % 3];

		member_load_set(brant_system_of(ctx), 1, second < 3 ? 700 : load[0]);
		member_load_set(brant_system_of(ctx), 2, second < 3 ? 700 : load[1]);
		jobs[0] = 0;
		for (unsigned key = 0; key < 1400; key++)
			BRANT_TELL(ctx, router, job, key);
		CHECK_EQUAL(brant_kit_advance(kit, BRANT_SECONDS(1), NULL), 0);
		load[0] = jobs[0] + (second < 60 ? 0 : 400);
		load[1] = 1400 - jobs[0];
		least = MIN(least, jobs[0]);
		if (second >= 75)
			most = MAX(most, jobs[0]);
	}
	/* It never overshoots, and after 15 s it holds still. */
	CHECK_EQUAL(least > 500 && most < 580, true);
	CHECK_EQUAL(most - least < 10, true);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}

TEST(the_config_puts_such_routers_at_a_path)
{
	brant_ref group, pool;

	form_with((const char *[]){ "remoting.allow_spawn", "pooled", "/user/g.router", "broadcast",
				    "/user/g.members", "others", "/user/g.routees", "/user/worker",
				    "/user/p.router", "round-robin", "/user/p.members", "all",
				    "/user/p.role", "back", "/user/p.pool_per_member", "2", NULL });
	REQUIRE(brant_spawn(crowd_ctx(1), &pooled, &(brant_spawn_options){ .name = "g" }, &group) ==
		0);
	REQUIRE(brant_spawn(crowd_ctx(1), &pooled, &(brant_spawn_options){ .name = "p" }, &pool) ==
		0);
	CHECK_TEXT(send_jobs(1, group, 2), "2 0 2 2");
	CHECK_TEXT(send_jobs(1, pool, 6), "0 2 2 2");
	CHECK_TEXT(by_node(workers), "0 2 2 2");
	crowd_finish();
}

TEST(a_config_that_contradicts_itself_is_explained)
{
	static const char *const cases[][7] = {
		{ "add members = all", "/user/a.router", "adaptive", "/user/a.pool_size", "2" },
		{ "add pool_per_member", "/user/a.router", "random", "/user/a.members", "all" },
		{ "without members", "/user/a.router", "random", "/user/a.role", "back" },
		{ "does not resize", "/user/a.router", "random", "/user/a.members", "all",
		  "/user/a.pool_max", "2" },
		{ "with no node", "/user/a.router", "random", "/user/a.members", "all",
		  "/user/a.routees", "brant://b/user/b" },
	};
	brant_sim *sim;

	REQUIRE(brant_sim_create(NULL, &sim, NULL) == 0);
	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		brant_config *config = brant_config_create();
		brant_sim_node *node;
		brant_error error;

		for (unsigned at = 1; at < ARRAY_COUNT(*cases) && cases[i][at]; at += 2)
			CHECK_EQUAL(brant_config_set(config, cases[i][at], cases[i][at + 1], NULL),
				    0);
		REQUIRE(brant_sim_add(sim, &(brant_sim_plan){ .config = config }, &node, &error) <
			0);
		CHECK_TEXT(strstr(error.text, cases[i][0]) ? cases[i][0] : error.text, cases[i][0]);
		brant_config_destroy(config);
	}
	CHECK_EQUAL(brant_sim_finish(sim, NULL), 0);
}

TEST(options_that_contradict_each_other_are_refused)
{
	const char *const far[] = { "brant://b/user/worker" }, *const nodes[] = { "b" };
	const brant_router routers[] = {
		{ BRANT_ADAPTIVE, .size = 1 },
		{ BRANT_RANDOM, .size = 1, .role = "back" },
		{ BRANT_RANDOM, .size = 1, .size_per_member = 1 },
		{ BRANT_RANDOM, .members = BRANT_OTHER_MEMBERS + 1 },
		{ BRANT_RANDOM, .members = BRANT_ALL_MEMBERS, .role = "a,b" },
		{ BRANT_RANDOM, .members = BRANT_ALL_MEMBERS, .size_max = 4 },
		{ BRANT_RANDOM, .members = BRANT_ALL_MEMBERS, .size_per_member = 4097 },
		{ BRANT_RANDOM, .members = BRANT_ALL_MEMBERS, .nodes = nodes, .node_count = 1 },
		{ BRANT_RANDOM, .members = BRANT_ALL_MEMBERS, .paths = far, .path_count = 1 },
	};
	brant_kit *kit;

	REQUIRE(brant_kit_create(NULL, &kit, NULL) == 0);
	for (unsigned i = 0; i < ARRAY_COUNT(routers); i++)
		CHECK_EQUAL(brant_spawn(brant_kit_ctx(kit), routers[i].path_count ? NULL : &pooled,
					&(brant_spawn_options){ .router = &routers[i] }, NULL),
			    -EINVAL);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
}
