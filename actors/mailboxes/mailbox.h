/* An actor's own queue, which it has only while it needs one. Thread: the actor's worker. */
#ifndef ACTORS_MAILBOXES_MAILBOX_H
#define ACTORS_MAILBOXES_MAILBOX_H

#include "actors/host.h"
#include "actors/mailboxes/ranking.h"

struct mailbox {
	struct letter *last;    /* With priorities, only what was unstashed. */
	struct ranking ranking; /* Comes after those. */
	struct letter *last_stashed;
	size_t bytes; /* Like `count`, without the stash. */
	size_t count; /* Of messages, not signals. */
	size_t stashed_count;
	size_t stashed_bytes;
	uint32_t slot;
	bool is_ready;
	bool is_paused;
	uint8_t end_reason; /* A brant_reason for the mail that its actor leaves, or none. */
	TAILQ_ENTRY(mailbox) in_ready;
	struct dam_list dams;
	LIST_HEAD(, gauge) gauges;
};

static inline bool mailbox_has_mail(const struct mailbox *mailbox)
{
	return mailbox->last || mailbox->ranking.count;
}

static inline size_t letter_weight(const struct letter *letter)
{
	return sizeof(*letter) + letter->msg.size;
}

/** Give an actor a mailbox, which it keeps until a turn leaves it unneeded. Cannot fail. */
struct mailbox *mailbox_ensure(struct host *host, uint32_t slot);
/** Why it would refuse an ordinary message now, or none. */
brant_reason mailbox_refusal(const struct host *host, const struct mailbox *mailbox,
			     enum need need);
/** Queue a message. @return false if it is a dead letter, for want of room or budget. */
bool mailbox_push(struct host *host, struct mailbox *mailbox, const struct parcel *parcel,
		  uint64_t tag, enum need need);
/** Move up to @p count stashed letters in front of the mail. @return How many. */
size_t mailbox_unstash(struct host *host, struct mailbox *mailbox, size_t count);
/** Put a queue of new messages, which this counts as sent, in front of the mail, whatever its
 * bound. */
void mailbox_put_first(struct host *host, uint32_t slot, struct letter *last);
typedef bool letter_test(const struct letter *letter, void *argument);
/** Take out the wanted messages of the stash and then the mail, as handled. @return Their queue. */
struct letter *mailbox_extract(struct host *host, uint32_t slot, letter_test *is_wanted,
			       void *argument);
/** While it is paused, all mail waits, and counts against the stash's capacity. */
void mailbox_set_paused(struct host *host, uint32_t slot, bool is_paused);
/** Whether the actor in @p slot has mail that is about to be handled. */
bool mailbox_is_ready(const struct host *host, uint32_t slot);
/** Between handlers: have such an actor handle its next letter now. */
void mailbox_serve_one(struct host *host, uint32_t slot);
/** Turn the waiting requests of asks into dead letters. */
void mailbox_fail_asks(struct host *host, uint32_t slot, brant_reason reason);
/** Call when the actor in @p slot has been suspended, or runs again. */
void mailbox_follow_phase(struct host *host, uint32_t slot);
/** Give the actors with mail their turns. @return Nonzero. */
unsigned mailboxes_serve(struct host *host);
/** Turn some of a stopped actor's mail into dead letters. @return Whether the mailbox is gone. */
bool mailbox_close(struct host *host, struct mailbox *mailbox);
/** Free a mailbox and its mail, without a word to anyone. */
void mailbox_discard(struct host *host, struct mailbox *mailbox);

#endif
