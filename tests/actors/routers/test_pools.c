/* Spawning, managing, supervising and stopping routers. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "actors/ref.h"
#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "tests/actors/routers/crew.h"

/* It outlives the actors that a test leaves to the rig's shutdown. */
static struct crew crew;

static brant_ref fresh_pool(struct rig *rig, brant_spawn_options options, brant_router router)
{
	crew = (struct crew){ 0 };
	return crew_pool_with(rig, &crew, options, router);
}

static brant_ref round_robin(struct rig *rig, unsigned size)
{
	return fresh_pool(rig, (brant_spawn_options){ 0 },
			  (brant_router){ .routing = BRANT_ROUND_ROBIN, .size = size });
}

#define WITH_PATH(router, tag, text) \
	((brant_letter){             \
		.to = (router), BRANT_BODY(tag), .tail = (text), .tail_size = strlen(text) })

static int try_spawn(struct rig *rig, const brant_actor_type *type, brant_spawn_options options,
		     brant_router router)
{
	options.name = "pool";
	options.router = &router;
	return brant_spawn(rig->ctx, type, &options, NULL);
}

RIG_TEST(bad_options_are_refused_and_leave_nothing)
{
	static const char *const paths[] = { "/user/a", "a", "/user/*", NULL, "/user/pool" };
	static const brant_ref nobody;
	const brant_router pools[] = {
		{ .size = 1 },
		{ .routing = BRANT_CONSISTENT_HASHING + 1, .size = 1 },
		{ .routing = BRANT_RANDOM },
		{ .routing = BRANT_RANDOM, .size = BRANT_ROUTEES_MAX + 1 },
		{ .routing = BRANT_CONSISTENT_HASHING, .size = BRANT_HASHED_ROUTEES_MAX + 1 },
		{ .routing = BRANT_CONSISTENT_HASHING, .size = 1, .hash_field = "" },
		{ .routing = BRANT_RANDOM, .size = 2, .size_min = 1 },
		{ .routing = BRANT_RANDOM, .size_min = 3, .size_max = 2 },
		{ .routing = BRANT_RANDOM, .size = 3, .size_max = 2 },
		{ .routing = BRANT_RANDOM, .size = 1, .size_min = 2, .size_max = 3 },
		{ .routing = BRANT_RANDOM, .size_max = UINT_MAX },
		{ .routing = BRANT_RANDOM, .size = 1, .paths = paths, .path_count = 1 },
	};
	const brant_router groups[] = {
		{ .routing = BRANT_RANDOM, .size = 1 },
		{ .routing = BRANT_RANDOM, .path_count = 1 },
		{ .routing = BRANT_RANDOM, .ref_count = 1 },
		{ .routing = BRANT_RANDOM, .refs = &nobody, .ref_count = 1 },
		{ .routing = BRANT_RANDOM, .paths = paths, .path_count = UINT_MAX },
		{ .routing = BRANT_RANDOM, .paths = paths + 1, .path_count = 1 },
		{ .routing = BRANT_RANDOM, .paths = paths + 2, .path_count = 1 },
		{ .routing = BRANT_RANDOM, .paths = paths + 3, .path_count = 1 },
		{ .routing = BRANT_RANDOM, .paths = paths + 4, .path_count = 1 },
	};
	brant_router good = { .routing = BRANT_RANDOM, .size = 2 };
	brant_spawn_options plain = { 0 };

	for (size_t i = 0; i < ARRAY_COUNT(pools); i++)
		CHECK_EQUAL(try_spawn(rig, &rig_echo, plain, pools[i]), -EINVAL);
	for (size_t i = 0; i < ARRAY_COUNT(groups); i++)
		CHECK_EQUAL(try_spawn(rig, NULL, plain, groups[i]), -EINVAL);
	CHECK_EQUAL(try_spawn(rig, &rig_echo, (brant_spawn_options){ .dispatcher = "nope" }, good),
		    -ENODEV);
	CHECK_EQUAL(try_spawn(rig, &rig_echo, (brant_spawn_options){ .mailbox = 9 }, good),
		    -EINVAL);
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 0);
	CHECK_EQUAL(try_spawn(rig, &rig_echo, plain, good), 0);
	CHECK_EQUAL(try_spawn(rig, &rig_echo, plain, good), -EEXIST);
}

