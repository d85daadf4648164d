/*
 * A lane: a queue of bytes from one producer to one consumer, in a chain of pool pages. The
 * producer keeps its own write cursor, so that appending is a bounds check and a copy.
 */
#ifndef DATAPLANE_LANE_H
#define DATAPLANE_LANE_H

#include "dataplane/counter.h"
#include "dataplane/pool.h"

/* Room past a page's limit, where the producer may mark the end. */
#define LANE_SLACK_BYTES 16

struct lane_page {
	_Atomic(char *) published;
	_Atomic(struct lane_page *) next;
	alignas(CACHE_LINE_BYTES) char bytes[POOL_PAGE_BYTES - CACHE_LINE_BYTES];
};

struct lane {
	struct { /* Written by the producer. */
		alignas(CACHE_LINE_BYTES) struct lane_page *page;
		struct counter pages_filled;
	} tail;
	struct { /* Written by the consumer. */
		alignas(CACHE_LINE_BYTES) struct lane_page *page;
		char *cursor;
	} head;
	alignas(CACHE_LINE_BYTES) struct counter pages_drained; /* Written by the consumer. */
};

/** @return The write cursor. */
char *lane_open(struct lane *lane, struct pool *pool);
/** Thread: any, once both ends have finished. */
void lane_close(struct lane *lane, struct pool *pool);

/**
 * Publish the current page up to @p cursor and start another. Thread: the producer.
 * @return The new write cursor, or NULL if the budget refuses, which changes nothing.
 */
char *lane_grow(struct lane *lane, struct pool *pool, char *cursor, enum need need);

/**
 * Find the published bytes at the head, and return drained pages. Thread: the consumer, which
 * then moves `head.cursor` itself. @return Their end, which is `head.cursor` if there are none.
 */
char *lane_peek(struct lane *lane, struct pool *pool);

/** How far the producer may write in its current page. */
static inline char *lane_limit(const struct lane *lane)
{
	return lane->tail.page->bytes + sizeof(lane->tail.page->bytes) - LANE_SLACK_BYTES;
}

/** Show the consumer everything before @p cursor. Thread: the producer. */
static inline void lane_publish(struct lane *lane, char *cursor)
{
	/* Publishes the bytes. Pairs with the acquire load in lane_page_end(). */
	atomic_store_explicit(&lane->tail.page->published, cursor, memory_order_release);
}

static inline char *lane_page_end(struct lane_page *page)
{
	return atomic_load_explicit(&page->published, memory_order_acquire);
}

/** Once this is not NULL, the end of @p page is final. */
static inline struct lane_page *lane_page_next(struct lane_page *page)
{
	return atomic_load_explicit(&page->next, memory_order_acquire);
}

/** The full pages that wait. Thread: either end. */
static inline uint64_t lane_backlog_pages(const struct lane *lane)
{
	return counter_read(&lane->tail.pages_filled) - counter_read(&lane->pages_drained);
}

#endif
