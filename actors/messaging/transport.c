#include "actors/messaging/transport.h"

#include <endian.h>
#include <stdio.h>

#include <brant/router.h>

#include "actors/cluster/sharded.h"
#include "actors/messaging/control.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/post.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/supervision/watch.h"
#include "actors/trace/trace.h"

void transport_install(brant_ctx *ctx, struct transport *transport)
{
	host_of(ctx)->transport = transport;
	screen_open(&host_of(ctx)->screen);
}

void transport_check_tenure(brant_ctx *ctx)
{
	host_check_tenure(host_of(ctx));
	trace_check(host_of(ctx));
}

void transport_set_alias(brant_system *system, const char *alias)
{
	snprintf(system->alias, sizeof(system->alias), "%s", alias);
}

struct route *transport_open_route(brant_ctx *ctx, uint64_t place, void *channel)
{
	struct route *route = route_create(host_of(ctx), place, NULL);

	route->channel = channel;
	return route;
}

/* Free a route, after moving its entries to @p to or, with none, making them dead letters. */
static void route_retire(struct host *host, struct route *route, struct route *to,
			 brant_reason reason)
{
	struct brant_outlet **outlet =
		&host->ctx.outlets[brant_outlet_index_(route->outlet->place)];
	struct lane *lane = &route->lane;
	bool is_empty = false;

	/* Failed asks and lifted dams send signals, which may come back to this very route. */
	while (!is_empty || route->is_watched) {
		struct parcel parcel;

		route_publish(route);
		is_empty = lane_peek(lane, host_pool(host)) == lane->head.cursor;
		if (is_empty) {
			is_empty = !route->is_watched;
			pressure_release_route(host, route);
			continue;
		}
		lane->head.cursor +=
			envelope_read((void *)lane->head.cursor, route->outlet->place, &parcel);
		if (to)
			route_push(to, &parcel, NEED_PROMISED);
		else
			dead_letter(host, &parcel, reason);
		counter_add(&host->tally.lane_out, !parcel.is_signal);
		buffer_release(host_pool(host), parcel.buffer);
	}
	if (*outlet == route->outlet)
		*outlet = &host->no_outlet;
	if (route->is_open)
		LIST_REMOVE(route, in_open);
	route_free(route, host_pool(host));
}

void transport_close_route(brant_ctx *ctx, struct route *route, brant_reason reason)
{
	route_retire(host_of(ctx), route, NULL, reason);
}

void transport_merge_route(brant_ctx *ctx, struct route *from, struct route *to)
{
	route_retire(host_of(ctx), from, to, BRANT_REASON_NONE);
}

const char *transport_peek(struct route *route, const char **begin)
{
	const char *end = lane_peek(&route->lane, host_pool(route->producer));

	*begin = route->lane.head.cursor;
	return end;
}

void transport_take(struct route *route, const char *next, unsigned messages)
{
	route->lane.head.cursor = (char *)next;
	counter_add(&route->producer->tally.lane_out, messages);
	counter_add(&route->producer->tally.queued, messages);
}

void transport_transmitted(brant_ctx *ctx, uint64_t messages)
{
	counter_subtract(&host_of(ctx)->tally.queued, messages);
	counter_add(&host_of(ctx)->tally.transmitted, messages);
}

void transport_unconfirmed(brant_ctx *ctx, uint64_t messages)
{
	counter_subtract(&host_of(ctx)->tally.queued, messages);
	counter_add(&host_of(ctx)->tally.unconfirmed, messages);
}

void transport_dead_letter(brant_ctx *ctx, const struct parcel *parcel, brant_reason reason)
{
	counter_subtract(&host_of(ctx)->tally.queued, !parcel->is_signal);
	dead_letter(host_of(ctx), parcel, reason);
}

static void count_received(struct host *host, const struct parcel *parcel)
{
	counter_add(&host->tally.received, !parcel->is_signal);
	trace_note(host, parcel->mark, TRACE_RECEIVED, host->source_place);
}

void transport_reject(brant_ctx *ctx, const struct parcel *parcel, brant_reason reason)
{
	count_received(host_of(ctx), parcel);
	dead_letter(host_of(ctx), parcel, reason);
}

