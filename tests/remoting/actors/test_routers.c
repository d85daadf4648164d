/* Routers with routees on other nodes. */
#include "tests/remoting/actors/stage.h"

static const char *const both_nodes[] = { "a", "b" };

static brant_ref spawn_router(const brant_actor_type *type, brant_router router)
{
	brant_ref ref;

	REQUIRE(brant_spawn(lab->nodes[A].guest, type,
			    &(brant_spawn_options){ .name = "router", .router = &router },
			    &ref) == 0);
	return ref;
}

static brant_ref spawn_pool(brant_routing routing, unsigned size)
{
	return spawn_router(&agent_type,
			    (brant_router){ routing, size, .nodes = both_nodes, .node_count = 2 });
}

static void send_notes(brant_ref router, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		REQUIRE(BRANT_TELL(lab->nodes[A].guest, router, note, .number = i) == 0);
}

static unsigned routee_count(brant_ref router)
{
	return OUTCOME(agent_on(A, NULL), ASK, brant_routees, router,
		       BRANT_BODY(brant_get_routees, 0))
		->count;
}

static unsigned living_on(unsigned node)
{
	unsigned count = 0;

	for (unsigned i = 0; i < ward_count; i++)
		count += wards[i]->node == node && !wards[i]->has_stopped;
	return count;
}

static void restart_b(void)
{
	lab_kill(lab, B);
	stage_start(B);
	stage_allow_spawn(B);
	reconnect(B);
}

SCENE(a_group_drops_refs_that_end_and_keeps_its_paths)
{
	struct agent *routees[] = { agent_on(B, NULL), agent_on(B, NULL), agent_on(B, "named") };
	brant_ref refs[] = { routees[0]->ref, routees[1]->ref };
	const char *path = "brant://b/user/named";
	brant_ref group =
		spawn_router(NULL, (brant_router){ BRANT_ROUND_ROBIN, .refs = refs, .ref_count = 2,
						   .paths = &path, .path_count = 1 });

	send_notes(group, 6);
	settle();
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQUAL(routees[i]->count, 2);
	DO(routees[0], STOP, .to = refs[0]);
	settle();
	CHECK_EQUAL(routee_count(group), 2);
	restart_b();
	routees[2] = agent_on(B, "named");
	CHECK_EQUAL(routee_count(group), 1);
	send_notes(group, 3);
	settle();
	CHECK_EQUAL(routees[2]->count, 3);
}

SCENE(every_logic_gets_an_answer_from_another_node)
{
	static const char *const far[] = { "b" };
	struct agent *here = agent_on(A, NULL);

	stage_allow_spawn(B);
	for (brant_routing routing = BRANT_ROUND_ROBIN; routing <= BRANT_CONSISTENT_HASHING;
	     routing++) {
		brant_ref pool = spawn_router(
			&agent_type, (brant_router){ routing, 2, .nodes = far, .node_count = 1 });

		OUTCOME(here, ASK, note, pool, BRANT_BODY(ping, 1));
		DO(here, STOP, .to = pool);
		settle();
	}
	CHECK_EQUAL(living_on(B) + tie_count(A) + tie_count(B), 0);
}

SCENE(a_pool_holds_early_mail_and_a_pill_stops_it_behind_all_that)
{
	brant_ref pool;

	stage_allow_spawn(B);
	pool = spawn_pool(BRANT_ROUND_ROBIN, 4);
	send_notes(pool, 40);
	BRANT_TELL(lab->nodes[A].guest, pool, brant_poison_pill, 0);
	settle();
	REQUIRE(ward_count == 4);
	for (unsigned i = 0; i < 4; i++)
		CU_ASSERT(wards[i]->count == 10 && wards[i]->has_stopped);
	CHECK_EQUAL(tie_count(A) + tie_count(B), 0);
}

SCENE(a_pool_replaces_its_routees_when_their_node_comes_back)
{
	brant_ref pool = spawn_pool(BRANT_CONSISTENT_HASHING, 4);

	CHECK_EQUAL(routee_count(pool), 2);
	lab_run(lab, BRANT_SECONDS(3));
	CHECK_EQUAL(lab_logged(lab, A, "remoting.allow_spawn"), 1);
	stage_allow_spawn(B);
	lab_run(lab, BRANT_SECONDS(2));
	CHECK_EQUAL(routee_count(pool), 4);
	cut_off(B);
	CHECK_EQUAL(routee_count(pool), 2);
	CHECK_EQUAL(living_on(B), 0);
	reconnect(B);
	lab_run(lab, BRANT_SECONDS(2));
	CHECK_EQUAL(routee_count(pool), 4);
	restart_b();
	lab_run(lab, BRANT_SECONDS(2));
	CHECK_EQUAL(routee_count(pool), 4);
	CU_ASSERT(living_on(A) == 2 && living_on(B) == 2);
}

SCENE(a_pool_grows_and_shrinks_over_its_nodes)
{
	brant_ref pool;

	stage_allow_spawn(B);
	pool = spawn_pool(BRANT_ROUND_ROBIN, 2);
	BRANT_TELL(lab->nodes[A].guest, pool, brant_adjust_pool, 4);
	settle();
	CU_ASSERT(living_on(A) == 3 && living_on(B) == 3);
	BRANT_TELL(lab->nodes[A].guest, pool, brant_adjust_pool, 2);
	BRANT_TELL(lab->nodes[A].guest, pool, brant_adjust_pool, -5);
	lab_run(lab, BRANT_SECONDS(3));
	CU_ASSERT(living_on(A) == 2 && living_on(B) == 1);
	CHECK_EQUAL(routee_count(pool), 3);
}

TEST(a_pool_over_nodes_has_a_fixed_size_and_no_state)
{
	brant_router router = { BRANT_ROUND_ROBIN, .size_max = 2, .nodes = both_nodes,
				.node_count = 2 };
	brant_spawn_options options = { .router = &router };

	lab = lab_create(1);
	lab_start(lab, A, DEFAULTS);
	CHECK_EQUAL(brant_spawn(lab->nodes[A].guest, &agent_type, &options, NULL), -EINVAL);
	router.size_max = 0;
	CHECK_EQUAL(brant_spawn(lab->nodes[A].guest, NULL, &options, NULL), -EINVAL);
	router.size = 2;
	options.state = &lab;
	CHECK_EQUAL(brant_spawn(lab->nodes[A].guest, &agent_type, &options, NULL), -EINVAL);
	lab_destroy(lab);
}
