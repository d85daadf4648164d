#include "remoting/cluster/topics/state.h"

#include <errno.h>
#include <stdlib.h>

#include <xxhash.h>

#include "actors/cluster/members.h"

_Static_assert(TOPICS_SECRET_BYTES >= XXH3_SECRET_SIZE_MIN, "xxHash needs a longer secret");

static bool hasten(struct host *host)
{
	struct hub *hub = topics_of(host->system)->hubs[host->index];

	if (!hub || !timer_is_running(&hub->step))
		return false;
	timer_start(&host->worker.timers, &hub->step, host->worker.now_ns);
	return true;
}

static void empty(struct host *host)
{
	struct hub *hub = topics_of(host->system)->hubs[host->index];

	if (!hub)
		return;
	hub_empty(hub);
	strains_discard(hub);
}

static void topics_free(struct topics *topics)
{
	for (unsigned i = 0; i < HOSTS_MAX; i++)
		free(topics->hubs[i]);
	promises_drop(topics);
	sync_close(&topics->sync);
	registry_close(&topics->registry);
	pthread_mutex_destroy(&topics->lock);
	free(topics);
}

static void destroy(brant_system *system)
{
	topics_free(topics_of(system));
}

static struct topics *topics_create(brant_system *system)
{
	struct topics *topics = aligned_alloc(alignof(struct topics), sizeof(*topics));

	if (!topics)
		return NULL;
	*topics = (struct topics){ .hooks = { spread_admit, hasten, empty, destroy },
				   .system = system };
	if (registry_open(&topics->registry, &system->budget) < 0) {
		free(topics);
		return NULL;
	}
	topics->registry.shuffle_state = system_incarnation(system);
	arc4random_buf(topics->secret, sizeof(topics->secret));
	pthread_mutex_init(&topics->lock, NULL);
	sync_open(&topics->sync, &topics->registry);
	STAILQ_INIT(&topics->promises);
	STAILQ_INIT(&topics->void_promises);
	TAILQ_INIT(&topics->laggards);
	return topics;
}

int topics_open(brant_system *system)
{
	struct topics *topics = topics_of(system);

	if (topics)
		return 0;
	pthread_mutex_lock(&system->lock);
	topics = topics_of(system) ?: topics_create(system);
	/* Publishes it. Pairs with the acquire load in topics_of(). */
	atomic_store_explicit(&system->topical, (struct topical_hooks *)topics,
			      memory_order_release);
	pthread_mutex_unlock(&system->lock);
	return topics ? 0 : -ENOMEM;
}

struct hub *hub_ensure(struct host *host)
{
	struct topics *topics = topics_of(host->system);
	struct hub *hub = topics->hubs[host->index];

	if (hub)
		return hub;
	hub = aligned_alloc(alignof(struct hub), sizeof(*hub));
	if (!hub)
		return NULL;
	*hub = (struct hub){ .host = host, .topics = topics };
	hub_open(hub);
	topics->hubs[host->index] = hub;
	return hub;
}

struct map_key topics_digest(const struct topics *topics, const struct topic_key *key)
{
	XXH128_hash_t hash = XXH3_128bits_withSecret(key->bytes, key->size, topics->secret,
						     sizeof(topics->secret));

	return (struct map_key){ hash.high64, hash.low64 };
}

const brant_member *topics_member(const struct host *host, uint64_t node)
{
	const struct member_view *view = members_view(host->system);

	for (unsigned i = 0; i < view->count; i++)
		if (view->members[i].incarnation == node)
			return &view->members[i];
	return NULL;
}
