/* What every stream relies on: building, misuse, its actors' life and boundaries. */
#include <brant/topic_streams.h>

#include "actors/life/lifecycle.h"
#include "actors/streams/core.h"
#include "tests/actors/streams/stand.h"

enum misuse {
	EMITS_TOO_MUCH,
	CONSUMES_TOO_MUCH,
	LACKS_INLET,
	LACKS_OUTLET,
	COMMITS_UNRESERVED,
	EMITS_AFTER_CLOSING,
	RESERVES,
	MISUSE_COUNT
};

static void misuse_step(brant_stage *stage, void *state)
{
	static const brant_item zeros[4];

	if (!brant_stage_demand(stage, 0))
		return;
	switch (*(enum misuse *)state) {
	case EMITS_AFTER_CLOSING:
		brant_stage_close(stage, 1, NULL);
		brant_stage_emit(stage, 1, zeros, 1);
		break;
	case EMITS_TOO_MUCH:
		brant_stage_emit(stage, 0, zeros, brant_stage_demand(stage, 0) + 1);
		break;
	case CONSUMES_TOO_MUCH:
		brant_stage_consume(stage, 0, 1);
		break;
	case LACKS_INLET:
		brant_stage_pull(stage, 1, 1);
		break;
	case LACKS_OUTLET:
		brant_stage_emit(stage, 2, zeros, 1);
		break;
	case COMMITS_UNRESERVED:
		brant_stage_commit(stage, 0, 1);
		break;
	default:
		brant_stage_reserve(stage, 0);
		brant_stage_commit(stage, 0, SIZE_MAX);
	}
}

static const brant_stage_type culprit = { "culprit", sizeof(enum misuse), .step = misuse_step };

STREAM_TEST(a_misuse_fails_the_stage_both_ways)
{
	for (enum misuse misuse = 0; misuse < MISUSE_COUNT; misuse++) {
		brant_flow flow = SPRING(9, .has_items = items);

		flow = brant_graph_add(graph, &culprit,
				       &(brant_stage_options){ &flow, 1, 2, .state = &misuse });
		brant_sink_ignore(brant_flow_outlet(flow, 1));
		run_into_basin(flow, 2);
		CHECK_ENDED(-EINVAL);
		CHECK_HAS(outcome.text, "culprit");
		CHECK_EQUAL(spring.cause, -EINVAL);
		CHECK_EQUAL(basin.count, 0);
	}
}

static void recommit_step(brant_stage *stage, void *state)
{
	uint64_t *room;

	if (!brant_stage_demand(stage, 0))
		return;
	room = (*(unsigned *)state)++ ? NULL : brant_stage_reserve(stage, 0);
	if (room)
		*room = 1;
	brant_stage_commit(stage, 0, 1);
}

TEST(a_reservation_ends_with_its_step)
{
	static const brant_stage_type type = { "culprit", sizeof(unsigned), .step = recommit_step };

	begin(0);
	run_into_basin(brant_graph_add(graph, &type, &(brant_stage_options){ .size = NUMBERS }), 1);
	allow(1);
	CHECK_TEXT(basin.story, "1");
	CHECK_ENDED(-EINVAL);
	finish();
}

