/* A command's wait for its lookups, which gives up on a worker that is held in an actor's code. */
#ifndef MGMT_CONTROL_WAITING_H
#define MGMT_CONTROL_WAITING_H

#include "actors/diagnosis/portrait.h"
#include "mgmt/control/command.h"

struct waiting {
	struct timer alarm;
	struct connection *connection; /* NULL if another node asks, and polls. */
	brant_ctx *ctx;
	uint64_t deadline_ns;
	unsigned worker_count; /* As the command began. */
	struct {
		uint64_t stamp; /* It changes with each pass and each handler. */
		uint64_t since_ns;
	} progress[HOSTS_MAX];
};

/** The deadline is @p delay_ns and then half of the request's timeout away. */
void waiting_open(struct waiting *waiting, struct connection *connection, const json_t *request,
		  uint64_t delay_ns);
/** The same with no connection. It sets no alarm, and needs no waiting_close(). */
void waiting_open_polled(struct waiting *waiting, brant_ctx *ctx, const json_t *request);
void waiting_close(struct waiting *waiting);
/** Have the command's `advance` called then. */
void waiting_set_alarm(struct waiting *waiting, uint64_t due_ns);
/** Whether the worker has stood still in an actor's code for too long to wait for. */
bool waiting_finds_held(struct waiting *waiting, const struct host *host);
/** Whether @p lookup is still worth waiting for. If so, `advance` is soon called again. */
bool waiting_goes_on(struct waiting *waiting, const struct lookup *lookup);
/** An `interrupt` for such commands. */
void waiting_interrupt(struct connection *connection);

/** Whether a worker has anything to show. An attached thread with no actors may never poll. */
static inline bool worker_is_of_interest(const struct host *host)
{
	return host->kind == HOST_LCORE || counter_read(&host->actors);
}

/** Such as "lcore 0". */
json_t *json_worker(const struct host *host);
/** Its name, its number if it has none, or null for 0. */
json_t *json_message_type(brant_system *system, uint32_t id);
/** A path that stands for @p actor of this node or, with its name, of another. */
json_t *json_made_up_path(const char *node, brant_ref actor);
json_t *describe_outline(const brant_system *system, const struct outline *outline);
/** Why a worker gave no answer, and who holds it. */
json_t *describe_silence(struct waiting *waiting, const struct host *host);

#endif
