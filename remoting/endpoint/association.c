/* An lcore's own view of the peers. */
#include "actors/cluster/members.h"
#include "remoting/endpoint/state.h"

static int compare_names(const struct association *a, const struct association *b)
{
	return strcmp(a->listing.profile.name, b->listing.profile.name);
}

static int compare_incarnations(const struct association *a, const struct association *b)
{
	return COMPARE(a->listing.profile.incarnation, b->listing.profile.incarnation);
}

static int compare_sessions(const struct association *a, const struct association *b)
{
	return COMPARE(a->listing.session.id, b->listing.session.id);
}

/* NOLINTBEGIN: the library's own code. */
RB_GENERATE_INTERNAL(name_tree, association, by_name, compare_names, TREE_FUNCTIONS)
RB_GENERATE_INTERNAL(incarnation_tree, association, by_incarnation, compare_incarnations,
		     TREE_FUNCTIONS)
RB_GENERATE_INTERNAL(session_tree, association, by_session, compare_sessions, TREE_FUNCTIONS)
/* NOLINTEND */

struct association *association_of_session(struct endpoint *endpoint, uint32_t id)
{
	struct association wanted;

	wanted.listing.session.id = id;
	return RB_FIND(session_tree, &endpoint->sessions, &wanted);
}

struct association *association_of_incarnation(struct endpoint *endpoint, uint64_t incarnation)
{
	struct association wanted;

	wanted.listing.profile.incarnation = incarnation;
	return RB_FIND(incarnation_tree, &endpoint->incarnations, &wanted);
}

struct association *association_next(struct endpoint *endpoint, struct association *last)
{
	return last ? RB_NEXT(session_tree, &endpoint->sessions, last)
		    : RB_MIN(session_tree, &endpoint->sessions);
}

struct association *association_of_name(struct endpoint *endpoint, const char *name, size_t size)
{
	struct association wanted;

	if (size > SYSTEM_NAME_MAX)
		return NULL;
	memcpy(wanted.listing.profile.name, name, size);
	wanted.listing.profile.name[size] = '\0';
	return RB_FIND(name_tree, &endpoint->names, &wanted);
}

void association_fail(struct endpoint *endpoint, struct association *association,
		      const char *problem)
{
	endpoint_request(endpoint, &(struct request){ REQUEST_FAIL, association->listing.session.id,
						      .problem = problem });
}

static void end_session(struct endpoint *endpoint, struct association *association,
			brant_reason reason)
{
	if (!association || !association->listing.session.id)
		return;
	/* First, so that what the dead letters set off cannot find these routes again. */
	RB_REMOVE(incarnation_tree, &endpoint->incarnations, association);
	RB_REMOVE(session_tree, &endpoint->sessions, association);
	association->listing.session = (struct session){ 0 };
	for (unsigned i = 0; i < association->listing.profile.lcores; i++) {
		if (association->conduits[i])
			conduit_destroy(association->conduits[i], reason);
		association->conduits[i] = NULL;
	}
	transport_lose_node(endpoint->sink.ctx, association->listing.profile.incarnation, reason);
}

static void begin_session(struct endpoint *endpoint, struct association *association,
			  const struct listing *listing)
{
	/* Whoever had this id or incarnation has lost it, though we may not have read that yet. */
	end_session(endpoint, association_of_session(endpoint, listing->session.id),
		    BRANT_REASON_CONNECTION_LOST);
	end_session(endpoint, association_of_incarnation(endpoint, listing->profile.incarnation),
		    BRANT_REASON_CONNECTION_LOST);
	association->listing = *listing;
	association->silent_lcores = 0;
	RB_INSERT(incarnation_tree, &endpoint->incarnations, association);
	RB_INSERT(session_tree, &endpoint->sessions, association);
}

static void change_keys(struct association *association, const struct session *session)
{
	struct session *own = &association->listing.session;

	if (memcmp(own->keys, session->keys, sizeof(own->keys)) == 0)
		return;
	*own = *session;
	for (unsigned i = 0; i < association->listing.profile.lcores; i++)
		if (association->conduits[i])
			guard_close(&association->conduits[i]->channel.guard);
}

static brant_reason why_ended(const struct listing *last, const struct listing *next)
{
	if (last->profile.incarnation != next->profile.incarnation)
		return BRANT_REASON_STALE_INCARNATION;
	return next->state == PEER_QUARANTINED ? BRANT_REASON_QUARANTINED
					       : BRANT_REASON_CONNECTION_LOST;
}

static void copy_listing(const void *value, void *argument)
{
	const struct listing *listing = value;
	struct endpoint *endpoint = argument;
	struct association *association =
		association_of_name(endpoint, listing->profile.name, strlen(listing->profile.name));

	if (!association) {
		association = pool_alloc_zeroed(&endpoint->worker->pool, sizeof(*association),
						NEED_PROMISED);
		association->listing.profile = listing->profile;
		RB_INSERT(name_tree, &endpoint->names, association);
	}
	association->version = endpoint->version;
	association->is_member = false;
	if (listing->session.id && memcmp(association->listing.session.secret,
					  listing->session.secret, SECRET_BYTES) == 0) {
		change_keys(association, &listing->session);
		return;
	}
	end_session(endpoint, association, why_ended(&association->listing, listing));
	if (listing->session.id)
		begin_session(endpoint, association, listing);
	else
		association->listing = *listing;
}

static void remove_unseen(struct endpoint *endpoint, brant_reason reason)
{
	struct association *next = RB_MIN(name_tree, &endpoint->names);

	while (next) {
		struct association *association = next;

		next = RB_NEXT(name_tree, &endpoint->names, association);
		if (association->version == endpoint->version)
			continue;
		end_session(endpoint, association, reason);
		RB_REMOVE(name_tree, &endpoint->names, association);
		pool_free(&endpoint->worker->pool, association, sizeof(*association));
	}
}

static void mark_members(struct endpoint *endpoint)
{
	bool entered = rcu_enter();
	const struct member_view *view = members_view(endpoint->config->node.system);

	for (unsigned i = 0; i < view->count; i++) {
		struct association *association =
			association_of_incarnation(endpoint, view->members[i].incarnation);

		if (!association)
			continue;
		association->is_member = true;
		patrol_begin(endpoint);
	}
	rcu_leave(entered);
}

static void publish_notices(struct endpoint *endpoint)
{
	struct notice notice;

	while (directory_take_notice(endpoint->config->directory, &notice))
		brant_publish(endpoint->sink.ctx, &(brant_letter){ .type = notice.type,
								   .data = &notice.event,
								   .size = notice.size,
								   .sender = &BRANT_NOBODY });
}

void associations_update(struct endpoint *endpoint)
{
	struct directory *directory = endpoint->config->directory;

	if (!endpoint->version)
		endpoint->young_until_ns =
			time_after(endpoint->worker->now_ns, endpoint->config->node.connect_ns);
	endpoint->version = directory_version(directory);
	endpoint->has_unmet_seeds = atomic_load(&directory->has_unmet_seeds);
	table_each(directory->listings, copy_listing, endpoint);
	remove_unseen(endpoint, BRANT_REASON_CONNECTION_LOST);
	mark_members(endpoint);
	if (place_worker(endpoint->place) == 0)
		publish_notices(endpoint);
}

void associations_clear(struct endpoint *endpoint)
{
	endpoint->version = 0;
	timer_stop(&endpoint->worker->timers, &endpoint->patrol.timer);
	remove_unseen(endpoint, BRANT_REASON_SHUTDOWN);
}
