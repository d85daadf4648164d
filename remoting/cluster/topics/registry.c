#include "remoting/cluster/topics/registry.h"

#include <errno.h>

#include "dataplane/random.h"

/* Each node keeps to the limit for the groups that it knows of, so only races go past it. */
#define GROUPS_HEARD_MAX (4 * BRANT_TOPIC_GROUPS_MAX)

static int compare_keys(const struct topic_entry *a, const struct topic_entry *b)
{
	return memcmp(a->key, b->key, MIN(a->key_size, b->key_size))
		       ?: COMPARE(a->key_size, b->key_size);
}

static int compare_versions(const struct topic_entry *a, const struct topic_entry *b)
{
	return COMPARE(a->version, b->version);
}

RB_GENERATE_INTERNAL(topic_keys, topic_entry, by_key, compare_keys, TREE_FUNCTIONS)
RB_GENERATE_INTERNAL(topic_versions, topic_entry, by_version, compare_versions, TREE_FUNCTIONS)

static struct topic_entry *entry_find(struct topic_registry *registry, const struct topic_key *key)
{
	struct topic_entry wanted = { .key = key->bytes, .key_size = key->size };

	return RB_FIND(topic_keys, &registry->keys, &wanted);
}

struct topic_entry *registry_after_key(struct topic_registry *registry, const struct topic_key *key)
{
	/* With its NUL it is the least key that follows. */
	struct topic_entry least = { .key = key->bytes, .key_size = key->size + 1 };

	return RB_NFIND(topic_keys, &registry->keys, &least);
}

struct topic_entry *registry_next_key(struct topic_entry *entry)
{
	return RB_NEXT(topic_keys, NULL, entry);
}

struct topic_entry *registry_after_version(struct topic_registry *registry, uint64_t version)
{
	struct topic_entry least = { .version = version + 1 };

	return RB_NFIND(topic_versions, &registry->versions, &least);
}

struct topic_entry *registry_next_version(struct topic_entry *entry)
{
	return RB_NEXT(topic_versions, NULL, entry);
}

static struct topic_entry *entry_create(struct topic_registry *registry,
					const struct topic_key *key)
{
	struct topic_entry *entry =
		pool_alloc(&registry->pool, sizeof(*entry) + key->size + 1, NEED_ORDINARY);

	if (!entry)
		return NULL;
	*entry = (struct topic_entry){ .key = memcpy(entry + 1, key->bytes, key->size + 1),
				       .key_size = key->size };
	RB_INSERT(topic_keys, &registry->keys, entry);
	return entry;
}

static void entry_free_if_unused(struct topic_registry *registry, struct topic_entry *entry)
{
	if (entry->version || !LIST_EMPTY(&entry->holdings))
		return;
	RB_REMOVE(topic_keys, &registry->keys, entry);
	pool_free(&registry->pool, entry, sizeof(*entry) + entry->key_size + 1);
}

/* Count the groups of the topic that @p key is of, and add them to @p roster unless it is NULL. */
static unsigned list_groups(struct topic_registry *registry, const char *key,
			    struct topic_roster *roster)
{
	struct topic_entry start = { .key = key, .key_size = strlen(key) + 1 };
	struct topic_entry *entry = RB_NFIND(topic_keys, &registry->keys, &start);
	unsigned count = 0;

	for (; entry && strcmp(entry->key, key) == 0; entry = registry_next_key(entry)) {
		size_t size = entry->key_size + 1 - start.key_size;

		if (LIST_EMPTY(&entry->holdings))
			continue;
		count++;
		if (roster) {
			memcpy(roster->groups + roster->size, entry->key + start.key_size, size);
			roster->size += size;
		}
	}
	return count;
}

static int post_roster(struct topic_registry *registry, const char *key)
{
	size_t count = list_groups(registry, key, NULL);
	size_t room = sizeof(struct topic_roster) + count * (BRANT_TOPIC_NAME_MAX + 1);
	struct topic_roster *roster;
	int rc;

	if (!count) {
		table_remove(registry->bulletins, key, strlen(key) + 1);
		return 0;
	}
	roster = pool_alloc(&registry->pool, room, NEED_PROMISED);
	roster->size = 0;
	list_groups(registry, key, roster);
	rc = table_put(registry->bulletins, key, strlen(key) + 1, roster,
		       sizeof(*roster) + roster->size);
	pool_free(&registry->pool, roster, room);
	return rc;
}

