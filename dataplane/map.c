#include "dataplane/map.h"

#include <xxhash.h>

#define BUCKETS_MIN 16

static struct map_entry **bucket_of(const struct map *map, struct map_key key)
{
	/* Where the buckets happen to lie is a seed that nobody outside knows. */
	uint64_t hash = XXH3_64bits_withSeed(&key, sizeof(key), (uintptr_t)map->buckets);

	return &map->buckets[hash & (map->bucket_count - 1)];
}

static void link_entry(struct map *map, struct map_entry *entry)
{
	struct map_entry **bucket = bucket_of(map, entry->key);

	entry->next = *bucket;
	*bucket = entry;
}

static size_t buckets_bytes(size_t bucket_count)
{
	return bucket_count * sizeof(struct map_entry *);
}

static void resize(struct map *map, struct pool *pool, size_t bucket_count)
{
	struct map old = *map;

	map->buckets = pool_alloc_zeroed(pool, buckets_bytes(bucket_count), NEED_PROMISED);
	map->bucket_count = bucket_count;
	for (size_t i = 0; i < old.bucket_count; i++) {
		while (old.buckets[i]) {
			struct map_entry *entry = old.buckets[i];

			old.buckets[i] = entry->next;
			link_entry(map, entry);
		}
	}
	map_close(&old, pool);
}

void map_add(struct map *map, struct pool *pool, struct map_entry *entry)
{
	if (map->count == map->bucket_count)
		resize(map, pool, MAX(BUCKETS_MIN, 2 * map->bucket_count));
	link_entry(map, entry);
	map->count++;
}

void map_remove(struct map *map, struct pool *pool, struct map_entry *entry)
{
	struct map_entry **link = bucket_of(map, entry->key);

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	if (--map->count == 0 && map->bucket_count > BUCKETS_MIN)
		map_close(map, pool);
}

struct map_entry *map_find(const struct map *map, struct map_key key)
{
	struct map_entry *entry = map->count ? *bucket_of(map, key) : NULL;

	while (entry && (entry->key.high != key.high || entry->key.low != key.low))
		entry = entry->next;
	return entry;
}

void map_drain(struct map *map, void (*release)(struct map_entry *entry))
{
	for (size_t i = 0; map->count; i++)
		while (map->count && map->buckets[i])
			release(map->buckets[i]);
}

void map_close(struct map *map, struct pool *pool)
{
	pool_free(pool, map->buckets, buckets_bytes(map->bucket_count));
	*map = (struct map){ 0 };
}
