/* From one publication to a copy for each worker and node that is to have it. */
#include "remoting/cluster/topics/state.h"

#include <xxhash.h>

#include "actors/messaging/dead_letter.h"

#define PICKS_MAX BRANT_TOPIC_GROUPS_MAX

struct spreading {
	struct hub *hub;
	struct publication publication;
	struct topic_address address;
	struct topic_key key;
	unsigned copies;
};

/** A group whose turn has fallen to another node. */
struct pick {
	uint64_t node;
	const char *group;
};

enum scope {
	SCOPE_HERE = 1,
	SCOPE_ELSEWHERE = 2,
	SCOPE_CLUSTER = SCOPE_HERE | SCOPE_ELSEWHERE,
};

static bool is_in(const struct topic_holder *holder, enum scope scope)
{
	return scope & (holder->node ? SCOPE_ELSEWHERE : SCOPE_HERE);
}

static void *look_up(const struct spreading *spreading)
{
	return (void *)table_find(spreading->hub->topics->registry.bulletins, spreading->key.bytes,
				  spreading->key.size);
}

/* Unlike the digest it has no secret, so that a simulation can be replayed. */
static uint8_t scale_of(const struct spreading *spreading)
{
	return XXH3_64bits(spreading->key.bytes, spreading->key.size) % HUB_SCALES;
}

static void give_to_worker(struct spreading *spreading, unsigned worker, bool is_for_one)
{
	struct hub *hub = spreading->hub;
	struct topic_aim aim = { topics_digest(hub->topics, &spreading->key), scale_of(spreading),
				 is_for_one };

	spreading->copies++;
	if (strain_admits(hub, STRAIN_HUB, worker * HUB_SCALES + aim.scale,
			  &spreading->publication))
		hub_offer(hub, hub->topics->hubs[worker], &spreading->publication, aim);
}

static void send_to_node(struct spreading *spreading, uint64_t node, const char *path, size_t size)
{
	struct parcel parcel = spreading->publication.parcel;
	struct hub *hub = spreading->hub;
	struct route *route;
	brant_reason reason = topics_route(hub->host, node, &route);

	spreading->copies++;
	if (!reason && !strain_admits(hub, STRAIN_NODE, node, &spreading->publication))
		return;
	parcel.path = path;
	parcel.path_size = size;
	if (!reason && !route_admits(route, &parcel))
		reason = BRANT_REASON_CONGESTED;
	if (!reason && !route_push(route, &parcel, NEED_ORDINARY))
		reason = BRANT_REASON_OVER_BUDGET;
	if (reason)
		dead_letter(hub->host, &spreading->publication.parcel, reason);
	else
		counter_add(&hub->forwarded, 1);
}

static void give(struct spreading *spreading, const struct topic_holder *holder)
{
	const struct topic_address *address = &spreading->address;
	enum topic_mode mode = topic_mode_kind(address->mode) == TOPIC_KIND_TOPIC ? MODE_TOPIC_HERE
										  : MODE_PATH_HERE;
	char path[TOPIC_PATH_MAX];

	if (holder->node)
		send_to_node(spreading, holder->node, path,
			     topic_path_write(path, mode, address->name, address->name_size));
	else
		give_to_worker(spreading, holder->worker, false);
}

static void give_to_all(struct spreading *spreading, enum scope scope)
{
	const struct topic_bulletin *bulletin = look_up(spreading);

	for (size_t i = 0; bulletin && i < bulletin->count; i++)
		if (is_in(&bulletin->holders[i], scope))
			give(spreading, &bulletin->holders[i]);
}

static bool is_fit(const struct spreading *spreading, const struct topic_holder *holder)
{
	const struct hub *hub = spreading->hub;
	const brant_member *member;

	if (!holder->node)
		return !strain_is_stalled(hub, STRAIN_HUB,
					  holder->worker * HUB_SCALES + scale_of(spreading));
	member = topics_member(hub->host, holder->node);
	return member && member->is_reachable && !strain_is_stalled(hub, STRAIN_NODE, holder->node);
}

/* With @p judge, only the subscribers that can take a copy count. */
static uint32_t weight_of(const struct topic_holder *holder, enum scope scope,
			  const struct spreading *judge)
{
	if (!is_in(holder, scope) || (judge && !is_fit(judge, holder)))
		return 0;
	return holder->count - (judge ? holder->stalled : 0);
}

