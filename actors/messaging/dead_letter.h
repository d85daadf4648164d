/* The two ends of a message that is not handled. */
#ifndef ACTORS_MESSAGING_DEAD_LETTER_H
#define ACTORS_MESSAGING_DEAD_LETTER_H

#include "actors/host.h"

/** Count an accepted message as dead, and fail the ask that sent it. A signal just vanishes, but
 * for a watch, which is refused, and a stop for another node, which counts as a poison pill. */
void dead_letter(struct host *host, const struct parcel *parcel, brant_reason reason);

void receipt_send(struct host *host, brant_ref to, brant_reason reason);

/** Call as an actor, or its mailbox, takes @p parcel. */
static inline void receipt_confirm(struct host *host, const struct parcel *parcel)
{
	if (UNLIKELY(parcel->receipt.cell))
		receipt_send(host, parcel->receipt, BRANT_REASON_NONE);
}

/** Call dead_letter() for the message that a handler has, if it still has one. */
void dead_letter_being_handled(struct host *host, brant_reason reason);

/** Count a send that was never accepted. @return The negative errno for the sender. */
int refuse_parcel(struct host *host, const struct parcel *parcel, brant_reason reason);

/** The same for one that has no address yet. */
static inline int refuse(struct host *host, brant_reason reason)
{
	return refuse_parcel(host, NULL, reason);
}

#endif
