#include "stage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_SECONDS 60
#define TALLY_BATCH 10000

struct job {
	job_fn *start;
	void *subject;
	uint64_t n;
	uint64_t results;
};
BRANT_MESSAGE(job, 0x1002);

struct job_done {
	int64_t status;
	uint64_t sum;
};
BRANT_MESSAGE(job_done, 0x1003);

struct driver {
	brant_ref asker;
	uint64_t results_left;
	uint64_t sum;
};

static void driver_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *result = BRANT_AS(msg, number);
	const struct job *job = BRANT_AS(msg, job);
	struct driver *self = state;
	int status = 0;

	if (result && self->results_left) {
		self->sum += result->value;
		self->results_left--;
	} else if (job) {
		*self = (struct driver){ .asker = msg->sender, .results_left = job->results };
		status = job->start(ctx, job->subject, job->n);
	} else {
		brant_unhandled(ctx);
		return;
	}
	if (status < 0 || !self->results_left)
		BRANT_TELL(ctx, self->asker, job_done, status, self->sum);
}

static const brant_actor_type driver_type = {
	.name = "driver",
	.state_size = sizeof(struct driver),
	.receive = driver_receive,
};

static int bench_start(brant_ctx *ctx)
{
	brant_spawn_options options = { .name = "driver", .placement = BRANT_PLACE_WORKER };

	return brant_spawn(ctx, &driver_type, &options, NULL);
}
BRANT_MODULE(bench, bench_start);

void bench_fail(struct bench *bench, const char *format, ...)
{
	va_list arguments;

	if (bench_failed(bench))
		return;
	va_start(arguments, format);
	vsnprintf(bench->failure, sizeof(bench->failure), format, arguments);
	va_end(arguments);
}

uint64_t wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return BRANT_SECONDS(now.tv_sec) + (uint64_t)now.tv_nsec;
}

static int start_node(struct stage *stage, const struct setting *settings, brant_error *error)
{
	brant_config *config = brant_config_create();
	char lcores[16];
	int rc;

	if (!config)
		return -1;
	snprintf(lcores, sizeof(lcores), "%u", stage->bench->what->lcores);
	rc = brant_config_set(config, "lcores", lcores, error);
	if (rc == 0)
		rc = brant_config_set(config, "log.level", "warning", error);
	for (; rc == 0 && settings && settings->key; settings++)
		rc = brant_config_set(config, settings->key, settings->value, error);
	if (rc == 0)
		rc = brant_node_start(config, &stage->node, error);
	brant_config_destroy(config);
	return rc;
}

void stage_open(struct stage *stage, struct bench *bench, const struct setting *settings)
{
	brant_error error = { "out of memory" };

	*stage = (struct stage){ .bench = bench };
	if (bench_failed(bench))
		return;
	if (start_node(stage, settings, &error) < 0 ||
	    brant_attach(brant_node_system(stage->node), &stage->ctx) < 0 ||
	    brant_module_start(stage->ctx, &bench_module, &error) < 0)
		bench_fail(bench, "%s", error.text);
	else if (brant_resolve(stage->ctx, "/user/driver", &stage->driver) < 0)
		bench_fail(bench, "the driver did not start");
}

void stage_open_crowded(struct stage *stage, struct bench *bench)
{
	const struct setting settings[] = { { "memory.budget", "2GiB" }, { 0 } };

	stage_open(stage, bench, bench->options.actors > ACTORS_DEFAULT ? settings : NULL);
}

static void check_nothing_lost(struct stage *stage, brant_ledger *ledger)
{
	brant_ledger_read(brant_node_system(stage->node), ledger);
	for (brant_reason reason = 0; reason < BRANT_REASON_LIMIT; reason++)
		if (ledger->dead_letters[reason] || ledger->refused[reason])
			bench_fail(stage->bench,
				   "%s: %" PRIu64 " dead letters, %" PRIu64 " refused",
				   brant_reason_name(reason), ledger->dead_letters[reason],
				   ledger->refused[reason]);
	stage_expect(stage, "the number of unconfirmed messages", ledger->unconfirmed, 0);
}

void stage_check_ledger(struct stage *stage)
{
	uint64_t deadline_ns = wall_clock_ns() + BRANT_SECONDS(PATIENCE_SECONDS);
	brant_ledger ledger;

	while (!bench_failed(stage->bench)) {
		check_nothing_lost(stage, &ledger);
		if (brant_ledger_balances(&ledger) && !ledger.in_flight)
			return;
		if (wall_clock_ns() > deadline_ns)
			bench_fail(stage->bench,
				   "the ledger does not balance (%" PRIu64 " in flight)",
				   ledger.in_flight);
		usleep(1000);
	}
}

