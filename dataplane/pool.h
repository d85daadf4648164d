/* A node's memory: one budget, and a pool for each worker that draws on it in batches. */
#ifndef DATAPLANE_POOL_H
#define DATAPLANE_POOL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "dataplane/util.h"

#define POOL_PAGE_BYTES KIB(16)
#define POOL_SIZE_CLASSES 48

/** How much of the budget a request may use. The least needed is refused first. */
enum need {
	NEED_CONGESTED, /* Three quarters: for a target that is already behind. */
	NEED_ORDINARY,  /* All of it. */
	NEED_RELIEF,    /* An eighth more: for a request that will free memory. */
	NEED_PROMISED,  /* Never refused: for work that something already paid for bounds. */
};

struct free_block;

/** Shared by a node's workers. */
struct budget {
	_Atomic size_t limit_bytes;
	struct waker *waker; /* Of simulated workers, which have no descriptor to wake. Or NULL. */
	alignas(CACHE_LINE_BYTES) _Atomic size_t used_bytes;
	alignas(CACHE_LINE_BYTES) pthread_mutex_t lock; /* Guards the rest. */
	struct free_block *free_pages;
	struct free_block *slabs;
	size_t slab_used_bytes; /* Of the newest. */
};

/** Thread: one worker. Memory may go back to any pool of the same budget. */
struct pool {
	struct budget *budget;
	size_t credit_bytes; /* Taken from the budget and not yet spent. */
	struct free_block *pages;
	unsigned page_count;
	struct free_block *blocks[POOL_SIZE_CLASSES];
	unsigned block_counts[POOL_SIZE_CLASSES];
};

void budget_open(struct budget *budget, size_t limit_bytes);
/** Call once every pool is closed. */
void budget_close(struct budget *budget);
/** Whether there is anything left for @p need. Thread: any. */
bool budget_allows(const struct budget *budget, enum need need);

void pool_open(struct pool *pool, struct budget *budget);
void pool_close(struct pool *pool);

/** Count memory that lives elsewhere. @return false if the budget refuses. */
bool pool_charge(struct pool *pool, size_t bytes, enum need need);
void pool_refund(struct pool *pool, size_t bytes);

/** Aligned to 16 bytes and not cleared. @return NULL if the budget refuses. */
void *pool_alloc(struct pool *pool, size_t bytes, enum need need);
void *pool_alloc_zeroed(struct pool *pool, size_t bytes, enum need need);
/** @p bytes is what was asked for. NULL is harmless. */
void pool_free(struct pool *pool, void *block, size_t bytes);

/** POOL_PAGE_BYTES, aligned to its size. @return NULL if the budget refuses. */
void *pool_take_page(struct pool *pool, enum need need);
void pool_return_page(struct pool *pool, void *page);

#endif
