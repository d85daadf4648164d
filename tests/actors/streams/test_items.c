/* Items that are slices of large buffers, or too large themselves. */
#include "actors/host.h"
#include "tests/actors/streams/stand.h"

static size_t item_bytes;
static size_t slice_bytes;

static int make_slice(brant_stage *stage, void *state, const void *element, void *result)
{
	void *bytes = brant_stage_item(stage, result, 0, item_bytes);

	(void)state;
	if (!bytes)
		return -ENOBUFS;
	memcpy(bytes, element, NUMBERS);
	((brant_item *)result)->size = slice_bytes;
	return 0;
}

static brant_flow slices(uint64_t count, size_t bytes, size_t of_bytes)
{
	slice_bytes = bytes;
	item_bytes = of_bytes;
	return brant_flow_map(SPRING(count), make_slice, .size = BRANT_ITEMS);
}

static void check_flat_memory(void)
{
	CU_ASSERT(brant_system_of(outside)->budget.used_bytes < MIB(2));
	allow(ALL);
	pass(BRANT_SECONDS(1));
	CU_ASSERT(basin.count == spring.count && !basin.has_gaps);
	CHECK_ENDED(0);
	finish();
}

TEST(slices_that_wait_between_stages_keep_few_buffers_alive)
{
	begin(0);
	run_into_basin(brant_flow_throttle(slices(300, NUMBERS, KIB(100)), 1000), ALL);
	pass(BRANT_MS(50));
	check_flat_memory();
}

TEST(a_small_slice_that_is_kept_lets_its_buffer_go)
{
	begin(0);
	run_into_basin(brant_flow_buffer(slices(300, NUMBERS, KIB(100)), 300, 0), 0);
	CHECK_EQUAL(spring.emitted, 300);
	check_flat_memory();
}

TEST(an_item_too_large_for_a_boundary_fails_the_stream_by_name)
{
	brant_flow small;

	begin(0);
	small = brant_source_copy(graph, &(brant_item){ &(uint64_t){ 1 }, .size = NUMBERS }, 1,
				  BRANT_ITEMS);
	run_into_basin(
		brant_flow_boundary(
			brant_flow_concat(graph, BRANT_FLOWS(small, slices(1, MIB(16), MIB(16)))),
			NULL),
		0);
	allow(ALL);
	CHECK_TEXT(basin.story, "1");
	CHECK_ENDED(-EMSGSIZE);
	CHECK_HAS(outcome.text, "limits.message_size");
	CHECK_EQUAL(spring.confirmed, 0);
	finish();
}
