#include "tests/actors/streams/stand.h"

STREAM_TEST(a_tick_with_no_demand_gives_way_to_the_next)
{
	run_into_basin(brant_source_tick(graph, BRANT_MS(50), BRANT_MS(100)), 2);
	pass(BRANT_MS(575));
	allow(2);
	pass(BRANT_MS(100));
	CHECK_TEXT(basin.story, "0 1 5 6");
	CHECK_TEXT(basin.times_ms, "50 150 575 650");
}

static int count_members(brant_stage *stage, void *items, const void *element, void *result)
{
	const brant_item *group = element;
	uint64_t *count = result;
	brant_item member;

	(void)stage;
	*count = *(bool *)items ? 0 : group->size / NUMBERS;
	for (size_t cursor = 0; *(bool *)items && brant_group_next(group, &cursor, &member);)
		++*count;
	return 0;
}

static brant_flow group_sizes(brant_flow flow, bool items)
{
	return brant_flow_map(brant_flow_grouped_within(flow, 3, BRANT_MS(100)), count_members,
			      .size = NUMBERS, .state = &items, .state_size = sizeof(items));
}

STREAM_TEST(a_group_goes_when_it_is_full_or_old_or_the_last)
{
	run_into_basin(group_sizes(SPRING(8, .has_items = items), items), ALL);
	CHECK_TEXT(basin.story, "3 3 2");
	CHECK_ENDED(0);

	run_into_basin(group_sizes(SPRING(7, .stays_open = true, .has_items = items), items), ALL);
	CHECK_EQUAL(spring.confirmed, 6);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.story, "3 3 1");
	CHECK_TEXT(basin.times_ms, "0 0 100");
	CHECK_EQUAL(spring.confirmed, 7);
}

STREAM_TEST(the_time_of_a_group_runs_from_its_first_element)
{
	run_into_basin(group_sizes(brant_source_tick(graph, BRANT_MS(10), BRANT_MS(70)), false), 2);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.story, "2 2");
	CHECK_TEXT(basin.times_ms, "110 250");
}

STREAM_TEST(a_throttle_saves_up_one_burst_and_no_more)
{
	run_into_basin(brant_flow_throttle(SPRING(9, .has_items = items), 10, .burst = 3), 5);
	CHECK_EQUAL(spring.confirmed, 3);
	pass(BRANT_SECONDS(5));
	allow(ALL);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.times_ms, "0 0 0 100 200 5000 5000 5000 5100");
	CHECK_ENDED(0);
}

static uint64_t own_value(void *calls, const void *element)
{
	++*(unsigned *)calls;
	return value_of(element, false);
}

STREAM_TEST(an_element_that_costs_more_than_the_burst_waits_for_the_rest)
{
	unsigned calls = 0;

	run_into_basin(brant_flow_throttle(SPRING(4), 1, .per_ns = BRANT_MS(10), .burst = 2,
					   .cost = own_value, .context = &calls),
		       ALL);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.times_ms, "0 10 40 80");
	CHECK_EQUAL(calls, 4);
}

TEST(a_throttle_neither_rounds_its_rate_nor_overflows)
{
	begin(0);
	run_into_basin(brant_flow_throttle(SPRING(1000), UINT64_MAX, .per_ns = UINT64_MAX,
					   .burst = UINT64_MAX),
		       ALL);
	CHECK_ENDED(0);
	run_into_basin(brant_flow_throttle(SPRING(ALL), 3001, .per_ns = BRANT_SECONDS(7)), ALL);
	pass(BRANT_SECONDS(7) + BRANT_MS(1));
	CHECK_EQUAL(basin.count, 3001 + 4);
	finish();
}

STREAM_TEST(timed_stages_refuse_bad_options)
{
	brant_sink_ignore(brant_source_tick(graph, 1, 0));
	REFUSED(-EINVAL, "needs a period");
	brant_sink_ignore(brant_flow_grouped_within(SPRING(1), items, !items));
	REFUSED(-EINVAL, "needs a time, and a count");
	brant_sink_ignore(brant_flow_throttle(SPRING(1), 0));
	REFUSED(-EINVAL, "needs a rate");
}
