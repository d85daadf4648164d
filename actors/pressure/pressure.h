/*
 * Backpressure. A worker sees the backlog of its own routes. For a queue further on, whoever owns
 * it keeps a dam for each sending worker and tells that worker, which keeps a hold.
 */
#ifndef ACTORS_PRESSURE_PRESSURE_H
#define ACTORS_PRESSURE_PRESSURE_H

#include <bsd/sys/queue.h>

#include "actors/messaging/envelope.h"
#include "dataplane/map.h"

struct host;
struct route;

LIST_HEAD(dam_list, dam);
TAILQ_HEAD(waiter_list, waiter);

/** Whether nothing between this host and the parcel's target is known to be congested. */
bool pressure_has_room(struct host *host, const struct parcel *parcel);

/** The same, and if not, have a pass count it as work when that may have changed. */
bool pressure_watch(struct host *host, const struct parcel *parcel);

/** Say which remote worker's messages are being delivered, or with 0 that none are. */
void pressure_set_source(brant_ctx *ctx, uint64_t place);
/**
 * Tell the worker at @p sender_place that the actor in @p slot is congested, if it is news. The
 * worker that the message came from is told too: after a forward, only that one can slow down.
 */
void pressure_dam_actor(struct host *host, struct dam_list *dams, uint32_t slot,
			uint64_t sender_place);
/** The same for the sender of @p parcel, which is being passed on to a congested or a full route.
 */
void pressure_dam_route(struct host *host, struct route *route, const struct parcel *parcel,
			bool is_full);
/**
 * The same for a queue in which @p parcel, which has a path, has to wait. Where a path has many
 * queues, each gives a @p cause of its own, and the hold lasts until all have lifted. Else it is 0.
 */
void pressure_dam_path(struct host *host, struct dam_list *dams, const struct parcel *parcel,
		       uint64_t cause);
/** Whether the lcore that would relay @p parcel has said that its route is full. */
bool pressure_is_barred(const struct host *host, const struct parcel *parcel);
/**
 * Call just before delivering a parcel from another node, to have it wait in a mailbox. There it
 * takes turns with other actors' mail, and a backlog is noticed.
 */
void pressure_defer(brant_ctx *ctx, const struct parcel *parcel);
/** Tell everyone who was told that the congestion is over. */
void pressure_lift(struct dam_list *dams);
/** Free dams and tell nobody. */
void pressure_discard(struct dam_list *dams);

/** Take in what a dam said. */
void pressure_notice(struct host *host, const struct map_key *keys, size_t count,
		     bool is_congested);

/** Release whoever waits for a route that has drained. @return Nonzero if any had. */
unsigned pressure_check_routes(struct host *host);
/** At the end of a pass, answer or queue those who have asked for room in it. */
void pressure_park_waiters(struct host *host);
/** Release whoever waits for @p route, drained or not. */
void pressure_release_route(struct host *host, struct route *route);
/** Free all holds, dams and waiters. */
void pressure_close(struct host *host);

#endif
