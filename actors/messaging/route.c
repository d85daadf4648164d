#include "actors/messaging/route.h"

#include "actors/host.h"
#include "actors/messaging/signal.h"
#include "actors/trace/trace.h"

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
	if (!consumer) {
		route->quota = &route->own_quota;
		route->quota->limit_bytes = producer->system->budget.limit_bytes /
					    QUOTAS_PER_BUDGET / producer->system->config.lcores;
	}
	return route;
}

void route_free(struct route *route, struct pool *pool)
{
	if (route->quota) {
		route->quota->small_bytes -= route->charged.small_bytes;
		route->quota->large_bytes -= route->charged.large_bytes;
	}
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
	route = host->routes[index] =
		route_create(host, host_worker_ref(host, index).place, consumer);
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

void route_charge(struct route *route, ptrdiff_t bytes, bool is_large)
{
	*(is_large ? &route->quota->large_bytes : &route->quota->small_bytes) += bytes;
	*(is_large ? &route->charged.large_bytes : &route->charged.small_bytes) += bytes;
}

void route_charge_pages(struct route *route)
{
	uint64_t pages = lane_backlog_pages(&route->lane);

	route_charge(route, (ptrdiff_t)((pages - route->charged_pages) * POOL_PAGE_BYTES), false);
	route->charged_pages = pages;
}

void route_release_buffer(struct route *route, const struct parcel *parcel)
{
	if (!parcel->buffer)
		return;
	route_charge(route, -(ptrdiff_t)parcel->size, parcel_is_large(parcel));
	buffer_release(host_pool(route->producer), parcel->buffer);
}

/* Large messages never use up the last eighth, and the one that crosses the line is let in. */
static bool quota_admits(const struct quota *quota, bool is_large)
{
	size_t large_max_bytes = quota->limit_bytes - quota->limit_bytes / 8;

	if (is_large)
		return !quota->large_bytes ||
		       quota->small_bytes + quota->large_bytes < large_max_bytes;
	return quota->small_bytes + MIN(quota->large_bytes, large_max_bytes) < quota->limit_bytes;
}

bool route_admits(const struct route *route, const struct parcel *parcel)
{
	return !route->quota || parcel->is_signal ||
	       quota_admits(route->quota, parcel_is_large(parcel));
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
	if (route->quota)
		route_charge_pages(route);
	return true;
}

static bool is_express(const struct parcel *parcel)
{
	return parcel->is_signal &&
	       (parcel->type == SIGNAL_CONGESTED || parcel->type == SIGNAL_CLEARED);
}

static bool push_express(struct route *route, const struct parcel *parcel, enum need need)
{
	if (!siding_park(route, &route->yard.express, parcel, need))
		return false;
	route->published = 0; /* So that the transport hears of it. */
	mark_open(route);
	return true;
}

static void note_buffer(struct route *route, const struct parcel *parcel)
{
	if (route->quota)
		route_charge(route, parcel->size, parcel_is_large(parcel));
	if (route->yard.is_open && parcel_is_large(parcel))
		yard_expect(route, parcel);
	else
		route->buffered_bytes += parcel->size;
}

bool route_push(struct route *route, const struct parcel *parcel, enum need need)
{
	struct pool *pool = host_pool(route->producer);
	struct brant_outlet *outlet = route->outlet;
	size_t bytes = envelope_bytes(parcel, outlet->place);
	struct parcel held = *parcel;

	if (is_express(parcel) && route->yard.is_open)
		return push_express(route, parcel, need);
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
	trace_note(route->producer, held.mark, TRACE_POSTED, outlet->place);
	if (held.buffer)
		note_buffer(route, &held);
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

static bool is_full(const struct route *route)
{
	return route->quota && !quota_admits(route->quota, false);
}

bool route_is_congested(const struct route *route)
{
	return lane_backlog_pages(&route->lane) >= route->producer->system->high_mark_pages ||
	       is_full(route);
}

bool route_holds_up(const struct route *route, uint64_t author)
{
	const struct siding *siding = route->yard.congested_count ? yard_find(route, author) : NULL;

	return route_is_congested(route) || (siding && siding->is_congested);
}

bool route_has_drained(const struct route *route)
{
	return lane_backlog_pages(&route->lane) <= route->producer->system->high_mark_pages / 2 &&
	       !is_full(route) && (route->may_release || !route->yard.congested_count);
}
