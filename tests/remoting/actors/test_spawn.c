/* Spawning on another node. */
#include "actors/host.h"
#include "tests/remoting/actors/stage.h"

#define SPAWN(agent, ...) spawn(agent, (brant_remote_spawn){ __VA_ARGS__ })

static struct brant_spawned spawn(struct agent *agent, brant_remote_spawn request)
{
	unsigned count = agent->count;

	agent_spawn_on(agent, request);
	settle();
	CHECK_EQUAL(only_new(agent, count, BRANT_ID(brant_spawned))->tag, request.tag);
	return agent->heard[count].spawned;
}

static struct agent *ward_of(struct agent *owner, const char *node, const char *name)
{
	struct brant_spawned spawned = SPAWN(owner, .node = node, "agent", name);

	REQUIRE(spawned.error == 0 && brant_ref_equal(wards[ward_count - 1]->ref, spawned.actor));
	return wards[ward_count - 1];
}

static void check_all_gone(void)
{
	CU_ASSERT(ward_count > 0);
	for (unsigned i = 0; i < ward_count; i++)
		CU_ASSERT(wards[i]->has_stopped);
	CHECK_EQUAL(tie_count(A), 0);
	CHECK_EQUAL(tie_count(B), 0);
}

SCENE(it_gets_its_name_and_arguments_and_stops_with_its_spawner)
{
	struct agent *owner = agent_on(A, NULL);
	struct note arguments = { .number = 42 };

	stage_allow_spawn(B);
	CHECK_EQUAL(
		SPAWN(owner, .node = "b", "agent", "one", &arguments, sizeof(arguments), .tag = 5)
			.error,
		0);
	CHECK_EQUAL(wards[0]->heard[0].note.number, 42);
	CHECK_EQUAL(ward_of(owner, "10.0.0.2:7000", NULL)->node, B);
	lab_run(lab, BRANT_SECONDS(6));
	OUTCOME(owner, ASK, note, .path = "brant://b/system/remote/one", BRANT_BODY(ping, 1));
	DO(owner, STOP, .to = owner->ref);
	settle();
	check_all_gone();
}

SCENE(each_refusal_has_its_reason)
{
	struct agent *owner = agent_on(A, NULL);
	struct brant_spawned lost = SPAWN(owner, .node = "nowhere", "agent");

	CHECK_EQUAL(lost.error, -EHOSTUNREACH);
	CHECK_EQUAL(lost.reason, BRANT_REASON_UNKNOWN_NODE);
	stage_allow_stop(B);
	CHECK_EQUAL(SPAWN(owner, .node = "b", "agent").error, -EACCES);
	stage_allow_spawn(B);
	CHECK_EQUAL(SPAWN(owner, .node = "b", "unlisted").error, -EACCES);
	CHECK_EQUAL(SPAWN(owner, .node = "b", "unregistered").error, -ENOENT);
	ward_of(owner, "b", "one");
	CHECK_EQUAL(SPAWN(owner, .node = "b", "agent", "one").error, -EEXIST);
	lab->nodes[B].system->config.wards_max = 1;
	CHECK_EQUAL(SPAWN(owner, .node = "b", "agent").error, -ENOSPC);
	DO(owner, STOP, .to = wards[0]->ref);
	settle();
	ward_of(owner, "b", "one");
}

SCENE(only_its_spawner_stops_it_without_permission)
{
	struct agent *owner = agent_on(A, NULL);
	struct agent *other = agent_on(A, NULL);

	stage_allow_spawn(B);
	DO(other, STOP, .to = ward_of(owner, "b", NULL)->ref);
	DO(other, SEND, wards[0]->ref, BRANT_BODY(brant_poison_pill, 0), .sender = &owner->ref);
	CHECK_EQUAL(brant_stop(lab->nodes[A].guest, wards[0]->ref), 0);
	settle();
	CHECK_EQUAL(dead_letters(B, BRANT_REASON_NOT_PERMITTED), 3);
	DO(owner, STOP, .to = wards[0]->ref);
	OUTCOME(owner, STOP_GRACEFULLY, brant_terminated, .to = ward_of(owner, "b", NULL)->ref);
	check_all_gone();
}

