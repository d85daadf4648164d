/* The memory budget, backpressure and fair turns. */
#include <errno.h>

#include "tests/support/budget.h"
#include "tests/support/rig.h"
#include "tests/support/sizes.h"

#define SMALL_BUDGET_BYTES MIB(8)

/* Takes simulated time over each message. */
struct sink {
	struct simulated_clock *clock;
	uint64_t cost_ns;
	uint64_t count;
	uint64_t out_of_order;
};

RECEIVE(sink_receive)
{
	struct sink *sink = *(struct sink **)state;

	sink->out_of_order += BRANT_AS(msg, number)->value != sink->count++;
	if (sink->clock)
		sink->clock->now_ns += sink->cost_ns;
}

static const brant_actor_type sink_type = { .name = "sink",
					    .state_size = sizeof(struct sink *),
					    .receive = sink_receive };

struct source {
	brant_ref target;
	brant_ref bystander; /* Gets one message with each burst, if set. */
	uint64_t total;
	uint64_t sent;
	unsigned waits;
	int error;
	int bystander_error;
};

RECEIVE(reckless_receive)
{
	struct source *source = *(struct source **)state;

	if (msg->type == BRANT_ID(number))
		return;
	while (!source->error && source->sent < source->total) {
		source->error = BRANT_TELL(ctx, source->target, number, source->sent);
		source->sent += !source->error;
	}
	source->bystander_error = BRANT_TELL(ctx, source->bystander, number);
}

RECEIVE(polite_receive)
{
	struct source *source = *(struct source **)state;

	if (msg->type == BRANT_ID(number))
		return;
	for (unsigned i = 0; i < 100 && source->sent < source->total; i++)
		source->error |= BRANT_TELL(ctx, source->target, number, source->sent++);
	if (!brant_is_nobody(source->bystander))
		BRANT_TELL(ctx, source->bystander, number);
	if (source->sent == source->total)
		return;
	if (brant_has_room(ctx, source->target)) {
		BRANT_TELL(ctx, brant_self(ctx), go);
	} else {
		source->waits++;
		source->error |= brant_await_room(ctx, source->target);
	}
}

static void start_source(struct rig *rig, brant_receive_fn *receive, struct source *source)
{
	static brant_actor_type type = { .name = "source", .state_size = sizeof(struct source *) };

	type.receive = receive;
	BRANT_TELL(rig->ctx, rig_spawn(rig, &type, 0, &source), go);
}

static brant_ref spawn_sink(struct rig *rig, unsigned worker, struct sink *sink)
{
	return rig_spawn(rig, &sink_type, worker, &sink);
}

static size_t run_for_peak_bytes(struct rig *rig)
{
	size_t peak_bytes = 0;

	while (system_step(rig->system))
		peak_bytes = MAX(peak_bytes, used_bytes(rig->system));
	return peak_bytes;
}

TEST(a_congested_target_is_refused_before_the_others)
{
	struct source source = { .total = UINT64_MAX };
	struct sink sink = { 0 };
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2, .budget_bytes = SMALL_BUDGET_BYTES });
	source.target = spawn_sink(&rig, 1, &sink);
	source.bystander = rig_spawn(&rig, &rig_echo, 0, NULL);
	start_source(&rig, reckless_receive, &source);
	CU_ASSERT(run_for_peak_bytes(&rig) <= SMALL_BUDGET_BYTES + KIB(256));
	CHECK_EQUAL(source.error, -ENOBUFS);
	CHECK_EQUAL(source.bystander_error, 0);
	CU_ASSERT(source.sent > 100000);
	CHECK_EQUAL(sink.count, source.sent);
	CHECK_EQUAL(sink.out_of_order, 0);
	CU_ASSERT(rig_ledger(&rig).refused[BRANT_REASON_CONGESTED] > 0);
	rig_close(&rig);
}

static void check_polite_source(unsigned sink_worker, bool has_bystander)
{
	struct source source = { .total = BY_BUILD(200000, 200000, 100000) };
	struct sink sink = { .cost_ns = BRANT_US(50) };
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2 });
	sink.clock = &rig.clock;
	source.target = spawn_sink(&rig, sink_worker, &sink);
	if (has_bystander)
		source.bystander = rig_spawn(&rig, &rig_echo, sink_worker, NULL);
	start_source(&rig, polite_receive, &source);
	CU_ASSERT(run_for_peak_bytes(&rig) < MIB(3));
	CU_ASSERT(source.waits > 0);
	CHECK_EQUAL(source.error, 0);
	CHECK_EQUAL(sink.count, source.total);
	CHECK_EQUAL(sink.out_of_order, 0);
	rig_close(&rig);
}