static int post_bulletin(struct topic_registry *registry, const struct topic_entry *entry)
{
	size_t bytes = sizeof(struct topic_bulletin);
	struct topic_bulletin *bulletin;
	struct topic_holding *holding;
	int rc;

	if (LIST_EMPTY(&entry->holdings)) {
		table_remove(registry->bulletins, entry->key, entry->key_size);
		return 0;
	}
	LIST_FOREACH(holding, &entry->holdings, in_entry)
		bytes += sizeof(holding->holder);
	bulletin = pool_alloc_zeroed(&registry->pool, bytes, NEED_PROMISED);
	/* Starting from 0 each time would favour the first holder while members come and go. */
	for (unsigned i = 0; i < ARRAY_COUNT(bulletin->turns); i++)
		atomic_init(&bulletin->turns[i], (uint32_t)random_next(&registry->shuffle_state));
	LIST_FOREACH(holding, &entry->holdings, in_entry)
		bulletin->holders[bulletin->count++] = holding->holder;
	rc = table_put(registry->bulletins, entry->key, entry->key_size, bulletin, bytes);
	pool_free(&registry->pool, bulletin, bytes);
	return rc;
}

static bool is_group(const struct topic_entry *entry)
{
	return topic_key_group(entry->key, entry->key_size);
}

static struct topic_holding *holding_find(const struct topic_entry *entry,
					  struct topic_holder holder)
{
	struct topic_holding *holding = entry ? LIST_FIRST(&entry->holdings) : NULL;

	while (holding &&
	       (holding->holder.node != holder.node || holding->holder.worker != holder.worker))
		holding = LIST_NEXT(holding, in_entry);
	return holding;
}

/* A bulletin that cannot be replaced names one holder too many, which costs only dead letters. */
static void holding_free(struct topic_registry *registry, struct topic_holding *holding)
{
	struct topic_entry *entry = holding->entry;

	LIST_REMOVE(holding, in_entry);
	pool_free(&registry->pool, holding, sizeof(*holding));
	post_bulletin(registry, entry);
	if (!LIST_EMPTY(&entry->holdings))
		return;
	registry->known_count--;
	if (is_group(entry))
		post_roster(registry, entry->key);
	entry_free_if_unused(registry, entry);
}

/* @p entry is the key's, or NULL if it has none yet. @return NULL without memory. */
static struct topic_holding *holding_create(struct topic_registry *registry,
					    struct topic_entry *entry, const struct topic_key *key,
					    struct topic_holder holder)
{
	struct topic_holding *holding =
		pool_alloc(&registry->pool, sizeof(*holding), NEED_ORDINARY);
	bool is_first;

	if (holding && !entry)
		entry = entry_create(registry, key);
	if (!holding || !entry) {
		pool_free(&registry->pool, holding, sizeof(*holding));
		return NULL;
	}
	is_first = LIST_EMPTY(&entry->holdings);
	*holding = (struct topic_holding){ .holder = holder, .entry = entry };
	LIST_INSERT_HEAD(&entry->holdings, holding, in_entry);
	registry->known_count += is_first;
	if (post_bulletin(registry, entry) == 0 &&
	    (!is_first || !is_group(entry) || post_roster(registry, entry->key) == 0))
		return holding;
	holding_free(registry, holding);
	return NULL;
}

static void holding_recount(struct topic_registry *registry, struct topic_holding *holding,
			    uint32_t count, uint32_t stalled)
{
	bool matters = stalled != holding->holder.stalled ||
		       (count != holding->holder.count && is_group(holding->entry));

	holding->holder.count = count;
	holding->holder.stalled = stalled;
	if (matters)
		post_bulletin(registry, holding->entry);
}

static bool is_group_too_many(struct topic_registry *registry, const struct topic_entry *entry,
			      const struct topic_key *key, unsigned groups_max)
{
	return (!entry || LIST_EMPTY(&entry->holdings)) && topic_key_group(key->bytes, key->size) &&
	       list_groups(registry, key->bytes, NULL) >= groups_max;
}

static void unlog(struct topic_registry *registry, struct topic_entry *entry)
{
	if (!entry->version)
		return;
	RB_REMOVE(topic_versions, &registry->versions, entry);
	entry->version = 0;
	if (entry->here) {
		registry->here_count--;
	} else {
		TAILQ_REMOVE(&registry->tombstones, entry, in_tombstones);
		registry->tombstone_count--;
	}
}

