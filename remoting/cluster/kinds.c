/* A node's entity types. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/persistence.h>

#include "actors/cluster/members.h"
#include "actors/messaging/signal.h"
#include "dataplane/error.h"
#include "dataplane/table.h"
#include "remoting/cluster/region.h"

#define DEFAULT_IDLE_NS BRANT_SECONDS(120)

static void destroy(brant_system *system)
{
	struct sharding *sharding = sharding_of(system);

	for (unsigned i = 0; i < sharding->kind_count; i++)
		free(sharding->kinds[i]);
	table_destroy(sharding->seatings);
	pthread_mutex_destroy(&sharding->lock);
	free(sharding);
}

static struct sharding *ensure_sharding(brant_system *system)
{
	struct sharding *sharding;

	pthread_mutex_lock(&system->lock);
	sharding = sharding_of(system);
	if (!sharding && (sharding = calloc(1, sizeof(*sharding)))) {
		sharding->hooks = (struct sharded_hooks){ .find = routing_find,
							  .admit = routing_admit,
							  .control = retirement_control,
							  .stopped = resident_stopped,
							  .inherit = resident_inherit,
							  .aim = routing_aim,
							  .has_moved = routing_has_moved,
							  .destroy = destroy };
		pthread_mutex_init(&sharding->lock, NULL);
		sharding->seatings = table_create();
		if (sharding->seatings)
			atomic_store(&system->sharded, &sharding->hooks);
		else
			free(sharding);
	}
	pthread_mutex_unlock(&system->lock);
	return sharding_of(system);
}

bool kind_is_persistent(const struct kind *kind)
{
	return kind->type.actor->receive == brant_persistent_receive_;
}

static const char *fault_of(const brant_entity_type *type)
{
	const char *name = type && type->actor ? type->actor->name : NULL;

	if (!name || !type->actor->receive || strlen(name) > BRANT_ENTITY_TYPE_MAX ||
	    !name_is_legal(name, strlen(name)))
		return "needs an actor type whose name could be an actor's, of up to 63 bytes";
	if (type->shards > BRANT_SHARDS_MAX)
		return "has over 16,384 shards";
	if (type->is_flat ? type->save != NULL : !type->save != !type->load)
		return "needs either is_flat, with or without load, or both save and load, or none "
		       "of them";
	if (type->supervision && type->supervision->all_for_one)
		return "cannot be supervised all-for-one";
	return NULL;
}

/* Under the lock. */
static int enlist(struct sharding *sharding, const brant_entity_type *type, const void *given,
		  struct kind **found)
{
	unsigned count = atomic_load(&sharding->kind_count);
	struct kind *kind;

	for (unsigned i = 0; i < count; i++) {
		*found = sharding->kinds[i];
		if (strcmp((*found)->name, type->actor->name) == 0)
			return (*found)->given == given ? 0 : -EEXIST;
	}
	kind = count < KINDS_MAX ? malloc(sizeof(*kind)) : NULL;
	if (!kind)
		return count < KINDS_MAX ? -ENOMEM : -ENOSPC;
	*kind = (struct kind){ given, *type, count, .name_size = strlen(type->actor->name) };
	memcpy(kind->name, type->actor->name, kind->name_size);
	kind->is_singleton = given != type;
	kind->type.shards = type->shards ?: SHARDS_DEFAULT;
	kind->type.idle_ns = type->idle_ns ?: type->is_remembered ? BRANT_NEVER : DEFAULT_IDLE_NS;
	*found = sharding->kinds[count] = kind;
	atomic_store(&sharding->kind_count, count + 1);
	return 0;
}

/* The test kit has no management plane, so its first entity type makes it a cluster of one. */
static bool ensure_view(brant_system *system)
{
	bool entered = rcu_enter();
	bool has_view = system->config.sharding.summon || members_view(system)->count;
	struct member_view *view = has_view ? NULL : malloc(member_view_bytes(1));

	rcu_leave(entered);
	if (!view)
		return has_view;
	view->count = 1;
	view->members[0] = (brant_member){ .incarnation = system_incarnation(system),
					   .status = BRANT_MEMBER_UP,
					   .is_reachable = true,
					   .is_leader = true,
					   .is_self = true };
	snprintf(view->members[0].name, sizeof(view->members[0].name), "%s", system->config.name);
	has_view = members_publish(system, view);
	free(view);
	return has_view;
}

static int add(struct host *host, const brant_entity_type *type, const void *given,
	       brant_error *error)
{
	struct sharding *sharding = ensure_sharding(host->system);
	struct kind *kind = NULL;
	int rc;

	if (fault_of(type))
		return error_set(error, -EINVAL, "an entity type %s", fault_of(type));
	if (!sharding || !ensure_view(host->system))
		return error_set(error, -ENOMEM, "there is no memory for sharding");
	pthread_mutex_lock(&sharding->lock);
	rc = enlist(sharding, type, given, &kind);
	pthread_mutex_unlock(&sharding->lock);
	if (rc < 0)
		return error_set(error, rc, "cannot add the entity type %s: %s", type->actor->name,
				 rc == -EEXIST   ? "another has that name"
				 : rc == -ENOSPC ? "a node has at most 256"
						 : strerror(-rc));
	atomic_store(&kind->incarnation, system_incarnation(host->system));
	return 0;
}

int kinds_add(struct host *host, const brant_entity_type *type, brant_error *error)
{
	return add(host, type, type, error);
}

int kinds_add_singleton(struct host *host, const brant_entity_type *type, const void *given,
			brant_error *error)
{
	return add(host, type, given, error);
}

struct kind *kinds_next(brant_system *system, unsigned *index)
{
	struct sharding *sharding = sharding_of(system);

	while (sharding && *index < atomic_load(&sharding->kind_count)) {
		struct kind *kind = sharding->kinds[(*index)++];

		if (atomic_load(&kind->incarnation) == system_incarnation(system))
			return kind;
	}
	return NULL;
}

static void follow(struct host *host, void *kind, bool is_discarded)
{
	struct region *region = is_discarded ? NULL : region_ensure(host, kind);

	if (region)
		hand_off_follow(region);
}

bool seating_publish(struct host *host, struct kind *kind, const struct seating *seating)
{
	if (table_put(sharding_of(host->system)->seatings, &kind->index, sizeof(kind->index),
		      seating, seating_bytes(seating->count)) < 0)
		return false;
	for (unsigned i = 0; i < host->system->config.lcores; i++)
		signal_call(host, i, follow, kind);
	return true;
}
