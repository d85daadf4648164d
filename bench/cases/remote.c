/* Between two nodes: a one-way stream, and round trips. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cases.h"
#include "duet.h"

#define SINKS 16
#define BURST 512         /* Messages between two looks at the room that is left. */
#define BURSTS_PER_TURN 4 /* Then the lcore gets to send them. */

struct payload {
	uint64_t sequence; /* From 1 in each round. */
	uint64_t wants_reply;
	uint64_t padding[2];
};
BRANT_MESSAGE(payload, 0x1400);

/** Answered with a number: the payloads that the sink has had since it was last asked. */
BRANT_EMPTY_MESSAGE(count, 0x1401);

struct sink {
	uint64_t count;
	uint64_t sum;
};

/* The sender's side of a case. Its one actor owns it during a round, and the case in between. */
struct source {
	brant_ref sinks[SINKS];
	brant_ref actor;
	const brant_actor_type *type;
	uint64_t sent;
	uint64_t total;
	uint64_t sent_at_ns;
	uint32_t *round_trips_ns;
};

static void sink_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct payload *payload = BRANT_AS(msg, payload);
	struct sink *self = state;

	if (payload) {
		self->count++;
		self->sum += payload->sequence;
		if (payload->wants_reply)
			BRANT_REPLY(ctx, payload, .sequence = payload->sequence);
	} else if (BRANT_AS(msg, count)) {
		BRANT_REPLY(ctx, number, self->count);
		self->count = 0;
	} else {
		answer_report(ctx, msg, &self->sum);
	}
}

static const brant_actor_type sink_type = {
	.name = "sink",
	.state_size = sizeof(struct sink),
	.receive = sink_receive,
};

static int spawn_sinks(brant_ctx *ctx, void *subject, uint64_t count)
{
	int rc = 0;

	(void)subject;
	for (unsigned i = 0; rc == 0 && i < count; i++) {
		char name[16];

		snprintf(name, sizeof(name), "sink-%u", i);
		rc = brant_spawn(ctx, &sink_type, &(brant_spawn_options){ .name = name }, NULL);
	}
	return rc;
}

void part_receiver(struct bench *bench)
{
	duet_serve(bench, spawn_sinks, SINKS);
}

/* The sinks answer the driver, so a round ends when the receiver has handled all of it. */
static void request_counts(brant_ctx *ctx, const struct source *source)
{
	brant_ref driver = brant_parent(ctx);

	for (unsigned i = 0; i < SINKS; i++)
		brant_send(ctx, &(brant_letter){ .to = source->sinks[i],
						 BRANT_BODY(count, 0),
						 .sender = &driver });
}

static void send_burst(brant_ctx *ctx, struct source *source)
{
	uint64_t last = MIN(source->sent + BURST, source->total);

	for (uint64_t sequence = source->sent + 1; sequence <= last; sequence++)
		BRANT_TELL(ctx, source->sinks[sequence % SINKS], payload, .sequence = sequence);
	source->sent = last;
}

/* Each message, the first or a `brant_room`, is a turn. One channel leads to all the sinks. */
static void producer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct source *source = *(struct source **)state;

	(void)msg;
	for (unsigned i = 0; i < BURSTS_PER_TURN && brant_has_room(ctx, source->sinks[0]); i++)
		send_burst(ctx, source);
	if (source->sent < source->total)
		brant_await_room(ctx, source->sinks[0]);
	else
		request_counts(ctx, source);
}

static const brant_actor_type producer_type = {
	.name = "producer",
	.state_size = sizeof(struct source *),
	.receive = producer_receive,
};

static void pinger_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct payload *reply = BRANT_AS(msg, payload);
	struct source *source = *(struct source **)state;
	uint64_t now_ns = wall_clock_ns();

	if (reply ? reply->sequence != source->sent : source->sent != 0) {
		brant_unhandled(ctx);
		return;
	}
	if (reply)
		source->round_trips_ns[source->sent - 1] =
			MIN(now_ns - source->sent_at_ns, UINT32_MAX);
	source->sent_at_ns = now_ns;
	if (source->sent < source->total)
		BRANT_TELL(ctx, source->sinks[0], payload, .sequence = ++source->sent,
			   .wants_reply = true);
	else
		request_counts(ctx, source);
}

