/*
 * A desk: one lcore's way to the entities. All its messages for a type go through one contact, and
 * so keep their order. When that one leaves they wait until it is gone, for only then has it passed
 * on all that it was given. Thread: that lcore.
 */
#include <stdlib.h>

#include "actors/cluster/sharded.h"
#include "actors/life/spawn.h"
#include "actors/messaging/transport.h"
#include "mgmt/client/state.h"
#include "remoting/cluster/sharding.h"

#define REST_NS BRANT_MS(100)
#define HASTE_NS BRANT_MS(2) /* Between reviews while messages wait. */
#define SILENCE_MAX_NS (4 * BEACON_PERIOD_NS)
#define GREETING_PERIOD_NS (2 * BEACON_PERIOD_NS)
/* To meet the other members, before a new type is given up. */
#define INQUIRY_NS BRANT_SECONDS(1)

struct contact {
	uint64_t place; /* 0 in a free slot. */
	enum beacon_state state;
	uint64_t silent_ns;
	uint64_t greet_ns;
	bool is_released;
	size_t type_count;
	size_t served_count; /* The first so many. It refuses the others. */
	char (*types)[TYPE_NAME_BYTES];
};

/** The way to one type. */
struct way {
	char name[TYPE_NAME_BYTES];
	struct contact *contact;
	struct route *queue; /* What waits for one. */
	uint64_t queued_ns;
	bool was_served;
};

struct desk {
	struct host *host;
	struct client_node *client;
	brant_ref actor;
	struct timer review;
	uint64_t reviewed_ns;
	struct contact contacts[CLIENT_PEERS_MAX];
	unsigned way_count;
	struct way ways[KINDS_MAX];
};

#define FOR_CONTACTS(contact, desk)                      \
	for (struct contact *contact = (desk)->contacts; \
	     (contact) < (desk)->contacts + CLIENT_PEERS_MAX; (contact)++)

static void review_soon(struct desk *desk)
{
	timer_start(&desk->host->worker.timers, &desk->review, desk->host->worker.now_ns);
}

static brant_reason route_to_contact(struct desk *desk, const struct contact *contact,
				     struct route **route)
{
	return desk->host->transport->route_to_place(desk->host->transport, contact->place, route);
}

/* Everything has one author, so that a release overtakes no message, however large. */
static uint64_t desk_author(const struct desk *desk)
{
	return author_of(desk->actor);
}

/* @p type is an empty message's, and those have one size. */
static void tell_reception(struct desk *desk, const struct contact *contact, uint32_t type)
{
	struct parcel parcel = { .path = RECEPTION_PATH,
				 .path_size = strlen(RECEPTION_PATH),
				 .type = type,
				 .data = &(struct brant_client_hello){ 0 },
				 .size = sizeof(struct brant_client_hello),
				 .sender = desk->actor,
				 .author = desk_author(desk) };
	struct route *route;

	if (route_to_contact(desk, contact, &route) != BRANT_REASON_NONE)
		return;
	counter_add(&desk->host->tally.sent, 1);
	route_push(route, &parcel, NEED_PROMISED);
}

static struct contact *find_contact(struct desk *desk, uint64_t incarnation)
{
	FOR_CONTACTS(contact, desk)
	if (place_incarnation(contact->place) == incarnation)
		return contact;
	return NULL;
}

static void take_beacon(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_client_beacon *beacon = BRANT_AS(msg, brant_client_beacon);
	struct desk *desk = *(struct desk **)state;
	struct contact *contact = find_contact(desk, place_incarnation(msg->sender.place));
	size_t count;
	void *types;

	if (!beacon || !contact || !contact->place) {
		brant_unhandled(ctx);
		return;
	}
	count = MIN(BRANT_TAIL_COUNT(msg, brant_client_beacon) / TYPE_NAME_BYTES, KINDS_MAX);
	types = realloc(contact->types, count * TYPE_NAME_BYTES + 1);
	if (types) {
		contact->types = memcpy(types, beacon->types, count * TYPE_NAME_BYTES);
		contact->type_count = count;
		contact->served_count = count - MIN(beacon->refused_count, count);
	}
	contact->state = beacon->state;
	contact->silent_ns = 0;
	contact->is_released = false;
	if (beacon->state == BEACON_OPEN && beacon->members[0]) {
		pthread_mutex_lock(&desk->client->lock);
		memcpy(desk->client->members, beacon->members, sizeof(beacon->members));
		pthread_mutex_unlock(&desk->client->lock);
	}
	review_soon(desk);
}

static const brant_actor_type desk_actor = { .name = "client",
					     .state_size = sizeof(struct desk *),
					     .receive = take_beacon };

