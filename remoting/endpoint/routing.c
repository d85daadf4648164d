/* From a ref or a node's name to a route, with a waiting room while the answer is not known. */
#include "remoting/endpoint/state.h"

#define WAITING_ROOMS_MAX 256

/** What is known of a destination now. */
struct finding {
	struct route *route;
	brant_reason reason; /* Without a route: why not, now or when the wait is over. */
	bool may_wait;
	bool is_self;
	struct net_address dial; /* Who should be called meanwhile, if anybody. */
};

static struct finding found(struct endpoint *endpoint, struct association *association,
			    unsigned worker)
{
	return (struct finding){ .route = conduit_route(
					 conduit_get(endpoint, association, worker)) };
}

static bool view_is_old(const struct endpoint *endpoint)
{
	return endpoint->version != directory_version(endpoint->config->directory);
}

static struct finding find_place(struct endpoint *endpoint, uint64_t place)
{
	struct association *association =
		association_of_incarnation(endpoint, place_incarnation(place));
	brant_reason reason;

	if (association)
		return found(endpoint, association, place_worker(place));
	reason = association_fate(endpoint, place_incarnation(place));
	return (struct finding){
		.reason = reason,
		.may_wait = view_is_old(endpoint) ||
			    (reason == BRANT_REASON_UNKNOWN_NODE && endpoint->has_unmet_seeds),
	};
}

/* A path outlives a restart, so it waits even for a node that is lost. */
static struct finding find_name(struct endpoint *endpoint, const char *name, size_t size)
{
	struct association *association = association_of_name(endpoint, name, size);
	const char *own_name = endpoint->config->profile.name;
	bool is_self;

	if (association && association->listing.session.id)
		return found(endpoint, association, place_worker(endpoint->place));
	if (association)
		return (struct finding){ .reason = BRANT_REASON_CONNECTION_LOST,
					 .may_wait = true,
					 .dial = association->listing.address };
	is_self = size == strlen(own_name) && memcmp(name, own_name, size) == 0;
	return (struct finding){
		.reason = BRANT_REASON_UNKNOWN_NODE,
		.is_self = is_self,
		.may_wait = is_self || endpoint->has_unmet_seeds || view_is_old(endpoint),
	};
}

static struct finding find_address(struct endpoint *endpoint, struct net_address address)
{
	struct finding finding = { .reason = BRANT_REASON_UNKNOWN_NODE };
	bool entered = rcu_enter();
	const char *name = directory_name_at(endpoint->config->directory, address);

	if (name)
		finding = find_name(endpoint, name, strlen(name));
	rcu_leave(entered);
	finding.may_wait = true;
	if (!finding.is_self)
		finding.dial = address;
	return finding;
}

static struct finding find(struct endpoint *endpoint, const struct destination *destination)
{
	if (destination->name)
		return find_name(endpoint, destination->name, destination->name_size);
	if (destination->address.port)
		return find_address(endpoint, destination->address);
	return find_place(endpoint, destination->place);
}

/* The caller then closes or merges its route. */
static struct route *room_remove(struct waiting_room *room)
{
	struct endpoint *endpoint = room->endpoint;
	struct route *route = room->route;

	TAILQ_REMOVE(&endpoint->rooms, room, in_endpoint);
	endpoint->room_count--;
	timer_stop(&endpoint->worker->timers, &room->deadline);
	pool_free(&endpoint->worker->pool, room, sizeof(*room));
	return route;
}

/* For an address that turned out to be one of this node's own. */
static void loop_back(struct endpoint *endpoint, struct route *route)
{
	const char *entry;

	while (transport_peek(route, &entry) != entry) {
		struct parcel parcel;
		size_t length = envelope_read((const struct brant_envelope *)entry, 0, &parcel);

		transport_deliver_parcel(endpoint->sink.ctx, &parcel);
		transport_take(route, entry + length, !parcel.is_signal);
		transport_transmitted(endpoint->sink.ctx, !parcel.is_signal);
		buffer_release(&endpoint->worker->pool, parcel.buffer);
	}
}

