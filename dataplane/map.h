/* One thread's hash map, from 128-bit keys to entries that are embedded in their owners. */
#ifndef DATAPLANE_MAP_H
#define DATAPLANE_MAP_H

#include "dataplane/pool.h"

struct map_key {
	uint64_t high;
	uint64_t low;
};

struct map_entry {
	struct map_key key;
	struct map_entry *next;
};

/** Zero is empty. */
struct map {
	struct map_entry **buckets;
	size_t bucket_count;
	size_t count;
};

/** The key must be new. Cannot fail: whoever paid for the entry has bounded the buckets too. */
void map_add(struct map *map, struct pool *pool, struct map_entry *entry);
void map_remove(struct map *map, struct pool *pool, struct map_entry *entry);
struct map_entry *map_find(const struct map *map, struct map_key key);
/** Call @p release on every entry, which must remove it. */
void map_drain(struct map *map, void (*release)(struct map_entry *entry));
/** Free the buckets of an empty map. */
void map_close(struct map *map, struct pool *pool);

#endif
