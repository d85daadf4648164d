/* An lcore's own view of the peers. */
#include "remoting/endpoint/state.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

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

#define TREE_FUNCTIONS __attribute__((unused)) static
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

struct association *association_of_name(struct endpoint *endpoint, const char *name, size_t size)
{
	struct association wanted;

	if (size > SYSTEM_NAME_MAX)
		return NULL;
	memcpy(wanted.listing.profile.name, name, size);
	wanted.listing.profile.name[size] = '\0';
	return RB_FIND(name_tree, &endpoint->names, &wanted);
}

brant_reason association_fate(struct endpoint *endpoint, uint64_t incarnation)
{
	struct association *at = RB_MIN(name_tree, &endpoint->names);

	for (; at; at = RB_NEXT(name_tree, &endpoint->names, at)) {
		const struct listing *listing = &at->listing;

		if (listing->profile.incarnation == incarnation)
			return BRANT_REASON_CONNECTION_LOST;
		for (size_t i = 0; i < LISTING_FORMER_MAX && listing->former[i]; i++)
			if (listing->former[i] == incarnation)
				return BRANT_REASON_STALE_INCARNATION;
	}
	return BRANT_REASON_UNKNOWN_NODE;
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
	RB_INSERT(incarnation_tree, &endpoint->incarnations, association);
	RB_INSERT(session_tree, &endpoint->sessions, association);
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
	if (listing->session.id &&
	    memcmp(association->listing.session.secret, listing->session.secret, SECRET_BYTES) == 0)
		return;
	end_session(endpoint, association,
		    association->listing.profile.incarnation == listing->profile.incarnation
			    ? BRANT_REASON_CONNECTION_LOST
			    : BRANT_REASON_STALE_INCARNATION);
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

void associations_update(struct endpoint *endpoint)
{
	struct directory *directory = endpoint->config->directory;

	endpoint->version = directory_version(directory);
	endpoint->has_unmet_seeds = atomic_load(&directory->has_unmet_seeds);
	table_each(directory->listings, copy_listing, endpoint);
	remove_unseen(endpoint, BRANT_REASON_CONNECTION_LOST);
}

void associations_clear(struct endpoint *endpoint)
{
	endpoint->version = 0;
	remove_unseen(endpoint, BRANT_REASON_SHUTDOWN);
}
