#include "actors/messaging/dead_letter.h"

#include <errno.h>

#include "actors/diagnosis/faults.h"
#include "actors/messaging/events.h"
#include "actors/messaging/signal.h"
#include "actors/supervision/recovery.h"
#include "actors/supervision/watch.h"
#include "actors/trace/trace.h"

/* If even this is refused, the ask's deadline ends it. */
void receipt_send(struct host *host, brant_ref to, brant_reason reason)
{
	struct brant_ask_failed failed = { reason };

	signal_send(host, to, SIGNAL_ASK_FAILED, &failed, sizeof(failed), NEED_RELIEF);
}

void dead_letter(struct host *host, const struct parcel *parcel, brant_reason reason)
{
	struct parcel pill = { .to = parcel->to,
			       .sender = parcel->sender,
			       BRANT_BODY(brant_poison_pill) };

	if (UNLIKELY(parcel->is_signal && parcel->type == SIGNAL_DISMISS)) {
		counter_add(&host->tally.sent, 1);
		parcel = &pill;
	}
	if (parcel->is_signal) {
		if (parcel->type == SIGNAL_WATCH)
			watch_refuse(host, parcel, reason);
		return;
	}
	counter_add(&host->tally.dead_letters[reason], 1);
	if (UNLIKELY(trace_looks_at(host, parcel)))
		trace_record_parcel(host, parcel, TRACE_DEAD_LETTER, reason);
	fault_dead_letter(host, parcel, reason);
	events_dead_letter(host, parcel, reason);
	if (parcel->sender.cell & CELL_IS_ASK)
		receipt_send(host, parcel->sender, reason);
	if (parcel->receipt.cell)
		receipt_send(host, parcel->receipt, reason);
}

int refuse_parcel(struct host *host, const struct parcel *parcel, brant_reason reason)
{
	counter_add(&host->tally.refused[reason], 1);
	host->last_refusal = reason;
	fault_refusal(host, parcel, reason);
	switch (reason) {
	case BRANT_REASON_TOO_LARGE:
		return -EMSGSIZE;
	case BRANT_REASON_BAD_PATH:
		return -EINVAL;
	case BRANT_REASON_TOO_MANY_ASKS:
		return -EAGAIN;
	case BRANT_REASON_TIMEOUT:
		return -ETIMEDOUT;
	default:
		return -ENOBUFS;
	}
}

void dead_letter_being_handled(struct host *host, brant_reason reason)
{
	struct parcel parcel;

	if (!host_has_msg(host))
		return;
	parcel = host_spend_msg(host);
	dead_letter(host, &parcel, reason);
}

void brant_unhandled(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);

	if (!host_is_mine(host) || !host_has_msg(host))
		return;
	if (host->tag == TAG_DEATH_NOTICE && ctx->msg->type == BRANT_ID(brant_terminated))
		actor_fail(host, host_caller(host),
			   &(brant_failure){ .kind = BRANT_FAILURE_DEATH_PACT,
					     .message_type = ctx->msg->type,
					     .text = "an actor that it watched has stopped" });
	dead_letter_being_handled(host, BRANT_REASON_UNHANDLED);
}
