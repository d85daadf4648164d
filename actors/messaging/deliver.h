/* The slow path of a delivery: everything that cannot go straight to a handler. */
#ifndef ACTORS_MESSAGING_DELIVER_H
#define ACTORS_MESSAGING_DELIVER_H

#include "actors/host.h"

/** Act on a parcel from a lane: deliver it here, or pass it on toward another node. */
void deliver_from_lane(struct host *host, const struct parcel *parcel);

/**
 * Deliver a parcel to the cell that it names on this host: handle it, queue it with @p need, or
 * make it a dead letter. Like everything here, not from inside a handler.
 */
void deliver_here(struct host *host, const struct parcel *parcel, uint64_t tag, enum need need);

/** Have a running actor handle a letter now. */
void deliver_letter(struct host *host, uint32_t slot, const struct letter *letter);
/** The same for a message that Brant has just made, which this counts as sent. */
void deliver_notice(struct host *host, uint32_t slot, const struct parcel *parcel, uint64_t tag);

/** Deliver what overtook a birth, now that the cell @p word is in place. */
void deliver_early(struct host *host, uint64_t word, struct letter *last);

#endif
