/* The stash is a second queue in the mailbox. */
#include <errno.h>
#include <limits.h>

#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/dead_letter.h"
#include "actors/trace/trace.h"

static brant_reason set_aside(struct host *host, uint32_t slot, const struct parcel *parcel)
{
	const struct traits *traits = cell_traits(&host->cells, slot);
	struct mailbox *mailbox = mailbox_ensure(host, slot);
	/* A long stash must leave room for the message that would end it. */
	bool is_long = (mailbox->stashed_count + 1) * (sizeof(struct letter) + parcel->size) >
		       host->system->config.high_mark_bytes;
	struct letter *letter;

	if (traits && traits->stash_capacity && mailbox->stashed_count >= traits->stash_capacity)
		return BRANT_REASON_STASH_FULL;
	if (is_long && !budget_allows(&host->system->budget, NEED_CONGESTED))
		return BRANT_REASON_OVER_BUDGET;
	letter = letter_create(host_pool(host), parcel, host->tag, NEED_ORDINARY);
	if (!letter)
		return BRANT_REASON_OVER_BUDGET;
	letters_append(&mailbox->last_stashed, letter);
	mailbox->stashed_count++;
	mailbox->stashed_bytes += letter_weight(letter);
	trace_note(host, parcel->mark, TRACE_STASHED, 0);
	counter_add(&host->tally.queued, 1);
	return BRANT_REASON_NONE;
}

int brant_stash(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct parcel parcel;
	brant_reason reason;

	if (slot == SLOT_NONE)
		return -EPERM;
	if (!host_has_msg(host))
		return -EALREADY;
	parcel = host_spend_msg(host);
	reason = set_aside(host, slot, &parcel);
	if (reason == BRANT_REASON_NONE)
		return 0;
	dead_letter(host, &parcel, reason);
	return reason == BRANT_REASON_STASH_FULL ? -ENOSPC : -ENOBUFS;
}

int brant_unstash(brant_ctx *ctx, unsigned count)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct mailbox *mailbox;

	if (slot == SLOT_NONE)
		return -EPERM;
	mailbox = cell_mailbox(&host->cells, slot);
	return mailbox ? (int)mailbox_unstash(host, mailbox, MIN(count, INT_MAX)) : 0;
}
