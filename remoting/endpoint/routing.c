/* From a ref or a node's name to a route, with a waiting room while the answer is not known. */
#include "actors/cluster/members.h"
#include "remoting/endpoint/state.h"

/* For paths, and as many for refs, so that garbage in one cannot shut out the other. */
#define WAITING_ROOMS_MAX 256

/** What is known of a destination now. */
struct finding {
	struct route *route;
	brant_reason reason; /* Without a route: why not, now or when the wait is over. */
	bool may_wait;
	bool is_self;
	struct request request; /* What should be done meanwhile, if it has a subject. */
};

static int compare_rooms(const struct waiting_room *left, const struct waiting_room *right)
{
	const struct destination *a = &left->destination;
	const struct destination *b = &right->destination;

	return COMPARE(a->place, b->place)
		?: COMPARE(address_key(a->address), address_key(b->address))
		?: COMPARE(a->name_size, b->name_size)
		?: (a->name_size ? memcmp(a->name, b->name, a->name_size) : 0);
}

/* NOLINTBEGIN: the library's own code. */
RB_GENERATE_INTERNAL(room_tree, waiting_room, by_destination, compare_rooms, TREE_FUNCTIONS)
/* NOLINTEND */

static struct request dial(struct net_address address)
{
	return (struct request){ REQUEST_DIAL, address_key(address), .address = address };
}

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

/** Where the cluster says that another node listens. */
struct whereabouts {
	uint64_t incarnation; /* 0 if it is no member. */
	struct net_address address;
};

/* By name or, with none, by incarnation. */
static struct whereabouts find_member(const struct endpoint *endpoint, uint64_t incarnation,
				      const char *name, size_t size)
{
	bool entered = rcu_enter();
	const struct member_view *view = members_view(endpoint->config->node.system);
	struct whereabouts found = { 0 };

	for (unsigned i = 0; i < view->count && !found.incarnation; i++) {
		const brant_member *member = &view->members[i];
		bool matches =
			name ? strlen(member->name) == size && !memcmp(member->name, name, size)
			     : member->incarnation == incarnation;

		if (matches && !member->is_self &&
		    net_address_parse(member->address, strlen(member->address), &found.address) ==
			    0)
			found.incarnation = member->incarnation;
	}
	rcu_leave(entered);
	return found;
}

static struct finding wait_for_call(struct net_address address)
{
	return (struct finding){ .reason = BRANT_REASON_CONNECTION_LOST,
				 .may_wait = true,
				 .request = dial(address) };
}

static struct finding find_place(struct endpoint *endpoint, uint64_t place)
{
	uint64_t incarnation = place_incarnation(place);
	struct association *association = association_of_incarnation(endpoint, incarnation);
	uint64_t now_ns = endpoint->worker->now_ns;
	struct whereabouts member = { 0 };
	struct fate fate;

	if (association)
		return found(endpoint, association, place_worker(place));
	fate = directory_fate(endpoint->config->directory, incarnation);
	if (!fate_holds(&fate, now_ns) || fate.is_hearsay)
		member = find_member(endpoint, incarnation, NULL, 0);
	if (member.incarnation)
		return wait_for_call(member.address);
	if (!fate_holds(&fate, now_ns))
		return (struct finding){ .reason = BRANT_REASON_UNKNOWN_NODE,
					 .may_wait = incarnation != 0,
					 .request = { REQUEST_SEARCH, .subject = incarnation } };
	return (struct finding){
		.reason = fate.reason,
		.may_wait = fate.address.port || view_is_old(endpoint) ||
			    (fate.reason == BRANT_REASON_UNKNOWN_NODE &&
			     endpoint->has_unmet_seeds && now_ns < endpoint->young_until_ns),
		.request = dial(fate.address),
	};
}

/* A path outlives a restart, so it waits even for a node that has left. */
static struct finding find_inactive(const struct endpoint *endpoint, const struct listing *listing)
{
	if (listing->state != PEER_GATED && listing->state != PEER_QUARANTINED)
		return wait_for_call(listing->address);
	return (struct finding){
		.reason = listing->state == PEER_GATED ? BRANT_REASON_GATED
						       : BRANT_REASON_QUARANTINED,
		.may_wait = view_is_old(endpoint),
	};
}

static struct finding find_name(struct endpoint *endpoint, const char *name, size_t size)
{
	struct association *association = association_of_name(endpoint, name, size);
	const char *own_name = endpoint->config->profile.name;
	struct whereabouts member;
	bool is_self;

	if (association && association->listing.session.id)
		return found(endpoint, association, place_worker(endpoint->place));
	member = find_member(endpoint, 0, name, size);
	if (member.incarnation &&
	    (!association || association->listing.profile.incarnation != member.incarnation))
		return wait_for_call(member.address);
	if (association)
		return find_inactive(endpoint, &association->listing);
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
	if (finding.reason == BRANT_REASON_GATED || finding.reason == BRANT_REASON_QUARANTINED)
		return finding;
	finding.may_wait = true;
	if (!finding.is_self)
		finding.request = dial(address);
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
	RB_REMOVE(room_tree, &endpoint->room_index, room);
	endpoint->room_count--;
	endpoint->place_room_count -= room->destination.place != 0;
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

static void room_request(struct waiting_room *room, const struct request *request)
{
	if (!request->subject ||
	    (request->kind == room->request.kind && request->subject == room->request.subject))
		return;
	room->request = *request;
	endpoint_request(room->endpoint, request);
}

static void room_review(struct waiting_room *room, bool is_overdue)
{
	struct endpoint *endpoint = room->endpoint;
	struct finding finding = find(endpoint, &room->destination);
	struct route *route;

	if (!finding.route && !finding.is_self && finding.may_wait && !is_overdue) {
		room_request(room, &finding.request);
		return;
	}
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
	room->route->quota->limit_bytes = endpoint_queue_bytes(endpoint);
	room->deadline.fire = room_overdue;
	timer_start(&worker->timers, &room->deadline, time_after(worker->now_ns, node->connect_ns));
	TAILQ_INSERT_TAIL(&endpoint->rooms, room, in_endpoint);
	RB_INSERT(room_tree, &endpoint->room_index, room);
	endpoint->room_count++;
	endpoint->place_room_count += destination->place != 0;
	endpoint->must_review_rooms |= finding->is_self;
	room_request(room, &finding->request);
	return room->route;
}

static struct waiting_room *room_find(struct endpoint *endpoint,
				      const struct destination *destination)
{
	struct waiting_room wanted;

	wanted.destination = *destination;
	return RB_FIND(room_tree, &endpoint->room_index, &wanted);
}

static bool rooms_are_full(const struct endpoint *endpoint, const struct destination *destination)
{
	unsigned for_places = endpoint->place_room_count;

	return (destination->place ? for_places : endpoint->room_count - for_places) ==
	       WAITING_ROOMS_MAX;
}

static brant_reason route_to(struct endpoint *endpoint, const struct destination *destination,
			     struct route **route)
{
	struct waiting_room *room;
	struct finding finding;

	if (endpoint->is_closing)
		return BRANT_REASON_SHUTDOWN;
	/* Nothing may overtake what already waits. */
	room = room_find(endpoint, destination);
	if (room) {
		*route = room->route;
		return BRANT_REASON_NONE;
	}
	finding = find(endpoint, destination);
	if (!finding.route && !finding.may_wait)
		return finding.reason;
	if (!finding.route && rooms_are_full(endpoint, destination))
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
