/* The command that runs a benchmark. The run lasts no longer than its client. */
#include <stdlib.h>

#include "dataplane/clock.h"
#include "mgmt/bench/bench.h"
#include "mgmt/control/command.h"

#define PROGRESS_NS BRANT_MS(40) /* So that each tick shows the client that the daemon lives. */

struct bench_wait {
	struct bench_outcome outcome;
	uint64_t progress_due_ns;
};

static void start_bench(struct connection *connection, const json_t *request)
{
	json_int_t size_bytes, lcores, duration_ns;
	struct bench_wait *wait;
	const char *peer;

	if (!need_remoting(connection))
		return;
	if (json_unpack((json_t *)request, "{s:s, s:I, s:I, s:I}", "peer", &peer, "size_bytes",
			&size_bytes, "lcores", &lcores, "duration_ns", &duration_ns) < 0 ||
	    size_bytes < BENCH_SIZE_MIN_BYTES || lcores < 0 ||
	    (uint64_t)duration_ns < BENCH_DURATION_MIN_NS ||
	    (uint64_t)duration_ns > BENCH_DURATION_MAX_NS) {
		connection_fail(connection, "bad_request", "that is no benchmark; use brantctl");
		return;
	}
	connection->state = wait = calloc(1, sizeof(*wait));
	connection_answer(connection, wait ? json_object() : NULL);
	if (wait)
		bench_start(connection->node, connection->ctx,
			    &(struct bench_plan){ peer, size_bytes, lcores, duration_ns },
			    &wait->outcome);
}

static void advance_bench(struct connection *connection)
{
	struct bench_wait *wait = connection->state;
	const struct bench_outcome *outcome = &wait->outcome;
	uint64_t now_ns = clock_now_ns(NULL);

	if (*outcome->reason) {
		connection_fail(connection, outcome->reason, "%s", outcome->detail.text);
	} else if (outcome->is_ready) {
		connection_answer(connection, json_incref(outcome->report));
		connection_finish(connection);
	} else if (now_ns >= wait->progress_due_ns && !bytes_size(&connection->out)) {
		wait->progress_due_ns = now_ns + PROGRESS_NS;
		connection_put(connection, FRAME_PROGRESS, NULL, 0);
	}
}

static void interrupt_bench(struct connection *connection)
{
	if (!connection->is_finished)
		connection_fail(connection, "stopped", "the daemon is stopping");
	connection_wake(connection);
}

static void end_bench(struct connection *connection)
{
	struct bench_wait *wait = connection->state;

	if (!wait->outcome.is_ready)
		bench_abandon(connection->node);
	json_decref(wait->outcome.report);
	free(wait);
}

const struct command bench_commands[] = {
	{ "bench", start_bench, advance_bench, interrupt_bench, end_bench },
	{ 0 },
};