STREAM_TEST(the_first_mistake_in_building_is_reported_and_every_stage_is_stopped)
{
	static const brant_stage_type stepless = { .name = "stepless" };
	static const brant_stage_type later = { "later", .step = misuse_step, .reserved[5] = "" };
	brant_graph *other = brant_graph_create(outside);
	brant_flow flow;

	REFUSED(-EINVAL, "no stages");
	flow = SPRING(1);
	brant_sink_ignore(flow);
	brant_sink_ignore(flow);
	brant_flow_throttle(flow, 0);
	REFUSED(-EINVAL, "outlet 0 of spring is used twice");
	CHECK_EQUAL(spring.has_stopped, true);
	brant_sink_ignore(brant_flow_outlet(SPRING(1), 1));
	REFUSED(-EINVAL, "spring has no outlet 1");
	brant_flow_via(SPRING(1), items ? &stepless : NULL, 0, NULL);
	REFUSED(-EINVAL, "needs a name and a step");
	brant_flow_via(SPRING(1), &later, 0, NULL);
	REFUSED(-ENOTSUP, "later has hooks that this Brant lacks");
	brant_flow_via(SPRING(1), &culprit, BRANT_ELEMENT_MAX + 1, NULL);
	REFUSED(-EINVAL, "need a size");
	flow = SPRING(1);
	brant_graph_add(other, &culprit, &(brant_stage_options){ &flow, .input_count = 1 });
	CHECK_EQUAL(brant_graph_run(other, NULL, &why), -EINVAL);
	CHECK_HAS(why.text, "of another graph");
	for (unsigned i = 0; i < BRANT_STAGES_MAX; i++)
		flow = brant_flow_drop(flow, 0);
	REFUSED(-E2BIG, "at most 1024 stages");
	brant_sink_ignore(
		brant_flow_boundary(SPRING(1), &(brant_boundary_options){ .dispatcher = "none" }));
	REFUSED(-ENODEV, "dispatcher none");
	pass(0);
	CHECK_EQUAL(spring.has_stopped, true);
	CHECK_EQUAL(outcome.has_ended, false);
}

static brant_flow build_inner(brant_flow flow, void *context)
{
	(void)context;
	return brant_flow_throttle(brant_flow_boundary(flow, NULL), 100);
}

/* An endless stream with one of each kind of actor. Any graph will do, even none. */
static void build_everything(brant_graph *into)
{
	brant_ref ref;
	brant_queue *queue;
	brant_flow flow;

	spring = (struct spring){ ALL, .has_items = true };
	basin = (struct basin){ .allowed = ALL };
	flow = brant_flow_restart(source_spring(into, &spring), build_inner);
	flow = brant_flow_ask(brant_flow_boundary(flow, NULL), .path = "/user/echo");
	if (into) {
		sink_basin(flow, &basin);
		return;
	}
	brant_sink_topic(brant_flow_grouped_within(flow, 1, 1), "a");
	brant_sink_restart(brant_source_queue(into, &queue, 1), NULL);
	brant_sink_actor(brant_source_actor(into, &ref), BRANT_NOBODY, .window = 1);
	brant_sink_offer(brant_flow_kill_switch(brant_source_feed(into, "a"), NULL), &ref, NULL);
	brant_sink_ref(brant_source_offer(into, &ref, 1, NULL), BRANT_NOBODY, NULL);
	brant_sink_ignore(brant_source_topic(into, "a"));
}

TEST(nothing_before_the_run_needs_checking_for_a_null_graph)
{
	build_everything(NULL);
	CHECK_EQUAL(brant_graph_run(NULL, NULL, &why), -ENOBUFS);
}

enum fate {
	LIVES,
	STOPS,
	FAILS
};

/* With `go` it runs a stream for the sender. A number is a fate, as is its state. */
RECEIVE(parent_receive)
{
	enum fate fate = BRANT_AS(msg, number) ? BRANT_AS(msg, number)->value : *(enum fate *)state;

	if (BRANT_AS(msg, go)) {
		brant_graph *own = brant_graph_create(ctx);

		build_everything(own);
		OK(brant_graph_run(own, &(brant_run_options){ .notify = msg->sender }, &why));
	}
	if (fate == STOPS)
		brant_stop(ctx, brant_self(ctx));
	else if (fate == FAILS)
		brant_fail(ctx, 0, "as told");
}

static bool is_cancellation(const brant_msg *msg, void *argument)
{
	(void)argument;
	return BRANT_AS(msg, brant_stream_ended)->error == -ECANCELED;
}

static void check_end_with_parent(bool keeps_children, enum fate at_once, enum fate later)
{
	static const brant_actor_type types[] = {
		{ "parent", sizeof(enum fate), .receive = parent_receive },
		{ "keeper", sizeof(enum fate), parent_receive, .keeps_children = true },
	};
	brant_probe *probe = new_probe();
	brant_ref parent;

	OK(brant_spawn(outside, &types[keeps_children], &(brant_spawn_options){ .state = &at_once },
		       &parent));
	OK(BRANT_PROBE_TELL(probe, parent, go));
	if (later) {
		pass(BRANT_MS(55));
		CHECK_EQUAL(basin.count, 6);
		OK(BRANT_TELL(outside, parent, number, later));
	}
	OK(BRANT_EXPECT(probe, &why, .type = BRANT_ID(brant_stream_ended),
			.matches = is_cancellation));
	CU_ASSERT(spring.has_stopped && basin.has_stopped);
	OK(brant_expect_nothing(probe, BRANT_SECONDS(1), &why));
}

