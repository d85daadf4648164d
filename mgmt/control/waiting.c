#include "mgmt/control/waiting.h"

#include <inttypes.h>
#include <stdlib.h>

#include "actors/diagnosis/watchdog.h"
#include "actors/naming/names.h"

#define LOOK_PERIOD_NS BRANT_MS(2)
#define HELD_NS BRANT_MS(400)
#define WAIT_MAX_NS BRANT_SECONDS(30)

static void ring(struct timer *alarm)
{
	connection_wake(CONTAINER_OF(alarm, struct waiting, alarm)->connection);
}

void waiting_open_polled(struct waiting *waiting, brant_ctx *ctx, const json_t *request)
{
	json_int_t timeout_ns = integer_at(request, "timeout_ns");
	/* The answer must reach the client before it gives up. */
	uint64_t wait_ns = timeout_ns > 0 ? (uint64_t)timeout_ns / 2 : WAIT_MAX_NS;

	waiting->ctx = ctx;
	waiting->deadline_ns = clock_now_ns(NULL) + MIN(wait_ns, WAIT_MAX_NS);
	waiting->worker_count = system_host_count(host_of(ctx)->system);
}

void waiting_open(struct waiting *waiting, struct connection *connection, const json_t *request,
		  uint64_t delay_ns)
{
	waiting_open_polled(waiting, connection->ctx, request);
	waiting->alarm.fire = ring;
	waiting->connection = connection;
	waiting->deadline_ns += delay_ns;
}

void waiting_close(struct waiting *waiting)
{
	timer_stop(&ctx_worker(waiting->ctx)->timers, &waiting->alarm);
}

void waiting_set_alarm(struct waiting *waiting, uint64_t due_ns)
{
	timer_start(&ctx_worker(waiting->ctx)->timers, &waiting->alarm, due_ns);
}

static uint64_t running_word(const struct host *host)
{
	return __atomic_load_n(&host->ctx.self.cell, __ATOMIC_RELAXED);
}

bool waiting_finds_held(struct waiting *waiting, const struct host *host)
{
	uint64_t stamp = counter_read(&host->worker.passes) + counter_read(&host->tally.handled) +
			 (uintptr_t)__atomic_load_n(&host->ctx.msg, __ATOMIC_RELAXED);
	uint64_t now_ns = clock_now_ns(NULL);

	/* One that has slept all this while has only just been woken. */
	stamp ^= (uint64_t)atomic_load(&host->worker.sleeping) << 63;
	if (waiting->progress[host->index].stamp != stamp) {
		waiting->progress[host->index].stamp = stamp;
		waiting->progress[host->index].since_ns = now_ns;
	}
	/* Between its passes an attached thread is in its owner's code. */
	return now_ns - waiting->progress[host->index].since_ns >= HELD_NS &&
	       (running_word(host) || host->kind == HOST_GUEST);
}

bool waiting_goes_on(struct waiting *waiting, const struct lookup *lookup)
{
	struct host *host = lookup->host;
	uint64_t now_ns = clock_now_ns(NULL);

	if (!host || lookup_is_done(lookup) || now_ns >= waiting->deadline_ns ||
	    (host != host_of(waiting->ctx) && waiting_finds_held(waiting, host)))
		return false;
	worker_wake(&host->worker); /* It may have dozed off between two steps. */
	if (waiting->connection)
		waiting_set_alarm(waiting, now_ns + LOOK_PERIOD_NS);
	return true;
}

void waiting_interrupt(struct connection *connection)
{
	if (!connection->is_finished)
		connection_fail(connection, brant_reason_name(BRANT_REASON_SHUTDOWN),
				"the node is stopping");
	connection_wake(connection);
}

json_t *json_worker(const struct host *host)
{
	return json_sprintf("%s %u", host_kind_name(host), host->index);
}

json_t *json_message_type(brant_system *system, uint32_t id)
{
	const brant_message_type *type = type_by_id(system->types, id);

	if (!id)
		return json_null();
	return type ? json_text(type->name) : json_sprintf("%#" PRIx32, id);
}

json_t *json_made_up_path(const char *node, brant_ref actor)
{
	char name[MADE_UP_NAME_MAX + 1], path[BRANT_PATH_MAX];

	names_make_up(actor, name);
	snprintf(path, sizeof(path), "%s%s/user/%s", node ? PATH_SCHEME : "", node ?: "", name);
	return json_text(path);
}

json_t *describe_outline(const brant_system *system, const struct outline *outline)
{
	return json_pack("{s:o, s:o, s:o, s:s, s:o, s:I, s:I, s:I}", "actor",
			 json_text(outline->path), "actor_type", json_text(outline->type), "worker",
			 json_worker(system->hosts[outline->worker]), "phase", outline->phase,
			 "state", json_text(outline->state), "mailbox",
			 (json_int_t)outline->mailbox, "stash", (json_int_t)outline->stash,
			 "restarts", (json_int_t)outline->restarts);
}

static bool find_stall(const struct host *host, struct stall *found)
{
	struct stall *stalls = calloc(STALLS_MAX, sizeof(*stalls));
	uint64_t total;

	for (size_t i = stalls ? watchdog_read(host->system, stalls, &total) : 0; i-- > 0;)
		if (stalls[i].worker == host->index && !stalls[i].is_over)
			*found = stalls[i];
	free(stalls);
	return found->number;
}

json_t *describe_silence(struct waiting *waiting, const struct host *host)
{
	brant_ref running = { place_make(0, host->index), running_word(host) };
	bool is_held = waiting_finds_held(waiting, host) && running.cell;
	struct stall stall = { 0 };
	bool is_known = find_stall(host, &stall);
	const char *state = "silent";

	if (is_known || is_held)
		state = is_known || host->kind == HOST_LCORE ? "stalled" : "blocked";
	return json_pack(
		"{s:o, s:s, s:o, s:o, s:o, s:o}", "worker", json_worker(host), "state", state,
		"actor",
		is_held && !is_known ? json_made_up_path(NULL, running) : json_text(stall.actor),
		"actor_type", json_text(stall.actor_type), "message_type",
		json_text(stall.message_type), "length_ms",
		is_known ? json_integer((json_int_t)(stall.length_ns / BRANT_MS(1))) : json_null());
}
