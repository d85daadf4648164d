/* What a gateway keeps its clients in. All memory is the calling actor's. */
#ifndef PUSH_TABLES_H
#define PUSH_TABLES_H

#include <sys/queue.h>

#include <brant/actor.h>

#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Zeroed, it is empty and holds no memory. */
struct pile {
	char *data;
	uint32_t size;
	uint32_t capacity;
};

/** @return Room for @p size more bytes and a NUL; the bytes count at once. NULL past the budget. */
char *pile_extend(brant_ctx *ctx, struct pile *pile, size_t size);
/** Add @p data behind its size in 4 bytes, as attachments lie in a body. */
bool pile_add_sized(brant_ctx *ctx, struct pile *pile, const void *data, size_t size);
/** Step over one such piece. */
brant_bytes pile_take_sized(const char **at);
void pile_free(brant_ctx *ctx, struct pile *pile);

/* Things by number. No number is 0, or is given twice. */
struct slots {
	struct slot {
		void *thing;
		uint32_t generation;
		uint32_t next_free;
	} * items;
	uint32_t capacity;
	uint32_t first_free;
	uint32_t count;
};

/** @return Its number, whose low half is its index; or 0 past the budget. */
uint64_t slots_add(brant_ctx *ctx, struct slots *slots, void *thing);
void slots_remove(struct slots *slots, uint64_t number);

static inline void *slots_at(const struct slots *slots, uint32_t index)
{
	return index < slots->capacity ? slots->items[index].thing : NULL;
}

static inline void *slots_find(const struct slots *slots, uint64_t number)
{
	void *thing = slots_at(slots, (uint32_t)number);

	return thing && slots->items[(uint32_t)number].generation == number >> 32 ? thing : NULL;
}

/* Who watches which actor. Several may watch the same. */
struct watch {
	brant_ref actor; /* Nobody, while it watches none. */
	struct watch *next;
};

struct watches {
	struct watch **buckets;
	uint32_t capacity;
	uint32_t count;
};

/** @return As brant_watch(). */
int watch_begin(brant_ctx *ctx, struct watches *watches, struct watch *watch, brant_ref actor);
/** Harmless if it watches none. */
void watch_end(brant_ctx *ctx, struct watches *watches, struct watch *watch);
struct watch *watch_find(const struct watches *watches, brant_ref actor);

/* Waits of one length end in the order in which they began, so a list is all that they need. */
struct wait {
	TAILQ_ENTRY(wait) link;
	struct waits *list;
	uint64_t due_ns;
};

TAILQ_HEAD(waits, wait);

/** Harmless if it has not begun. */
static inline void wait_end(struct wait *wait)
{
	if (wait->list)
		TAILQ_REMOVE(wait->list, wait, link);
	wait->list = NULL;
}

static inline void wait_begin(struct waits *list, struct wait *wait, uint64_t due_ns)
{
	wait_end(wait);
	wait->list = list;
	wait->due_ns = due_ns;
	TAILQ_INSERT_TAIL(list, wait, link);
}

#endif