static void log_change(struct topic_registry *registry, struct topic_entry *entry, int change)
{
	unlog(registry, entry);
	entry->here += change;
	entry->version = ++registry->version;
	RB_INSERT(topic_versions, &registry->versions, entry);
	registry->subscription_count += change;
	if (entry->here) {
		registry->here_count++;
	} else {
		TAILQ_INSERT_TAIL(&registry->tombstones, entry, in_tombstones);
		registry->tombstone_count++;
	}
}

int registry_join(struct topic_registry *registry, const struct topic_key *key, unsigned worker,
		  uint64_t here_max)
{
	struct topic_holder holder = { .worker = worker, .count = 1 };
	struct topic_entry *entry = entry_find(registry, key);
	struct topic_holding *holding = holding_find(entry, holder);

	if (((!entry || !entry->here) && registry->here_count >= here_max) ||
	    is_group_too_many(registry, entry, key, BRANT_TOPIC_GROUPS_MAX))
		return -ENOSPC;
	if (holding)
		holding_recount(registry, holding, holding->holder.count + 1,
				holding->holder.stalled);
	else
		holding = holding_create(registry, entry, key, holder);
	if (!holding)
		return -ENOBUFS;
	log_change(registry, holding->entry, 1);
	return 0;
}

void registry_leave(struct topic_registry *registry, const struct topic_key *key, unsigned worker)
{
	struct topic_holding *holding =
		holding_find(entry_find(registry, key), (struct topic_holder){ .worker = worker });

	log_change(registry, holding->entry, -1);
	if (holding->holder.count > 1)
		holding_recount(registry, holding, holding->holder.count - 1,
				holding->holder.stalled);
	else
		holding_free(registry, holding);
}

void registry_stall(struct topic_registry *registry, const struct topic_key *key, unsigned worker,
		    bool is_stalled)
{
	struct topic_holding *holding =
		holding_find(entry_find(registry, key), (struct topic_holder){ .worker = worker });
	int change = is_stalled ? 1 : -1;

	holding->entry->stalled_here += change;
	log_change(registry, holding->entry, 0);
	holding_recount(registry, holding, holding->holder.count, holding->holder.stalled + change);
}

int registry_hear(struct topic_registry *registry, const struct topic_key *key,
		  struct topic_holder holder, struct topic_holdings *holdings, uint64_t round)
{
	struct topic_entry *entry = entry_find(registry, key);
	struct topic_holding *holding = holding_find(entry, holder);

	if (holding) {
		TAILQ_REMOVE(holdings, holding, in_node);
		if (!holder.count) {
			holding_free(registry, holding);
			return 0;
		}
		holding_recount(registry, holding, holder.count, holder.stalled);
	} else {
		if (!holder.count || is_group_too_many(registry, entry, key, GROUPS_HEARD_MAX))
			return 0;
		holding = holding_create(registry, entry, key, holder);
		if (!holding)
			return -ENOBUFS;
	}
	holding->round = round;
	TAILQ_INSERT_TAIL(holdings, holding, in_node);
	return 0;
}

void registry_forget(struct topic_registry *registry, struct topic_holdings *holdings)
{
	struct topic_holding *holding = TAILQ_FIRST(holdings);

	TAILQ_REMOVE(holdings, holding, in_node);
	holding_free(registry, holding);
}

void registry_bury(struct topic_registry *registry)
{
	struct topic_entry *entry = TAILQ_FIRST(&registry->tombstones);

	registry->floor = entry->version;
	unlog(registry, entry);
	entry_free_if_unused(registry, entry);
}

int registry_open(struct topic_registry *registry, struct budget *budget)
{
	*registry = (struct topic_registry){ .bulletins = table_create() };
	if (!registry->bulletins)
		return -ENOMEM;
	pool_open(&registry->pool, budget);
	TAILQ_INIT(&registry->tombstones);
	return 0;
}

void registry_close(struct topic_registry *registry)
{
	while (!RB_EMPTY(&registry->keys)) {
		struct topic_entry *entry = RB_ROOT(&registry->keys);
		struct topic_holding *holding;
		struct topic_holding *next;

		LIST_FOREACH_SAFE(holding, &entry->holdings, in_entry, next)
			pool_free(&registry->pool, holding, sizeof(*holding));
		LIST_INIT(&entry->holdings);
		entry->version = 0;
		entry_free_if_unused(registry, entry);
	}
	table_destroy(registry->bulletins);
	pool_close(&registry->pool);
}
