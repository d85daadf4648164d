#include "actors/asks/ask.h"

#include "actors/asks/ask_record.h"
#include "actors/cluster/sharded.h"
#include "actors/life/tie.h"
#include "actors/memory/letter.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/send.h"
#include "actors/persistence/entity.h"
#include "actors/spawning/dismissal.h"
#include "actors/spawning/request.h"
#include "actors/supervision/watch.h"
#include "actors/trace/trace.h"

#define ENDED_PER_STEP_MAX 256

/* The attached thread's own ask has no asker, so a lost node finds it in `far_nodes`. */
static const struct map_key thread_ask_key = { .high = 1 };

static void leave_asker(struct ask *ask)
{
	LIST_REMOVE(ask, in_asker);
	if (--ask->asker->ask_count == 0)
		LIST_REMOVE(ask->asker, in_askers);
}

void ask_reassign(struct ask *ask, struct affairs *asker)
{
	if (ask->asker)
		leave_asker(ask);
	ask->asker = asker;
	LIST_INSERT_HEAD(&asker->asks, ask, in_asker);
	if (asker->ask_count++ == 0)
		LIST_INSERT_HEAD(&ask->host->askers, asker, in_askers);
}

void ask_discard(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);
	struct ask *ask = cell->ask;

	trace_note(host, ask->mark, TRACE_ASK_ENDED, 0);
	if (UNLIKELY(ask->heir || ask->origin.cell))
		bequest_release(host, ask);
	if (ask->asker)
		leave_asker(ask);
	else
		map_remove(&host->far_nodes, host_pool(host), &ask->in_far_nodes);
	if (cell_affairs(&host->cells, slot))
		ties_discard(host, &cell->side->affairs->lasting_ties);
	side_free(host_pool(host), cell->side);
	timer_stop(&host->worker.timers, &ask->deadline);
	saved_parcel_free(host_pool(host), ask->request);
	pool_free(host_pool(host), ask, sizeof(*ask));
	cells_release(&host->cells, slot);
	counter_subtract(&host->asks, 1);
}

/* An ask may watch, as in a graceful stop, and be watched, as any sender may. */
void ask_end(struct host *host, uint32_t slot)
{
	struct affairs *affairs = cell_affairs(&host->cells, slot);

	while (affairs && !ties_end_some(host, &affairs->lasting_ties))
		;
	ask_discard(host, slot);
}

bool asks_end_some(struct host *host, struct affairs *affairs)
{
	for (unsigned i = 0; i < ENDED_PER_STEP_MAX && affairs->ask_count; i++)
		ask_end(host, LIST_FIRST(&affairs->asks)->slot);
	return affairs->ask_count == 0;
}

void asks_discard(struct host *host, struct affairs *affairs)
{
	struct ask *ask;
	struct ask *next;

	LIST_FOREACH_SAFE(ask, &affairs->asks, in_asker, next)
		ask_discard(host, ask->slot);
}

static uint32_t asker_slot(const struct ask *ask)
{
	return ask->asker ? ask->asker->slot : SLOT_NONE;
}

void ask_answered(struct host *host, uint32_t slot, const struct parcel *reply, enum need need)
{
	const struct ask *ask = cell_at(&host->cells, slot)->ask;
	struct parcel outcome = *reply;
	uint64_t tag = ask->tag;

	if (UNLIKELY(ask->heir)) {
		trace_note(host, reply->mark, TRACE_MOVED, 0);
		bequest_pass_on(host, ask, reply);
		ask_end(host, slot);
		return;
	}
	if (UNLIKELY(ask->goal == GOAL_SPAWN)) {
		if (reply->type != BRANT_ID(brant_spawned) ||
		    reply->size != sizeof(struct brant_spawned)) {
			dead_letter(host, reply, BRANT_REASON_UNHANDLED);
			return;
		}
		spawn_request_claim(host, host_ref(host, slot), asker_slot(ask), reply);
	}
	outcome.to = (brant_ref){ host->ctx.self.place,
				  ask->asker ? cell_word(&host->cells, ask->asker->slot) : 0 };
	outcome.mark = reply->mark ?: trace_effect(host, &outcome, ask->mark, TRACE_SEEN);
	outcome.is_owed = true;
	outcome.receipt = BRANT_NOBODY;
	receipt_confirm(host, reply);
	ask_end(host, slot);
	if (outcome.to.cell) {
		deliver_here(host, &outcome, tag, need);
		return;
	}
	letter_free(host_pool(host), host->outcome);
	host->outcome = letter_create(host_pool(host), &outcome, tag, NEED_PROMISED);
	host->has_outcome = true;
	trace_note(host, outcome.mark, TRACE_HANDLED, 0);
	counter_add(&host->tally.handled, 1);
}