RECEIVE(tell_arguments)
{
	size_t size;
	const void *arguments = brant_arguments(ctx, &size);

	brant_reply(ctx, BRANT_JSON, arguments, size);
}

RIG_TEST(routees_get_the_spawns_arguments_and_dispatcher)
{
	static const brant_actor_type type = { .receive = tell_arguments };
	const brant_msg *reply;

	REQUIRE(try_spawn(rig, &type,
			  (brant_spawn_options){ .arguments = "given",
						 .arguments_size = 6,
						 .dispatcher = BRANT_BLOCKING },
			  (brant_router){ .routing = BRANT_RANDOM, .size = 2 }) == 0);
	reply = ask(rig, (brant_letter){ .path = "/user/pool", BRANT_BODY(go) });
	CHECK_TEXT(brant_msg_data(reply), "given");
	CU_ASSERT(place_worker(reply->sender.place) >= brant_system_lcores(rig->system));
}

RIG_TEST(routees_are_spread_over_the_workers)
{
	round_robin(rig, 2);
	CHECK_EQUAL(crew.hands[0].place != crew.hands[1].place,
		    brant_system_lcores(rig->system) > 1);
}

TEST(the_config_makes_routers_and_places_their_routees)
{
	static const char *const paths[] = { "/user/pool" };
	static const struct deployment deployments[] = {
		{ .path = "/user/pool", .router = { .routing = BRANT_ROUND_ROBIN, .size = 2 } },
		{ .path = "/user/pool/*-2",
		  .dispatcher = BRANT_PINNED,
		  .router = { .routing = BRANT_RANDOM, .size = 5 } },
		{ .path = "/user/hand-9",
		  .router = { .routing = BRANT_RANDOM, .paths = paths, .path_count = 1 } },
	};
	struct rig rig;

	rig_open(&rig, (struct system_config){
			       .lcores = 1, .deployments = deployments, .deployment_count = 3 });
	round_robin(&rig, 7);
	CHECK_EQUAL(rig_actors(&rig), 3);
	CU_ASSERT(place_worker(crew.hands[0].place) == 0 && place_worker(crew.hands[1].place) > 0);
	CHECK_EQUAL(
		ask_who(&rig, (brant_letter){ .to = crew_hire(&rig, &crew, 8), BRANT_BODY(go) }),
		0);
	rig_close(&rig);
}

TEST(the_largest_pools_start_and_cannot_grow)
{
	for (unsigned is_hashed = 0; is_hashed < 2; is_hashed++) {
		unsigned size = is_hashed ? BRANT_HASHED_ROUTEES_MAX : BRANT_ROUTEES_MAX;
		brant_routing routing = is_hashed ? BRANT_CONSISTENT_HASHING : BRANT_RANDOM;
		brant_ref pool;
		struct rig rig;

		rig_open(&rig, (struct system_config){ .lcores = 2 });
		pool = fresh_pool(&rig, (brant_spawn_options){ 0 },
				  (brant_router){ .routing = routing, .size = size });
		ask_who(&rig, (brant_letter){ .to = pool, BRANT_BODY(go) });
		CHECK_EQUAL(failure_of_ask(&rig, (brant_letter){ .to = pool,
								 BRANT_BODY(brant_adjust_pool,
									    INT32_MAX) }),
			    BRANT_REASON_UNHANDLED);
		CHECK_EQUAL(failure_of_ask(&rig, WITH_PATH(pool, brant_add_routee, "/user/a")),
			    BRANT_REASON_UNHANDLED);
		CHECK_EQUAL(routee_count(&rig, pool), size);
		rig_close(&rig);
	}
}

RIG_TEST(a_broadcast_message_is_unwrapped_for_every_routee)
{
	static const char large[3000];
	brant_ref pool = round_robin(rig, 3);

	CHECK_TEXT(type_by_id(system_types(rig->system), 0x20)->name, "brant_broadcast");
	brant_send(rig->ctx, &(brant_letter){ .to = pool,
					      BRANT_BODY(brant_broadcast, .type = BRANT_JSON),
					      .tail = large,
					      .tail_size = sizeof(large) });
	rig_settle(rig);
	for (unsigned i = 0; i < 3; i++) {
		CHECK_EQUAL(crew.hands[i].bytes, sizeof(large));
		CHECK_EQUAL(crew.hands[i].last_type, BRANT_JSON);
	}
	BRANT_TELL(rig->ctx, pool, brant_broadcast, .type = BRANT_ID(brant_poison_pill));
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 0);
}

