/* The queue, and what it and the kill switch do on real threads. */
#include <pthread.h>

#include "tests/actors/streams/stand.h"

#define PRODUCERS 3
#define EACH 3000

static brant_queue *queue;

static int offer(uint64_t value, bool items, uint64_t wait_ns)
{
	brant_item item = { &value, sizeof(value), .type = BRANT_ID(number) };

	return brant_queue_offer(outside, queue, items ? (void *)&item : &value, wait_ns);
}

static brant_flow source_queue(bool items, brant_overflow overflow)
{
	return brant_source_queue(graph, &queue, items ? BRANT_ITEMS : NUMBERS, .capacity = 3,
				  .overflow = overflow);
}

STREAM_TEST(a_full_queue_follows_its_strategy)
{
	static const struct {
		int fourth;
		int fifth;
		const char *story;
	} cases[] = { [BRANT_OVERFLOW_BACKPRESSURE] = { -EAGAIN, -EAGAIN, "1 2 3" },
		      [BRANT_OVERFLOW_DROP_HEAD] = { 1, 1, "3 4 5" },
		      [BRANT_OVERFLOW_DROP_TAIL] = { 1, 1, "1 2 5" },
		      [BRANT_OVERFLOW_DROP_BUFFER] = { 3, 0, "4 5" },
		      [BRANT_OVERFLOW_FAIL] = { -EOVERFLOW, -EPIPE, "" } };

	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		run_into_basin(source_queue(items, i), 0);
		for (uint64_t value = 1; value <= 3; value++)
			OK(offer(value, items, 0));
		CHECK_EQUAL(offer(4, items, 0), cases[i].fourth);
		CHECK_EQUAL(offer(5, items, 0), cases[i].fifth);
		brant_queue_release(outside, queue);
		allow(ALL);
		CHECK_TEXT(basin.story, cases[i].story);
		CHECK_ENDED(i == BRANT_OVERFLOW_FAIL ? -EOVERFLOW : 0);
	}
}

STREAM_TEST(an_overflow_fails_a_stream_that_asks_for_nothing)
{
	run_into_basin(source_queue(items, BRANT_OVERFLOW_FAIL), 0);
	for (uint64_t value = 1; value <= 4; value++) {
		CHECK_EQUAL(offer(value, items, 0), value < 4 ? 0 : -EOVERFLOW);
		pass(0);
	}
	CHECK_ENDED(-EOVERFLOW);
	brant_queue_release(outside, queue);
	CHECK_EQUAL(dead(BRANT_REASON_STALE_REF), 0);
}

STREAM_TEST(an_offer_waits_for_room_as_long_as_it_is_told_to)
{
	brant_flow flow = source_queue(items, BRANT_OVERFLOW_BACKPRESSURE);
	uint64_t began_ns = brant_now(outside);

	OK(offer(1, items, 0));
	run_into_basin(brant_flow_throttle(flow, 10), 2);
	for (uint64_t value = 2; value <= 5; value++)
		OK(offer(value, items, ALL));
	CHECK_EQUAL(offer(6, items, BRANT_SECONDS(1)), -EAGAIN);
	CHECK_EQUAL((brant_now(outside) - began_ns) / BRANT_SECONDS(1), 1);
	OK(brant_queue_fail(outside, queue, -EDOM, "no %s", "more"));
	CHECK_EQUAL(brant_queue_complete(outside, queue), -EPIPE);
	allow(ALL);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.story, "1 2 3 4 5");
	CHECK_TEXT(outcome.text, "no more");
	brant_queue_release(outside, queue);
}

STREAM_TEST(a_queue_outlasts_a_stream_that_ends_or_never_starts)
{
	int rc = 0;

	run_into_basin(brant_flow_take(brant_flow_throttle(source_queue(items, 0), 1), 2), ALL);
	for (uint64_t value = 1; value < 9 && rc == 0; value++)
		rc = offer(value, items, ALL);
	CHECK_EQUAL(rc, -EPIPE);
	brant_queue_release(outside, queue);

	source_queue(items, 0);
	OK(offer(1, items, 0));
	REFUSED(-EINVAL, "leads nowhere");
	CHECK_EQUAL(offer(2, items, ALL), -EPIPE);
	brant_queue_release(outside, queue);

	source_queue(items, 9);
	REFUSED(-EINVAL, "no overflow strategy 9");
	CHECK_EQUAL(offer(1, items, ALL), -EPIPE);
	brant_queue_release(outside, queue);
	brant_source_queue(graph, &queue, 0);
	REFUSED(-EINVAL, "needs a size");
	brant_source_queue(graph, &queue, 1, .capacity = BRANT_SOURCE_CAPACITY_MAX + 1);
	REFUSED(-EINVAL, "capacity of at most");
}

static struct rig rig;
static brant_kill_switch *kill_switch;
static uint64_t taken[PRODUCERS];
static struct producer {
	pthread_t thread;
	uint64_t index;
	int last_rc;
	int foreign_rc;
} producers[PRODUCERS];

/* The first offers until the stream ends. The last aborts it, once the second is through too. */
static void *produce(void *argument)
{
	struct producer *self = argument;
	brant_ctx *ctx;

	self->foreign_rc = brant_queue_offer(rig.ctx, queue, &self->index, 0);
	if (brant_attach(rig.system, &ctx) < 0)
		return NULL;
	for (uint64_t n = 0; self->last_rc == 0 && (n < EACH || self->index == 0); n++)
		self->last_rc = brant_queue_offer(ctx, queue,
						  &(uint64_t){ n * PRODUCERS + self->index }, ALL);
	if (self->index == 2) {
		pthread_join(producers[1].thread, NULL);
		for (unsigned i = 0; i < 64; i++) /* Pushes theirs through. */
			brant_queue_offer(ctx, queue, &(uint64_t){ ALL }, ALL);
		brant_kill_switch_abort(ctx, kill_switch, -EDOM, "enough");
	}
	brant_detach(ctx);
	return NULL;
}

static int check_order(brant_stage *stage, void *state, const void *element)
{
	uint64_t value = value_of(element, false);

	(void)stage, (void)state;
	return value == ALL || value / PRODUCERS == taken[value % PRODUCERS]++ ? 1 : -EILSEQ;
}

TEST(threads_feed_one_queue_in_order_until_one_throws_the_switch)
{
	brant_flow flow;

	rig_open_threads(&rig, (struct system_config){ .lcores = 2 });
	kill_switch = brant_kill_switch_create(rig.ctx);
	graph = brant_graph_create(rig.ctx);
	flow = brant_source_queue(graph, &queue, NUMBERS, .capacity = 16);
	brant_sink_ignore(
		brant_flow_kill_switch(brant_flow_filter(flow, check_order), kill_switch));
	for (unsigned i = 0; i < PRODUCERS; i++) {
		producers[i].index = i;
		REQUIRE(pthread_create(&producers[i].thread, NULL, produce, &producers[i]) == 0);
	}
	CHECK_EQUAL(brant_graph_run(graph, &(brant_run_options){ .waits = true }, &why), -EDOM);
	pthread_join(producers[2].thread, NULL);
	pthread_join(producers[0].thread, NULL);
	for (unsigned i = 0; i < PRODUCERS; i++) {
		CHECK_EQUAL(producers[i].foreign_rc, -EPERM);
		CHECK_EQUAL(producers[i].last_rc, i ? 0 : -EPIPE);
		CU_ASSERT(i == 0 || taken[i] == EACH);
	}
	brant_queue_release(rig.ctx, queue);
	brant_kill_switch_release(rig.ctx, kill_switch);
	rig_close(&rig);
}
