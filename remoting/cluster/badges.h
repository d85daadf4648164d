/*
 * A region's residents, by id. With many of them a send costs what it misses in the cache, so all
 * that it touches is in one badge, in an open-addressed table. Thread: the region's lcore.
 */
#ifndef REMOTING_CLUSTER_BADGES_H
#define REMOTING_CLUSTER_BADGES_H

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "dataplane/pool.h"

struct resident;

/** A short id itself, padded with zeros; or a zero byte and the keyed hash of a longer one. */
struct badge_key {
	uint64_t head;
	uint64_t rest;
};

/** It moves whenever a resident comes or goes, and that resident's `badge` follows. */
struct badge {
	struct badge_key key; /* Zero if the place is free. */
	uint64_t open_actor;  /* As the resident's. */
	uint32_t used_tick;
	uint32_t messages; /* By id. It wraps round. */
};

/** Zero, but for the seed, is empty. */
struct badges {
	struct badge *badges;
	struct resident **residents; /* Beside them. */
	size_t capacity;             /* A power of two. */
	size_t count;
	uint64_t seed;
	void *block;
};

/** Its id must be new. @return false if another has the same hash. */
bool badges_add(struct badges *table, struct pool *pool, struct resident *resident);
void badges_remove(struct badges *table, struct pool *pool, struct resident *resident);
/** @p id may be any bytes, but not none. @return NULL if there is no such resident. */
struct resident *badges_find(const struct badges *table, const char *id, size_t size);

struct badge_key badges_key(const struct badges *table, const char *id, size_t size);

/** Whether the id is its own key. A NUL at either end would make it another's. */
static inline bool id_is_short(const char *id, size_t size)
{
	return size <= sizeof(struct badge_key) && id[0] && id[size - 1];
}

/* Little-endian, and with no store for the loads to wait on. */
static inline struct badge_key short_key(const char *id, size_t size)
{
	struct badge_key key = { 0 };

	if (size < sizeof(key.head)) {
		while (size)
			key.head = key.head << 8 | (uint8_t)id[--size];
		return key;
	}
	memcpy(&key.head, id, sizeof(key.head));
	if (size > sizeof(key.head)) {
		memcpy(&key.rest, id + size - sizeof(key.rest), sizeof(key.rest));
		key.rest >>= 8 * (sizeof(key) - size);
	}
	return key;
}

static inline size_t badges_home(const struct badges *table, struct badge_key key)
{
	return XXH3_64bits_withSeed(&key, sizeof(key), table->seed) & (table->capacity - 1);
}

static inline bool badge_is_free(const struct badge *badge)
{
	return !(badge->key.head | badge->key.rest);
}

/** The badge with @p key, or the free place for it. The table must not be empty. */
static inline struct badge *badges_probe(const struct badges *table, struct badge_key key)
{
	for (size_t at = badges_home(table, key);; at = (at + 1) & (table->capacity - 1)) {
		struct badge *badge = &table->badges[at];

		if ((badge->key.head == key.head && badge->key.rest == key.rest) ||
		    badge_is_free(badge))
			return badge;
	}
}

#endif
