/* An actor's own queue, which it has only while it needs one. Thread: the actor's worker. */
#ifndef ACTORS_MAILBOX_H
#define ACTORS_MAILBOX_H

#include "actors/host.h"
#include "actors/letter.h"

struct mailbox {
	struct letter *last;
	size_t bytes;
	uint32_t slot;
	bool is_ready;
	TAILQ_ENTRY(mailbox) in_ready;
	struct dam_list dams;
};

/** Give an actor a mailbox, which it keeps until a turn leaves it empty. Cannot fail. */
struct mailbox *mailbox_ensure(struct host *host, uint32_t slot);
/** Queue a message, or make it a dead letter if the budget refuses. */
void mailbox_push(struct host *host, struct mailbox *mailbox, const struct parcel *parcel,
		  uint64_t tag, enum need need);
/** Give the actors with mail their turns. @return Nonzero. */
unsigned mailboxes_serve(struct host *host);
/** Turn some of a stopped actor's mail into dead letters. @return Whether the mailbox is gone. */
bool mailbox_close(struct host *host, struct mailbox *mailbox);
/** Free a mailbox and its mail, without a word to anyone. */
void mailbox_discard(struct host *host, struct mailbox *mailbox);

#endif
