/* The benchmark's checks, its percentiles and its reasoning. */
#include <stdlib.h>

#include "actors/messaging/transport.h"
#include "mgmt/bench/state.h"
#include "tests/support/rig.h"

#define LOAD_TYPE FIRST_PLAIN_ID

static int spawn_both_ends(brant_ctx *ctx, void *state)
{
	struct load *loads = *(struct load **)state;

	CHECK_EQUAL(load_spawn_targets(ctx, &loads[1]), 0);
	memcpy(loads[0].streams[0].targets, loads[1].streams[0].targets,
	       sizeof(loads[0].streams[0].targets));
	return load_spawn_producers(ctx, &loads[0]);
}

RECEIVE(ignore)
{
}

static const brant_actor_type parent_type = { .state_size = sizeof(struct load *),
					      .receive = ignore,
					      .pre_start = spawn_both_ends };

/* A sender's load and a receiver's, in one system, once the producer has sent a little. */
static struct load *run_briefly(struct rig *rig, size_t size_bytes)
{
	struct load *loads = aligned_alloc(alignof(struct load), 2 * sizeof(*loads));

	memset(loads, 0, 2 * sizeof(*loads));
	for (unsigned i = 0; i < 2; i++) {
		loads[i].size_bytes = size_bytes;
		loads[i].stream_count = 1;
		loads[i].streams[0].load = &loads[i];
	}
	rig_open(rig, (struct system_config){ 0 });
	rig_spawn(rig, &parent_type, 0, &loads);
	while (counter_read(&loads[0].streams[0].messages) < 100)
		REQUIRE(system_step(rig->system));
	loads[0].phase = LOAD_OVER;
	rig_settle(rig);
	return loads;
}

TEST(both_ends_agree_on_the_count_and_the_checksum_at_any_size)
{
	static const size_t sizes[] = { 8, 9, 31, 32, 33, 1024, 1025, 40001 };

	for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
		struct rig rig;
		struct load *loads = run_briefly(&rig, sizes[i]);
		const struct stream *sent = loads[0].streams, *received = loads[1].streams;

		CHECK_EQUAL(counter_read(&received->messages), counter_read(&sent->messages));
		CHECK_EQUAL(counter_read(&received->checksum), counter_read(&sent->checksum));
		CHECK_EQUAL(counter_read(&received->disordered), 0);
		rig_close(&rig);
		free(loads);
	}
}

/* @return What it added to the checksum. */
static uint64_t deliver(struct rig *rig, const struct stream *stream, const uint64_t words[4],
			size_t size)
{
	uint64_t before = counter_read(&stream->checksum);

	CHECK_EQUAL(brant_tell(rig->ctx, stream->targets[0], LOAD_TYPE, words, size), 0);
	rig_settle(rig);
	return counter_read(&stream->checksum) - before;
}

TEST(a_sink_notices_a_repeat_and_changed_or_swapped_bytes)
{
	struct rig rig;
	struct load *loads = run_briefly(&rig, 32);
	const struct stream *stream = loads[1].streams;

	for (size_t size = 25; size <= 32; size += 7) {
		uint64_t sound = deliver(&rig, stream, (uint64_t[]){ 0, 1, 2, 3 }, size);

		CU_ASSERT(deliver(&rig, stream, (uint64_t[]){ 0, 2, 1, 3 }, size) != sound);
		CU_ASSERT(deliver(&rig, stream, (uint64_t[]){ 0, 1, 2, 7 }, size) != sound);
	}
	CHECK_EQUAL(counter_read(&stream->disordered), 6);
	rig_close(&rig);
	free(loads);
}

TEST(a_percentile_is_rounded_up_by_less_than_one_part_in_64)
{
	static struct histogram histogram;

	CHECK_EQUAL(histogram_percentile_ns(&histogram, 99), 0);
	for (uint64_t unit_ns = 1; unit_ns < BRANT_SECONDS(1); unit_ns *= 7) {
		memset(&histogram, 0, sizeof(histogram));
		for (uint64_t i = 1; i <= 100; i++)
			histogram_add(&histogram, i * unit_ns);
		for (unsigned percent = 1; percent <= 100; percent++) {
			uint64_t found_ns = histogram_percentile_ns(&histogram, percent);

			CU_ASSERT(found_ns - percent * unit_ns <= percent * unit_ns / 64);
		}
	}
	histogram_add(&histogram, UINT64_MAX);
	CHECK_EQUAL(histogram_count(&histogram), 101);
}

/* Of 1,000 datagrams at 9.5 Gbit/s. An end is given by its second lcore; the first is idle. */
struct scene {
	const char *kind;
	int resends, credit, window, link;
	struct end {
		int busy, kernel, cpu_wait, drops, speed_mbps;
		const char *link;
	} sender, receiver;
};

static json_t *describe_end(const struct end *end)
{
	return json_pack("{s:s, s:i, s:i, s:[{}, {s:i, s:i, s:i}]}", "link", end->link ?: "net_ice",
			 "speed_mbps", end->speed_mbps, "drops", end->drops, "lcores",
			 "busy_percent", end->busy, "kernel_percent", end->kernel,
			 "cpu_wait_percent", end->cpu_wait);
}

TEST(the_bottleneck_is_the_cause_and_not_its_symptom)
{
	static const struct scene scenes[] = {
		{ "sender_lcore", .sender = { 99, .speed_mbps = 25000 }, .receiver = { 100 } },
		{ "sender_lcore", .resends = 20, .sender = { 99 } },
		{ "receiver_lcore", .credit = 60, .sender = { 90 }, .receiver = { 99 } },
		{ "kernel_link", .sender = { 99, 70, .link = "net_af_packet" } },
		{ "sender_lcore", .sender = { 99, 20, .link = "udp" } },
		{ "line_rate", .resends = 30, .window = 70,
		  .receiver = { 95, .speed_mbps = 10000 } },
		{ "shared_cpu", .credit = 70, .receiver = { 99, .cpu_wait = 45 } },
		{ "nic_drops", .resends = 50, .window = 70, .receiver = { 99, .drops = 48 } },
		{ "loss", .resends = 50, .window = 70, .receiver = { 40, .drops = 2 } },
		{ "credit", .credit = 80, .window = 5, .receiver = { 30 } },
		{ "congestion_window", .resends = 2, .credit = 5, .window = 80 },
		{ "link_full", .link = 80, .sender = { 99 } },
		{ "unclear", .credit = 5, .sender = { 50 } },
	};

	for (const struct scene *at = scenes; at < scenes + ARRAY_COUNT(scenes); at++) {
		json_t *report = json_pack(
			"{s:I, s:i, s:i, s:{s:i, s:i, s:i}, s:o, s:o}", "wire_bits_per_second",
			(json_int_t)9500000000, "datagrams", 1000, "resends", at->resends,
			"held_percent", "credit", at->credit, "window", at->window, "link",
			at->link, "sender", describe_end(&at->sender), "receiver",
			describe_end(&at->receiver));
		json_t *verdict = bench_find_bottleneck(report);

		CHECK_TEXT(text_at(verdict, "kind"), at->kind);
		CU_ASSERT(*text_at(verdict, "evidence") && *text_at(verdict, "advice"));
		json_decref(verdict);
		json_decref(report);
	}
}
