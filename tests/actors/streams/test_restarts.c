#include "tests/actors/streams/stand.h"

static struct plan {
	bool items;
	bool has_boundary;
	struct spring spring; /* For each attempt. */
	uint64_t bad_value;
	unsigned failures; /* At that value. */
	unsigned attempts;
	char seen[256];
} plan;

static brant_flow build_source(brant_graph *inner, void *context)
{
	brant_flow flow;

	CHECK_EQUAL(context == &plan, true);
	plan.attempts++;
	spring = plan.spring;
	flow = source_spring(inner, &spring);
	return plan.has_boundary ? brant_flow_boundary(flow, NULL) : flow;
}

#define SOURCE(...)                                                 \
	brant_source_restart(graph, build_source, .context = &plan, \
			     .size = plan.spring.has_items ? BRANT_ITEMS : NUMBERS, __VA_ARGS__)

static int stumble(brant_stage *stage, void *state, const void *element)
{
	uint64_t value = value_of(element, plan.items);

	(void)state;
	note(plan.seen, value);
	if (value != plan.bad_value || !plan.failures)
		return 1;
	plan.failures--;
	return brant_stage_fail(stage, -EIO, "it stumbled");
}

static brant_flow build_flow(brant_flow flow, void *context)
{
	(void)context;
	plan.attempts++;
	return brant_flow_filter(plan.has_boundary ? brant_flow_boundary(flow, NULL) : flow,
				 stumble);
}

static void build_sink(brant_flow flow, void *context)
{
	brant_sink_ignore(build_flow(flow, context));
}

STREAM_TEST(a_source_restarts_with_backoff_until_its_limit)
{
	plan = (struct plan){ .spring = { .count = 1, .error = -EIO, .has_items = items },
			      .has_boundary = items };
	run_into_basin(SOURCE(.backoff_max_ns = BRANT_MS(300), .max_restarts = 4), ALL);
	pass(BRANT_SECONDS(5));
	CHECK_TEXT(basin.times_ms, "0 100 300 600 900");
	CHECK_ENDED(-EIO);
	CHECK_TEXT(outcome.text, "the spring is dry");
	OK(brant_kit_expect_log(kit, "restarts in 0.200 s: the spring is dry", &why));
}

STREAM_TEST(a_long_attempt_starts_the_backoff_and_the_limit_over)
{
	plan = (struct plan){ .spring = { .count = 1, .error = -EIO } };
	run_into_basin(SOURCE(.backoff_reset_ns = BRANT_SECONDS(1), .max_restarts = 2), 2);
	pass(BRANT_SECONDS(2));
	allow(ALL);
	pass(BRANT_SECONDS(2));
	CHECK_TEXT(basin.times_ms, "0 100 2000 2100 2300");
	CHECK_ENDED(-EIO);
}

STREAM_TEST(jitter_lengthens_a_wait_within_its_share)
{
	plan = (struct plan){ .spring = { .count = 1, .error = -EIO } };
	run_into_basin(SOURCE(.backoff_max_ns = BRANT_MS(100), .jitter = 0.5), ALL);
	pass(BRANT_SECONDS(10));
	CU_ASSERT(basin.count > 70 && basin.count < 92);
}

STREAM_TEST(completion_restarts_a_source_only_if_asked_and_cancellation_never)
{
	plan = (struct plan){ .spring = { 2, .has_items = items } };
	run_into_basin(SOURCE(), ALL);
	CHECK_TEXT(basin.story, "1 2");
	CHECK_ENDED(0);
	for (uint64_t count = 5; count <= 6; count++) {
		plan.attempts = 0;
		run_into_basin(brant_flow_take(SOURCE(.restarts_on_completion = true), count), ALL);
		pass(BRANT_SECONDS(9));
		CHECK_TEXT(basin.story, count == 5 ? "1 2 1 2 1" : "1 2 1 2 1 2");
		CHECK_EQUAL(plan.attempts, 3);
		CHECK_EQUAL(spring.confirmed, count - 4);
		CHECK_ENDED(0);
	}
}

