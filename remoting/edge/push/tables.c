#include "tables.h"

#include <errno.h>

#define FIRST_CAPACITY 64

char *pile_extend(brant_ctx *ctx, struct pile *pile, size_t size)
{
	size_t needed = pile->size + size + 1, capacity = needed + pile->size / 2;

	if (needed > pile->capacity) {
		char *data =
			capacity <= UINT32_MAX ? brant_realloc(ctx, pile->data, capacity) : NULL;

		if (!data)
			return NULL;
		pile->data = data;
		pile->capacity = capacity;
	}
	pile->size += size;
	return pile->data + pile->size - size;
}

bool pile_add_sized(brant_ctx *ctx, struct pile *pile, const void *data, size_t size)
{
	char *room = pile_extend(ctx, pile, sizeof(uint32_t) + size);

	if (room)
		memcpy(mempcpy(room, &(uint32_t){ size }, sizeof(uint32_t)), data, size);
	return room;
}

brant_bytes pile_take_sized(const char **at)
{
	uint32_t size;

	memcpy(&size, *at, sizeof(size));
	*at += sizeof(size) + size;
	return (brant_bytes){ *at - size, size };
}

void pile_free(brant_ctx *ctx, struct pile *pile)
{
	brant_free(ctx, pile->data);
	*pile = (struct pile){ 0 };
}

static bool slots_grow(brant_ctx *ctx, struct slots *slots)
{
	uint32_t capacity = slots->capacity ? 2 * slots->capacity : FIRST_CAPACITY;
	struct slot *items = brant_realloc(ctx, slots->items, capacity * sizeof(*items));

	if (!items)
		return false;
	for (uint32_t i = slots->capacity; i < capacity; i++)
		items[i] = (struct slot){ .next_free = i + 1 };
	slots->items = items;
	slots->capacity = capacity;
	return true;
}

uint64_t slots_add(brant_ctx *ctx, struct slots *slots, void *thing)
{
	uint32_t index = slots->first_free;
	struct slot *slot;

	if (index == slots->capacity && !slots_grow(ctx, slots))
		return 0;
	slot = &slots->items[index];
	slots->first_free = slot->next_free;
	slots->count++;
	slot->thing = thing;
	return (uint64_t)++slot->generation << 32 | index;
}

void slots_remove(struct slots *slots, uint64_t number)
{
	struct slot *slot = &slots->items[(uint32_t)number];

	slot->thing = NULL;
	slots->count--;
	/* It retires before its numbers would reach the reserved tags. */
	if (slot->generation == INT32_MAX)
		return;
	slot->next_free = slots->first_free;
	slots->first_free = (uint32_t)number;
}

static struct watch **bucket_of(const struct watches *watches, brant_ref actor)
{
	uint64_t hash = (actor.cell ^ actor.cell >> 32 ^ actor.place) * 0x9e3779b97f4a7c15;

	return &watches->buckets[(hash >> 32) & (watches->capacity - 1)];
}

static void insert(struct watches *watches, struct watch *watch)
{
	struct watch **bucket = bucket_of(watches, watch->actor);

	watch->next = *bucket;
	*bucket = watch;
}

static void watches_grow(brant_ctx *ctx, struct watches *watches)
{
	struct watches grown = { .capacity = 2 * watches->capacity ?: FIRST_CAPACITY,
				 .count = watches->count };
	size_t size = grown.capacity * sizeof(void *);

	grown.buckets = brant_alloc(ctx, size);
	if (!grown.buckets)
		return;
	memset(grown.buckets, 0, size);
	for (uint32_t i = 0; i < watches->capacity; i++)
		for (struct watch *watch = watches->buckets[i], *next; watch; watch = next) {
			next = watch->next;
			insert(&grown, watch);
		}
	brant_free(ctx, watches->buckets);
	*watches = grown;
}

int watch_begin(brant_ctx *ctx, struct watches *watches, struct watch *watch, brant_ref actor)
{
	int rc;

	watch_end(ctx, watches, watch);
	if (watches->count >= watches->capacity)
		watches_grow(ctx, watches);
	rc = brant_is_nobody(actor) ? -EINVAL
	     : watches->capacity    ? brant_watch(ctx, actor)
				    : -ENOBUFS;
	if (rc < 0)
		return rc;
	watch->actor = actor;
	insert(watches, watch);
	watches->count++;
	return 0;
}

struct watch *watch_find(const struct watches *watches, brant_ref actor)
{
	struct watch *watch = watches->count ? *bucket_of(watches, actor) : NULL;

	while (watch && !brant_ref_equal(watch->actor, actor))
		watch = watch->next;
	return watch;
}

void watch_end(brant_ctx *ctx, struct watches *watches, struct watch *watch)
{
	struct watch **at;

	if (brant_is_nobody(watch->actor))
		return;
	for (at = bucket_of(watches, watch->actor); *at != watch;)
		at = &(*at)->next;
	*at = watch->next;
	watches->count--;
	if (!watch_find(watches, watch->actor))
		brant_unwatch(ctx, watch->actor);
	watch->actor = BRANT_NOBODY;
}
