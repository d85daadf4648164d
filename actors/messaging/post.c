#include "actors/messaging/post.h"

#include <errno.h>

#include "actors/cluster/sharded.h"
#include "actors/cluster/topical.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/held.h"
#include "actors/naming/names.h"
#include "actors/naming/selection.h"
#include "actors/threads/guest.h"
#include "actors/trace/trace.h"

/* Only lcores have channels, and each other worker always uses the same one. */
static struct route *relay_route(struct host *host)
{
	return route_to_worker(host, host->index % host->system->config.lcores);
}

static brant_reason route_for_ref(struct host *host, const struct parcel *parcel,
				  struct route **route)
{
	if (!parcel->to.cell && !parcel->is_signal)
		return BRANT_REASON_NO_RECIPIENT;
	if (host_is_local(host, parcel->to.place)) {
		*route = route_to_worker(host, place_worker(parcel->to.place));
		return *route ? BRANT_REASON_NONE : BRANT_REASON_STALE_REF;
	}
	if (host->kind != HOST_LCORE) {
		*route = relay_route(host);
		return BRANT_REASON_NONE;
	}
	if (!host->transport)
		return tenure_was(host->system, place_incarnation(parcel->to.place))
			       ? BRANT_REASON_STALE_INCARNATION
			       : BRANT_REASON_UNKNOWN_NODE;
	return host->transport->route_to_place(host->transport, parcel->to.place, route);
}

static brant_reason route_for_entity(struct host *host, const struct path *path,
				     struct parcel *parcel, struct route **route)
{
	const struct sharded_hooks *sharded = atomic_load(&host->system->sharded);
	const struct sharding_config *config = &host->system->config.sharding;

	if ((!sharded && !config->find_contact) || parcel->is_signal)
		return BRANT_REASON_NO_SUCH_PATH;
	if (host->kind != HOST_LCORE) {
		*route = relay_route(host);
		return BRANT_REASON_NONE;
	}
	parcel->path = path->local;
	parcel->path_size = path->local_size;
	return (config->find_contact ?: sharded->find)(host, parcel, route);
}

static brant_reason route_for_topic(struct host *host, const struct path *path,
				    struct parcel *parcel, struct route **route)
{
	if (!atomic_load(&host->system->topical) || parcel->is_signal)
		return BRANT_REASON_NO_SUBSCRIBERS;
	if (host->kind != HOST_LCORE) {
		*route = relay_route(host);
		return BRANT_REASON_NONE;
	}
	parcel->path = path->local;
	parcel->path_size = path->local_size;
	return POST_IS_TOPICAL;
}

brant_reason post_find_route(struct host *host, struct parcel *parcel, struct route **route)
{
	struct path path;

	if (!parcel->path)
		return route_for_ref(host, parcel, route);
	if (!path_parse(parcel->path, parcel->path_size, &path))
		return BRANT_REASON_BAD_PATH;
	if (path.is_sharded && names_is_local(host->system, &path))
		return route_for_entity(host, &path, parcel, route);
	if (path.is_topical && names_is_local(host->system, &path))
		return route_for_topic(host, &path, parcel, route);
	if (names_is_local(host->system, &path)) {
		brant_reason reason = path.has_wildcard
					      ? POST_IS_SELECTION
					      : names_resolve(host->system, &path, &parcel->to);

		if (reason != BRANT_REASON_NONE)
			return reason;
		parcel->path = NULL;
		parcel->path_size = 0;
		return route_for_ref(host, parcel, route);
	}
	if (host->kind != HOST_LCORE) {
		*route = relay_route(host);
		return BRANT_REASON_NONE;
	}
	if (!host->transport)
		return BRANT_REASON_UNKNOWN_NODE;
	parcel->path_size -= path.local - parcel->path;
	parcel->path = path.local;
	return host->transport->route_to_node(host->transport, path.node, path.node_size, route);
}

