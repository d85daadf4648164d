/* A route: one worker's lane to one place, which is a worker here or an lcore of another node. */
#ifndef ACTORS_MESSAGING_ROUTE_H
#define ACTORS_MESSAGING_ROUTE_H

#include <bsd/sys/queue.h>

#include "actors/mailboxes/fairness.h"
#include "actors/messaging/envelope.h"
#include "actors/messaging/siding.h"
#include "actors/pressure/pressure.h"
#include "dataplane/lane.h"

struct host;

#define QUOTAS_PER_BUDGET 8 /* Unless the transport sets a limit. */

/** What may wait in some of one lcore's routes to other nodes. */
struct quota {
	size_t limit_bytes;
	size_t small_bytes;
	size_t large_bytes;
};

struct route {
	struct lane lane;

	/* Written by the producer. */
	alignas(CACHE_LINE_BYTES) struct brant_outlet *outlet;
	struct brant_outlet own_outlet; /* A worker's route to itself uses its context's instead. */
	struct host *producer;
	struct host *consumer; /* NULL if the transport takes from the lane. */
	void *channel;         /* The transport's own. */
	uintptr_t published;
	size_t buffered_bytes; /* Of large payloads in the current page. */
	void *block;           /* What to free. */
	bool is_open;          /* Flushed every pass. */
	uint8_t quiet_passes;  /* It closes when this wraps round. */
	bool is_watched;
	bool may_release; /* Somebody who waits is not held up by a siding. */
	LIST_ENTRY(route) in_open;
	LIST_ENTRY(route) in_watched;
	struct dam_list dams;
	struct waiter_list waiters;

	/* Only for a route to another node. */
	struct quota *quota; /* Its own, unless the transport has it share one while it is empty. */
	struct quota own_quota;
	struct quota charged; /* Its part of `quota`. */
	uint64_t charged_pages;
	struct yard yard;

	/* Written by the consumer. */
	alignas(CACHE_LINE_BYTES) struct route *next_inbound;
	struct backlog backlog;
	uint64_t catch_up_pages; /* To drain before a stopping node goes on. */
};

/** Open the route from @p producer to @p place. Thread: the producer. Cannot fail. */
struct route *route_create(struct host *producer, uint64_t place, struct host *consumer);
/** Free a route that holds nothing that matters. */
void route_free(struct route *route, struct pool *pool);

/** The route from @p host to a worker of its own node, made on first use; NULL if no such worker.
 */
struct route *route_to_worker(struct host *host, unsigned index);

/** Append a parcel. Thread: the producer. @return false if the budget refuses. */
bool route_push(struct route *route, const struct parcel *parcel, enum need need);
/** Let inline sends use the route until it goes quiet. */
void route_open_outlet(struct route *route);
/** Send inline sends down the slow path, until one of them opens the outlet again. */
void route_close_outlet(struct route *route);
/** Count and publish what was appended. @return Whether there was anything. */
bool route_publish(struct route *route);
/** Publish every open route of @p host. @return How many had anything. */
unsigned routes_flush(struct host *host);

/** Add to what a route to another node holds, or with negative @p bytes take from it. */
void route_charge(struct route *route, ptrdiff_t bytes, bool is_large);
/** Bring the charge for its lane up to date. */
void route_charge_pages(struct route *route);
/** Release the buffer, if any, of a parcel that has left such a route. */
void route_release_buffer(struct route *route, const struct parcel *parcel);
/** Whether the route's quota, if it has one, has room. route_push() does not ask. */
bool route_admits(const struct route *route, const struct parcel *parcel);

bool route_is_congested(const struct route *route);
/** Whether the route is congested, or the large messages of @p author have piled up. */
bool route_holds_up(const struct route *route, uint64_t author);
bool route_has_drained(const struct route *route);

#endif
