#include "actors/mailboxes/mailbox.h"

#include <limits.h>

#include "actors/asks/bequest.h"
#include "actors/behaviour/schedule.h"
#include "actors/cluster/replicated.h"
#include "actors/cluster/sharded.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/gauge.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/dispatch.h"
#include "actors/messaging/signal.h"
#include "actors/trace/trace.h"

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

static bool can_run(const struct host *host, const struct mailbox *mailbox)
{
	return mailbox_has_mail(mailbox) && !mailbox->is_paused &&
	       cell_phase(&host->cells, mailbox->slot) == PHASE_RUNNING;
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

static void count_in(struct mailbox *mailbox, const struct letter *letter)
{
	mailbox->bytes += letter_weight(letter);
	mailbox->count += !letter->is_signal;
}

static int priority_of(struct host *host, const struct mailbox *mailbox,
		       const struct letter *letter)
{
	const struct cell *cell = cell_at(&host->cells, mailbox->slot);
	const struct traits *traits = cell->side->traits;
	const brant_msg *msg = &letter->msg;

	if (letter->is_signal)
		msg = msg->type == SIGNAL_TIMER ? schedule_peek(host, mailbox->slot, msg) : NULL;
	for (int i = 0; msg && i < traits->urgent_count; i++)
		if (traits->urgent_types[i] == msg->type)
			return INT_MIN + i;
	/* A death notice or a poison pill overtakes nothing. */
	if (!msg || brant_is_control(msg->type))
		return mailbox->ranking.count ? mailbox->ranking.last_priority : 0;
	return cell->type->priority ? cell->type->priority(msg) : 0;
}

brant_reason mailbox_refusal(const struct host *host, const struct mailbox *mailbox, enum need need)
{
	const struct traits *traits = cell_traits(&host->cells, mailbox->slot);

	if (traits && traits->mailbox_capacity && mailbox->count >= traits->mailbox_capacity)
		return BRANT_REASON_MAILBOX_FULL;
	if (mailbox->is_paused && traits && traits->stash_capacity &&
	    mailbox->count + mailbox->stashed_count >= traits->stash_capacity)
		return BRANT_REASON_STASH_FULL;
	if (mailbox->bytes >= host->system->config.high_mark_bytes && need != NEED_PROMISED &&
	    !budget_allows(&host->system->budget, NEED_CONGESTED))
		return BRANT_REASON_OVER_BUDGET;
	return BRANT_REASON_NONE;
}

/* @return Why the mailbox cannot take the message, or none if it has. */
static brant_reason enqueue(struct host *host, struct mailbox *mailbox, const struct parcel *parcel,
			    uint64_t tag, enum need need)
{
	const struct traits *traits = cell_traits(&host->cells, mailbox->slot);
	bool is_owed = parcel->is_signal || parcel->is_owed || sharded_is_control(parcel->type) ||
		       parcel->type == BRANT_ID(brant_bequeathed_outcome) ||
		       parcel->type == DATA_REPLY_ID;
	brant_reason reason = is_owed ? BRANT_REASON_NONE : mailbox_refusal(host, mailbox, need);
	struct letter *letter;

	if (!is_owed && mailbox->bytes >= host->system->config.high_mark_bytes &&
	    (reason == BRANT_REASON_NONE || reason == BRANT_REASON_OVER_BUDGET))
		pressure_dam_actor(host, &mailbox->dams, mailbox->slot, parcel->sender.place);
	if (reason != BRANT_REASON_NONE)
		return reason;
	letter = letter_create(host_pool(host), parcel, tag, is_owed ? NEED_PROMISED : need);
	if (!letter)
		return BRANT_REASON_OVER_BUDGET;
	if (UNLIKELY(trace_looks_at(host, parcel)))
		letter->mark = trace_record_parcel(host, parcel, TRACE_QUEUED, 0);
	if (traits && traits->has_priorities)
		ranking_push(&mailbox->ranking, host_pool(host), letter,
			     priority_of(host, mailbox, letter));
	else
		letters_append(&mailbox->last, letter);
	count_in(mailbox, letter);
	return BRANT_REASON_NONE;
}

bool mailbox_push(struct host *host, struct mailbox *mailbox, const struct parcel *parcel,
		  uint64_t tag, enum need need)
{
	brant_reason reason = enqueue(host, mailbox, parcel, tag, need);

	if (reason != BRANT_REASON_NONE) {
		dead_letter(host, parcel, reason);
		gauges_update(host, mailbox, !parcel->is_signal);
		return false;
	}
	counter_add(&host->tally.queued, !parcel->is_signal);
	receipt_confirm(host, parcel);
	gauges_update(host, mailbox, 0);
	if (can_run(host, mailbox))
		set_ready(host, mailbox, true);
	return true;
}

size_t mailbox_unstash(struct host *host, struct mailbox *mailbox, size_t count)
{
	struct letter *last = NULL;

	count = MIN(count, mailbox->stashed_count);
	for (size_t i = 0; i < count; i++) {
		letters_append(&last, letters_take(&mailbox->last_stashed));
		count_in(mailbox, last);
		mailbox->stashed_bytes -= letter_weight(last);
	}
	mailbox->stashed_count -= count;
	letters_prepend(&mailbox->last, last);
	if (can_run(host, mailbox))
		set_ready(host, mailbox, true);
	return count;
}

void mailbox_put_first(struct host *host, uint32_t slot, struct letter *last)
{
	struct mailbox *mailbox = mailbox_ensure(host, slot);
	const struct letter *letter = last;

	do {
		letter = letter->next;
		count_in(mailbox, letter);
		counter_add(&host->tally.sent, 1);
		counter_add(&host->tally.queued, 1);
	} while (letter != last);
	letters_prepend(&mailbox->last, last);
	if (can_run(host, mailbox))
		set_ready(host, mailbox, true);
}

void mailbox_follow_phase(struct host *host, uint32_t slot)
{
	struct mailbox *mailbox = cell_mailbox(&host->cells, slot);

	if (!mailbox)
		return;
	gauges_update(host, mailbox, 0);
	if (cell_phase(&host->cells, slot) == PHASE_RUNNING)
		set_ready(host, mailbox, true);
}

static struct letter *mailbox_take(struct host *host, struct mailbox *mailbox)
{
	struct letter *letter = mailbox->last ? letters_take(&mailbox->last)
					      : ranking_take(&mailbox->ranking, host_pool(host));

	mailbox->bytes -= letter_weight(letter);
	mailbox->count -= !letter->is_signal;
	return letter;
}

void mailbox_set_paused(struct host *host, uint32_t slot, bool is_paused)
{
	struct mailbox *mailbox = mailbox_ensure(host, slot);

	mailbox->is_paused = is_paused;
	if (!is_paused)
		set_ready(host, mailbox, true);
}

bool mailbox_is_ready(const struct host *host, uint32_t slot)
{
	const struct mailbox *mailbox = cell_mailbox(&host->cells, slot);

	return mailbox && can_run(host, mailbox);
}

static void end_letter(struct host *host, const struct mailbox *mailbox, struct letter *letter,
		       brant_reason reason)
{
	struct parcel parcel = letter_parcel(letter, host_ref(host, mailbox->slot));

	dead_letter(host, &parcel, reason);
	counter_subtract(&host->tally.queued, !letter->is_signal);
	letter_free(host_pool(host), letter);
}

/* Take out the messages that are wanted, which still count as queued. @return Their queue. */
static struct letter *sift(struct host *host, struct mailbox *mailbox, letter_test *is_wanted,
			   void *argument)
{
	struct letter *wanted = NULL, *kept = NULL;

	while (mailbox_has_mail(mailbox)) {
		struct letter *letter = mailbox_take(host, mailbox);

		letters_append(!letter->is_signal && is_wanted(letter, argument) ? &wanted : &kept,
			       letter);
	}
	while (kept) {
		letters_append(&mailbox->last, letters_take(&kept));
		count_in(mailbox, mailbox->last);
	}
	return wanted;
}

static bool is_request(const struct letter *letter, void *unused)
{
	(void)unused;
	return letter->msg.sender.cell & CELL_IS_ASK;
}

void mailbox_fail_asks(struct host *host, uint32_t slot, brant_reason reason)
{
	struct mailbox *mailbox = mailbox_ensure(host, slot);
	unsigned failed = 0;

	for (struct letter *last = sift(host, mailbox, is_request, NULL); last; failed++)
		end_letter(host, mailbox, letters_take(&last), reason);
	gauges_update(host, mailbox, failed);
	if (mailbox->bytes <= host->system->config.high_mark_bytes / 2)
		pressure_lift(&mailbox->dams);
}

struct letter *mailbox_extract(struct host *host, uint32_t slot, letter_test *is_wanted,
			       void *argument)
{
	struct mailbox *mailbox = cell_mailbox(&host->cells, slot);
	struct letter *last;
	size_t before;

	if (!mailbox)
		return NULL;
	mailbox_unstash(host, mailbox, SIZE_MAX);
	before = mailbox->count;
	last = sift(host, mailbox, is_wanted, argument);
	counter_subtract(&host->tally.queued, before - mailbox->count);
	counter_add(&host->tally.handled, before - mailbox->count);
	for (struct letter *at = last; at; at = at->next == last ? NULL : at->next)
		trace_note(host, at->mark, TRACE_MOVED, 0);
	return last;
}

static void mailbox_free(struct host *host, struct mailbox *mailbox)
{
	set_ready(host, mailbox, false);
	gauges_release(host, mailbox);
	ranking_close(&mailbox->ranking, host_pool(host));
	cell_at(&host->cells, mailbox->slot)->side->mailbox = NULL;
	cell_update_gate(&host->cells, mailbox->slot);
	pool_free(host_pool(host), mailbox, sizeof(*mailbox));
}

static bool is_needed(const struct host *host, const struct mailbox *mailbox)
{
	return mailbox_has_mail(mailbox) || mailbox->last_stashed || mailbox->is_paused ||
	       !LIST_EMPTY(&mailbox->gauges) ||
	       traits_need_mailbox(cell_traits(&host->cells, mailbox->slot));
}

/* @return The number of letters taken. */
static unsigned take_turn(struct host *host, struct mailbox *mailbox, unsigned turn)
{
	unsigned taken = 0;

	for (; taken < turn && can_run(host, mailbox); taken++) {
		struct letter *letter = mailbox_take(host, mailbox);

		deliver_letter(host, mailbox->slot, letter);
		counter_subtract(&host->tally.queued, !letter->is_signal);
		gauges_update(host, mailbox, !letter->is_signal);
		letter_free(host_pool(host), letter);
	}
	if (mailbox->bytes <= host->system->config.high_mark_bytes / 2)
		pressure_lift(&mailbox->dams);
	set_ready(host, mailbox, false);
	if (can_run(host, mailbox))
		set_ready(host, mailbox, true);
	else if (!is_needed(host, mailbox))
		mailbox_free(host, mailbox);
	return taken;
}

void mailbox_serve_one(struct host *host, uint32_t slot)
{
	take_turn(host, cell_mailbox(&host->cells, slot), 1);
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
	/* Slow turns are no reason to shorten the lanes' batches. */
	host->lanes_began_ns += took_ns;
	return 1;
}

bool mailbox_close(struct host *host, struct mailbox *mailbox)
{
	brant_reason reason = host->is_fenced ? BRANT_REASON_SHUTDOWN : mailbox->end_reason ?: BRANT_REASON_STALE_REF;

	for (unsigned i = 0; i < CLOSED_PER_STEP_MAX; i++) {
		if (!mailbox_unstash(host, mailbox, 1) && !mailbox_has_mail(mailbox)) {
			pressure_lift(&mailbox->dams);
			mailbox_free(host, mailbox);
			return true;
		}
		end_letter(host, mailbox, mailbox_take(host, mailbox), reason);
	}
	return false;
}

void mailbox_discard(struct host *host, struct mailbox *mailbox)
{
	mailbox_unstash(host, mailbox, SIZE_MAX);
	while (mailbox_has_mail(mailbox))
		letter_free(host_pool(host), mailbox_take(host, mailbox));
	pressure_discard(&mailbox->dams);
	mailbox_free(host, mailbox);
}
