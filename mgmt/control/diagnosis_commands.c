/* Commands that name the actors behind a problem: stalls and asks. */
#include <stdlib.h>

#include "actors/diagnosis/census.h"
#include "actors/diagnosis/watchdog.h"
#include "mgmt/control/waiting.h"

#define CENSUS_WAIT_MAX_NS BRANT_SECONDS(1)

static json_t *describe_stall(const brant_system *system, const struct stall *stall)
{
	return json_pack("{s:o, s:I, s:b, s:o, s:o, s:o, s:s, s:o}", "began",
			 json_time(stall->began), "length_ms",
			 (json_int_t)(stall->length_ns / BRANT_MS(1)), "ongoing", !stall->is_over,
			 "worker", json_worker(system->hosts[stall->worker]), "actor",
			 json_text(stall->actor), "actor_type", json_text(stall->actor_type), "in",
			 stall->activity, "message_type", json_text(stall->message_type));
}

static void start_stalls(struct connection *connection, const json_t *request)
{
	brant_system *system = connection->node->system;
	struct stall *stalls = calloc(STALLS_MAX, sizeof(*stalls));
	json_t *rows = stalls ? json_array() : NULL;
	uint64_t total = 0;

	(void)request;
	for (size_t i = rows ? watchdog_read(system, stalls, &total) : 0; i-- > 0;)
		json_array_append_new(rows, describe_stall(system, &stalls[i]));
	free(stalls);
	connection_answer(connection,
			  json_pack("{s:I, s:o}", "total", (json_int_t)total, "stalls", rows));
}

struct inquiry {
	struct census *census;
	uint64_t deadline_ns;
};

static json_t *describe_silent_workers(const brant_system *system,
				       const struct census_result *result)
{
	json_t *rows = json_array();

	for (unsigned i = 0; i < system_host_count(system); i++)
		if (result->is_silent[i])
			json_array_append_new(
				rows, json_pack("{s:o, s:I}", "worker",
						json_worker(system->hosts[i]), "pending",
						(json_int_t)counter_read(&system->hosts[i]->asks)));
	return rows;
}

static json_t *describe_asks(const brant_node *node, const struct census_result *result)
{
	json_t *askers = json_array();
	struct system_status status;
	brant_ledger ledger;

	system_read_status(node->system, &status);
	brant_ledger_read(node->system, &ledger);
	for (const struct asker *at = result->askers; at < result->askers + result->asker_count;
	     at++)
		json_array_append_new(askers,
				      json_pack("{s:o, s:o, s:I}", "actor", json_text(at->path),
						"actor_type", json_text(at->type), "pending",
						(json_int_t)at->count));
	return json_pack("{s:I, s:I, s:I, s:I, s:o, s:o}", "pending",
			 (json_int_t)status.asks_pending, "limit_per_actor",
			 (json_int_t)node->config->limits.asks, "refused",
			 (json_int_t)ledger.refused[BRANT_REASON_TOO_MANY_ASKS], "actors",
			 (json_int_t)result->asker_total, "askers", askers, "silent_workers",
			 describe_silent_workers(node->system, result));
}

static void start_asks(struct connection *connection, const json_t *request)
{
	json_int_t timeout_ns = integer_at(request, "timeout_ns");
	struct inquiry *inquiry = malloc(sizeof(*inquiry));
	struct census *census = inquiry ? census_start(connection->ctx) : NULL;
	/* The answer must reach the client before it gives up. */
	uint64_t wait_ns = timeout_ns > 0 ? (uint64_t)timeout_ns / 2 : CENSUS_WAIT_MAX_NS;

	if (!census) {
		free(inquiry);
		connection_answer(connection, NULL);
		return;
	}
	*inquiry =
		(struct inquiry){ census, clock_now_ns(NULL) + MIN(wait_ns, CENSUS_WAIT_MAX_NS) };
	connection->state = inquiry;
}

static void advance_asks(struct connection *connection)
{
	const struct inquiry *inquiry = connection->state;

	if (!census_is_complete(inquiry->census) && clock_now_ns(NULL) < inquiry->deadline_ns)
		return;
	connection_answer(connection,
			  describe_asks(connection->node, census_close(inquiry->census)));
	connection_finish(connection);
}

static void interrupt_asks(struct connection *connection)
{
	((struct inquiry *)connection->state)->deadline_ns = 0;
	connection_wake(connection);
}

static void end_asks(struct connection *connection)
{
	census_end(((struct inquiry *)connection->state)->census);
	free(connection->state);
}

const struct command diagnosis_commands[] = {
	{ .name = "stalls", .start = start_stalls },
	{ "asks", start_asks, advance_asks, interrupt_asks, end_asks },
	{ 0 },
};