void stage_close(struct stage *stage)
{
	stage_check_ledger(stage);
	brant_detach(stage->ctx);
	if (brant_node_stop(stage->node) < 0)
		bench_fail(stage->bench, "the node did not stop");
}

uint64_t stage_run(struct stage *stage, job_fn *start, void *subject, uint64_t n, uint64_t results)
{
	double timeout_seconds = PATIENCE_SECONDS + 4 * stage->bench->options.seconds;
	brant_letter letter = { .to = stage->driver,
				BRANT_BODY(job, start, subject, n, results),
				.timeout_ns = (uint64_t)(timeout_seconds * 1e9) };
	const struct job_done *done;
	const brant_msg *reply;
	brant_ledger ledger;
	int rc;

	if (bench_failed(stage->bench))
		return 0;
	rc = brant_ask_wait(stage->ctx, &letter, &reply);
	done = rc < 0 ? NULL : BRANT_AS(reply, job_done);
	if (!done) {
		check_nothing_lost(stage, &ledger); /* It names the cause, if there is one. */
		bench_fail(stage->bench, "the work did not finish: %s", strerror(-rc));
		return 0;
	}
	if (done->status < 0)
		bench_fail(stage->bench, "the work did not start: %s",
			   strerror((int)-done->status));
	return done->sum;
}

static int request_reports(brant_ctx *ctx, void *subject, uint64_t count)
{
	const brant_ref *actors = subject;
	int rc = 0;

	for (uint64_t i = 0; rc == 0 && i < count; i++)
		rc = BRANT_TELL(ctx, actors[i], report, 0);
	return rc;
}

uint64_t stage_tally(struct stage *stage, const brant_ref *actors, size_t count)
{
	uint64_t sum = 0;

	for (size_t first = 0; first < count; first += TALLY_BATCH) {
		size_t batch = MIN(count - first, TALLY_BATCH);

		sum += stage_run(stage, request_reports, (void *)&actors[first], batch, batch);
	}
	return sum;
}

void stage_expect(struct stage *stage, const char *what, uint64_t got, uint64_t expected)
{
	if (got != expected)
		bench_fail(stage->bench, "%s is %" PRIu64 ", not %" PRIu64, what, got, expected);
}

/* @return The round's seconds. */
static double play_round(struct stage *stage, const struct workload *work, uint64_t steps,
			 bool reported)
{
	uint64_t start_ns, elapsed_ns, sum;

	if (reported)
		shim_start(stage->bench, steps * work->items_per_step);
	start_ns = wall_clock_ns();
	sum = stage_run(stage, work->start, work->subject, steps, work->results);
	elapsed_ns = wall_clock_ns() - start_ns;
	if (reported)
		shim_stop(stage->bench);
	if (!bench_failed(stage->bench))
		work->check(stage, work->subject, steps, sum);
	return (double)elapsed_ns / 1e9;
}

/* Warm up with growing rounds. @return The steps of a round that would last the wanted time. */
static uint64_t warm_up(struct stage *stage, const struct workload *work)
{
	double wanted_seconds = stage->bench->options.seconds;
	uint64_t steps = work->steps_min;
	double seconds = play_round(stage, work, steps, false);

	while (seconds < wanted_seconds / 10 && !bench_failed(stage->bench)) {
		steps *= 3;
		seconds = play_round(stage, work, steps, false);
	}
	if (bench_failed(stage->bench))
		return 0;
	return MAX(work->steps_min, (uint64_t)((double)steps * wanted_seconds / seconds) + 1);
}

static double rate_of_round(struct stage *stage, const struct workload *work, uint64_t steps,
			    bool reported)
{
	if (bench_failed(stage->bench))
		return 0;
	if (reported)
		steps = shim_repeatable(stage->bench, steps);
	return (double)(steps * work->items_per_step) / play_round(stage, work, steps, reported);
}

double stage_rehearse(struct stage *stage, const struct workload *work)
{
	return rate_of_round(stage, work, warm_up(stage, work), false);
}

double stage_measure(struct stage *stage, const struct workload *work)
{
	return rate_of_round(stage, work, warm_up(stage, work), true);
}

void stage_measure_rate(struct stage *stage, const struct workload *workload)
{
	shim_counter(stage->bench, "items_per_second", stage_measure(stage, workload));
}

static int ascending(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

void sort_times(uint64_t *times_ns, size_t count)
{
	qsort(times_ns, count, sizeof(*times_ns), ascending);
}
