#include "actors/route.h"

#include "actors/host.h"

/* The pool does not align to cache lines. */
#define ROUTE_BLOCK_BYTES (sizeof(struct route) + CACHE_LINE_BYTES)

struct route *route_create(struct host *producer, uint64_t place, struct host *consumer)
{
	char *block = pool_alloc(host_pool(producer), ROUTE_BLOCK_BYTES, NEED_PROMISED);
	struct route *route = (struct route *)align_up((uintptr_t)block, CACHE_LINE_BYTES);

	*route = (struct route){ .producer = producer, .consumer = consumer, .block = block };
	route->outlet = consumer == producer ? &producer->ctx.home : &route->own_outlet;
	route->published = (uintptr_t)lane_open(&route->lane, host_pool(producer));
	*route->outlet = (struct brant_outlet){ .cursor = route->published, .place = place };
	TAILQ_INIT(&route->waiters);
	return route;
}

void route_free(struct route *route, struct pool *pool)
{
	lane_close(&route->lane, pool);
	pool_free(pool, route->block, ROUTE_BLOCK_BYTES);
}

struct route *route_to_worker(struct host *host, unsigned index)
{
	struct host *consumer;
	struct route *route;

	if (index < HOSTS_MAX && host->routes[index])
		return host->routes[index];
	if (index >= system_host_count(host->system))
		return NULL;
	consumer = host->system->hosts[index];
	route = host->routes[index] = route_create(host, consumer->ctx.self.place, consumer);
	route->next_inbound = atomic_load_explicit(&consumer->inbound, memory_order_relaxed);
	/* Publishes the route. Pairs with the acquire load in dispatch_lanes(). */
	while (!atomic_compare_exchange_weak_explicit(&consumer->inbound, &route->next_inbound,
						      route, memory_order_release,
						      memory_order_relaxed))
		;
	return route;
}

static void mark_open(struct route *route)
{
	if (route->is_open)
		return;
	route->is_open = true;
	LIST_INSERT_HEAD(&route->producer->open_routes, route, in_open);
}

static void count_inline_sends(struct route *route)
{
	struct tally *tally = &route->producer->tally;

	counter_add(&tally->sent, route->outlet->count);
	counter_add(&tally->lane_in, route->outlet->count);
	route->outlet->count = 0;
}

static bool route_grow(struct route *route, enum need need)
{
	struct brant_envelope *end = (struct brant_envelope *)route->outlet->cursor;
	char *cursor;

	/* A worker follows its own cursor, which is about to leave this page. */
	end->msg.size = ENVELOPE_PAGE_END;
	count_inline_sends(route);
	cursor = lane_grow(&route->lane, host_pool(route->producer), (char *)end, need);
	if (!cursor)
		return false;
	route->outlet->cursor = (uintptr_t)cursor;
	route->outlet->limit = 0;
	route->published = 0;
	route->buffered_bytes = 0;
	return true;
}

bool route_push(struct route *route, const struct parcel *parcel, enum need need)
{
	struct pool *pool = host_pool(route->producer);
	struct brant_outlet *outlet = route->outlet;
	size_t bytes = envelope_bytes(parcel, outlet->place);
	struct parcel held = *parcel;

	if (!parcel_hold(&held, pool, need))
		return false;
	/* Large payloads fill a page too, so that the number of pages measures the backlog. */
	if ((outlet->cursor + bytes > (uintptr_t)lane_limit(&route->lane) ||
	     route->buffered_bytes >= POOL_PAGE_BYTES) &&
	    !route_grow(route, need)) {
		buffer_release(pool, held.buffer);
		return false;
	}
	envelope_write((struct brant_envelope *)outlet->cursor, &held, outlet->place);
	outlet->cursor += bytes;
	route->buffered_bytes += held.buffer ? held.size : 0;
	counter_add(&route->producer->tally.lane_in, !held.is_signal);
	mark_open(route);
	return true;
}

void route_open_outlet(struct route *route)
{
	struct brant_outlet *outlet = route->outlet;

	if (!outlet->place)
		return;
	outlet->limit = (uintptr_t)lane_limit(&route->lane);
	if (route->consumer != route->producer)
		route->producer->ctx.outlets[brant_outlet_index_(outlet->place)] = outlet;
	mark_open(route);
}

void route_close_outlet(struct route *route)
{
	route->outlet->limit = 0;
}

bool route_publish(struct route *route)
{
	if (route->published == route->outlet->cursor)
		return false;
	route->published = route->outlet->cursor;
	count_inline_sends(route);
	lane_publish(&route->lane, (char *)route->published);
	return true;
}

unsigned routes_flush(struct host *host)
{
	struct route *route;
	struct route *next;
	unsigned published = 0;

	LIST_FOREACH_SAFE(route, &host->open_routes, in_open, next) {
		if (route_publish(route)) {
			published++;
			route->quiet_passes = 0;
			if (!route->consumer)
				host->transport->route_ready(host->transport, route);
			else if (route != host->home)
				worker_wake(&route->consumer->worker);
		} else if (++route->quiet_passes == 0) {
			route_close_outlet(route);
			route->is_open = false;
			LIST_REMOVE(route, in_open);
		}
	}
	return published;
}

bool route_is_congested(const struct route *route)
{
	return lane_backlog_pages(&route->lane) >= route->producer->system->high_mark_pages;
}

bool route_has_drained(const struct route *route)
{
	return lane_backlog_pages(&route->lane) <= route->producer->system->high_mark_pages / 2;
}