TEST(a_producer_waits_for_a_congested_lane)
{
	check_polite_source(1, false);
}

TEST(a_producer_waits_for_a_congested_mailbox)
{
	check_polite_source(1, true);
}

TEST(a_producer_is_woken_by_another_thread)
{
	struct source source = { .total = 500000 };
	struct sink sink = { 0 };
	struct rig rig;

	rig_open_threads(&rig, (struct system_config){ .lcores = 2, .high_mark_bytes = KIB(32) });
	source.target = spawn_sink(&rig, 1, &sink);
	start_source(&rig, polite_receive, &source);
	rig_settle(&rig);
	CHECK_EQUAL(sink.count, source.total);
	CHECK_EQUAL(sink.out_of_order, 0);
	rig_close(&rig);
}

TEST(a_thread_waits_instead_of_filling_the_budget)
{
	static char large[KIB(64)];
	struct sink sink = { .cost_ns = BRANT_US(1) };
	size_t peak_bytes = 0;
	struct rig rig;
	brant_ref target;
	brant_ref echo;

	rig_open(&rig, (struct system_config){ .budget_bytes = SMALL_BUDGET_BYTES });
	target = spawn_sink(&rig, 0, &sink);
	echo = rig_spawn(&rig, &rig_echo, 0, NULL);
	for (uint64_t i = 0; i < BY_BUILD(300000, 300000, 100000); i++) {
		REQUIRE(BRANT_TELL(rig.ctx, target, number, i) == 0);
		if (i % 1000 == 0)
			peak_bytes = MAX(peak_bytes, used_bytes(rig.system));
	}
	for (unsigned i = 0; i < 1000; i++) {
		REQUIRE(brant_tell(rig.ctx, echo, 0x2000, large, sizeof(large)) == 0);
		peak_bytes = MAX(peak_bytes, used_bytes(rig.system));
	}
	CU_ASSERT(peak_bytes < MIB(2));
	rig_close(&rig);
}

RECEIVE(note_time)
{
	**(uint64_t **)state = brant_now(ctx);
}

TEST(a_flooded_actor_does_not_hold_up_its_neighbour)
{
	static const brant_actor_type timed = { .name = "timed",
						.state_size = sizeof(uint64_t *),
						.receive = note_time };
	struct source source = { .total = 100000 };
	struct sink sink = { .cost_ns = BRANT_MS(1) };
	uint64_t handled_ns = 0;
	uint64_t began_ns;
	struct rig rig;

	rig_open(&rig, (struct system_config){ 0 });
	sink.clock = &rig.clock;
	source.target = spawn_sink(&rig, 0, &sink);
	source.bystander = rig_spawn(&rig, &timed, 0, &(uint64_t *){ &handled_ns });
	began_ns = rig.clock.now_ns;
	start_source(&rig, reckless_receive, &source);
	rig_settle(&rig);
	/* The flood takes 100 s. */
	CU_ASSERT(handled_ns > began_ns && handled_ns - began_ns < BRANT_MS(100));
	CHECK_EQUAL(sink.count, source.total);
	CHECK_EQUAL(sink.out_of_order, 0);
	rig_close(&rig);
}

TEST(a_stop_overtakes_a_slow_actors_backlog_with_nobody_else_waiting)
{
	struct sink sink = { .cost_ns = BRANT_MS(20) };
	struct rig rig;
	brant_ref slow;

	rig_open(&rig, (struct system_config){ 0 });
	sink.clock = &rig.clock;
	slow = spawn_sink(&rig, 0, &sink);
	for (uint64_t i = 0; i < 200; i++)
		BRANT_TELL(rig.ctx, slow, number, i);
	brant_stop(rig.ctx, slow);
	rig_settle(&rig);
	CU_ASSERT(sink.count < 50);
	CHECK_EQUAL(sink.count + rig_dead(&rig, BRANT_REASON_STALE_REF), 200);
	rig_close(&rig);
}

