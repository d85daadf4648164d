/* A roll's entries. */
#include "remoting/cluster/roll.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* While the journal is away. One that is forgotten past these may come back. */
#define FORGOTTEN_MAX 100000

void rolls_rouse(struct remembered *self)
{
	struct worker *worker = &self->region->host->worker;

	if (!timer_is_running(&self->tick))
		timer_start(&worker->timers, &self->tick, worker->now_ns + ROLL_TICK_NS);
}

static struct map_key key_of(const struct remembered *self, const char *id, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(id, size, self->region->residents.seed);

	return (struct map_key){ hash.high64, hash.low64 };
}

struct roll_entry *roll_find(const struct remembered *self, const char *id, size_t size)
{
	struct map_entry *found = map_find(&self->entries, key_of(self, id, size));

	return found ? CONTAINER_OF(found, struct roll_entry, in_map) : NULL;
}

void roll_entry_queue(struct roll_entry *entry, struct roll_entries *queue)
{
	if (entry->queue)
		TAILQ_REMOVE(entry->queue, entry, in_queue);
	entry->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, entry, in_queue);
}

void roll_entry_free(struct remembered *self, struct roll_entry *entry)
{
	struct pool *pool = host_pool(self->region->host);

	if (entry->roll->cursor == entry)
		entry->roll->cursor = TAILQ_NEXT(entry, in_roll);
	roll_entry_queue(entry, NULL);
	TAILQ_REMOVE(&entry->roll->entries, entry, in_roll);
	TAILQ_REMOVE(entry->list, entry, in_list);
	map_remove(&self->entries, pool, &entry->in_map);
	self->forgotten_count -= entry->is_forgotten;
	entry->roll->entry_count--;
	pool_free(pool, entry, sizeof(*entry) + entry->id_size + 1);
}

void roll_entry_file(struct remembered *self, struct roll_entry *entry, struct roll_entries *list)
{
	if (entry->is_forgotten && list == &entry->roll->settled) {
		roll_entry_free(self, entry);
		return;
	}
	if (entry->list)
		TAILQ_REMOVE(entry->list, entry, in_list);
	entry->list = list;
	TAILQ_INSERT_TAIL(list, entry, in_list);
}

struct roll_entry *roll_enter(struct remembered *self, struct roll *roll, const char *id,
			      size_t size)
{
	struct pool *pool = host_pool(self->region->host);
	struct roll_entry *entry = roll_find(self, id, size);

	if (entry && !entry->is_forgotten)
		return entry;
	if (!entry) {
		entry = pool_alloc(pool, sizeof(*entry) + size + 1, NEED_PROMISED);
		*entry = (struct roll_entry){ .in_map.key = key_of(self, id, size),
					      .roll = roll,
					      .may_be_stored = !roll->is_known,
					      .id_size = size };
		*(char *)mempcpy(entry->id, id, size) = '\0';
		map_add(&self->entries, pool, &entry->in_map);
		TAILQ_INSERT_TAIL(&roll->entries, entry, in_roll);
		roll->entry_count++;
	}
	self->forgotten_count -= entry->is_forgotten;
	entry->is_forgotten = false;
	roll_entry_file(self, entry, &roll->changed);
	roll_store_review(self, roll);
	return entry;
}

void roll_forget(struct remembered *self, struct roll_entry *entry)
{
	struct roll *roll = entry->roll;
	bool has_room = self->forgotten_count < FORGOTTEN_MAX || !self->is_failing;
	bool is_news = entry->may_be_stored && self->keeping == KEEPING_STORED && has_room;

	roll_entry_queue(entry, NULL);
	self->forgotten_count += !entry->is_forgotten;
	entry->is_forgotten = true;
	roll_entry_file(self, entry, is_news ? &roll->changed : &roll->settled);
	roll_store_review(self, roll);
}

void roll_open(struct remembered *self, struct roll *roll)
{
	*roll = (struct roll){ .state = ROLL_UNSEEN };
	TAILQ_INIT(&roll->entries);
	TAILQ_INIT(&roll->settled);
	TAILQ_INIT(&roll->changed);
	TAILQ_INIT(&roll->writing);
	roll_store_review(self, roll);
}

void roll_close(struct remembered *self, struct roll *roll)
{
	if (roll->state == ROLL_AWAY)
		return;
	roll_store_leave(self, roll);
	roll->state = ROLL_AWAY;
}
