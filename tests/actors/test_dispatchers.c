/* Which thread runs an actor. */
#include <semaphore.h>

#include "actors/host.h"
#include "tests/actors/puppet.h"

#define PATIENCE_NS BRANT_SECONDS(60)

RECEIVE(tell_thread)
{
	BRANT_REPLY(ctx, number, (uintptr_t)pthread_self());
}

static const brant_actor_type teller = { .name = "teller", .receive = tell_thread };

static uint64_t ask_number(struct rig *rig, brant_ref actor)
{
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(rig->ctx,
			       &(brant_letter){ actor, NUMBER(0), .timeout_ns = PATIENCE_NS },
			       &reply) == 0);
	return BRANT_AS(reply, number)->value;
}

static brant_ref spawn_on(struct rig *rig, const brant_actor_type *type, const char *dispatcher,
			  const void *state)
{
	brant_ref ref;

	REQUIRE(brant_spawn(rig->ctx, type,
			    &(brant_spawn_options){ .dispatcher = dispatcher, .state = state },
			    &ref) == 0);
	return ref;
}

static DEED(spawns_plainly)
{
	brant_ref ref;

	return brant_spawn(ctx, &rig_echo, &(brant_spawn_options){ .placement = cue->n }, &ref)
		       ?: (int)place_worker(ref.place);
}

TEST(a_group_of_lcores_keeps_its_actors_and_their_children)
{
	static const struct dispatcher_config back = { "back", .lcores = 6 };
	static const struct deployment deployment = { "/user/moved", .dispatcher = "back" };
	struct puppet *parent;
	unsigned used = 0;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 4,
					       .dispatchers = &back,
					       .dispatcher_count = 1,
					       .deployments = &deployment,
					       .deployment_count = 1 });
	for (unsigned i = 0; i < 8; i++)
		used |= 1 << place_worker(spawn_on(&rig, &rig_echo, NULL, NULL).place);
	CHECK_EQUAL(used, 9);
	parent = CAST(&rig, "moved", .worker = 1);
	CHECK_EQUAL(place_worker(parent->ref.place), 2);
	CHECK_EQUAL(ACT(&rig, parent, spawns_plainly), 2);
	for (unsigned i = used = 0; i < 8; i++)
		used |= 1 << ACT(&rig, parent, spawns_plainly, .n = BRANT_PLACE_SPREAD);
	CHECK_EQUAL(used, 6);
	rig_close(&rig);
}

TEST(dispatchers_that_cannot_be_are_refused_by_name)
{
	static const struct dispatcher_config bad[][2] = {
		{ { "a", .lcores = 2 }, { "b", .lcores = 2 } },
		{ { "a", .lcores = 2 }, { "b", .lcores = 4 } },
		{ { "a", .lcores = 2 }, { "b", .lcores = 1 } },
		{ { "a", .threads = 1 }, { "a", .threads = 1 } },
		{ { "a", .threads = 1 }, { BRANT_PINNED, .threads = 1 } },
		{ { "a", .threads = 1 }, { .name = "b" } },
	};
	brant_system *system;
	brant_error error;

	for (unsigned i = 0; i < ARRAY_COUNT(bad); i++) {
		struct system_config config = { .lcores = 2,
						.dispatchers = bad[i],
						.dispatcher_count = 2 };

		CHECK_EQUAL(system_create(&config, &system, &error), -EINVAL);
		CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "dispatcher"));
	}
}

TEST(a_pinned_actor_has_a_thread_to_itself_until_it_stops)
{
	struct rig rig;
	brant_ref first;
	uint64_t thread;

	rig_open_threads(&rig, (struct system_config){ 0 });
	first = spawn_on(&rig, &teller, BRANT_PINNED, NULL);
	thread = ask_number(&rig, first);
	CU_ASSERT(thread != ask_number(&rig, spawn_on(&rig, &teller, BRANT_PINNED, NULL)));
	CU_ASSERT(thread != ask_number(&rig, spawn_on(&rig, &teller, NULL, NULL)));
	CHECK_EQUAL(ask_number(&rig, first), thread);
	REQUIRE(brant_stop_gracefully(rig.ctx,
				      &(brant_letter){ first, .timeout_ns = PATIENCE_NS }) == 0);
	CHECK_EQUAL(ask_number(&rig, spawn_on(&rig, &teller, BRANT_PINNED, NULL)), thread);
	rig_close(&rig);
}

