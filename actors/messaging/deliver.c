#include "actors/messaging/deliver.h"

#include "actors/asks/ask.h"
#include "actors/behaviour/schedule.h"
#include "actors/behaviour/vigil.h"
#include "actors/life/lifecycle.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/control.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/dispatch.h"
#include "actors/messaging/post.h"
#include "actors/messaging/signal.h"
#include "actors/naming/alias.h"
#include "actors/queries/query.h"
#include "actors/supervision/watch.h"
#include "actors/threads/io.h"
#include "actors/trace/trace.h"

static void call_handler(struct host *host, uint32_t slot, const brant_msg *msg, uint64_t tag,
			 uint64_t mark)
{
	const struct affairs *affairs = cell_affairs(&host->cells, slot);
	struct cell *cell = cell_at(&host->cells, slot);
	bool is_control = brant_is_control(msg->type);

	if (affairs && affairs->vigil && !is_control)
		vigil_note_message(affairs->vigil);
	if (UNLIKELY(host->lookups.is_listening))
		lookups_overhear(host, cell_word(&host->cells, slot), msg);
	host->tag = tag;
	host_set_running(host, cell_word(&host->cells, slot), msg);
	if (UNLIKELY(mark | trace_is_hunting(host)))
		trace_enter_handler(host, mark);
	(is_control ? control_receive : cell->receive)(&host->ctx, cell->state, msg);
	if (UNLIKELY(host->tracer.handled))
		trace_leave_handler(host);
	host->tag = 0;
	host_end_batch(host, 1);
}

void deliver_notice(struct host *host, uint32_t slot, const struct parcel *parcel, uint64_t tag)
{
	struct msg_copy copy;

	if (UNLIKELY(host->is_fenced))
		return;
	counter_add(&host->tally.sent, 1);
	msg_write(&copy.msg, parcel);
	call_handler(host, slot, &copy.msg, tag, 0);
}

static void open_signal(struct host *host, uint32_t slot, const brant_msg *signal)
{
	struct parcel parcel = parcel_of(signal, host_ref(host, slot));

	if (signal->type == SIGNAL_TIMER) {
		schedule_deliver(host, slot, signal);
	} else if (signal->type == SIGNAL_QUERY) {
		query_take_turn(host, slot, signal);
	} else if (signal->type == SIGNAL_IO) {
		io_deliver(host, slot, signal);
	} else if (signal->type == SIGNAL_TERMINATED) {
		watch_deliver(host, slot, &parcel);
	} else {
		parcel.type = BRANT_ID(brant_room);
		deliver_notice(host, slot, &parcel, 0);
	}
}

void deliver_letter(struct host *host, uint32_t slot, const struct letter *letter)
{
	if (letter->is_signal)
		open_signal(host, slot, &letter->msg);
	else
		call_handler(host, slot, &letter->msg, letter->tag, letter->mark);
}

static void deliver_to_actor(struct host *host, uint32_t slot, const struct parcel *parcel,
			     uint64_t tag, enum need need)
{
	struct msg_copy copy;

	if (UNLIKELY(host->is_fenced)) {
		dead_letter(host, parcel, BRANT_REASON_SHUTDOWN);
		return;
	}
	if (cell_mailbox(&host->cells, slot) || cell_phase(&host->cells, slot) != PHASE_RUNNING) {
		mailbox_push(host, mailbox_ensure(host, slot), parcel, tag, need);
		return;
	}
	receipt_confirm(host, parcel);
	msg_write(&copy.msg, parcel);
	if (parcel->is_signal)
		open_signal(host, slot, &copy.msg);
	else
		call_handler(host, slot, &copy.msg, tag, parcel->mark);
}

static void wait_for_birth(struct host *host, uint32_t slot, const struct parcel *parcel)
{
	struct letter *letter = letter_create(host_pool(host), parcel, 0, NEED_PROMISED);

	trace_note(host, parcel->mark, TRACE_QUEUED, 0);
	letters_append(&cell_at(&host->cells, slot)->last_early, letter);
	counter_add(&host->tally.queued, !parcel->is_signal);
	receipt_confirm(host, parcel);
}

void deliver_early(struct host *host, uint64_t word, struct letter *last)
{
	for (unsigned delivered = 0; last; delivered++) {
		struct letter *letter = letters_take(&last);
		struct parcel parcel =
			letter_parcel(letter, (brant_ref){ host->ctx.self.place, word });

		/* More than a batch takes turns with everyone else. */
		if (delivered == PACE_COLD_BATCH && word_phase(&host->cells, word) == PHASE_RUNNING)
			mailbox_ensure(host, slot_of(&host->cells, word));
		deliver_here(host, &parcel, 0, NEED_PROMISED);
		counter_subtract(&host->tally.queued, !parcel.is_signal);
		letter_free(host_pool(host), letter);
	}
}

static brant_reason why_undeliverable(uint64_t word)
{
	if (!word)
		return BRANT_REASON_NO_RECIPIENT;
	return word & CELL_IS_ASK ? BRANT_REASON_LATE_REPLY : BRANT_REASON_STALE_REF;
}

void deliver_here(struct host *host, const struct parcel *parcel, uint64_t tag, enum need need)
{
	uint32_t slot = slot_of(&host->cells, parcel->to.cell);
	enum phase phase = word_phase(&host->cells, parcel->to.cell);

	if (phase == PHASE_STARTING) {
		actor_start(host, slot);
		phase = cell_phase(&host->cells, slot);
	}
	if (phase == PHASE_RESERVED && !(parcel->is_signal && parcel->type == SIGNAL_BIRTH))
		wait_for_birth(host, slot, parcel);
	else if (parcel->is_signal && !signal_is_mail(parcel->type))
		signal_receive(host, parcel);
	else if (phase_takes_mail(phase))
		deliver_to_actor(host, slot, parcel, tag, need);
	else if (phase == PHASE_ASK && !parcel->is_signal)
		ask_answered(host, slot, parcel, need);
	else if (phase == PHASE_ASK && parcel->type == SIGNAL_TERMINATED)
		ask_terminated(host, slot, parcel);
	else if (phase == PHASE_ALIAS && !parcel->is_signal)
		alias_pass_on(host, slot, parcel, need);
	else
		dead_letter(host, parcel, why_undeliverable(parcel->to.cell));
}

/* Such a signal never leaves its worker, so another place means another incarnation. */
static void receive_across_incarnations(struct host *host, const struct parcel *signal)
{
	if (signal->type == SIGNAL_CALL || signal->type == SIGNAL_SELECT)
		signal_receive(host, signal);
	else
		signal_discard(host, signal);
}

void deliver_from_lane(struct host *host, const struct parcel *parcel)
{
	/* Leaving the lane frees about as much as the next queue takes, so nothing is refused. */
	if (!parcel->path && parcel->to.place == host->ctx.self.place)
		deliver_here(host, parcel, 0, NEED_PROMISED);
	else if (parcel->is_signal && parcel->type >= SIGNAL_FIRST_LOCAL)
		receive_across_incarnations(host, parcel);
	else
		post_onward(host, parcel, NEED_PROMISED);
}