static const struct topic_holder *draw(const struct topic_bulletin *bulletin, enum scope scope,
				       const struct spreading *judge, uint64_t ticket)
{
	uint64_t total = 0;

	for (size_t i = 0; i < bulletin->count; i++)
		total += weight_of(&bulletin->holders[i], scope, judge);
	ticket = total ? ticket % total : 0;
	for (size_t i = 0; i < bulletin->count; i++) {
		uint32_t weight = weight_of(&bulletin->holders[i], scope, judge);

		if (ticket < weight)
			return &bulletin->holders[i];
		ticket -= weight;
	}
	return NULL;
}

/* The holder whose turn it is or, if that one cannot take it, any that can. Or NULL. */
static const struct topic_holder *choose(const struct spreading *spreading, enum scope scope)
{
	struct topic_bulletin *bulletin = look_up(spreading);
	const struct topic_holder *holder;

	if (!bulletin)
		return NULL;
	holder = draw(bulletin, scope, NULL,
		      atomic_fetch_add_explicit(&bulletin->turns[scope == SCOPE_HERE], 1,
						memory_order_relaxed));
	if (!holder || (!holder->stalled && is_fit(spreading, holder)))
		return holder;
	return draw(bulletin, scope, spreading, host_random(spreading->hub->host)) ?: holder;
}

static void give_to_one(struct spreading *spreading)
{
	const struct topic_holder *holder = choose(spreading, SCOPE_CLUSTER);

	if (holder)
		give(spreading, holder);
}

static void aim_at_group(struct spreading *spreading, const char *group, size_t size)
{
	spreading->key.size = 1 + spreading->address.name_size;
	topic_key_add_group(&spreading->key, group, size);
}

/* Send each node one copy, with as many of its groups as a path holds. */
static void send_picks(struct spreading *spreading, struct pick *picks, unsigned count)
{
	char path[BRANT_PATH_MAX];

	while (count) {
		uint64_t node = picks[0].node;
		size_t size = topic_path_write(path, MODE_GROUPS_HERE, spreading->address.name,
					       spreading->address.name_size);
		unsigned kept = 0;

		for (unsigned i = 0; i < count; i++) {
			if (picks[i].node != node ||
			    size + 1 + strlen(picks[i].group) >= sizeof(path)) {
				picks[kept++] = picks[i];
				continue;
			}
			path[size] = GROUP_MARK;
			size = stpcpy(path + size + 1, picks[i].group) - path;
		}
		send_to_node(spreading, node, path, size);
		count = kept;
	}
}

static void give_to_each_group(struct spreading *spreading)
{
	const struct topic_roster *roster;
	struct pick picks[PICKS_MAX];
	unsigned count = 0;

	aim_at_group(spreading, "", 0);
	roster = look_up(spreading);
	for (size_t at = 0; roster && at < roster->size; at += strlen(roster->groups + at) + 1) {
		const char *group = roster->groups + at;
		const struct topic_holder *holder;

		aim_at_group(spreading, group, strlen(group));
		holder = choose(spreading, SCOPE_CLUSTER);
		if (holder && holder->node)
			picks[count++] = (struct pick){ holder->node, group };
		else if (holder)
			give_to_worker(spreading, holder->worker, true);
		if (count == PICKS_MAX) {
			send_picks(spreading, picks, count);
			count = 0;
		}
	}
	send_picks(spreading, picks, count);
}

static void give_to_named_groups(struct spreading *spreading)
{
	const char *group;
	size_t size;

	while (topic_address_next_group(&spreading->address, &group, &size)) {
		const struct topic_holder *holder;

		aim_at_group(spreading, group, size);
		holder = choose(spreading, SCOPE_HERE);
		if (holder) {
			give_to_worker(spreading, holder->worker, true);
		} else {
			spreading->copies++;
			dead_letter(spreading->hub->host, &spreading->publication.parcel,
				    BRANT_REASON_NO_SUBSCRIBERS);
		}
	}
}

