/*
 * On a route to another node, a large message waits in a siding while the lane moves on. Each
 * author has its own, and whatever it sends next follows it there. Thread: the route's lcore.
 */
#ifndef ACTORS_MESSAGING_SIDING_H
#define ACTORS_MESSAGING_SIDING_H

#include <bsd/sys/queue.h>

#include <brant/ledger.h>

#include "actors/messaging/envelope.h"
#include "dataplane/map.h"

struct route;

struct siding {
	struct map_entry entry; /* By author. */
	TAILQ_ENTRY(siding) in_yard;
	TAILQ_ENTRY(siding) in_line;
	STAILQ_HEAD(, parked) parked;
	size_t bytes; /* With the large messages that are still in the lane. */
	unsigned large_parked;
	bool is_congested;
};

/** A route's sidings. */
struct yard {
	bool is_open;
	size_t parked_count;
	unsigned congested_count;
	struct map sidings;
	TAILQ_HEAD(, siding) all;  /* Oldest first. No seed replays the order of a map. */
	TAILQ_HEAD(, siding) line; /* Those with something parked, until yard_next() takes them. */
	struct siding express;     /* Congestion signals, which overtake everything. */
};

static inline bool parcel_is_large(const struct parcel *parcel)
{
	return parcel->size > POOL_PAGE_BYTES;
}

static inline bool siding_is_empty(const struct siding *siding)
{
	return STAILQ_EMPTY(&siding->parked);
}

/** Call while the route is empty. Its transport must then serve the sidings, and close them. */
void yard_open(struct route *route);
/** What is parked counts as taken by the transport, and becomes dead letters. */
void yard_close(struct route *route, brant_reason reason);
/** A large parcel was appended to the lane. */
void yard_expect(struct route *route, const struct parcel *parcel);
/** @return The author's siding, or NULL. */
struct siding *yard_find(const struct route *route, uint64_t author);
/** Take the siding that has waited longest to be served, or NULL. */
struct siding *yard_next(struct route *route);
/** Have a siding that was taken wait again. @return false, and do nothing, if no other waits. */
bool yard_yield(struct route *route, struct siding *siding);

/** Add a parcel, with the hold on its buffer. @return false if the budget refuses. */
bool siding_park(struct route *route, struct siding *siding, const struct parcel *parcel,
		 enum need need);
/** The first parcel of a siding that is not empty. It lasts until siding_pop(). */
struct parcel siding_first(const struct route *route, const struct siding *siding);
/** Free the first parcel. @return Whether more is parked; if not, the siding may be gone. */
bool siding_pop(struct route *route, struct siding *siding);

#endif