RIG_TEST(a_group_gains_and_loses_routees_and_outlives_them)
{
	static const char listed[] = "\n/user/hand-2\n";
	brant_ref group = spawn_group(rig, (brant_router){ .routing = BRANT_ROUND_ROBIN });
	brant_letter question = { .to = group, BRANT_BODY(go) };
	brant_ref first = crew_hire(rig, &crew, 0);
	const struct brant_routee_paths *paths;
	const brant_msg *reply;

	crew_hire(rig, &crew, 1);
	CHECK_EQUAL(failure_of_ask(rig, question), BRANT_REASON_NO_ROUTEES);
	for (unsigned i = 0; i < 2; i++) {
		BRANT_TELL(rig->ctx, group, brant_add_routee, first);
		reply = ask(rig, WITH_PATH(group, brant_add_routee, "/user/hand-2"));
		CHECK_EQUAL(BRANT_AS(reply, brant_routees)->count, 2);
	}
	reply = ask(rig, (brant_letter){ .to = group, BRANT_BODY(brant_get_routee_paths) });
	REQUIRE(BRANT_TAIL_COUNT(reply, brant_routee_paths) == strlen(listed));
	paths = BRANT_AS(reply, brant_routee_paths);
	CU_ASSERT(paths && memcmp(paths->paths, listed, strlen(listed)) == 0);
	CHECK_EQUAL(ask_who(rig, question), 0);
	CHECK_EQUAL(ask_who(rig, question), 1);
	brant_stop(rig->ctx, first);
	rig_settle(rig);
	CHECK_EQUAL(ask_who(rig, question), 1);
	ask(rig, WITH_PATH(group, brant_remove_routee, "/user/hand-2"));
	CHECK_EQUAL(failure_of_ask(rig, question), BRANT_REASON_NO_ROUTEES);
	CHECK_EQUAL(rig_actors(rig), 2);
}

/* Ask as brantctl does: by the type's name, with JSON both ways. */
static void check_json_ask(struct rig *rig, const char *name, const char *json, const char *part)
{
	const brant_message_type *type = type_by_name(system_types(rig->system), name);
	const brant_msg *reply;
	brant_error error;
	void *payload;
	size_t size;
	char *text;

	REQUIRE(type && payload_from_json(type, json, strlen(json), &payload, &size, &error) == 0);
	reply = ask(rig, (brant_letter){ .path = "/user/pool",
					 .type = type->id,
					 .data = payload,
					 .size = size });
	free(payload);
	type = type_by_id(system_types(rig->system), reply->type);
	REQUIRE(type && payload_to_json(type, brant_msg_data(reply), reply->size, &text, &size,
					&error) == 0);
	CHECK_TEXT(strstr(text, part) ? part : text, part);
	free(text);
}

RIG_TEST(management_messages_have_a_json_form)
{
	round_robin(rig, 1);
	check_json_ask(rig, "brant_adjust_pool", "{\"change\":1}", "\"count\":2");
	check_json_ask(rig, "brant_add_routee", "{\"path\":\"/user/a\"}", "\"count\":3");
	check_json_ask(rig, "brant_remove_routee", "{\"path\":\"/user/a\"}", "\"count\":2");
	check_json_ask(rig, "brant_get_routees", "{}", "\"refs\":[");
	check_json_ask(rig, "brant_get_routee_paths", "{}", "/user/pool/routee-2\\n");
	check_json_ask(rig, "brant_broadcast", "{\"type\":258}", "/user/pool/routee-");
}