static void abandon(struct desk *desk, struct contact *contact)
{
	for (unsigned i = 0; i < desk->way_count; i++)
		if (desk->ways[i].contact == contact)
			desk->ways[i].contact = NULL;
	contact->state = contact->state == BEACON_CLOSING ? BEACON_CLOSING : BEACON_UNREADY;
}

static void forget(struct desk *desk, struct contact *contact)
{
	abandon(desk, contact);
	free(contact->types);
	*contact = (struct contact){ 0 };
}

static void follow_peers(struct desk *desk, const struct acquaintances *met)
{
	FOR_CONTACTS(contact, desk)
	{
		bool is_met = !contact->place;

		for (unsigned i = 0; i < met->count && !is_met; i++)
			is_met = met->incarnations[i] == place_incarnation(contact->place);
		if (!is_met)
			forget(desk, contact);
	}
	/* Any worker's number stands for one of the member's lcores, so clients spread out. */
	for (unsigned i = 0; i < met->count; i++)
		if (!find_contact(desk, met->incarnations[i]))
			*find_contact(desk, 0) = (struct contact){
				.place = place_make(met->incarnations[i],
						    host_random(desk->host) % SYSTEM_LCORES_MAX),
				.silent_ns = GREETING_PERIOD_NS
			};
}

static void review_contact(struct desk *desk, struct contact *contact, uint64_t passed_ns)
{
	uint64_t now_ns = desk->host->worker.now_ns;

	/* One that has been released says no more, and its session ends if it fails. */
	if (contact->state == BEACON_CLOSING) {
		if (!contact->is_released)
			tell_reception(desk, contact, BRANT_ID(brant_client_release));
		contact->is_released = true;
		return;
	}
	contact->silent_ns += passed_ns;
	if (contact->silent_ns >= SILENCE_MAX_NS)
		abandon(desk, contact);
	if (contact->silent_ns >= GREETING_PERIOD_NS && now_ns >= contact->greet_ns) {
		contact->greet_ns = now_ns + GREETING_PERIOD_NS;
		tell_reception(desk, contact, BRANT_ID(brant_client_hello));
	}
}

static bool lists(const struct contact *contact, const struct way *way, size_t first, size_t end)
{
	for (size_t i = first; contact->state == BEACON_OPEN && i < end; i++)
		if (strncmp(contact->types[i], way->name, TYPE_NAME_BYTES) == 0)
			return true;
	return false;
}

static bool serves(const struct contact *contact, const struct way *way)
{
	return lists(contact, way, 0, contact->served_count);
}

static bool refuses(const struct contact *contact, const struct way *way)
{
	return lists(contact, way, contact->served_count, contact->type_count);
}

/* With no member that serves the type, one that refuses it can say why. */
static bool find_route_to_refusal(struct desk *desk, const struct way *way, struct route **route)
{
	FOR_CONTACTS(contact, desk)
	if (refuses(contact, way))
		return route_to_contact(desk, contact, route) == BRANT_REASON_NONE;
	return false;
}

/* @return Whether any member is up, with the type or without. */
static bool choose_contact(struct desk *desk, struct way *way)
{
	unsigned candidates = 0;
	bool is_any_up = false;

	FOR_CONTACTS(contact, desk)
	{
		is_any_up |= contact->state == BEACON_OPEN;
		if (serves(contact, way) && host_random(desk->host) % ++candidates == 0)
			way->contact = contact;
	}
	way->was_served |= candidates != 0;
	return is_any_up;
}

static bool find_open_route(struct desk *desk, const struct way *way, struct route **route)
{
	return way->contact && way->contact->state != BEACON_CLOSING &&
	       route_to_contact(desk, way->contact, route) == BRANT_REASON_NONE;
}

/* Whoever hears of the dead letters may send again at once. */
static void drop_queue(struct desk *desk, struct way *way, brant_reason reason)
{
	struct route *queue = way->queue;

	way->queue = NULL;
	if (queue)
		transport_close_route(&desk->host->ctx, queue, reason);
}

static void review_queue(struct desk *desk, struct way *way, brant_reason refusal)
{
	uint64_t waited_ns = desk->host->worker.now_ns - way->queued_ns;
	bool is_any_up = !way->contact && choose_contact(desk, way);
	struct route *queue = way->queue, *route;

	if (find_open_route(desk, way, &route) || (!way->contact && waited_ns >= INQUIRY_NS &&
						   find_route_to_refusal(desk, way, &route))) {
		way->queue = NULL;
		transport_merge_route(&desk->host->ctx, queue, route);
	} else if (!way->was_served && waited_ns >= INQUIRY_NS && (is_any_up || refusal)) {
		drop_queue(desk, way, refusal ?: BRANT_REASON_NO_SUCH_PATH);
	} else if (waited_ns >= desk->host->system->config.sharding.wait_ns) {
		drop_queue(desk, way, refusal ?: BRANT_REASON_NO_CONTACT);
	}
}

