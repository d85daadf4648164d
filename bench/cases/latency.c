/*
 * One-way latency under a steady load of half the peak. Message N is due N intervals after the
 * round begins, whatever became of those before it, and is timed from then and not from its send.
 */
#include <sys/param.h>

#include "cases.h"
#include "course.h"

#define SHARE_OF_PEAK 0.5
#define SAMPLES_MAX (1 << 18)
#define STRIDE_MIN 127 /* Reading the clock costs as much as several messages. */

struct timed {
	uint64_t sequence;
	uint64_t due_ns; /* 0 unless it is a sample. */
	uint64_t padding[2];
};
BRANT_MESSAGE(timed, 0x1420);

/** Answered with the summary of the round's samples, which are then forgotten. */
BRANT_EMPTY_MESSAGE(summarise, 0x1421);

struct summary {
	uint64_t samples;
	uint64_t p50_ns, p99_ns, p999_ns, max_ns;
};
BRANT_MESSAGE(summary, 0x1422);

struct schedule {
	struct course course;
	double interval_ns; /* With 0, everything is due at once. */
	uint64_t start_ns;
	uint64_t stride; /* From one sample to the next. */
	uint64_t next_sample;
	struct summary summary; /* Of the last round. */
};

/* The sinks share an lcore, and so they can share this. */
static struct {
	size_t count;
	uint64_t times_ns[SAMPLES_MAX];
} samples;

static uint64_t per_mille_ns(unsigned per_mille)
{
	return samples.count ? samples.times_ns[howmany(samples.count * per_mille, 1000) - 1] : 0;
}

static void timekeeper_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct timed *timed = BRANT_AS(msg, timed);
	struct sink *self = state;

	if (timed) {
		self->count++;
		self->sum += timed->sequence;
		if (timed->due_ns && samples.count < SAMPLES_MAX)
			samples.times_ns[samples.count++] = wall_clock_ns() - timed->due_ns;
	} else if (BRANT_AS(msg, summarise)) {
		sort_times(samples.times_ns, samples.count);
		BRANT_REPLY(ctx, summary, samples.count, per_mille_ns(500), per_mille_ns(990),
			    per_mille_ns(999), per_mille_ns(1000));
		samples.count = 0;
	} else {
		sink_answer(ctx, self, msg);
	}
}

static const brant_actor_type timekeeper_type = {
	.name = "timekeeper",
	.state_size = sizeof(struct sink),
	.receive = timekeeper_receive,
};

static inline void send_timed(brant_ctx *ctx, struct course *course, uint64_t sequence)
{
	struct schedule *schedule = (struct schedule *)course;
	uint64_t due_ns = 0;

	if (sequence == schedule->next_sample) {
		due_ns = schedule->start_ns + (uint64_t)((double)sequence * schedule->interval_ns);
		schedule->next_sample += schedule->stride;
	}
	BRANT_TELL(ctx, course->sinks[sequence % SINKS], timed, .sequence = sequence,
		   .due_ns = due_ns);
}

static void pacer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct schedule *schedule = *(struct schedule **)state;
	uint64_t due = schedule->course.total;
	uint64_t now_ns = wall_clock_ns();

	if (BRANT_AS(msg, number)) {
		schedule->start_ns = now_ns;
		/* An odd stride visits every sink, and every place in a burst. */
		schedule->stride = MAX(STRIDE_MIN, howmany(due, SAMPLES_MAX)) | 1;
		schedule->next_sample = 1;
	}
	if (schedule->interval_ns > 0)
		due = MIN(due, (uint64_t)((double)(now_ns - schedule->start_ns) /
					  schedule->interval_ns));
	course_take_turn(ctx, &schedule->course, due, BURST, send_timed);
}

static const brant_actor_type pacer_type = {
	.name = "pacer",
	.state_size = sizeof(struct schedule *),
	.receive = pacer_receive,
};

static const struct course_cast cast = { &pacer_type, &timekeeper_type, "timekeeper", true };

/* So that no sample waits for a page. */
static void touch_samples(void)
{
	explicit_bzero(&samples, sizeof(samples));
}

void part_timekeeper(struct bench *bench)
{
	touch_samples();
	course_serve(bench, &cast);
}

static void check_timed(struct stage *stage, void *subject, uint64_t messages, uint64_t received)
{
	struct schedule *schedule = subject;
	brant_letter letter = { .to = schedule->course.sinks[0],
				BRANT_BODY(summarise, 0),
				.timeout_ns = BRANT_SECONDS(30) };
	const struct summary *summary = NULL;
	const brant_msg *reply;

	if (brant_ask_wait(stage->ctx, &letter, &reply) == 0)
		summary = BRANT_AS(reply, summary);
	schedule->summary = summary ? *summary : (struct summary){ 0 };
	course_check(stage, &schedule->course, messages, received);
	stage_expect(stage, "the number of samples", schedule->summary.samples,
		     howmany(messages, schedule->stride));
	/* The time of one that came before it was due has wrapped round. */
	if (schedule->summary.max_ns > wall_clock_ns() - schedule->start_ns)
		bench_fail(stage->bench, "a message's time lies outside its round");
}

static void report_times(struct bench *bench, const struct summary *summary)
{
	shim_counter(bench, "samples", (double)summary->samples);
	shim_counter(bench, "p50_us", (double)summary->p50_ns / 1e3);
	shim_counter(bench, "p99_us", (double)summary->p99_ns / 1e3);
	shim_counter(bench, "p999_us", (double)summary->p999_ns / 1e3);
	shim_counter(bench, "max_us", (double)summary->max_ns / 1e3);
}

void case_latency(struct bench *bench)
{
	struct schedule schedule = { 0 };
	struct workload work = course_workload(&schedule.course);
	struct stage *stage = &schedule.course.duet.stage;
	double peak;

	work.check = check_timed;
	touch_samples();
	course_open(&schedule.course, bench, &cast);
	peak = stage_rehearse(stage, &work);
	if (!bench_failed(bench)) {
		schedule.interval_ns = 1e9 / (peak * SHARE_OF_PEAK);
		shim_counter(bench, "achieved_per_second", stage_measure(stage, &work));
		shim_counter(bench, "offered_per_second", peak * SHARE_OF_PEAK);
		shim_counter(bench, "peak_per_second", peak);
		report_times(bench, &schedule.summary);
	}
	course_close(&schedule.course);
}
