/* The slow path of a delivery: everything that cannot go straight to a handler. */
#ifndef ACTORS_DELIVER_H
#define ACTORS_DELIVER_H

#include "actors/host.h"

/** Act on a parcel from a lane: deliver it here, or pass it on toward another node. */
void deliver_from_lane(struct host *host, const struct parcel *parcel);

/**
 * Deliver a parcel to the cell that it names on this host: handle it, queue it with @p need, or
 * make it a dead letter. Not from inside a handler.
 */
void deliver_here(struct host *host, const struct parcel *parcel, uint64_t tag, enum need need);

/** Call the handler of a running actor. */
void deliver_msg(struct host *host, uint32_t slot, const brant_msg *msg, uint64_t tag);

/** Deliver what overtook a birth, now that the cell @p word is in place. */
void deliver_early(struct host *host, uint64_t word, struct letter *last);

#endif
