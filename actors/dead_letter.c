#include "actors/dead_letter.h"

#include <errno.h>

#include "actors/signal.h"

void dead_letter(struct host *host, const struct parcel *parcel, brant_reason reason)
{
	struct brant_ask_failed failed = { reason };

	if (parcel->is_signal)
		return;
	counter_add(&host->tally.dead_letters[reason], 1);
	/* If even this is refused, the ask's deadline ends it. */
	if (parcel->sender.cell & CELL_IS_ASK)
		signal_send(host, parcel->sender, SIGNAL_ASK_FAILED, &failed, sizeof(failed),
			    NEED_RELIEF);
}

int refuse(struct host *host, brant_reason reason)
{
	counter_add(&host->tally.refused[reason], 1);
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

void brant_unhandled(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);
	struct parcel parcel;

	if (!host_is_mine(host) || ctx->msg == &host->no_msg || ctx->msg == &host->spent_msg)
		return;
	parcel = parcel_of(ctx->msg, ctx->self);
	host->spent_msg = (brant_msg){ .type = parcel.type, .sender = parcel.sender };
	host_set_running(host, ctx->self.cell, &host->spent_msg);
	host->unhandled++;
	dead_letter(host, &parcel, BRANT_REASON_UNHANDLED);
}