static void clear(struct desk *desk)
{
	for (unsigned i = 0; i < desk->way_count; i++)
		drop_queue(desk, &desk->ways[i], BRANT_REASON_SHUTDOWN);
	FOR_CONTACTS(contact, desk)
	forget(desk, contact);
}

/* A timer of its own, since no handler may merge or close a route. */
static void review(struct timer *timer)
{
	struct desk *desk = CONTAINER_OF(timer, struct desk, review);
	struct worker *worker = &desk->host->worker;
	/* A pause of this process is not a contact's silence. */
	uint64_t passed_ns = MIN(worker->now_ns - desk->reviewed_ns, 2 * REST_NS);
	struct acquaintances met;
	bool is_any_waiting = false;

	desk->reviewed_ns = worker->now_ns;
	if (desk->host->is_fenced || desk->actor.place != desk->host->ctx.self.place) {
		clear(desk);
		return;
	}
	pthread_mutex_lock(&desk->client->lock);
	met = desk->client->met;
	pthread_mutex_unlock(&desk->client->lock);
	follow_peers(desk, &met);
	FOR_CONTACTS(contact, desk)
	if (contact->place)
		review_contact(desk, contact, passed_ns);
	for (struct way *way = desk->ways; way < desk->ways + desk->way_count; way++) {
		if (way->contact && refuses(way->contact, way))
			way->contact = NULL;
		if (way->queue)
			review_queue(desk, way, met.refusal);
	}
	for (unsigned i = 0; i < desk->way_count; i++)
		is_any_waiting |= desk->ways[i].queue != NULL;
	timer_start(&worker->timers, timer, worker->now_ns + (is_any_waiting ? HASTE_NS : REST_NS));
}

static struct desk *ensure_desk(struct host *host, struct client_node *client)
{
	struct desk *desk = client->desks[host->index] ?: calloc(1, sizeof(*desk));

	if (!desk)
		return NULL;
	client->desks[host->index] = desk;
	desk->host = host;
	if (desk->actor.place == host->ctx.self.place)
		return desk;
	desk->client = client;
	desk->review.fire = review;
	FOR_CONTACTS(contact, desk)
	forget(desk, contact);
	if (spawn_under(host, SLOT_NONE, &desk_actor,
			&(brant_spawn_options){
				.state = &desk, .placement = BRANT_PLACE_HERE, .is_system = true },
			&desk->actor) < 0)
		return NULL;
	review_soon(desk);
	return desk;
}

/* A type that no member has keeps no slot. */
static struct way *ensure_way(struct desk *desk, const char *name, size_t size)
{
	struct way *end = desk->ways + desk->way_count, *spare = end;

	for (struct way *way = desk->ways; way < end; way++) {
		if (memcmp(way->name, name, size) == 0 && !way->name[size])
			return way;
		if (!way->queue && !way->was_served)
			spare = way;
	}
	if (spare == desk->ways + KINDS_MAX)
		return NULL;
	desk->way_count += spare == end;
	*spare = (struct way){ 0 };
	memcpy(spare->name, name, size);
	return spare;
}

brant_reason client_find_route(struct host *host, struct parcel *parcel, struct route **route)
{
	const brant_node *node = host->system->config.owner;
	const char *name = parcel->path + strlen(SHARDED_PREFIX);
	const char *end = parcel->path + parcel->path_size;
	size_t size = ((const char *)memchr(name, '/', end - name) ?: end) - name;
	struct desk *desk;
	struct way *way;

	if (host->is_fenced || !host->transport || !node->client)
		return BRANT_REASON_SHUTDOWN;
	if (size > BRANT_ENTITY_TYPE_MAX)
		return BRANT_REASON_NO_SUCH_PATH;
	desk = ensure_desk(host, node->client);
	way = desk ? ensure_way(desk, name, size) : NULL;
	if (!way)
		return desk ? BRANT_REASON_BUFFER_FULL : BRANT_REASON_OVER_BUDGET;
	parcel->author = desk_author(desk);
	if (!way->queue && find_open_route(desk, way, route))
		return BRANT_REASON_NONE;
	if (!way->queue) {
		way->queue = transport_open_route(&host->ctx, 0, NULL);
		way->queue->quota->limit_bytes =
			node->config->remoting.queue_bytes ?: node->config->memory.budget_bytes / 8;
		way->queued_ns = host->worker.now_ns;
		review_soon(desk);
	}
	*route = way->queue;
	return BRANT_REASON_NONE;
}

void desk_destroy(struct desk *desk)
{
	if (!desk)
		return;
	clear(desk);
	timer_stop(&desk->host->worker.timers, &desk->review);
	free(desk);
}