static const brant_actor_type pinger_type = {
	.name = "pinger",
	.state_size = sizeof(struct source *),
	.receive = pinger_receive,
};

static int spawn_source(brant_ctx *ctx, void *subject, uint64_t lcore)
{
	struct source *source = subject;

	return spawn_on(ctx, lcore, source->type, &source, &source->actor);
}

static void find_sinks(struct stage *stage, struct source *source)
{
	for (unsigned i = 0; i < SINKS && !bench_failed(stage->bench); i++) {
		char path[64];
		brant_letter letter = { .path = path,
					BRANT_BODY(count, 0),
					.timeout_ns = BRANT_SECONDS(30) };
		const brant_msg *reply;

		snprintf(path, sizeof(path), "brant://receiver/user/driver/sink-%u", i);
		if (brant_ask_wait(stage->ctx, &letter, &reply) < 0)
			bench_fail(stage->bench, "%s does not answer", path);
		else
			source->sinks[i] = reply->sender;
	}
}

static int start_stream(brant_ctx *ctx, void *subject, uint64_t messages)
{
	struct source *source = subject;

	source->sent = 0;
	source->total = messages;
	return BRANT_TELL(ctx, source->actor, number, messages);
}

static void check_stream(struct stage *stage, void *subject, uint64_t messages, uint64_t received)
{
	const struct source *source = subject;

	stage_expect(stage, "the receiver's count", received, messages);
	stage_expect(stage, "the receiver's checksum", stage_tally(stage, source->sinks, SINKS),
		     sum_up_to(messages));
}

static int start_round_trips(brant_ctx *ctx, void *subject, uint64_t count)
{
	struct source *source = subject;

	free(source->round_trips_ns);
	source->round_trips_ns = calloc(count, sizeof(*source->round_trips_ns));
	return source->round_trips_ns ? start_stream(ctx, source, count) : -ENOMEM;
}

static int ascending(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

static double percentile_us(const struct source *source, unsigned percent)
{
	uint32_t time_ns = source->round_trips_ns[source->total * percent / 100];

	return time_ns / 1e3;
}

static void measure_round_trips(struct stage *stage, struct source *source, struct workload *work)
{
	work->start = start_round_trips;
	stage_measure(stage, work);
	if (bench_failed(stage->bench))
		return;
	qsort(source->round_trips_ns, source->total, sizeof(*source->round_trips_ns), ascending);
	shim_counter(stage->bench, "p50_us", percentile_us(source, 50));
	shim_counter(stage->bench, "p99_us", percentile_us(source, 99));
}

static void run_remote(struct bench *bench, const brant_actor_type *type, bool memif)
{
	struct source source = { .type = type };
	struct workload work = { .subject = &source,
				 .start = start_stream,
				 .results = SINKS,
				 .steps_min = 100,
				 .items_per_step = 1,
				 .check = check_stream };
	bool round_trips = type == &pinger_type;
	struct duet duet;

	duet_open(&duet, bench, (struct duet_options){ .memif = memif, .poll = round_trips });
	find_sinks(&duet.stage, &source);
	stage_run(&duet.stage, spawn_source, &source, 0, 0);
	if (round_trips)
		measure_round_trips(&duet.stage, &source, &work);
	else
		stage_measure_rate(&duet.stage, &work);
	duet_close(&duet);
	free(source.round_trips_ns);
}

void case_remote_memif(struct bench *bench)
{
	run_remote(bench, &producer_type, true);
}

void case_remote_udp(struct bench *bench)
{
	run_remote(bench, &producer_type, false);
}

void case_rtt_memif(struct bench *bench)
{
	run_remote(bench, &pinger_type, true);
}

void case_rtt_udp(struct bench *bench)
{
	run_remote(bench, &pinger_type, false);
}
