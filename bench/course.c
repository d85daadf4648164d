#include "course.h"

#include <stdio.h>

/** Answered with a number: the messages that the sink has had since it was last asked. */
BRANT_EMPTY_MESSAGE(count, 0x1401);

void sink_answer(brant_ctx *ctx, struct sink *self, const brant_msg *msg)
{
	if (BRANT_AS(msg, count)) {
		BRANT_REPLY(ctx, number, self->count);
		self->count = 0;
	} else {
		answer_report(ctx, msg, &self->sum);
	}
}

static int spawn_sinks(brant_ctx *ctx, void *subject, uint64_t lcore)
{
	const struct course_cast *cast = subject;
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < SINKS; i++) {
		char name[16];
		brant_spawn_options options = { .name = name,
						.placement = BRANT_PLACE_WORKER,
						.worker = lcore };

		snprintf(name, sizeof(name), "sink-%u", i);
		rc = brant_spawn(ctx, cast->sink, &options, NULL);
	}
	return rc;
}

void course_serve(struct bench *bench, const struct course_cast *cast)
{
	duet_serve(bench, spawn_sinks, (void *)cast);
}

static void find_sinks(struct course *course, const char *node)
{
	struct stage *stage = &course->duet.stage;

	for (unsigned i = 0; i < SINKS && !bench_failed(stage->bench); i++) {
		char path[64];
		brant_letter letter = { .path = path,
					BRANT_BODY(count, 0),
					.timeout_ns = BRANT_SECONDS(30) };
		const brant_msg *reply;

		snprintf(path, sizeof(path), "%s/user/driver/sink-%u", node, i);
		if (brant_ask_wait(stage->ctx, &letter, &reply) < 0)
			bench_fail(stage->bench, "%s does not answer", path);
		else
			course->sinks[i] = reply->sender;
	}
}

static int spawn_source(brant_ctx *ctx, void *subject, uint64_t lcore)
{
	struct course *course = subject;

	return spawn_on(ctx, lcore, course->cast->source, &course, &course->source);
}

void course_open(struct course *course, struct bench *bench, const struct course_cast *cast)
{
	const struct setting settings[] = { { "idle", cast->poll ? "poll" : "" }, { 0 } };
	enum route route = bench->what->route;
	struct stage *stage = &course->duet.stage;

	course->cast = cast;
	if (route == ROUTE_LOCAL) {
		stage_open(stage, bench, settings);
		stage_run(stage, spawn_sinks, (void *)cast, 1, 0);
	} else {
		duet_open(&course->duet, bench,
			  (struct duet_options){ cast->part, route == ROUTE_MEMIF, cast->poll });
	}
	find_sinks(course, route == ROUTE_LOCAL ? "" : "brant://receiver");
	stage_run(stage, spawn_source, course, 0, 0);
}

void course_close(struct course *course)
{
	if (course->duet.stage.bench->what->route == ROUTE_LOCAL)
		stage_close(&course->duet.stage);
	else
		duet_close(&course->duet);
}

int course_start(brant_ctx *ctx, void *subject, uint64_t messages)
{
	struct course *course = subject;

	course->sent = 0;
	course->total = messages;
	return BRANT_TELL(ctx, course->source, number, messages);
}

/* The sinks answer the driver. */
void course_finish(brant_ctx *ctx, const struct course *course)
{
	brant_ref driver = brant_parent(ctx);

	for (unsigned i = 0; i < SINKS; i++)
		brant_send(ctx, &(brant_letter){ .to = course->sinks[i],
						 BRANT_BODY(count, 0),
						 .sender = &driver });
}

void course_check(struct stage *stage, void *subject, uint64_t messages, uint64_t received)
{
	const struct course *course = subject;

	stage_expect(stage, "the receiver's count", received, messages);
	stage_expect(stage, "the receiver's checksum", stage_tally(stage, course->sinks, SINKS),
		     sum_up_to(messages) + messages * course->ballast);
}

struct workload course_workload(struct course *course)
{
	return (struct workload){ .subject = course,
				  .start = course_start,
				  .results = SINKS,
				  .steps_min = 100,
				  .items_per_step = 1,
				  .check = course_check };
}