static void spread(struct spreading *spreading)
{
	switch (spreading->address.mode) {
	case MODE_TOPIC_HERE:
	case MODE_PATH_HERE:
		give_to_all(spreading, SCOPE_HERE);
		return;
	case MODE_GROUPS_HERE:
		give_to_named_groups(spreading);
		return;
	case MODE_EACH_GROUP:
		give_to_each_group(spreading);
		break;
	case MODE_NEAR_PATH:
		give_to_all(spreading, SCOPE_HERE);
		if (!spreading->copies)
			give_to_one(spreading);
		break;
	case MODE_ONE_PATH:
		give_to_one(spreading);
		break;
	case MODE_OTHER_PATHS:
		give_to_all(spreading, SCOPE_ELSEWHERE);
		break;
	default:
		give_to_all(spreading, SCOPE_CLUSTER);
	}
	counter_add(&spreading->hub->published, 1);
}

/* Other nodes dam the sender and this lcore. A thread that names another sender is neither. */
static void pass_hold_on(struct spreading *spreading)
{
	struct publication publication = spreading->publication;
	struct host *host = spreading->hub->host;
	uint64_t source = publication.source_place;

	if (!host->holds.count || source == host->ctx.self.place || !host_is_local(host, source) ||
	    source == (publication.parcel.sender.place & ~PLACE_IS_ORIGIN_ONLY))
		return;
	publication.parcel.sender.place = source;
	strain_admits(spreading->hub, STRAIN_RELAY,
		      topics_digest(spreading->hub->topics, &spreading->key).low, &publication);
}

static void publish(struct spreading *spreading, const struct parcel *given)
{
	const struct topic_address *address = &spreading->address;
	struct parcel *parcel = &spreading->publication.parcel;
	struct host *host = spreading->hub->host;
	char path[TOPIC_PATH_MAX];

	parcel->receipt = BRANT_NOBODY;
	parcel->path = path;
	parcel->path_size = topic_path_write(path, topic_mode_plain(address->mode), address->name,
					     address->name_size);
	if (!parcel->author && host->ctx.self.cell)
		parcel->author = author_of(host->ctx.self);
	if (parcel->author == author_of(parcel->sender))
		parcel->author = 0;
	topic_key_make(&spreading->key, topic_mode_kind(address->mode), address->name,
		       address->name_size);
	pass_hold_on(spreading);
	spread(spreading);
	/* The first copy takes the publication's place in the ledger. */
	if (spreading->copies) {
		counter_add(&host->tally.sent, spreading->copies - 1);
		receipt_confirm(host, given);
	} else {
		parcel->receipt = given->receipt;
		dead_letter(host, parcel, BRANT_REASON_NO_SUBSCRIBERS);
	}
	parcel->path = NULL;
}

/* A peer speaks only for its own registry, and nothing is relayed for it. */
static bool is_permitted(const struct host *host, const struct parcel *parcel, enum topic_mode mode,
			 uint64_t source_place)
{
	bool is_local = host_is_local(host, source_place);

	if (mode == MODE_REGISTRY)
		return is_local ||
		       place_incarnation(source_place) == place_incarnation(parcel->sender.place);
	return topics_can_publish(parcel->type) &&
	       (is_local || mode == MODE_TOPIC_HERE || mode == MODE_GROUPS_HERE ||
		mode == MODE_PATH_HERE);
}

void spread_admit(struct host *host, const struct parcel *parcel, uint64_t source_place)
{
	struct spreading spreading; /* Field by field, to leave the key alone. */

	spreading.hub = hub_ensure(host);
	spreading.publication = (struct publication){ *parcel, source_place };
	spreading.copies = 0;
	if (!topic_path_read(parcel->path, parcel->path_size, &spreading.address)) {
		dead_letter(host, parcel, BRANT_REASON_BAD_PATH);
	} else if (!is_permitted(host, parcel, spreading.address.mode, source_place)) {
		dead_letter(host, parcel, BRANT_REASON_NOT_PERMITTED);
	} else if (spreading.address.mode == MODE_REGISTRY) {
		mediator_admit(host, parcel);
	} else if (!spreading.hub ||
		   !parcel_hold(&spreading.publication.parcel, host_pool(host), NEED_ORDINARY)) {
		dead_letter(host, parcel, BRANT_REASON_OVER_BUDGET);
	} else {
		bool entered = rcu_enter();

		publish(&spreading, parcel);
		rcu_leave(entered);
		buffer_release(host_pool(host), spreading.publication.parcel.buffer);
	}
}
