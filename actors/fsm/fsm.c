/* A state machine's hooks, which pick its state's handler and make its transitions. */
#include <brant/fsm.h>

#include <errno.h>

#include "actors/fsm/audience.h"
#include "actors/host.h"

#define TIMEOUT_TAG (BRANT_FIRST_RESERVED_TAG + BRANT_ID(brant_fsm_timeout))

enum {
	HAS_TIMEOUT = 1 << 0,
	HAS_FINISHED = 1 << 1,
};

static bool has_state(const brant_fsm_type *type, unsigned state)
{
	return state < type->state_count && type->states[state].handle;
}

/* Not once it has failed, or stopped itself. */
static bool is_running(const brant_ctx *ctx)
{
	const struct host *host = host_of(ctx);

	return cell_phase(&host->cells, host_caller(host)) == PHASE_RUNNING;
}

const char *brant_fsm_state_name(const brant_fsm *fsm)
{
	return fsm->type_ ? fsm->type_->states[fsm->state].name ?: "" : NULL;
}

static void cancel_timeout(brant_ctx *ctx, brant_fsm *fsm)
{
	if (fsm->flags_ & HAS_TIMEOUT)
		brant_cancel(ctx, TIMEOUT_TAG);
	fsm->flags_ &= ~HAS_TIMEOUT;
}

/* The new timer replaces the last one, even if that is due already. */
static void renew_timeout(brant_ctx *ctx, brant_fsm *fsm, brant_fsm_next next)
{
	uint64_t own_ns = fsm->type_->states[fsm->state].timeout_ns ?: BRANT_FSM_FOREVER;
	uint64_t timeout_ns = next.has_timeout ? next.timeout_ns : own_ns;
	int rc;

	if (timeout_ns == BRANT_FSM_FOREVER) {
		cancel_timeout(ctx, fsm);
		return;
	}
	rc = brant_schedule(ctx, &(brant_letter){ BRANT_BODY(brant_fsm_timeout, 0),
						  .tag = TIMEOUT_TAG, .delay_ns = timeout_ns });
	if (rc == 0) {
		fsm->flags_ |= HAS_TIMEOUT;
		return;
	}
	cancel_timeout(ctx, fsm);
	brant_fail(ctx, rc, "the memory budget leaves no room for the timeout of state %s",
		   brant_fsm_state_name(fsm));
}

int brant_fsm_start_(brant_ctx *ctx, brant_fsm *fsm, const brant_fsm_type *type)
{
	if (!has_state(type, fsm->state)) {
		brant_fail(ctx, -EINVAL, "%s has no state %u to start in", type->actor.name,
			   fsm->state);
		return -EINVAL;
	}
	*fsm = (brant_fsm){ .state = fsm->state, .type_ = type };
	/* First, so that a start hook which succeeds is always matched by a termination hook. */
	renew_timeout(ctx, fsm, brant_fsm_stay());
	return type->on_start && is_running(ctx) ? type->on_start(ctx, fsm) : 0;
}

static void tell_current(brant_ctx *ctx, const brant_fsm *fsm, brant_ref to)
{
	const char *name = brant_fsm_state_name(fsm);

	brant_send(ctx, &(brant_letter){ .to = to,
					 BRANT_BODY(brant_fsm_current, fsm->state),
					 .tail = name,
					 .tail_size = strlen(name) });
}

static void subscribe(brant_ctx *ctx, brant_fsm *fsm, brant_ref subscriber)
{
	int rc;

	if (brant_is_nobody(subscriber)) {
		brant_unhandled(ctx);
		return;
	}
	rc = audience_add(ctx, fsm, subscriber);
	if (rc == 0) {
		tell_current(ctx, fsm, subscriber);
		return;
	}
	brant_log(ctx, BRANT_WARNING, "a subscriber is refused: %s",
		  rc == -ENOSPC ? "there are too many" : strerror(-rc));
	brant_unhandled(ctx);
}

static void make_transition(brant_ctx *ctx, brant_fsm *fsm, unsigned to)
{
	unsigned from = fsm->state;

	fsm->state = to;
	if (fsm->type_->on_transition)
		fsm->type_->on_transition(ctx, fsm, from, to);
	audience_tell(ctx, fsm, from, to);
}

static brant_fsm_next run_handlers(brant_ctx *ctx, brant_fsm *fsm, const brant_msg *msg)
{
	const brant_fsm_type *type = fsm->type_;
	brant_fsm_next next = type->states[fsm->state].handle(ctx, fsm, msg);

	if (next.verb == BRANT_FSM_UNHANDLED_ && type->on_unhandled && is_running(ctx))
		next = type->on_unhandled(ctx, fsm, msg);
	if (next.verb == BRANT_FSM_UNHANDLED_)
		brant_unhandled(ctx);
	if (next.verb == BRANT_FSM_GOTO_ && !has_state(type, next.state))
		brant_fail(ctx, -EINVAL, "%s has no state %u to go to from %s", type->actor.name,
			   next.state, brant_fsm_state_name(fsm));
	return is_running(ctx) ? next : brant_fsm_stay();
}

static void handle_event(brant_ctx *ctx, brant_fsm *fsm, const brant_msg *msg)
{
	brant_fsm_next next = run_handlers(ctx, fsm, msg);

	if (next.verb == BRANT_FSM_STOP_) {
		fsm->flags_ |= HAS_FINISHED;
		brant_stop(ctx, brant_self(ctx));
		return;
	}
	if (next.verb == BRANT_FSM_GOTO_)
		make_transition(ctx, fsm, next.state);
	renew_timeout(ctx, fsm, next);
}

void brant_fsm_receive_(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	switch (msg->type) {
	case BRANT_ID(brant_fsm_query):
		tell_current(ctx, data, msg->sender);
		break;
	case BRANT_ID(brant_fsm_subscribe):
		subscribe(ctx, data, msg->sender);
		break;
	case BRANT_ID(brant_fsm_unsubscribe):
		audience_remove(ctx, data, msg->sender);
		break;
	default:
		handle_event(ctx, data, msg);
	}
}

static void terminate(brant_ctx *ctx, brant_fsm *fsm, brant_fsm_ending ending)
{
	if (fsm->type_->on_termination)
		fsm->type_->on_termination(ctx, fsm, ending);
	audience_dismiss(ctx, fsm);
}

void brant_fsm_post_stop_(brant_ctx *ctx, void *data)
{
	brant_fsm *fsm = data;

	terminate(ctx, fsm, fsm->flags_ & HAS_FINISHED ? BRANT_FSM_FINISHED : BRANT_FSM_STOPPED);
}

void brant_fsm_pre_restart_(brant_ctx *ctx, void *data, const brant_failure *cause)
{
	(void)cause;
	terminate(ctx, data, BRANT_FSM_RESTARTING);
}
