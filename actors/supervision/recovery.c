#include "actors/supervision/recovery.h"

#include <errno.h>
#include <stdio.h>

#include "actors/behaviour/become.h"
#include "actors/diagnosis/faults.h"
#include "actors/life/family.h"
#include "actors/life/lifecycle.h"
#include "actors/life/spawn.h"
#include "actors/life/tie.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/memory/allocator.h"
#include "actors/messaging/events.h"
#include "actors/messaging/held.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/supervision/decree.h"
#include "actors/types/registry.h"

static void backoff_over(struct timer *backoff)
{
	struct recovery *recovery = CONTAINER_OF(backoff, struct recovery, backoff);

	if (cell_phase(&recovery->host->cells, recovery->slot) == PHASE_RESTARTING)
		chore_add(recovery->host, recovery->slot);
}

struct recovery *recovery_ensure(struct host *host, uint32_t slot)
{
	struct side *side =
		side_ensure(&cell_at(&host->cells, slot)->side, host_pool(host), NEED_PROMISED);

	if (!side->recovery) {
		side->recovery =
			pool_alloc(host_pool(host), sizeof(struct recovery), NEED_PROMISED);
		*side->recovery = (struct recovery){ .backoff.fire = backoff_over,
						     .host = host,
						     .slot = slot };
	}
	return side->recovery;
}

void recovery_free(struct host *host, struct recovery *recovery)
{
	if (!recovery)
		return;
	timer_stop(&host->worker.timers, &recovery->backoff);
	while (recovery->last_deferred)
		letter_free(host_pool(host), letters_take(&recovery->last_deferred));
	pool_free(host_pool(host), recovery, sizeof(*recovery));
}

static void log_failure(struct host *host, uint32_t slot, const brant_failure *failure)
{
	const brant_message_type *type = type_by_id(host->system->types, failure->message_type);

	fault_actor(host, INCIDENT_FAILURE, host_ref(host, slot), failure);
	if (failure->kind == BRANT_FAILURE_START)
		names_log(host, slot, BRANT_ERROR, "failed to start: %s", failure->text);
	else if (type)
		names_log(host, slot, BRANT_ERROR, "failed on %s: %s", type->name, failure->text);
	else
		names_log(host, slot, BRANT_ERROR, "failed: %s", failure->text);
}

void actor_fail(struct host *host, uint32_t slot, const brant_failure *failure)
{
	enum phase phase = cell_phase(&host->cells, slot);
	struct recovery *recovery;

	if (host->held)
		host->held->has_failed = true;
	if (phase != PHASE_RUNNING) {
		if (phase != PHASE_SUSPENDED)
			log_failure(host, slot, failure);
		return;
	}
	recovery = recovery_ensure(host, slot);
	recovery->cause = *failure;
	recovery->cause.actor = host_ref(host, slot);
	recovery->serial += recovery->serial == UINT32_MAX ? 2 : 1;
	recovery->failed_ns = host_clock_ns(host);
	recovery->must_report = true;
	recovery->escalated_child = BRANT_NOBODY;
	cell_set_phase(&host->cells, slot, PHASE_SUSPENDED);
	mailbox_follow_phase(host, slot);
	chore_add(host, slot);
}

bool recovery_check_start(struct host *host, uint32_t slot, int rc)
{
	struct kin *kin = &host->cells.kin[slot];

	if (rc < 0) {
		brant_failure failure = { .kind = BRANT_FAILURE_START, .code = rc };

		snprintf(failure.text, sizeof(failure.text), "%s", strerror(-rc));
		actor_fail(host, slot, &failure);
	}
	if (cell_phase(&host->cells, slot) == PHASE_SUSPENDED) {
		recovery_ensure(host, slot)->cause.kind = BRANT_FAILURE_START;
	} else if (rc >= 0) {
		kin->flags &= ~KIN_NOT_STARTED;
		return true;
	}
	kin->flags |= KIN_NOT_STARTED;
	return false;
}

void recovery_announce(struct host *host, uint32_t slot)
{
	struct recovery *recovery = recovery_ensure(host, slot);

	if (!recovery->must_report)
		return;
	recovery->must_report = false;
	log_failure(host, slot, &recovery->cause);
	events_life_step(host, slot, BRANT_FAILED);
}

static void report_to_parent(struct host *host, uint32_t slot, struct recovery *recovery)
{
	const struct side *side = cell_at(&host->cells, slot)->side;
	const struct kin *kin = &host->cells.kin[slot];
	struct report report = {
		.failure = recovery->cause,
		.supervision = side->traits ? side->traits->supervision : NULL,
		.record = recovery->record,
		.kin = side->origin ? side->origin->stub.cell : cell_word(&host->cells, slot),
		.serial = recovery->serial,
		.has_started = !(kin->flags & KIN_NOT_STARTED),
	};

	recovery_announce(host, slot);
	signal_send(host, side->origin ? side->origin->parent : host_ref(host, kin->parent),
		    SIGNAL_FAILED, &report, sizeof(report), NEED_PROMISED);
}

static void run_again(struct host *host, uint32_t slot, const struct recovery *recovery)
{
	cell_set_phase(&host->cells, slot, PHASE_RUNNING);
	mailbox_follow_phase(host, slot);
	if (recovery->last_deferred || decree_is_pending(host, slot))
		chore_add(host, slot);
}

static void resume(struct host *host, uint32_t slot, struct recovery *recovery)
{
	struct order order = { .cause = recovery->cause,
			       .directive = BRANT_RESUME,
			       .serial = recovery->escalated_serial };

	run_again(host, slot, recovery);
	events_life_step(host, slot, BRANT_RESUMED);
	if (!brant_is_nobody(recovery->escalated_child))
		signal_send(host, recovery->escalated_child, SIGNAL_ORDER, &order, sizeof(order),
			    NEED_PROMISED);
}