static int accept_send(struct host *host, const struct parcel *given)
{
	bool is_tight = !budget_allows(&host->system->budget, NEED_CONGESTED);
	struct parcel parcel = *given;
	struct route *route;
	brant_reason reason;

	if (UNLIKELY(host->held))
		return held_add(host, given, false);
	/* A few of these are a long queue, so a thread that only sends listens each time. */
	if (parcel_is_large(given) && host_is_outside(host) &&
	    (given->path || !host_is_local(host, given->to.place)))
		worker_pass(&host->worker);
	if (host_is_outside(host) && !guest_wait_for_room(host, given))
		return refuse_parcel(host, given, BRANT_REASON_TIMEOUT);
	reason = post_find_route(host, &parcel, &route);
	if (reason == BRANT_REASON_BAD_PATH)
		return refuse_parcel(host, given, reason);
	if (reason == POST_IS_SELECTION) {
		selection_start(host, given);
	} else if (reason == POST_MUST_WAIT) {
		host->system->sharded->admit(host, &parcel, NEED_ORDINARY);
	} else if (reason == POST_IS_TOPICAL) {
		if (is_tight && !pressure_has_room(host, given))
			return refuse_parcel(host, given, BRANT_REASON_CONGESTED);
		host->system->topical->admit(host, &parcel, host->ctx.self.place);
	} else if (reason != BRANT_REASON_NONE) {
		dead_letter(host, given, reason);
	} else {
		if (!route_admits(route, &parcel) ||
		    (is_tight && !pressure_has_room(host, given)) ||
		    (host->kind != HOST_LCORE && !host_is_outside(host) &&
		     pressure_is_barred(host, given)))
			return refuse_parcel(host, given, BRANT_REASON_CONGESTED);
		if (!parcel.author && (parcel.path || !host_is_local(host, parcel.to.place)) &&
		    author_of(parcel.sender) != author_of(host->ctx.self))
			parcel.author = author_of(host->ctx.self);
		if (!route_push(route, &parcel, NEED_ORDINARY))
			return refuse_parcel(host, given, BRANT_REASON_OVER_BUDGET);
		/* Inline sends check nothing, so they have to stop while targets are told apart. */
		if ((is_tight && host->holds.count) || trace_shuts_outlets(host))
			route_close_outlet(route);
		else
			route_open_outlet(route);
	}
	counter_add(&host->tally.sent, 1);
	host_publish_outside(host);
	return 0;
}

static TRACE_COLD int accept_traced_send(struct host *host, const struct parcel *given)
{
	struct parcel parcel = *given;
	int rc;

	parcel.mark = trace_mark_send(host, given);
	rc = accept_send(host, &parcel);
	if (rc < 0)
		trace_note(host, parcel.mark, TRACE_REFUSED,
			   rc == -EPERM ? BRANT_REASON_NOT_PERMITTED : host->last_refusal);
	host->tracer.last_sent = parcel.mark;
	return rc;
}

int post_new(struct host *host, const struct parcel *given)
{
	return UNLIKELY(trace_is_on(host)) ? accept_traced_send(host, given)
					   : accept_send(host, given);
}

/*
 * A thread that relays through this lcore learns of a full route a moment late. What it sent
 * meanwhile was accepted, so that goes in if memory allows, and the thread refuses what follows.
 */
static brant_reason meet_full_route(struct host *host, struct route *route,
				    const struct parcel *parcel)
{
	if (!host_is_local(host, host->source_place) ||
	    place_worker(host->source_place) < host->system->config.lcores)
		return BRANT_REASON_CONGESTED;
	pressure_dam_route(host, route, parcel, false);
	pressure_dam_route(host, route, parcel, true);
	return budget_allows(&host->system->budget, NEED_CONGESTED) ? BRANT_REASON_NONE
								    : BRANT_REASON_CONGESTED;
}

void post_onward(struct host *host, const struct parcel *given, enum need need)
{
	struct parcel parcel = *given;
	struct route *route;
	brant_reason reason = post_find_route(host, &parcel, &route);

	if (reason == BRANT_REASON_NONE && !parcel.is_signal &&
	    route_holds_up(route, parcel_author(given))) {
		pressure_dam_route(host, route, given, false);
		if (need != NEED_PROMISED && !budget_allows(&host->system->budget, NEED_CONGESTED))
			reason = BRANT_REASON_OVER_BUDGET;
	}
	if (reason == BRANT_REASON_NONE && !route_admits(route, &parcel))
		reason = meet_full_route(host, route, given);
	if (reason == BRANT_REASON_NONE && !route_push(route, &parcel, need))
		reason = BRANT_REASON_OVER_BUDGET;
	if (reason == POST_IS_SELECTION)
		selection_start(host, given);
	else if (reason == POST_MUST_WAIT)
		host->system->sharded->admit(host, &parcel, need);
	else if (reason == POST_IS_TOPICAL)
		host->system->topical->admit(host, &parcel,
					     host->source_place ?: host->ctx.self.place);
	else if (reason != BRANT_REASON_NONE)
		dead_letter(host, given, reason);
}