STREAM_TEST(an_inner_source_hears_what_is_confirmed_outside)
{
	plan = (struct plan){ .spring = { 5, .has_items = items }, .has_boundary = !items };
	basin = (struct basin){ .allowed = ALL, .held = 2 };
	sink_basin(SOURCE(), &basin);
	run();
	CHECK_EQUAL(basin.count, 5);
	CU_ASSERT(spring.confirmed <= 3 && !spring.has_stopped);
	basin.held = 0;
	allow(0);
	CHECK_EQUAL(spring.confirmed, 5);
	CHECK_ENDED(0);
}

STREAM_TEST(a_flow_gives_the_next_attempt_what_was_not_confirmed)
{
	plan = (struct plan){ items, .bad_value = 3, .failures = 2 };
	run_into_basin(brant_flow_restart(SPRING(5, .has_items = items), build_flow), ALL);
	CHECK_EQUAL(spring.confirmed, 2);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(plan.seen, "1 2 3 3 3 4 5");
	CHECK_TEXT(basin.story, "1 2 3 4 5");
	CHECK_TEXT(basin.times_ms, "0 0 300 300 300");
	CHECK_EQUAL(spring.confirmed, 5);
	CHECK_ENDED(0);
}

STREAM_TEST(a_sink_loses_nothing_through_a_small_window_and_a_boundary)
{
	plan = (struct plan){ items, .has_boundary = true, .bad_value = 7, .failures = 1 };
	brant_sink_restart(SPRING(12, .has_items = items), build_sink, .window = 3);
	run();
	CU_ASSERT(spring.confirmed <= 6 && spring.emitted <= 9);
	pass(BRANT_SECONDS(1));
	CHECK_HAS(plan.seen, "7 8 9 10 11 12");
	CHECK_EQUAL(spring.confirmed, 12);
	CHECK_ENDED(0);
}

STREAM_TEST(a_flow_that_drops_says_how_many)
{
	plan = (struct plan){ items, .bad_value = 3, .failures = 9 };
	run_into_basin(brant_flow_restart(SPRING(6, .has_items = items), build_flow, .drops = true),
		       4);
	OK(brant_kit_expect_log(kit, "drops 2 unconfirmed elements", &why));
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.story, "1 2 5 6");
	CHECK_EQUAL(spring.confirmed, 6);
	CHECK_ENDED(0);
}

static brant_flow build_groups(brant_flow flow, void *context)
{
	(void)context;
	return brant_flow_grouped(flow, 5);
}

STREAM_TEST(a_window_that_inner_stages_never_free_is_logged_once)
{
	static const char words[] = "confirmed none of its window of 4";

	run_into_basin(brant_flow_restart(SPRING(9, .has_items = items), build_groups,
					  .size = BRANT_ITEMS, .window = 4),
		       ALL);
	pass(BRANT_SECONDS(9));
	CU_ASSERT(!strstr(brant_kit_log(kit), words));
	pass(BRANT_SECONDS(60));
	allow(0);
	REQUIRE(strstr(brant_kit_log(kit), words));
	CU_ASSERT(!strstr(strstr(brant_kit_log(kit), words) + 1, words));
	OK(brant_kit_expect_log(kit, words, &why));
}

STREAM_TEST(an_inner_failure_that_meets_a_cancellation_goes_no_further)
{
	plan = (struct plan){ items, .has_boundary = items, .bad_value = 3, .failures = 9 };
	run_into_basin(brant_flow_take(
			       brant_flow_buffer(brant_flow_restart(SPRING(ALL, .has_items = items),
								    build_flow),
						 1, 0),
			       1),
		       ALL);
	pass(BRANT_SECONDS(1));
	CHECK_ENDED(0);
	CHECK_EQUAL(spring.cause, 0);
}

STREAM_TEST(what_a_last_attempt_failed_on_is_not_confirmed)
{
	plan = (struct plan){ items, .bad_value = 3, .failures = 9 };
	brant_sink_restart(SPRING(5, .has_items = items), build_sink, .max_restarts = 1);
	run();
	pass(BRANT_SECONDS(1));
	CHECK_EQUAL(spring.confirmed, 2);
	CHECK_EQUAL(spring.cause, -EIO);
	CHECK_ENDED(-EIO);
}

