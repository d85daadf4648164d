#include "actors/supervision/supervisor.h"

#include "actors/diagnosis/faults.h"
#include "actors/life/family.h"
#include "actors/life/lifecycle.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/spawning/nursery.h"
#include "actors/supervision/decree.h"

#define DEFAULT_BACKOFF_DOUBLINGS 6
#define DEFERRED_PER_STEP_MAX 16

uint64_t brant_backoff_ns(unsigned n, uint64_t min_ns, uint64_t max_ns)
{
	if (!min_ns)
		return 0;
	return n >= 64 || min_ns > max_ns >> n ? max_ns : min_ns << n;
}

static brant_directive default_directive(brant_failure_kind kind)
{
	if (kind == BRANT_FAILURE_ERROR)
		return BRANT_RESTART;
	return kind == BRANT_FAILURE_FATAL ? BRANT_ESCALATE : BRANT_STOP;
}

static brant_directive decide(struct host *host, uint32_t slot,
			      const brant_supervision *supervision, const struct report *report)
{
	bool is_guardian = actor_is_guardian(host, slot);
	brant_directive directive = BRANT_DECIDE_DEFAULT;

	if (supervision->decide) {
		host_set_running(host, is_guardian ? 0 : cell_word(&host->cells, slot),
				 &host->no_msg);
		directive = supervision->decide(
			&host->ctx, is_guardian ? NULL : cell_state(cell_at(&host->cells, slot)),
			&report->failure);
		host_end_batch(host, 0);
	}
	if (directive < BRANT_RESUME || directive > BRANT_ESCALATE ||
	    (directive == BRANT_ESCALATE && is_guardian))
		directive = default_directive(report->failure.kind);
	if (directive == BRANT_ESCALATE && is_guardian)
		return BRANT_STOP;
	return directive == BRANT_RESUME && !report->has_started ? BRANT_RESTART : directive;
}

/* Count one more restart. @return Whether the limit allows it. */
static bool count_restart(const brant_supervision *supervision, struct restart_record *record,
			  uint64_t now_ns)
{
	if (!record->restarts ||
	    (supervision->within_ns && now_ns - record->window_began_ns > supervision->within_ns)) {
		record->window_began_ns = now_ns;
		record->restarts = 0;
	}
	record->restarts += record->restarts < UINT32_MAX;
	return !supervision->max_restarts || record->restarts <= supervision->max_restarts;
}

static uint64_t next_backoff_ns(struct host *host, const brant_supervision *supervision,
				struct restart_record *record, uint64_t now_ns)
{
	uint64_t min_ns = supervision->backoff_min_ns;
	uint64_t max_ns =
		supervision->backoff_max_ns
			?: brant_backoff_ns(DEFAULT_BACKOFF_DOUBLINGS, min_ns, TIME_NEVER);
	double share = (double)(host_random(host) >> 11) * 0x1p-53;
	double jitter_ns;
	uint64_t delay_ns;

	if (now_ns >= time_after(record->running_since_ns, supervision->backoff_reset_ns ?: max_ns))
		record->doublings = 0;
	delay_ns = brant_backoff_ns(record->doublings, min_ns, max_ns);
	record->doublings = MIN(record->doublings + 1, 64);
	jitter_ns = (double)delay_ns * supervision->jitter * share;
	if (jitter_ns > 0)
		delay_ns = time_after(delay_ns, (uint64_t)MIN(jitter_ns, 0x1p63));
	record->running_since_ns = time_after(now_ns, delay_ns);
	return delay_ns;
}

/* Give a restart its delay, or make it a stop. */
static void limit_restart(struct host *host, uint32_t slot, const brant_supervision *supervision,
			  struct restart_record *record, struct order *order)
{
	uint64_t now_ns = host_clock_ns(host);

	if (count_restart(supervision, record, now_ns)) {
		order->delay_ns = next_backoff_ns(host, supervision, record, now_ns);
		return;
	}
	order->directive = BRANT_STOP;
	fault_actor(host, INCIDENT_RESTART_LIMIT, order->cause.actor, &order->cause);
	names_log(host, slot, BRANT_WARNING, "a child has had its %u restart(s), so it stops: %s",
		  supervision->max_restarts, order->cause.text);
}

static void escalate(struct host *host, uint32_t slot, const struct report *report)
{
	struct recovery *recovery = recovery_ensure(host, slot);

	actor_fail(host, slot, &report->failure);
	recovery->escalated_child = report->failure.actor;
	recovery->escalated_serial = report->serial;
}

static void supervise(struct host *host, uint32_t slot, const struct report *report)
{
	static const brant_supervision defaults;
	const brant_supervision *supervision =
		report->supervision ?: cell_at(&host->cells, slot)->type->supervision ?: &defaults;
	struct order order = { .cause = report->failure, .record = report->record };
	bool is_for_all;

	if (!family_has(host, report->kin))
		return;
	order.directive = decide(host, slot, supervision, report);
	if (order.directive == BRANT_ESCALATE) {
		escalate(host, slot, report);
		return;
	}
	is_for_all = supervision->all_for_one && !actor_is_guardian(host, slot) &&
		     order.directive != BRANT_RESUME;
	if (order.directive == BRANT_RESTART)
		limit_restart(host, slot, supervision,
			      is_for_all ? &recovery_ensure(host, slot)->family_record
					 : &order.record,
			      &order);
	order.serial = is_for_all ? 0 : report->serial;
	if (is_for_all)
		decree_begin(host, slot, &order);
	else
		signal_send(host, report->failure.actor, SIGNAL_ORDER, &order, sizeof(order),
			    NEED_PROMISED);
	/* A small family hears before anything else that the parent sends. */
	if (!decree_send_some(host, slot, CHILDREN_PER_STEP_MAX))
		chore_add(host, slot);
}

static bool can_decide(const struct host *host, uint32_t slot)
{
	return cell_phase(&host->cells, slot) == PHASE_RUNNING && !decree_is_pending(host, slot);
}

void supervisor_hear(struct host *host, uint32_t slot, const struct parcel *signal)
{
	if (can_decide(host, slot))
		supervise(host, slot, signal->data);
	else
		letters_append(&recovery_ensure(host, slot)->last_deferred,
			       letter_create(host_pool(host), signal, 0, NEED_PROMISED));
}

void supervisor_catch_up(struct host *host, uint32_t slot)
{
	const struct side *side = cell_at(&host->cells, slot)->side;
	struct recovery *recovery = side ? side->recovery : NULL;

	if (!decree_send_some(host, slot, CHILDREN_PER_STEP_MIN))
		chore_add(host, slot);
	for (unsigned i = 0; recovery && recovery->last_deferred && can_decide(host, slot); i++) {
		struct letter *letter;

		if (i == DEFERRED_PER_STEP_MAX) {
			chore_add(host, slot);
			return;
		}
		letter = letters_take(&recovery->last_deferred);
		supervise(host, slot, brant_msg_data(&letter->msg));
		letter_free(host_pool(host), letter);
	}
}