static void room_review(struct waiting_room *room, bool is_overdue)
{
	struct endpoint *endpoint = room->endpoint;
	struct finding finding = find(endpoint, &room->destination);
	struct route *route;

	if (!finding.route && !finding.is_self && finding.may_wait && !is_overdue)
		return;
	route = room_remove(room);
	if (finding.route) {
		transport_merge_route(endpoint->sink.ctx, route, finding.route);
		return;
	}
	if (finding.is_self) {
		route_publish(route);
		loop_back(endpoint, route);
	}
	transport_close_route(endpoint->sink.ctx, route, finding.reason);
}

static void room_overdue(struct timer *timer)
{
	room_review(CONTAINER_OF(timer, struct waiting_room, deadline), true);
}

void routing_review(struct endpoint *endpoint)
{
	struct waiting_room *room = TAILQ_FIRST(&endpoint->rooms);

	endpoint->must_review_rooms = false;
	/* Rooms that are opened meanwhile have their turn in the next pass. */
	for (unsigned left = endpoint->room_count; left; left--) {
		struct waiting_room *next = TAILQ_NEXT(room, in_endpoint);

		room_review(room, false);
		room = next;
	}
}

void routing_clear(struct endpoint *endpoint)
{
	struct waiting_room *room;
	struct waiting_room *next;

	TAILQ_FOREACH_SAFE(room, &endpoint->rooms, in_endpoint, next)
		transport_close_route(endpoint->sink.ctx, room_remove(room), BRANT_REASON_SHUTDOWN);
}

static struct route *room_open(struct endpoint *endpoint, const struct destination *destination,
			       const struct finding *finding)
{
	const struct remoting_config *node = &endpoint->config->node;
	struct worker *worker = endpoint->worker;
	struct waiting_room *room = pool_alloc_zeroed(&worker->pool, sizeof(*room), NEED_PROMISED);

	room->endpoint = endpoint;
	room->destination = *destination;
	if (destination->name)
		room->destination.name =
			memcpy(room->name, destination->name, destination->name_size);
	room->route = transport_open_route(endpoint->sink.ctx, 0, NULL);
	room->deadline.fire = room_overdue;
	timer_start(&worker->timers, &room->deadline, time_after(worker->now_ns, node->connect_ns));
	TAILQ_INSERT_TAIL(&endpoint->rooms, room, in_endpoint);
	endpoint->room_count++;
	endpoint->must_review_rooms |= finding->is_self;
	if (finding->dial.port)
		endpoint_request(endpoint,
				 &(struct request){ REQUEST_DIAL, address_key(finding->dial),
						    .address = finding->dial });
	return room->route;
}

static bool same_destination(const struct destination *a, const struct destination *b)
{
	return a->place == b->place && address_key(a->address) == address_key(b->address) &&
	       a->name_size == b->name_size &&
	       (!a->name_size || memcmp(a->name, b->name, a->name_size) == 0);
}

static brant_reason route_to(struct endpoint *endpoint, const struct destination *destination,
			     struct route **route)
{
	struct waiting_room *room;
	struct finding finding;

	if (endpoint->is_closing)
		return BRANT_REASON_SHUTDOWN;
	/* Nothing may overtake what already waits. */
	TAILQ_FOREACH(room, &endpoint->rooms, in_endpoint) {
		if (same_destination(&room->destination, destination)) {
			*route = room->route;
			return BRANT_REASON_NONE;
		}
	}
	finding = find(endpoint, destination);
	if (!finding.route && !finding.may_wait)
		return finding.reason;
	if (!finding.route && endpoint->room_count == WAITING_ROOMS_MAX)
		return BRANT_REASON_CONGESTED;
	*route = finding.route ? finding.route : room_open(endpoint, destination, &finding);
	return BRANT_REASON_NONE;
}

brant_reason routing_to_place(struct transport *transport, uint64_t place, struct route **route)
{
	return route_to(CONTAINER_OF(transport, struct endpoint, transport),
			&(struct destination){ .place = place }, route);
}

brant_reason routing_to_node(struct transport *transport, const char *node, size_t size,
			     struct route **route)
{
	struct destination destination = { 0 };

	if (!size || size > SYSTEM_NAME_MAX)
		return BRANT_REASON_UNKNOWN_NODE;
	if (!memchr(node, ':', size) || net_address_parse(node, size, &destination.address) < 0)
		destination = (struct destination){ .name = node, .name_size = size };
	else if (!address_is_unicast(destination.address))
		return BRANT_REASON_UNKNOWN_NODE;
	return route_to(CONTAINER_OF(transport, struct endpoint, transport), &destination, route);
}
