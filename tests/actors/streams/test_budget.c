/* Streams at the memory budget. */
#include "tests/actors/streams/stand.h"
#include "tests/support/budget.h"

static int inflate(brant_stage *stage, void *state, const void *element, void *result)
{
	void *bytes = brant_stage_item(stage, result, 0, KIB(100));

	(void)state;
	if (bytes)
		memcpy(memset(bytes, 0, KIB(100)), element, NUMBERS);
	return 0;
}

static brant_flow inflated(uint64_t count)
{
	return brant_flow_map(SPRING(count), inflate, .size = BRANT_ITEMS);
}

TEST(a_stream_fails_at_the_budget_and_gives_its_memory_back)
{
	begin_with((brant_kit_options){ .workers = 2, .budget_bytes = MIB(8) });
	run_into_basin(brant_flow_grouped(inflated(1000), 1000), ALL);
	CHECK_ENDED(-ENOBUFS);
	CHECK_HAS(outcome.text, "no room");
	CU_ASSERT(used_bytes(brant_system_of(outside)) < MIB(1));
	brant_sink_ignore(brant_flow_ask(SPRING(1), .path = "/user/a", .type = 1));
	brant_graph_copy(graph, NULL, MIB(8));
	REFUSED(-ENOBUFS, "memory budget");
	finish();
}

static size_t spend_budget(brant_buffer **buffers, size_t most)
{
	size_t count = 0;

	for (size_t size = MIB(1); size >= 16; size /= 16)
		while (count < most && (buffers[count] = brant_buffer_create(outside, size)))
			count++;
	return count;
}

TEST(a_boundary_waits_out_a_spent_budget)
{
	brant_buffer *buffers[512];
	size_t count;

	begin_with((brant_kit_options){ .workers = 2, .budget_bytes = MIB(8) });
	run_into_basin(brant_flow_boundary(SPRING(100000), NULL), 10);
	count = spend_budget(buffers, ARRAY_COUNT(buffers));
	CU_ASSERT(!brant_graph_create(outside));
	allow(ALL);
	pass(BRANT_MS(100));
	while (count)
		brant_buffer_release(outside, buffers[--count]);
	pass(BRANT_MS(100));
	CU_ASSERT(basin.count == spring.count && !basin.has_gaps);
	CHECK_ENDED(0);
	finish();
}

TEST(a_run_that_waits_returns_only_when_every_stage_has_stopped)
{
	for (size_t spare = 0; spare < 512; spare += 64) {
		brant_buffer *buffers[512];
		brant_buffer *room;
		size_t count;
		int rc;

		begin_with((brant_kit_options){ .budget_bytes = MIB(8) });
		basin = (struct basin){ .allowed = ALL };
		sink_basin(brant_flow_boundary(SPRING(0), NULL), &basin);
		room = brant_buffer_create(outside, spare);
		count = spend_budget(buffers, ARRAY_COUNT(buffers));
		brant_buffer_release(outside, room);
		rc = brant_graph_run(graph, &(brant_run_options){ .waits = true }, &why);
		graph = NULL;
		CU_ASSERT(rc == 0 || rc == -ENOBUFS);
		CU_ASSERT(spring.has_stopped && basin.has_stopped);
		while (count)
			brant_buffer_release(outside, buffers[--count]);
		finish();
	}
}

static int large_request(brant_stage *stage, void *state, const void *element, void *result)
{
	static const uint64_t bulk[KIB(16)];

	(void)stage, (void)state, (void)element;
	*(brant_item *)result = (brant_item){ bulk, sizeof(bulk), .type = BRANT_ID(go) };
	return 0;
}

TEST(an_ask_waits_out_a_spent_budget_until_its_timeout)
{
	for (uint64_t spent_ms = 100; spent_ms <= 1100; spent_ms += 1000) {
		brant_buffer *buffers[512];
		brant_flow flow;
		size_t count;

		begin_with((brant_kit_options){ .budget_bytes = MIB(8) });
		OK(brant_spawn(outside, &rig_echo, &(brant_spawn_options){ .name = "echo" }, NULL));
		flow = brant_flow_ask(brant_source_tick(graph, BRANT_MS(1), BRANT_SECONDS(9)),
				      .path = "/user/echo", .request = large_request,
				      .timeout_ns = BRANT_SECONDS(1));
		run_into_basin(brant_flow_take(flow, 1), ALL);
		count = spend_budget(buffers, ARRAY_COUNT(buffers));
		pass(BRANT_MS(spent_ms));
		CHECK_EQUAL(basin.count, 0);
		while (count)
			brant_buffer_release(outside, buffers[--count]);
		pass(BRANT_MS(100));
		CHECK_EQUAL(basin.count, spent_ms == 100);
		CHECK_HAS(outcome.text, spent_ms == 100 ? "" : "over_budget");
		CHECK_ENDED(spent_ms == 100 ? 0 : -ECOMM);
		finish();
	}
}

TEST(a_boundary_runs_ahead_by_about_a_mebibyte_of_large_items)
{
	begin(0);
	run_into_basin(brant_flow_boundary(inflated(100), NULL), 0);
	CU_ASSERT(used_bytes(brant_system_of(outside)) < MIB(2));
	allow(ALL);
	CU_ASSERT(basin.count == 100 && !basin.has_gaps);
	CHECK_ENDED(0);
	finish();
}