/* End the ask with an outcome that nobody sent. */
static void conclude(struct host *host, uint32_t slot, const struct parcel *outcome)
{
	const struct affairs *asker = cell_at(&host->cells, slot)->ask->asker;
	enum phase phase = asker ? cell_phase(&host->cells, asker->slot) : PHASE_RUNNING;

	/* An heir has asks before it starts. */
	if (!phase_takes_mail(phase) && phase != PHASE_STARTING) {
		ask_end(host, slot);
		return;
	}
	counter_add(&host->tally.sent, 1);
	ask_answered(host, slot, outcome, NEED_PROMISED);
}

struct parcel ask_failure(const struct host *host, enum goal goal, brant_reason reason,
			  union ask_failure *body)
{
	struct parcel parcel = { .sender = host_nobody(host), .data = body };

	if (goal == GOAL_RECEIPT) {
		body->receipt = (struct brant_receipt){ .reason = reason };
		parcel.type = BRANT_ID(brant_receipt);
		parcel.size = sizeof(body->receipt);
	} else if (goal == GOAL_SPAWN) {
		body->spawned = spawn_request_failure(reason);
		parcel.type = BRANT_ID(brant_spawned);
		parcel.size = sizeof(body->spawned);
	} else {
		body->failed = (struct brant_ask_failed){ .reason = reason };
		parcel.type = BRANT_ID(brant_ask_failed);
		parcel.size = sizeof(body->failed);
	}
	return parcel;
}

static void ask_fail(struct host *host, uint32_t slot, brant_reason reason)
{
	const struct ask *ask = cell_at(&host->cells, slot)->ask;
	union ask_failure body;
	struct parcel failure = ask_failure(host, ask->goal, reason, &body);

	if (!ask->heir)
		fault_ask(host, ask, reason);
	/* An heir keeps the time itself. */
	if (ask->heir && reason == BRANT_REASON_TIMEOUT)
		ask_end(host, slot);
	else
		conclude(host, slot, &failure);
}

void ask_lost(struct host *host, uint32_t slot, brant_reason reason)
{
	const struct ask *ask = cell_at(&host->cells, slot)->ask;

	/* If a graceful stop's message is lost in another way, the actor may still end. */
	if (ask->goal == GOAL_END         ? reason == BRANT_REASON_NOT_PERMITTED
	    : reason == BRANT_REASON_NONE ? ask->goal == GOAL_RECEIPT
					  : !ask->retries)
		ask_fail(host, slot, reason);
}

void ask_end_retries(struct host *host, brant_ref ref, uint32_t asker)
{
	struct ask *ask;

	if (ref.place != host->ctx.self.place || word_phase(&host->cells, ref.cell) != PHASE_ASK)
		return;
	ask = cell_at(&host->cells, slot_of(&host->cells, ref.cell))->ask;
	if (ask->asker && ask->asker->slot == asker)
		ask->retries = 0;
}

static void expire_if_lost(struct ask *ask, const struct lost_node *lost)
{
	struct worker *worker = &ask->host->worker;

	if (ask->node != lost->incarnation || ask->retries || ask->goal == GOAL_END)
		return;
	/* The request may have followed a shard that was handed over. */
	if (ask->aim.node && ask->host->system->sharded->has_moved(ask->host, ask->aim))
		return;
	ask->expiry = lost->reason;
	timer_start(&worker->timers, &ask->deadline, worker->now_ns);
}