RIG_TEST(bad_management_messages_are_dead_letters)
{
	brant_ref pool = round_robin(rig, 1);
	brant_ref group = spawn_group(rig, (brant_router){ .routing = BRANT_RANDOM });
	static const uint32_t types[] = { BRANT_ID(brant_broadcast), BRANT_ID(brant_add_routee),
					  BRANT_ID(brant_remove_routee),
					  BRANT_ID(brant_adjust_pool) };

	for (size_t i = 0; i < ARRAY_COUNT(types); i++)
		CHECK_EQUAL(failure_of_ask(rig, (brant_letter){ .to = pool, .type = types[i] }),
			    BRANT_REASON_UNHANDLED);
	CHECK_EQUAL(failure_of_ask(rig, WITH_PATH(pool, brant_add_routee, "")),
		    BRANT_REASON_BAD_PATH);
	CHECK_EQUAL(failure_of_ask(rig, WITH_PATH(pool, brant_add_routee, "/user/*")),
		    BRANT_REASON_BAD_PATH);
	CHECK_EQUAL(failure_of_ask(rig, WITH_PATH(pool, brant_add_routee, "/user/pool")),
		    BRANT_REASON_NOT_PERMITTED);
	CHECK_EQUAL(failure_of_ask(rig,
				   (brant_letter){ .to = group, BRANT_BODY(brant_adjust_pool, 1) }),
		    BRANT_REASON_UNHANDLED);
	/* Only a real death notice removes a routee. */
	BRANT_TELL(rig->ctx, pool, brant_terminated, .actor = routee_at(rig, pool, 0));
	CHECK_EQUAL(routee_count(rig, pool), 1);
}

static brant_ref on_another_node(brant_ref ref)
{
	return (brant_ref){ place_make(place_incarnation(ref.place) ^ 1, 0), ref.cell };
}

RIG_TEST(a_group_sends_toward_other_nodes)
{
	static const char *const paths[] = { "brant://far/user/a" };
	brant_ref far = on_another_node(round_robin(rig, 1));
	brant_ref group = spawn_group(rig, (brant_router){ .routing = BRANT_SMALLEST_MAILBOX,
							   .paths = paths,
							   .path_count = 1,
							   .refs = &far,
							   .ref_count = 1 });

	send_numbers(rig, group, 4);
	rig_settle(rig);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_UNKNOWN_NODE), 4);
}

RIG_TEST(a_pool_stops_with_its_last_routee)
{
	brant_ref pool = round_robin(rig, 2);

	brant_stop(rig->ctx, routee_at(rig, pool, 0));
	rig_settle(rig);
	send_numbers(rig, pool, 4);
	rig_settle(rig);
	CHECK_EQUAL(crew.hands[1].handled, 4);
	brant_stop(rig->ctx, routee_at(rig, pool, 0));
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 0);
}

RIG_TEST(a_failure_restarts_only_that_routee)
{
	brant_ref pool = round_robin(rig, 2);

	BRANT_TELL(rig->ctx, pool, stumble);
	send_numbers(rig, pool, 10);
	rig_settle(rig);
	CHECK_EQUAL(crew.hands[0].starts, 2);
	CHECK_EQUAL(crew.hands[1].starts, 1);
	CHECK_EQUAL(crew_handled(&crew), 10);
}

static brant_directive always_restart(brant_ctx *ctx, void *state, const brant_failure *failure)
{
	(void)ctx, (void)state, (void)failure;
	return BRANT_RESTART;
}

RIG_TEST(the_routers_supervision_is_the_routees)
{
	static const brant_supervision together = { .all_for_one = true };
	brant_ref pool = fresh_pool(
		rig, (brant_spawn_options){ 0 },
		(brant_router){ .routing = BRANT_RANDOM, .size = 2, .supervision = &together });

	BRANT_TELL(rig->ctx, pool, stumble);
	rig_settle(rig);
	CHECK_EQUAL(crew.hands[0].starts, 2);
	CHECK_EQUAL(crew.hands[1].starts, 2);
}

TEST(a_configured_router_keeps_the_supervision_that_the_code_gave)
{
	static const brant_supervision together = { .all_for_one = true };
	static const struct deployment deployment = {
		.path = "/user/pool", .router = { .routing = BRANT_ROUND_ROBIN, .size = 3 }
	};
	struct rig rig;
	brant_ref pool;

	rig_open(&rig, (struct system_config){ .deployments = &deployment, .deployment_count = 1 });
	pool = fresh_pool(
		&rig, (brant_spawn_options){ 0 },
		(brant_router){ .routing = BRANT_RANDOM, .size = 2, .supervision = &together });
	BRANT_TELL(rig.ctx, pool, stumble);
	rig_settle(&rig);
	CHECK_EQUAL(crew.hands[2].starts, 2);
	rig_close(&rig);
}