void transport_lose_node(brant_ctx *ctx, uint64_t incarnation, brant_reason reason)
{
	struct host *host = host_of(ctx);
	struct lost_node lost = { incarnation, reason };

	/* Each worker hears from the lcore that carries its traffic, so behind that node's mail. */
	watch_lose_node(host, &lost);
	for (unsigned i = host->index + host->system->config.lcores;
	     i < system_host_count(host->system); i += host->system->config.lcores)
		signal_send(host, host_worker_ref(host, i), SIGNAL_NODE_LOST, &lost, sizeof(lost),
			    NEED_PROMISED);
}

static inline bool is_runtime_type(uint32_t type)
{
	return type > BRANT_JSON && type < FIRST_PLAIN_ID;
}

static bool is_forbidden(const struct host *host, const struct parcel *parcel)
{
	return !parcel->is_signal && control_needs_permission(parcel) &&
	       !host->system->config.peers_may_stop;
}

static brant_reason check_payload(struct host *host, const struct parcel *parcel)
{
	struct type_registry *types = host->system->types;
	brant_reason reason = screen_check(&host->screen, types, parcel->type, parcel->size);
	const struct brant_broadcast *broadcast = parcel->data;

	if (reason != BRANT_REASON_NONE || parcel->type != BRANT_ID(brant_broadcast))
		return reason;
	return screen_check(&host->screen, types, broadcast->type,
			    parcel->size - offsetof(struct brant_broadcast, data));
}

brant_reason transport_screen(struct host *host, const struct parcel *parcel)
{
	return is_forbidden(host, parcel) ? BRANT_REASON_NOT_PERMITTED
					  : check_payload(host, parcel);
}

/* @return Whether the payload is of a known type and fits it. If not, it is a dead letter. */
static bool admit(struct host *host, const struct parcel *parcel)
{
	brant_reason reason = parcel->is_signal ? BRANT_REASON_NONE : check_payload(host, parcel);

	if (LIKELY(reason == BRANT_REASON_NONE))
		return true;
	dead_letter(host, parcel, reason);
	/* It was a reply, and no other is coming. */
	if (!parcel->path && parcel->to.cell & CELL_IS_ASK)
		receipt_send(host, parcel->to, reason);
	return false;
}

static __attribute__((noinline)) void deliver_shut(struct host *host,
						   const struct brant_envelope *envelope)
{
	struct parcel parcel =
		parcel_of(&envelope->msg, (brant_ref){ host->ctx.self.place, envelope->cell });

	if (is_forbidden(host, &parcel))
		dead_letter(host, &parcel, BRANT_REASON_NOT_PERMITTED);
	else if (admit(host, &parcel))
		deliver_here(host, &parcel, 0, NEED_ORDINARY);
}

static inline void deliver_open(struct host *host, const struct brant_envelope *envelope,
				struct cell *cell)
{
	host_set_running(host, envelope->cell, &envelope->msg);
	cell->receive(&host->ctx, cell->state, &envelope->msg);
	host_end_batch(host, 1);
}

/* The first of a run. The runtime's own types start none, so each of them comes here. */
static __attribute__((noinline)) void
deliver_unlike(struct host *host, const struct brant_envelope *envelope, struct cell *cell)
{
	const brant_msg *msg = &envelope->msg;

	if (is_runtime_type(msg->type) ||
	    screen_check(&host->screen, host->system->types, msg->type, msg->size)) {
		deliver_shut(host, envelope);
		return;
	}
	if (UNLIKELY(host->lookups.is_listening)) {
		lookups_overhear(host, envelope->cell, msg);
	} else {
		host->screen.type = msg->type;
		host->screen.size = msg->size;
	}
	deliver_open(host, envelope, cell);
}

void transport_deliver(brant_ctx *ctx, const struct brant_envelope *envelope)
{
	struct host *host = host_of(ctx);
	struct cell *cell =
		(struct cell *)(host->cells.base + (envelope->cell & host->cells.offset_mask));

	counter_add(&host->tally.received, 1);
	if (UNLIKELY(cell->gate != envelope->cell))
		deliver_shut(host, envelope);
	else if (UNLIKELY(!screen_is_like_last(&host->screen, &envelope->msg)))
		deliver_unlike(host, envelope, cell);
	else
		deliver_open(host, envelope, cell);
}