TEST(a_stop_overtakes_a_mailbox_and_its_mail_is_accounted_for)
{
	struct source source = { .total = 100000 };
	struct sink sink = { .cost_ns = BRANT_MS(1) };
	struct rig rig;

	rig_open(&rig, (struct system_config){ 0 });
	sink.clock = &rig.clock;
	source.target = spawn_sink(&rig, 0, &sink);
	source.bystander = rig_spawn(&rig, &rig_echo, 0, NULL);
	start_source(&rig, reckless_receive, &source);
	while (sink.count < 200)
		system_step(rig.system);
	brant_stop(rig.ctx, source.target);
	rig_settle(&rig);
	CU_ASSERT(sink.count < 300);
	CHECK_EQUAL(sink.count + rig_dead(&rig, BRANT_REASON_STALE_REF), source.total);
	rig_close(&rig);
}

RECEIVE(hoard)
{
	uint64_t blocks = 0;
	char *text = brant_alloc(ctx, 3);

	memcpy(text, "ab", 3);
	for (size_t size = 4; size < KIB(100); size += 100)
		text = brant_realloc(ctx, text, size);
	while (strcmp(text, "ab") == 0 && brant_alloc(ctx, KIB(64)))
		blocks++;
	brant_free(ctx, text);
	BRANT_REPLY(ctx, number, blocks);
}

TEST(an_actors_memory_counts_toward_the_budget_and_ends_with_it)
{
	static const brant_actor_type hoarder = { .name = "hoarder", .receive = hoard };
	const brant_msg *reply;
	brant_letter letter = { 0 };
	struct rig rig;

	rig_open(&rig, (struct system_config){ .budget_bytes = SMALL_BUDGET_BYTES });
	letter.to = rig_spawn(&rig, &hoarder, 0, NULL);
	REQUIRE(brant_ask_wait(rig.ctx, &letter, &reply) == 0);
	CU_ASSERT(BRANT_AS(reply, number)->value > 100 && BRANT_AS(reply, number)->value < 128);
	CU_ASSERT_PTR_NULL(brant_alloc(rig.ctx, 1));
	brant_stop(rig.ctx, letter.to);
	rig_settle(&rig);
	CU_ASSERT(used_bytes(rig.system) < MIB(1));
	rig_close(&rig);
}

TEST(a_system_that_is_freed_under_load_leaks_nothing)
{
	static char large[KIB(8)];
	struct source source = { .total = 100000 };
	struct sink sink = { .cost_ns = BRANT_MS(1) };
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2 });
	sink.clock = &rig.clock;
	source.target = spawn_sink(&rig, 1, &sink);
	source.bystander = rig_spawn(&rig, &rig_echo, 1, NULL);
	start_source(&rig, polite_receive, &source);
	while (sink.count < 500)
		system_step(rig.system);
	brant_tell(rig.ctx, source.bystander, 0x2000, large, sizeof(large));
	brant_spawn(rig.ctx, &rig_echo, &(brant_spawn_options){ .name = "unborn" }, NULL);
	CU_ASSERT(rig_ledger(&rig).in_flight > 1000);
	system_destroy(rig.system);
}

static struct {
	brant_ref sink;
	uint64_t sent, handled, lead_max;
} trickle;

RECEIVE(dripper_receive)
{
	BRANT_TELL(ctx, trickle.sink, go);
	trickle.sent++;
	trickle.lead_max = MAX(trickle.lead_max, trickle.sent - trickle.handled);
	if (trickle.sent < 1000)
		brant_await_room(ctx, trickle.sink);
}

RECEIVE(basin_receive)
{
	trickle.handled++;
}

TEST(what_a_producer_has_sent_leaves_before_its_next_turn)
{
	static const brant_actor_type dripper = { .name = "dripper", .receive = dripper_receive };
	static const brant_actor_type basin = { .name = "basin", .receive = basin_receive };
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2 });
	trickle.sink = rig_spawn(&rig, &basin, 1, NULL);
	BRANT_TELL(rig.ctx, rig_spawn(&rig, &dripper, 0, NULL), go);
	rig_settle(&rig);
	CHECK_EQUAL(trickle.handled, 1000);
	CU_ASSERT(trickle.lead_max <= 2);
	rig_close(&rig);
}