RIG_TEST(a_restarted_router_keeps_its_routees_and_their_mail)
{
	static const brant_supervision restarts = { .decide = always_restart };
	brant_ref pool = fresh_pool(rig, (brant_spawn_options){ .supervision = &restarts },
				    (brant_router){ .routing = BRANT_SMALLEST_MAILBOX, .size = 2 });

	BRANT_TELL(rig->ctx, pool, brant_adjust_pool, 1);
	BRANT_TELL(rig->ctx, pool, collapse);
	send_numbers(rig, pool, 100);
	rig_settle(rig);
	BRANT_TELL(rig->ctx, pool, brant_kill);
	send_numbers(rig, pool, 100);
	rig_settle(rig);
	CHECK_EQUAL(routee_count(rig, pool), 3);
	CHECK_EQUAL(crew_handled(&crew), 200);
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQUAL(crew.hands[i].starts, 3);
	brant_stop(rig->ctx, routee_at(rig, pool, 0));
	rig_settle(rig);
	CHECK_EQUAL(routee_count(rig, pool), 2);
}

/* Two routees that are paused, with their bounded mailboxes full. */
static brant_ref backed_up_pool(struct rig *rig)
{
	brant_ref pool = fresh_pool(
		rig,
		(brant_spawn_options){ .mailbox = BRANT_MAILBOX_BOUNDED, .mailbox_capacity = 50 },
		(brant_router){
			.routing = BRANT_ROUND_ROBIN, .size = 2, .supervision = &crew_pause });

	BRANT_TELL(rig->ctx, pool, brant_broadcast, .type = BRANT_ID(stumble));
	AWAIT(rig, crew.hands[0].stops && crew.hands[1].stops);
	send_numbers(rig, pool, 100);
	return pool;
}

RIG_TEST(shrinking_loses_no_message)
{
	brant_ref pool = backed_up_pool(rig);

	BRANT_TELL(rig->ctx, pool, brant_adjust_pool, -1);
	CHECK_EQUAL(routee_count(rig, pool), 1);
	AWAIT(rig, rig_actors(rig) == 2 && crew_handled(&crew) == 100);
	rig_settle(rig);
	BRANT_TELL(rig->ctx, pool, brant_adjust_pool, 2);
	ask(rig, WITH_PATH(pool, brant_remove_routee, "/user/pool/routee-1"));
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 3);
	CHECK_EQUAL(crew.hands[2].starts, 1);
	BRANT_TELL(rig->ctx, pool, brant_adjust_pool, INT32_MIN);
	rig_settle(rig);
	CHECK_EQUAL(rig_actors(rig), 0);
}

RIG_TEST(a_poison_pill_stops_a_pool_after_the_earlier_messages)
{
	brant_ref pool = backed_up_pool(rig);

	BRANT_TELL(rig->ctx, pool, brant_poison_pill);
	send_numbers(rig, pool, 5);
	AWAIT(rig, rig_actors(rig) == 0);
	CHECK_EQUAL(crew_handled(&crew), 100);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), 5);
}

RIG_TEST(a_poison_pill_stops_a_group_but_not_its_routees)
{
	brant_ref pool = round_robin(rig, 1);
	brant_ref group = spawn_group(
		rig, (brant_router){ .routing = BRANT_RANDOM, .refs = &pool, .ref_count = 1 });

	send_numbers(rig, group, 100);
	CHECK_EQUAL(brant_stop_gracefully(
			    rig->ctx, &(brant_letter){ .to = group, .timeout_ns = PATIENCE_NS }),
		    0);
	rig_settle(rig);
	CHECK_EQUAL(crew_handled(&crew), 100);
	CHECK_EQUAL(rig_actors(rig), 2);
}

TEST(a_system_that_is_destroyed_frees_its_running_routers)
{
	struct rig rig;
	brant_ref pool;

	rig_open(&rig, (struct system_config){ .lcores = 2 });
	pool = fresh_pool(&rig, (brant_spawn_options){ 0 },
			  (brant_router){ .routing = BRANT_TAIL_CHOPPING, .size_max = 2 });
	send_numbers(&rig, pool, 10);
	rig_settle(&rig);
	CHECK_EQUAL(crew_handled(&crew), 10);
	brant_detach(rig.ctx);
	REQUIRE(system_halt(rig.system) == 0);
	system_destroy(rig.system);
}