STREAM_TEST(a_failure_from_upstream_is_no_cause_for_a_restart)
{
	plan = (struct plan){ .items = items };
	run_into_basin(
		brant_flow_restart(SPRING(2, .error = -EDOM, .has_items = items), build_flow), ALL);
	CHECK_TEXT(basin.story, "1 2");
	CHECK_EQUAL(plan.attempts, 1);
	CHECK_ENDED(-EDOM);
}

static brant_flow build_apart(brant_flow flow, void *context)
{
	build_sink(flow, context);
	return brant_source_tick(flow.graph, BRANT_SECONDS(9), BRANT_SECONDS(9));
}

STREAM_TEST(inner_stages_that_are_not_joined_restart_together)
{
	plan = (struct plan){ .bad_value = 2, .failures = 1 };
	run_into_basin(brant_flow_restart(SPRING(3), build_apart), ALL);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(plan.seen, "1 2 2 3");
}

STREAM_TEST(restart_refuses_bad_options_and_bad_inner_stages)
{
	plan = (struct plan){ .spring = { .count = 1 } };
	brant_sink_restart(SPRING(1), NULL);
	REFUSED(-EINVAL, "needs a function");
	brant_sink_ignore(SOURCE(.backoff_max_ns = 1));
	REFUSED(-EINVAL, "no shorter than its first");
	brant_sink_ignore(SOURCE(.jitter = items ? -1 : __builtin_nan("")));
	REFUSED(-EINVAL, "jitter of 0 to 1");
	brant_sink_ignore(SOURCE(.drops = true));
	REFUSED(-EINVAL, "no input");
	brant_sink_restart(SPRING(1), build_sink, .window = 65537);
	REFUSED(-EINVAL, "at most 65536");
	brant_sink_ignore(brant_source_restart(graph, build_source));
	REFUSED(-EINVAL, "need a size");
	run_into_basin(brant_source_restart(graph, build_source, .context = &plan, .size = 16),
		       ALL);
	CHECK_ENDED(-EINVAL);
	CHECK_HAS(outcome.text, "a flow of the restart's size");
	CHECK_EQUAL(spring.has_stopped, true);
}

STREAM_TEST(a_kill_switch_ends_its_streams_and_those_that_come_later)
{
	brant_kill_switch *kill_switch = brant_kill_switch_create(outside);
	int expected = items ? -EDOM : 0;
	struct outcome outcomes[3];
	struct spring springs[3];

	for (unsigned i = 0; i < 3; i++) {
		brant_graph *own = brant_graph_create(outside);

		if (i == 2)
			OK(items ? brant_kill_switch_abort(outside, kill_switch, -EDOM, "code %d",
							   9)
				 : brant_kill_switch_shut_down(outside, kill_switch));
		springs[i] = (struct spring){ 4, .stays_open = true, .has_items = items };
		brant_sink_ignore(
			brant_flow_kill_switch(source_spring(own, &springs[i]), kill_switch));
		OK(run_for(own, &outcomes[i]));
		pass(0);
		CHECK_EQUAL(outcomes[i].has_ended, i == 2);
	}
	CHECK_EQUAL(brant_kill_switch_abort(outside, kill_switch, -EIO, "late"), -EALREADY);
	brant_sink_ignore(brant_flow_kill_switch(SPRING(1), NULL));
	REFUSED(-EINVAL, "the kill switch is NULL");
	brant_flow_kill_switch(SPRING(1), kill_switch);
	brant_kill_switch_release(outside, kill_switch);
	for (unsigned i = 0; i < 3; i++) {
		CHECK_EQUAL(outcomes[i].has_ended, true);
		CHECK_TEXT(outcomes[i].text, items ? "code 9" : "");
		CHECK_EQUAL(springs[i].cause, expected);
		CHECK_EQUAL(springs[i].confirmed, i == 2 ? 0 : 4);
	}
	CHECK_EQUAL(dead(BRANT_REASON_STALE_REF), 0);
}