void asks_lose_node(struct host *host, const struct lost_node *lost)
{
	struct map_entry *own = map_find(&host->far_nodes, thread_ask_key);
	struct affairs *asker;
	struct ask *ask;

	if (own)
		expire_if_lost(CONTAINER_OF(own, struct ask, in_far_nodes), lost);
	LIST_FOREACH(asker, &host->askers, in_askers)
		LIST_FOREACH(ask, &asker->asks, in_asker)
			expire_if_lost(ask, lost);
}

void ask_abandon_threads(struct host *host)
{
	struct map_entry *own = map_find(&host->far_nodes, thread_ask_key);
	struct ask *ask = own ? CONTAINER_OF(own, struct ask, in_far_nodes) : NULL;

	/* One with no deadline yet is still being sent, and ask_draft() comes back here. */
	if (!ask || !timer_is_running(&ask->deadline))
		return;
	ask->retries = 0;
	ask->expiry = BRANT_REASON_SHUTDOWN;
	timer_start(&host->worker.timers, &ask->deadline, host->worker.now_ns);
}

void ask_terminated(struct host *host, uint32_t slot, const struct parcel *signal)
{
	struct brant_terminated terminated;
	struct parcel notice = watch_notice(signal, &terminated);

	if (!watch_stop(host, slot, notice.sender))
		return;
	/* An actor that is only out of reach may well be running. */
	if (terminated.reason == BRANT_REASON_NONE || terminated.reason == BRANT_REASON_STALE_REF ||
	    terminated.reason == BRANT_REASON_STALE_INCARNATION)
		conclude(host, slot, &notice);
	else
		ask_fail(host, slot, terminated.reason);
}

int ask_post(struct ask *ask, struct parcel *request)
{
	struct host *host = ask->host;

	if (ask->goal == GOAL_RECEIPT || ask->goal == GOAL_END)
		request->receipt = host_ref(host, ask->slot);
	if (ask->goal != GOAL_END || request->type != BRANT_ID(brant_poison_pill) ||
	    host_is_local(host, request->to.place))
		return write_post_behind(host, asker_slot(ask), request);
	return dismissal_send(host, asker_slot(ask), request->to,
			      (struct dismissal){ request->receipt, true }, NEED_ORDINARY)
		       ? 0
		       : refuse(host, BRANT_REASON_OVER_BUDGET);
}

/* An attempt that is refused is counted as such, and uses up its time like one that is lost. */
static void ask_expire(struct timer *deadline)
{
	struct ask *ask = CONTAINER_OF(deadline, struct ask, deadline);
	struct host *host = ask->host;
	struct parcel request;

	if (!ask->retries) {
		ask_fail(host, ask->slot, ask->expiry);
		return;
	}
	ask->retries--;
	timer_start(&host->worker.timers, deadline,
		    time_after(host->worker.now_ns, ask->timeout_ns));
	request = saved_parcel_read(ask->request);
	ask_post(ask, &request);
}

brant_reason ask_open(struct host *host, struct affairs *asker, enum need need, struct ask **opened)
{
	struct pool *pool = host_pool(host);
	struct ask *ask = pool_alloc(pool, sizeof(*ask), need);
	uint32_t slot;

	if (!ask)
		return BRANT_REASON_OVER_BUDGET;
	slot = cells_take(&host->cells);
	if (slot == SLOT_NONE) {
		pool_free(pool, ask, sizeof(*ask));
		return BRANT_REASON_TOO_MANY_ASKS;
	}
	*ask = (struct ask){ .deadline.fire = ask_expire,
			     .host = host,
			     .slot = slot,
			     .expiry = BRANT_REASON_TIMEOUT };
	if (asker) {
		ask_reassign(ask, asker);
	} else {
		ask->in_far_nodes.key = thread_ask_key;
		map_add(&host->far_nodes, pool, &ask->in_far_nodes);
	}
	cell_at(&host->cells, slot)->ask = *opened = ask;
	cell_set_phase(&host->cells, slot, PHASE_ASK);
	counter_add(&host->asks, 1);
	return BRANT_REASON_NONE;
}