SCENE(it_stops_when_its_spawners_node_is_lost)
{
	stage_allow_spawn(B);
	ward_of(agent_on(A, NULL), "b", NULL);
	cut_off(A);
	check_all_gone();
}

SCENE(a_spawner_that_restarts_can_use_the_name_again)
{
	struct agent *owner = agent_on(A, NULL);

	stage_allow_spawn(B);
	ward_of(owner, "b", "one");
	lab->nodes[A].is_cut = true;
	DO(owner, PAUSE, .tag = 0);
	lab_run(lab, BRANT_MS(401));
	agent_spawn_on(owner, (brant_remote_spawn){ "b", "agent", .name = "one" });
	lab->nodes[A].is_cut = false;
	lab_run(lab, BRANT_SECONDS(4));
	CHECK_EQUAL(only_new(owner, 1, BRANT_ID(brant_spawned))->spawned.error, 0);
	CU_ASSERT(ward_count == 2 && wards[0]->has_stopped && !wards[1]->has_stopped);
}

SCENE(its_failures_are_supervised_on_its_own_node)
{
	struct agent *owner = agent_on(A, NULL);

	stage_allow_spawn(B);
	DO(owner, SEND, ward_of(owner, "b", NULL)->ref, BRANT_BODY(trip, false));
	DO(owner, WATCH, .to = ward_of(owner, "b", NULL)->ref);
	OUTCOME(owner, SEND, brant_terminated, wards[1]->ref, BRANT_BODY(trip, true));
	CHECK_EQUAL(wards[0]->starts, 2);
	OUTCOME(owner, ASK, note, wards[0]->ref, BRANT_BODY(ping, 1));
}

SCENE(a_spawn_whose_answer_comes_too_late_leaves_no_orphan)
{
	stage_allow_spawn(B);
	CHECK_EQUAL(SPAWN(agent_on(A, NULL), .node = "b", "agent", .timeout_ns = BRANT_US(5)).error,
		    -ETIMEDOUT);
	check_all_gone();
}

SCENE(its_own_node_needs_no_permission)
{
	struct agent *owner = agent_on(A, NULL);
	brant_ctx *ctx = lab->nodes[A].guest;
	struct brant_spawned spawned;

	CHECK_EQUAL(ward_of(owner, "a", NULL)->node, A);
	DO(owner, STOP, .to = owner->ref);
	REQUIRE(brant_spawn_on_wait(ctx, &(brant_remote_spawn){ "a", "agent", .name = "x" },
				    &spawned) == 0);
	settle();
	CU_ASSERT(!wards[1]->has_stopped);
	CHECK_EQUAL(brant_stop(ctx, spawned.actor), 0);
	settle();
	check_all_gone();
}

TEST(bad_requests_and_registrations_are_refused_at_once)
{
	static const brant_remote_spawn requests[] = {
		{ .type = "agent" },
		{ .node = "a" },
		{ .node = "a/user", .type = "agent" },
		{ .node = "a", .type = "agent", .name = "x/y" },
		{ .node = "a", .type = "agent", .arguments_size = 1 },
	};
	brant_remote_spawn fine = { .node = "a", .type = "agent" };
	brant_ctx *ctx;

	lab = lab_create(1);
	lab_start(lab, A, DEFAULTS);
	ctx = lab->nodes[A].guest;
	for (unsigned i = 0; i < ARRAY_COUNT(requests); i++)
		CHECK_EQUAL(brant_spawn_on_wait(ctx, &requests[i], NULL), -EINVAL);
	CHECK_EQUAL(brant_spawn_on(ctx, &fine), -EPERM);
	CHECK_EQUAL(brant_spawn_on_wait(ctx, &fine, NULL), -ENOENT);
	CHECK_EQUAL(brant_register_actor_type(ctx, &(brant_actor_type){ .name = "x" }, NULL),
		    -EINVAL);
	CHECK_EQUAL(
		brant_register_actor_type(ctx, &agent_type, &(brant_spawn_options){ .name = "x" }),
		-EINVAL);
	CHECK_EQUAL(brant_register_actor_type(ctx, &agent_type, NULL), 0);
	CHECK_EQUAL(brant_register_actor_type(ctx, &agent_type, NULL), -EEXIST);
	lab_destroy(lab);
}
