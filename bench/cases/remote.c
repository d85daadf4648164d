/* Between two nodes: a one-way stream, and round trips. */
#include <errno.h>
#include <stdlib.h>

#include "cases.h"
#include "course.h"

struct payload {
	uint64_t sequence; /* From 1 in each round. */
	uint64_t wants_reply;
	uint64_t padding[2];
};
BRANT_MESSAGE(payload, 0x1400);

struct rally {
	struct course course;
	uint64_t sent_at_ns;
	uint64_t *round_trips_ns;
};

static void sink_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct payload *payload = BRANT_AS(msg, payload);
	struct sink *self = state;

	if (!payload) {
		sink_answer(ctx, self, msg);
		return;
	}
	self->count++;
	self->sum += payload->sequence;
	if (payload->wants_reply)
		BRANT_REPLY(ctx, payload, .sequence = payload->sequence);
}

static const brant_actor_type sink_type = {
	.name = "sink",
	.state_size = sizeof(struct sink),
	.receive = sink_receive,
};

static inline void send_payload(brant_ctx *ctx, struct course *course, uint64_t sequence)
{
	BRANT_TELL(ctx, course->sinks[sequence % SINKS], payload, .sequence = sequence);
}

static void producer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct course *course = *(struct course **)state;

	(void)msg;
	course_take_turn(ctx, course, course->total, BURST, send_payload);
}

static const brant_actor_type producer_type = {
	.name = "producer",
	.state_size = sizeof(struct course *),
	.receive = producer_receive,
};

static void pinger_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct payload *reply = BRANT_AS(msg, payload);
	struct rally *rally = *(struct rally **)state;
	struct course *course = &rally->course;
	uint64_t now_ns = wall_clock_ns();

	if (reply ? reply->sequence != course->sent : course->sent != 0) {
		brant_unhandled(ctx);
		return;
	}
	if (reply)
		rally->round_trips_ns[course->sent - 1] = now_ns - rally->sent_at_ns;
	rally->sent_at_ns = now_ns;
	if (course->sent < course->total)
		BRANT_TELL(ctx, course->sinks[0], payload, .sequence = ++course->sent,
			   .wants_reply = true);
	else
		course_finish(ctx, course);
}

static const brant_actor_type pinger_type = {
	.name = "pinger",
	.state_size = sizeof(struct rally *),
	.receive = pinger_receive,
};

static const struct course_cast stream_cast = { &producer_type, &sink_type, "receiver", false };
static const struct course_cast rally_cast = { &pinger_type, &sink_type, "receiver", true };

void part_receiver(struct bench *bench)
{
	course_serve(bench, &stream_cast);
}

void case_remote(struct bench *bench)
{
	struct course course = { 0 };
	struct workload work = course_workload(&course);

	course_open(&course, bench, &stream_cast);
	stage_measure_rate(&course.duet.stage, &work);
	course_close(&course);
}

static int start_rally(brant_ctx *ctx, void *subject, uint64_t count)
{
	struct rally *rally = subject;

	free(rally->round_trips_ns);
	rally->round_trips_ns = calloc(count, sizeof(*rally->round_trips_ns));
	return rally->round_trips_ns ? course_start(ctx, &rally->course, count) : -ENOMEM;
}

static double percentile_us(const struct rally *rally, unsigned percent)
{
	uint64_t time_ns = rally->round_trips_ns[rally->course.total * percent / 100];

	return (double)time_ns / 1e3;
}

void case_rtt(struct bench *bench)
{
	struct rally rally = { 0 };
	struct workload work = course_workload(&rally.course);

	work.start = start_rally;
	course_open(&rally.course, bench, &rally_cast);
	stage_measure(&rally.course.duet.stage, &work);
	if (!bench_failed(bench)) {
		sort_times(rally.round_trips_ns, rally.course.total);
		shim_counter(bench, "p50_us", percentile_us(&rally, 50));
		shim_counter(bench, "p99_us", percentile_us(&rally, 99));
	}
	course_close(&rally.course);
	free(rally.round_trips_ns);
}
