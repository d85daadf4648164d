#include "actors/mailbox.h"

#include "actors/dead_letter.h"
#include "actors/deliver.h"
#include "actors/dispatch.h"

#define TURN_MAX 32
#define TURNS_BATCH_MAX 65536
#define CLOSED_PER_STEP_MAX 1024

static void set_ready(struct host *host, struct mailbox *mailbox, bool is_ready)
{
	if (mailbox->is_ready == is_ready)
		return;
	mailbox->is_ready = is_ready;
	if (is_ready)
		TAILQ_INSERT_TAIL(&host->ready_mailboxes, mailbox, in_ready);
	else
		TAILQ_REMOVE(&host->ready_mailboxes, mailbox, in_ready);
}

struct mailbox *mailbox_ensure(struct host *host, uint32_t slot)
{
	struct side *side =
		side_ensure(&cell_at(&host->cells, slot)->side, host_pool(host), NEED_PROMISED);

	if (!side->mailbox) {
		side->mailbox =
			pool_alloc_zeroed(host_pool(host), sizeof(struct mailbox), NEED_PROMISED);
		side->mailbox->slot = slot;
		cell_update_gate(&host->cells, slot);
	}
	return side->mailbox;
}

static size_t letter_weight(const struct letter *letter)
{
	return sizeof(*letter) + letter->msg.size;
}

void mailbox_push(struct host *host, struct mailbox *mailbox, const struct parcel *parcel,
		  uint64_t tag, enum need need)
{
	bool is_congested = mailbox->bytes >= host->system->config.high_mark_bytes;
	struct letter *letter = NULL;

	if (is_congested)
		pressure_dam_actor(host, &mailbox->dams, mailbox->slot, parcel->sender.place);
	if (!is_congested || need == NEED_PROMISED ||
	    budget_allows(&host->system->budget, NEED_CONGESTED))
		letter = letter_create(host_pool(host), parcel, tag, need);
	if (!letter) {
		dead_letter(host, parcel, BRANT_REASON_OVER_BUDGET);
		return;
	}
	letters_append(&mailbox->last, letter);
	mailbox->bytes += letter_weight(letter);
	counter_add(&host->tally.queued, 1);
	set_ready(host, mailbox, true);
}

static struct letter *mailbox_take(struct mailbox *mailbox)
{
	struct letter *letter = letters_take(&mailbox->last);

	mailbox->bytes -= letter_weight(letter);
	return letter;
}

static void mailbox_free(struct host *host, struct mailbox *mailbox)
{
	set_ready(host, mailbox, false);
	cell_at(&host->cells, mailbox->slot)->side->mailbox = NULL;
	cell_update_gate(&host->cells, mailbox->slot);
	pool_free(host_pool(host), mailbox, sizeof(*mailbox));
}

static bool can_run(const struct host *host, const struct mailbox *mailbox)
{
	return mailbox->last && cell_phase(&host->cells, mailbox->slot) == PHASE_RUNNING;
}

/* @return The number of messages handled. */
static unsigned take_turn(struct host *host, struct mailbox *mailbox, unsigned turn)
{
	unsigned handled = 0;

	set_ready(host, mailbox, false);
	for (; handled < turn && can_run(host, mailbox); handled++) {
		struct letter *letter = mailbox_take(mailbox);

		deliver_msg(host, mailbox->slot, &letter->msg, letter->tag);
		counter_subtract(&host->tally.queued, 1);
		letter_free(host_pool(host), letter);
	}
	if (mailbox->bytes <= host->system->config.high_mark_bytes / 2)
		pressure_lift(&mailbox->dams);
	if (can_run(host, mailbox))
		set_ready(host, mailbox, true);
	else if (!mailbox->last)
		mailbox_free(host, mailbox);
	return handled;
}

unsigned mailboxes_serve(struct host *host)
{
	uint64_t began_ns = host_clock_ns(host);
	unsigned left = host->turn_pace.batch;
	uint64_t took_ns;

	while (left && !TAILQ_EMPTY(&host->ready_mailboxes))
		left -= take_turn(host, TAILQ_FIRST(&host->ready_mailboxes), MIN(left, TURN_MAX));
	took_ns = host_clock_ns(host) - began_ns;
	host->turn_pace.was_spent = !TAILQ_EMPTY(&host->ready_mailboxes);
	if (host->turn_pace.was_spent)
		pace_adapt(&host->turn_pace, took_ns, TURNS_BATCH_MAX);
	else
		host->turn_pace.batch = MIN(host->turn_pace.batch, PACE_COLD_BATCH);
	host->lanes_began_ns +=
		took_ns; /* Slow turns are no reason to shorten the lanes' batches. */
	return 1;
}

bool mailbox_close(struct host *host, struct mailbox *mailbox)
{
	for (unsigned i = 0; i < CLOSED_PER_STEP_MAX && mailbox->last; i++) {
		struct letter *letter = mailbox_take(mailbox);
		struct parcel parcel = letter_parcel(letter, host_ref(host, mailbox->slot));

		dead_letter(host, &parcel, BRANT_REASON_STALE_REF);
		counter_subtract(&host->tally.queued, 1);
		letter_free(host_pool(host), letter);
	}
	if (mailbox->last)
		return false;
	pressure_lift(&mailbox->dams);
	mailbox_free(host, mailbox);
	return true;
}

void mailbox_discard(struct host *host, struct mailbox *mailbox)
{
	while (mailbox->last)
		letter_free(host_pool(host), mailbox_take(mailbox));
	pressure_discard(&mailbox->dams);
	mailbox_free(host, mailbox);
}
