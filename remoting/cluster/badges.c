#include <sys/mman.h>

#include "dataplane/region.h"
#include "remoting/cluster/region.h"

#define CAPACITY_MIN 16

struct badge_key badges_key(const struct badges *table, const char *id, size_t size)
{
	XXH128_hash_t hash;

	if (id_is_short(id, size))
		return short_key(id, size);
	hash = XXH3_128bits_withSeed(id, size, table->seed);
	return (struct badge_key){ hash.high64 << 8, hash.low64 | 1 };
}

static size_t alignment_for(size_t capacity)
{
	return capacity * sizeof(struct badge) >= REGION_ALIGN_BYTES ? REGION_ALIGN_BYTES
								     : CACHE_LINE_BYTES;
}

static size_t block_bytes(size_t capacity)
{
	return capacity * (sizeof(struct badge) + sizeof(struct resident *)) +
	       alignment_for(capacity);
}

static void settle(struct badges *table, struct badge *place, struct badge badge,
		   struct resident *resident)
{
	*place = badge;
	table->residents[place - table->badges] = resident;
	resident->badge = place;
}

/* Whoever paid for the residents has bounded this too. */
static void allocate(struct badges *table, struct pool *pool)
{
	size_t bytes = table->capacity * sizeof(struct badge);
	size_t alignment = alignment_for(table->capacity);
	char *block = pool_alloc(pool, block_bytes(table->capacity), NEED_PROMISED);

	table->block = block;
	table->badges = (void *)(block + (-(uintptr_t)block & (alignment - 1)));
	table->residents = (void *)(table->badges + table->capacity);
	if (alignment == REGION_ALIGN_BYTES)
		madvise(table->badges, bytes, MADV_HUGEPAGE);
	memset(table->badges, 0, bytes);
}

static void resize(struct badges *table, struct pool *pool, size_t capacity)
{
	struct badges old = *table;

	*table = (struct badges){ .capacity = capacity, .count = old.count, .seed = old.seed };
	if (capacity)
		allocate(table, pool);
	for (size_t i = 0; capacity && i < old.capacity; i++)
		if (!badge_is_free(&old.badges[i]))
			settle(table, badges_probe(table, old.badges[i].key), old.badges[i],
			       old.residents[i]);
	if (old.block)
		pool_free(pool, old.block, block_bytes(old.capacity));
}

bool badges_add(struct badges *table, struct pool *pool, struct resident *resident)
{
	struct badge badge = { .key = badges_key(table, resident->id, resident->id_size) };
	struct badge *place;

	if (2 * table->count >= table->capacity)
		resize(table, pool, MAX(CAPACITY_MIN, 2 * table->capacity));
	place = badges_probe(table, badge.key);
	if (!badge_is_free(place))
		return false;
	settle(table, place, badge, resident);
	table->count++;
	return true;
}

/* Those behind it close the gap, unless that would put them before their home. */
void badges_remove(struct badges *table, struct pool *pool, struct resident *resident)
{
	struct badge *badges = table->badges;
	size_t mask = table->capacity - 1;
	size_t gap = resident->badge - badges;

	for (size_t at = (gap + 1) & mask; !badge_is_free(&badges[at]); at = (at + 1) & mask) {
		if (((at - badges_home(table, badges[at].key)) & mask) < ((at - gap) & mask))
			continue;
		settle(table, &badges[gap], badges[at], table->residents[at]);
		gap = at;
	}
	badges[gap] = (struct badge){ 0 };
	if (--table->count == 0)
		resize(table, pool, 0);
	else if (16 * table->count < table->capacity && table->capacity > 4 * CAPACITY_MIN)
		resize(table, pool, table->capacity / 4);
}

struct resident *badges_find(const struct badges *table, const char *id, size_t size)
{
	const struct badge *badge =
		table->count ? badges_probe(table, badges_key(table, id, size)) : NULL;
	struct resident *resident;

	if (!badge || badge_is_free(badge))
		return NULL;
	resident = table->residents[badge - table->badges];
	return resident->id_size == size && !memcmp(resident->id, id, size) ? resident : NULL;
}