static void begin_restart(struct host *host, uint32_t slot, const struct order *order)
{
	struct recovery *recovery = recovery_ensure(host, slot);
	struct cell *cell = cell_at(&host->cells, slot);
	struct kin *kin = &host->cells.kin[slot];

	recovery_announce(host, slot);
	recovery->cause = order->cause;
	recovery->must_restart_children = cell->type->keeps_children;
	cell_set_phase(&host->cells, slot, PHASE_RESTARTING);
	mailbox_follow_phase(host, slot);
	if (order->delay_ns)
		timer_start(&host->worker.timers, &recovery->backoff,
			    time_after(host_clock_ns(host), order->delay_ns));
	chore_add(host, slot);
	if (kin->flags & KIN_NOT_STARTED)
		return;
	host_set_running(host, cell_word(&host->cells, slot), &host->no_msg);
	if (cell->type->pre_restart)
		cell->type->pre_restart(&host->ctx, cell_state(cell), &order->cause);
	else if (cell->type->post_stop)
		cell->type->post_stop(&host->ctx, cell_state(cell));
	host_end_batch(host, 0);
	kin->flags |= KIN_NOT_STARTED;
}

static void finish_restart(struct host *host, uint32_t slot, struct recovery *recovery)
{
	brant_failure cause = recovery->cause;
	struct cell *cell = cell_at(&host->cells, slot);
	int rc = 0;

	recovery->restarts++;
	fault_actor(host, INCIDENT_RESTART, host_ref(host, slot), &cause);
	recovery->must_restart = false;
	spawn_reset_state(host, slot);
	behaviours_reset(host, slot);
	if (cell->side->mailbox)
		mailbox_unstash(host, cell->side->mailbox, SIZE_MAX);
	run_again(host, slot, recovery);
	host_set_running(host, cell_word(&host->cells, slot), &host->no_msg);
	if (cell->type->post_restart)
		rc = cell->type->post_restart(&host->ctx, cell_state(cell), &cause);
	else if (cell->type->pre_start)
		rc = cell->type->pre_start(&host->ctx, cell_state(cell));
	host_end_batch(host, 0);
	if (recovery_check_start(host, slot, rc))
		events_life_step(host, slot, BRANT_RESTARTED);
}

/* @return Whether every child that it keeps has been told. */
static bool restart_some_children(struct host *host, uint32_t slot, struct recovery *recovery)
{
	if (recovery->must_restart_children)
		decree_begin(
			host, slot,
			&(struct order){ .cause = recovery->cause, .directive = BRANT_RESTART });
	recovery->must_restart_children = false;
	return decree_send_some(host, slot, CHILDREN_PER_STEP_MIN);
}

static void continue_restart(struct host *host, uint32_t slot, struct recovery *recovery)
{
	struct cell *cell = cell_at(&host->cells, slot);
	struct affairs *affairs = cell->side->affairs;
	bool keeps_children = cell->type->keeps_children;

	if ((affairs && !ties_end_some(host, &affairs->passing_ties)) ||
	    !decree_send_some(host, slot, CHILDREN_PER_STEP_MIN) ||
	    (!keeps_children && !family_stop_some(host, slot))) {
		chore_add(host, slot);
		return;
	}
	/* The timer, or the last child to leave, brings it back. */
	if (timer_is_running(&recovery->backoff) ||
	    (!keeps_children && host->cells.kin[slot].first_child != SLOT_NONE))
		return;
	if (allocations_free_some(host, cell->side) && restart_some_children(host, slot, recovery))
		finish_restart(host, slot, recovery);
	else
		chore_add(host, slot);
}

void recovery_continue(struct host *host, uint32_t slot)
{
	struct recovery *recovery = recovery_ensure(host, slot);

	if (cell_phase(&host->cells, slot) == PHASE_RESTARTING)
		continue_restart(host, slot, recovery);
	else if (recovery->must_report)
		report_to_parent(host, slot, recovery);
}

void recovery_obey(struct host *host, uint32_t slot, const struct order *order)
{
	enum phase phase = cell_phase(&host->cells, slot);
	struct recovery *recovery = recovery_ensure(host, slot);
	bool is_stale =
		order->serial && (phase != PHASE_SUSPENDED || order->serial != recovery->serial);

	if (is_stale || phase == PHASE_RESTARTING)
		return;
	if (order->serial && order->directive == BRANT_RESTART)
		recovery->record = order->record;
	if (order->directive == BRANT_STOP)
		actor_stop(host, slot);
	else if (order->directive == BRANT_RESUME && !recovery->must_restart &&
		 !(host->cells.kin[slot].flags & KIN_NOT_STARTED))
		resume(host, slot, recovery);
	else
		begin_restart(host, slot, order);
}

static int fail(struct host *host, brant_failure_kind kind, int code, const char *format,
		va_list arguments)
{
	brant_failure failure = { .kind = kind, .code = code };

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	failure.message_type = host->ctx.msg->type;
	vsnprintf(failure.text, sizeof(failure.text), format ?: "", arguments);
	actor_fail(host, host_caller(host), &failure);
	return 0;
}

int brant_fail(brant_ctx *ctx, int code, const char *format, ...)
{
	va_list arguments;
	int rc;

	va_start(arguments, format);
	rc = fail(host_of(ctx), BRANT_FAILURE_ERROR, code, format, arguments);
	va_end(arguments);
	return rc;
}

int brant_fail_fatally(brant_ctx *ctx, int code, const char *format, ...)
{
	va_list arguments;
	int rc;

	va_start(arguments, format);
	rc = fail(host_of(ctx), BRANT_FAILURE_FATAL, code, format, arguments);
	va_end(arguments);
	return rc;
}