/* All that it needs is behind three pointers, so nothing is spilled around a handler's call. */
static __attribute__((noinline)) uint8_t *
deliver_direct_run(struct host *host, const struct message_run *run, uint8_t *at, size_t stride)
{
	for (; (size_t)(run->end - at) >= stride; at += stride) {
		brant_msg *msg = (brant_msg *)(at + sizeof(uint64_t)) - 1;
		uint64_t low = le64toh(*(const uint64_t *)at) ^ (uint64_t)run->like.size << 48;
		uint64_t word = low | run->cell_top;
		struct cell *cell =
			(struct cell *)(host->cells.base + (word & host->cells.offset_mask));

		if (UNLIKELY(low >> 48 || cell->gate != word))
			break;
		msg->type = run->like.type;
		msg->size = run->like.size;
		msg->sender.place = run->like.sender.place;
		msg->sender.cell = run->like.sender.cell;
		host_set_running(host, word, msg);
		cell->receive(&host->ctx, cell->state, msg);
	}
	return at;
}

uint8_t *transport_deliver_run(brant_ctx *ctx, const struct message_run *run)
{
	struct host *host = host_of(ctx);
	unsigned stride = sizeof(uint64_t) + align_up(run->like.size, 8);
	unsigned delivered;
	uint8_t *left;

	if (UNLIKELY(!screen_is_like_last(&host->screen, &run->like)))
		return run->next;
	left = deliver_direct_run(host, run, run->next, stride);
	delivered = (unsigned)(left - run->next) / stride;
	counter_add(&host->tally.received, delivered);
	host_end_batch(host, delivered);
	return left;
}

static void summon_for(struct host *host, const struct parcel *parcel, const char *path,
		       int (*summon)(brant_ctx *ctx))
{
	if (summon && parcel->path_size == strlen(path) &&
	    memcmp(parcel->path, path, parcel->path_size) == 0)
		summon(&host->ctx);
}

/* A peer may reach only this node's actors, and entities: nothing else is ever relayed. */
static brant_reason find_target(struct host *host, const struct parcel *parcel, brant_ref *target)
{
	struct path path;

	*target = parcel->to;
	if (is_forbidden(host, parcel))
		return BRANT_REASON_NOT_PERMITTED;
	if (!parcel->path)
		return host_is_local(host, target->place) ? BRANT_REASON_NONE
							  : BRANT_REASON_STALE_INCARNATION;
	if (!path_parse(parcel->path, parcel->path_size, &path) || path.node_size)
		return BRANT_REASON_BAD_PATH;
	summon_for(host, parcel, REPLICATOR_PATH, host->system->config.data.summon);
	summon_for(host, parcel, PLACEMENT_PATH, host->system->config.sharding.summon);
	summon_for(host, parcel, RECEPTION_PATH, host->system->config.sharding.summon_reception);
	return path.has_wildcard || path.is_sharded ? POST_IS_SELECTION
						    : names_resolve(host->system, &path, target);
}

/* The room for a death notice was paid for with the watch. */
static enum need need_to_relay(const struct parcel *parcel)
{
	if (!parcel->is_signal)
		return NEED_ORDINARY;
	return parcel->type == SIGNAL_TERMINATED ? NEED_PROMISED : NEED_RELIEF;
}

void transport_deliver_parcel(brant_ctx *ctx, const struct parcel *parcel)
{
	struct host *host = host_of(ctx);
	struct parcel resolved = *parcel;
	brant_reason reason;

	if (parcel->is_signal && parcel->type >= SIGNAL_FIRST_LOCAL)
		return;
	/* A peer cannot know that an actor of this node has stopped. */
	if (parcel->is_signal && parcel->type == SIGNAL_TERMINATED &&
	    host_is_local(host, parcel->sender.place))
		return;
	count_received(host, parcel);
	reason = find_target(host, parcel, &resolved.to);
	if (reason != BRANT_REASON_NONE && reason != POST_IS_SELECTION) {
		dead_letter(host, parcel, reason);
		return;
	}
	if (!admit(host, parcel))
		return;
	if (reason == BRANT_REASON_NONE && resolved.to.place == ctx->self.place)
		deliver_here(host, &resolved, 0, NEED_ORDINARY);
	else
		post_onward(host, parcel, need_to_relay(parcel));
}
