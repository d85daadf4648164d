/* The sender's side of backpressure: its holds, and the actors that wait for room. */
#include "actors/pressure/pressure.h"

#include <errno.h>

#include "actors/messaging/post.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/pressure/pressure_keys.h"

/* It lasts while its lease runs or it has a cause. A cause is a hold too, with no waiters. */
struct hold {
	struct map_entry entry;
	struct timer lease;
	struct host *host;
	struct waiter_list waiters;
	struct hold *effect; /* Of a cause. */
	size_t cause_count;
};

struct waiter {
	TAILQ_ENTRY(waiter) in_list;
	uint64_t actor;
	brant_ref target;
	uint32_t path_size;
	char path[];
};

static struct hold *hold_find(const struct host *host, struct map_key key)
{
	return (struct hold *)map_find(&host->holds, key);
}

/* @p given is the address as the caller wrote it, and @p routed as it will travel. */
static struct hold *hold_against(const struct host *host, const struct parcel *given,
				 const struct parcel *routed)
{
	struct path path;

	if (!host->holds.count)
		return NULL;
	if (!routed->path)
		return hold_find(host, ref_key(routed->to))
			       ?: hold_find(host, (struct map_key){ routed->to.place, 0 });
	path_parse(given->path, given->path_size, &path);
	return hold_find(host, text_key(KEY_LOCAL_PATH, path.local, path.local_size))
		       ?: hold_find(host, path.is_sharded && !path.node_size
						  ? entity_type_key(&path)
						  : text_key(KEY_NODE, path.node, path.node_size));
}

/* @return Whether anything blocks the way: then either @p route or @p hold is set. */
static bool find_obstacle(struct host *host, const struct parcel *given, struct route **route,
			  struct hold **hold)
{
	struct parcel routed = *given;
	brant_reason reason = post_find_route(host, &routed, route);

	*hold = NULL;
	if (reason != BRANT_REASON_NONE && reason != POST_MUST_WAIT && reason != POST_IS_TOPICAL)
		return false;
	if (reason == BRANT_REASON_NONE &&
	    route_holds_up(*route, given->author ?: author_of(host->ctx.self)))
		return true;
	*hold = hold_against(host, given, &routed);
	return *hold != NULL;
}

bool pressure_has_room(struct host *host, const struct parcel *parcel)
{
	struct route *route;
	struct hold *hold;

	return !find_obstacle(host, parcel, &route, &hold);
}

void route_watch(struct host *host, struct route *route)
{
	route->may_release |= !route->yard.congested_count || route_is_congested(route);
	if (route->is_watched)
		return;
	route->is_watched = true;
	LIST_INSERT_HEAD(&host->watched_routes, route, in_watched);
}

bool pressure_watch(struct host *host, const struct parcel *parcel)
{
	struct route *route;
	struct hold *hold;

	if (!find_obstacle(host, parcel, &route, &hold))
		return true;
	if (!hold)
		route_watch(host, route);
	return false;
}

static void waiter_free(struct host *host, struct waiter *waiter)
{
	pool_free(host_pool(host), waiter, sizeof(*waiter) + waiter->path_size);
}

/* Put the waiter behind the first obstacle, or answer it if there is none. */
static void waiter_park(struct host *host, struct waiter *waiter)
{
	struct parcel target = { .to = waiter->target,
				 .path = waiter->path_size ? waiter->path : NULL,
				 .path_size = waiter->path_size,
				 .author = author_of(
					 (brant_ref){ host->ctx.self.place, waiter->actor }) };
	struct brant_room room = { waiter->target };
	struct route *route;
	struct hold *hold;

	if (word_phase(&host->cells, waiter->actor) == PHASE_FREE) {
		waiter_free(host, waiter);
	} else if (!find_obstacle(host, &target, &route, &hold)) {
		signal_send(host, (brant_ref){ host->ctx.self.place, waiter->actor }, SIGNAL_ROOM,
			    &room, sizeof(room), NEED_PROMISED);
		waiter_free(host, waiter);
	} else if (hold) {
		TAILQ_INSERT_TAIL(&hold->waiters, waiter, in_list);
	} else {
		TAILQ_INSERT_TAIL(&route->waiters, waiter, in_list);
		route_watch(host, route);
	}
}

/* Empty @p waiters into @p action, which may put them back. */
static void waiters_each(struct host *host, struct waiter_list *waiters,
			 void (*action)(struct host *host, struct waiter *waiter))
{
	struct waiter *waiter = TAILQ_FIRST(waiters);

	TAILQ_INIT(waiters);
	while (waiter) {
		struct waiter *next = TAILQ_NEXT(waiter, in_list);

		action(host, waiter);
		waiter = next;
	}
}

static void hold_end(struct hold *hold, void (*action)(struct host *host, struct waiter *waiter))
{
	struct host *host = hold->host;

	map_remove(&host->holds, host_pool(host), &hold->entry);
	timer_stop(&host->worker.timers, &hold->lease);
	waiters_each(host, &hold->waiters, action);
	pool_free(host_pool(host), hold, sizeof(*hold));
}

static void hold_release(struct hold *hold)
{
	struct hold *effect = hold->effect;

	timer_stop(&hold->host->worker.timers, &hold->lease);
	if (hold->cause_count)
		return;
	hold_end(hold, waiter_park);
	if (effect && !--effect->cause_count && !timer_is_running(&effect->lease))
		hold_end(effect, waiter_park);
}