RECEIVE(answer_and_block)
{
	tell_thread(ctx, state, msg);
	sem_wait(*(sem_t **)state);
}

static const brant_actor_type blocker = { "blocker", sizeof(sem_t *), .receive = answer_and_block };

TEST(blocked_pools_and_groups_leave_the_default_lcore_answering)
{
	static const struct dispatcher_config dispatchers[] = { { BRANT_BLOCKING, .threads = 3 },
								{ "back", .lcores = 2 } };
	static const char *const homes[] = { BRANT_BLOCKING, BRANT_BLOCKING, BRANT_BLOCKING,
					     "back" };
	struct rig rig;
	sem_t gate;

	sem_init(&gate, 0, 0);
	rig_open_threads(&rig, (struct system_config){ .lcores = 2,
						       .dispatchers = dispatchers,
						       .dispatcher_count = 2 });
	for (unsigned i = 0; i < ARRAY_COUNT(homes); i++) {
		brant_ref ref = spawn_on(&rig, &blocker, homes[i], &(sem_t *){ &gate });

		/* An lcore publishes its answer only once the handler has returned. */
		if (i < 3)
			ask_number(&rig, ref);
		else
			BRANT_TELL(rig.ctx, ref, go, 0);
	}
	for (unsigned i = 0; i < 20; i++)
		ask_number(&rig, spawn_on(&rig, &teller, NULL, NULL));
	spawn_on(&rig, &teller, BRANT_BLOCKING, NULL);
	CHECK_EQUAL(system_host_count(rig.system), 2 + 1 + 3);
	for (unsigned i = 0; i < ARRAY_COUNT(homes); i++)
		sem_post(&gate);
	rig_close(&rig);
	sem_destroy(&gate);
}

RIG_TEST(the_calling_thread_runs_its_actors_while_it_waits)
{
	struct puppet *local = CAST(rig, "local", .options.dispatcher = BRANT_CALLING_THREAD);
	struct puppet *child = CAST(rig, "child", local, 1);

	CHECK_EQUAL(ask_number(rig, spawn_on(rig, &teller, BRANT_CALLING_THREAD, NULL)),
		    (uintptr_t)pthread_self());
	tell_number(rig, local, 1);
	CHECK_TEXT(local->trace, "");
	CHECK_EQUAL(brant_poll(rig->ctx, 0), 1);
	CHECK_TEXT(local->trace, "1");
	ACT(rig, child, fails_fatally);
	CHECK_TRACE(rig, child, "stop");
	CHECK_TRACE(rig, local, "1 stop");
}

CLOCK_TEST(a_child_on_a_pool_is_supervised_watched_and_selected_like_any_other)
{
	struct puppet *parent = CAST(rig, "parent", .worker = 1);
	struct puppet *child = CAST(rig, "child", parent, .options.dispatcher = BRANT_BLOCKING);
	struct puppet *top = CAST(rig, "top", .options.dispatcher = BRANT_PINNED);

	CU_ASSERT(ACT(rig, child, spawns_plainly) < (int)brant_system_lcores(rig->system));
	ACT(rig, parent, watches, .ref = child->ref);
	ACT(rig, child, fails);
	ACT(rig, parent, sends, .letter = { .path = "*", NUMBER(1) });
	ACT(rig, parent, sends, .letter = { .path = "/user/t*", NUMBER(2) });
	ACT(rig, parent, sends, .letter = { child->ref, BRANT_BODY(brant_kill, 0) });
	CHECK_TRACE(rig, child, "stop start 1 stop");
	CHECK_TRACE(rig, parent, "terminated:child");
	CHECK_TRACE(rig, top, "2");
}
