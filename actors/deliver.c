#include "actors/deliver.h"

#include "actors/ask.h"
#include "actors/dead_letter.h"
#include "actors/dispatch.h"
#include "actors/lifecycle.h"
#include "actors/mailbox.h"
#include "actors/post.h"
#include "actors/signal.h"

void deliver_msg(struct host *host, uint32_t slot, const brant_msg *msg, uint64_t tag)
{
	struct cell *cell = cell_at(&host->cells, slot);

	host->tag = tag;
	host_set_running(host, cell_word(&host->cells, slot), msg);
	cell->receive(&host->ctx, cell->state, msg);
	host->tag = 0;
	host_end_batch(host, 1);
}

static void deliver_to_running(struct host *host, uint32_t slot, const struct parcel *parcel,
			       uint64_t tag, enum need need)
{
	struct side *side = cell_at(&host->cells, slot)->side;
	struct {
		brant_msg msg;
		char payload[BRANT_INLINE_MAX];
	} copy;

	if (side && side->mailbox) {
		mailbox_push(host, side->mailbox, parcel, tag, need);
		return;
	}
	msg_write(&copy.msg, parcel);
	deliver_msg(host, slot, &copy.msg, tag);
}

static void wait_for_birth(struct host *host, uint32_t slot, const struct parcel *parcel)
{
	struct letter *letter = letter_create(host_pool(host), parcel, 0, NEED_PROMISED);

	letters_append(&cell_at(&host->cells, slot)->last_early, letter);
	counter_add(&host->tally.queued, !parcel->is_signal);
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
	else if (parcel->is_signal)
		signal_receive(host, parcel);
	else if (phase == PHASE_RUNNING)
		deliver_to_running(host, slot, parcel, tag, need);
	else if (phase == PHASE_ASK)
		ask_answered(host, slot, parcel, need);
	else
		dead_letter(host, parcel, why_undeliverable(parcel->to.cell));
}

void deliver_from_lane(struct host *host, const struct parcel *parcel)
{
	/* Leaving the lane frees about as much as the next queue takes, so nothing is refused. */
	if (parcel->path || parcel->to.place != host->ctx.self.place)
		post_onward(host, parcel, NEED_PROMISED);
	else
		deliver_here(host, parcel, 0, NEED_PROMISED);
}