static void hold_lapse(struct timer *lease)
{
	hold_release(CONTAINER_OF(lease, struct hold, lease));
}

static struct hold *hold_ensure(struct host *host, struct map_key key)
{
	struct hold *hold = hold_find(host, key);

	if (hold)
		return hold;
	hold = pool_alloc(host_pool(host), sizeof(*hold), NEED_RELIEF);
	if (!hold)
		return NULL;
	*hold = (struct hold){ .entry.key = key, .lease.fire = hold_lapse, .host = host };
	TAILQ_INIT(&hold->waiters);
	map_add(&host->holds, host_pool(host), &hold->entry);
	return hold;
}

/* @return The hold, if it is in force. */
static struct hold *notice(struct host *host, struct map_key key, bool is_congested)
{
	struct hold *hold = is_congested ? hold_ensure(host, key) : hold_find(host, key);

	if (hold && is_congested)
		timer_start(&host->worker.timers, &hold->lease,
			    host->worker.now_ns + HOLD_LEASE_NS);
	else if (hold)
		hold_release(hold);
	return is_congested ? hold : NULL;
}

static void notice_cause(struct host *host, const struct map_key keys[2], bool is_congested)
{
	struct hold *cause = notice(
		host, text_key(KEY_CAUSE, (const char *)keys, 2 * sizeof(*keys)), is_congested);

	if (!cause || cause->effect)
		return;
	cause->effect = hold_ensure(host, keys[0]);
	if (cause->effect)
		cause->effect->cause_count++;
}

void pressure_notice(struct host *host, const struct map_key *keys, size_t count, bool is_congested)
{
	if (count >= 2 && keys[0].high != KEY_CAUSE && keys[1].high == KEY_CAUSE) {
		notice_cause(host, keys, is_congested);
		return;
	}
	for (size_t i = 0; i < MIN(count, KEYS_MAX); i++)
		notice(host, keys[i], is_congested);
}

bool pressure_is_barred(const struct host *host, const struct parcel *parcel)
{
	return host->holds.count && hold_find(host, route_key(parcel, true));
}

void pressure_release_route(struct host *host, struct route *route)
{
	if (!route->is_watched)
		return;
	route->is_watched = false;
	LIST_REMOVE(route, in_watched);
	route->may_release = false;
	dams_lift_drained(host, route);
	waiters_each(host, &route->waiters, waiter_park);
}

unsigned pressure_check_routes(struct host *host)
{
	struct route *route;
	struct route *next;
	unsigned released = 0;

	LIST_FOREACH_SAFE(route, &host->watched_routes, in_watched, next) {
		if (route_has_drained(route)) {
			pressure_release_route(host, route);
			released++;
		}
	}
	return released;
}

void pressure_park_waiters(struct host *host)
{
	waiters_each(host, &host->new_waiters, waiter_park);
}

static void hold_discard(struct map_entry *entry)
{
	hold_end((struct hold *)entry, waiter_free);
}

void pressure_close(struct host *host)
{
	struct route *route;

	LIST_FOREACH(route, &host->watched_routes, in_watched) {
		pressure_discard(&route->dams);
		waiters_each(host, &route->waiters, waiter_free);
	}
	waiters_each(host, &host->new_waiters, waiter_free);
	map_drain(&host->holds, hold_discard);
	map_close(&host->holds, host_pool(host));
	map_close(&host->dams, host_pool(host));
}

bool brant_has_room(brant_ctx *ctx, brant_ref target)
{
	return host_is_mine(host_of(ctx)) &&
	       pressure_has_room(host_of(ctx), &(struct parcel){ .to = target });
}

bool brant_path_has_room(brant_ctx *ctx, const char *path)
{
	struct parcel target = { 0 };
	char room[BRANT_PATH_MAX];

	names_address(host_of(ctx), &target, path, room);
	return host_is_mine(host_of(ctx)) && pressure_has_room(host_of(ctx), &target);
}

static int await_room(struct host *host, const struct parcel *target)
{
	struct waiter *waiter;

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	/* Waiting is how a producer stops adding to the load, so it works at the budget too. */
	waiter = pool_alloc(host_pool(host), sizeof(*waiter) + target->path_size, NEED_RELIEF);
	if (!waiter)
		return -ENOBUFS;
	*waiter = (struct waiter){ .actor = host->ctx.self.cell,
				   .target = target->to,
				   .path_size = target->path_size };
	if (target->path)
		memcpy(waiter->path, target->path, target->path_size);
	/* Answered in this pass, a producer would run on while what it has sent waits to leave. */
	TAILQ_INSERT_TAIL(&host->new_waiters, waiter, in_list);
	return 0;
}

int brant_await_room(brant_ctx *ctx, brant_ref target)
{
	return await_room(host_of(ctx), &(struct parcel){ .to = target });
}

int brant_path_await_room(brant_ctx *ctx, const char *path)
{
	struct parcel target = { 0 };
	char room[BRANT_PATH_MAX];
	struct path parsed;

	names_address(host_of(ctx), &target, path, room);
	if (!path_parse(target.path, target.path_size, &parsed))
		return -EINVAL;
	return await_room(host_of(ctx), &target);
}