TEST(a_stream_ends_once_when_its_parent_stops_or_restarts)
{
	for (uint64_t seed = 0; seed < 12; seed++) {
		begin(seed);
		OK(brant_spawn(outside, &rig_echo, &(brant_spawn_options){ .name = "echo" }, NULL));
		for (enum fate fate = STOPS; fate <= FAILS; fate++) {
			check_end_with_parent(seed % 2, fate, LIVES);
			check_end_with_parent(seed % 2, LIVES, fate);
		}
		finish();
	}
}

STREAM_TEST(a_stream_ends_when_any_one_of_its_actors_is_stopped_or_killed)
{
	for (unsigned has_begun = 0; has_begun < 2; has_begun++) {
		basin = (struct basin){ 0 };
		sink_basin(brant_flow_boundary(SPRING(ALL), NULL), &basin);
		OK(try_run());
		if (has_begun)
			pass(0);
		OK(items ? brant_stop(outside, basin.actor)
			 : BRANT_TELL(outside, basin.actor, brant_kill));
		pass(0);
		CHECK_ENDED(-ECANCELED);
		CHECK_EQUAL(spring.has_stopped, true);
	}
}

/* As if a stop from another worker had come ahead of the message that begins the stream. */
RECEIVE(hasty_receive)
{
	brant_graph *own = brant_graph_create(ctx);
	const struct island *island = STAILQ_FIRST(&own->islands);
	brant_flow flow = source_spring(own, &spring);

	sink_basin(BRANT_AS(msg, number)->value ? brant_flow_boundary(flow, NULL) : flow, &basin);
	OK(run_for(own, &outcome));
	actor_stop(host_of(ctx), slot_of(&host_of(ctx)->cells, island->actor.cell));
}

static void check_early_stop(bool has_boundary)
{
	static const brant_actor_type type = { "hasty", .receive = hasty_receive };
	brant_ref parent;

	begin_with((brant_kit_options){ .workers = 1 });
	spring = (struct spring){ .count = ALL };
	basin = (struct basin){ 0 };
	OK(brant_spawn(outside, &type, NULL, &parent));
	OK(BRANT_TELL(outside, parent, number, has_boundary));
	pass(0);
	CHECK_ENDED(-ECANCELED);
	CU_ASSERT(spring.has_stopped && basin.has_stopped);
	finish();
}

TEST(a_stream_ends_when_the_actor_of_its_fused_stages_stops_before_it_began)
{
	check_early_stop(false);
	check_early_stop(true);
}

STREAM_TEST(a_boundary_runs_ahead_by_its_window_and_passes_ends_both_ways)
{
	brant_boundary_options options = { .window = 5 };

	run_into_basin(brant_flow_boundary(SPRING(20, .error = -EIO, .has_items = items), &options),
		       0);
	CHECK_EQUAL(spring.emitted, 5);
	allow(7);
	CU_ASSERT(spring.emitted <= 12);
	CHECK_EQUAL(spring.confirmed, 7);
	allow(ALL);
	CU_ASSERT(basin.count == 20 && !basin.has_gaps);
	CHECK_ENDED(-EIO);

	run_into_basin(
		brant_flow_take(brant_flow_boundary(SPRING(ALL, .has_items = items), NULL), 3),
		ALL);
	CHECK_EQUAL(spring.confirmed, 3);
	CHECK_ENDED(0);
}

STREAM_TEST(a_lost_output_that_stops_confirmation_is_logged)
{
	brant_flow outputs[2];

	brant_flow_balance(SPRING(9999, .has_items = items), outputs, 2);
	brant_sink_ignore(brant_flow_take(brant_flow_buffer(outputs[0], 4, 0), 1));
	run_into_basin(outputs[1], ALL);
	CHECK_ENDED(0);
	CU_ASSERT(spring.confirmed < spring.count);
	OK(brant_kit_expect_log(kit, "output 0 of balance was cancelled", &why));
}
