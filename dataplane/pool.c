#include "dataplane/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/region.h"

#define CREDIT_STEP_BYTES KIB(64)
#define SLAB_BYTES REGION_ALIGN_BYTES
#define PAGES_PER_EXCHANGE 16
#define CLASS_STEP_BYTES 32
#define MALLOC_OVERHEAD_BYTES 16

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define CACHED_BYTES_PER_CLASS 0 /* So that the sanitizer sees every block come and go. */
#else
#define CACHED_BYTES_PER_CLASS KIB(32)
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

struct free_block {
	struct free_block *next;
};

static void push(struct free_block **list, void *memory)
{
	struct free_block *block = memory;

	block->next = *list;
	*list = block;
}

static void *pop(struct free_block **list)
{
	struct free_block *block = *list;

	*list = block->next;
	return block;
}

/* The budget had room, or the memory was promised, but the operating system has none. */
static void *out_of_memory(enum need need)
{
	if (need != NEED_PROMISED)
		return NULL;
	fputs("brant: the machine is out of memory; lower the memory budget\n", stderr);
	abort();
}

static size_t budget_ceiling_bytes(const struct budget *budget, enum need need)
{
	switch (need) {
	case NEED_CONGESTED:
		return budget->limit_bytes / 4 * 3;
	case NEED_ORDINARY:
		return budget->limit_bytes;
	case NEED_RELIEF:
		return budget->limit_bytes + budget->limit_bytes / 8;
	default:
		return SIZE_MAX;
	}
}

void budget_open(struct budget *budget, size_t limit_bytes)
{
	*budget = (struct budget){ .limit_bytes = limit_bytes, .slab_used_bytes = SLAB_BYTES };
	pthread_mutex_init(&budget->lock, NULL);
}

void budget_close(struct budget *budget)
{
	while (budget->slabs) {
		void *slab = pop(&budget->slabs);

		ASAN_UNPOISON_MEMORY_REGION(slab, SLAB_BYTES);
		region_unmap(slab, SLAB_BYTES);
	}
	pthread_mutex_destroy(&budget->lock);
}

bool budget_allows(const struct budget *budget, enum need need)
{
	return atomic_load_explicit(&budget->used_bytes, memory_order_relaxed) <
	       budget_ceiling_bytes(budget, need);
}

static bool budget_take(struct budget *budget, size_t bytes, enum need need)
{
	size_t ceiling = budget_ceiling_bytes(budget, need);
	size_t used = atomic_load_explicit(&budget->used_bytes, memory_order_relaxed);

	do {
		if (used > ceiling || bytes > ceiling - used)
			return false;
	} while (!atomic_compare_exchange_weak_explicit(&budget->used_bytes, &used, used + bytes,
							memory_order_relaxed,
							memory_order_relaxed));
	return true;
}

/* Call with the lock held. A slab's first page links it to the other slabs. */
static void *budget_carve_page(struct budget *budget)
{
	if (budget->slab_used_bytes == SLAB_BYTES) {
		void *slab = region_map(SLAB_BYTES, budget->slabs ? 0 : SLAB_BYTES);

		if (!slab)
			return NULL;
		push(&budget->slabs, slab);
		budget->slab_used_bytes = POOL_PAGE_BYTES;
	}
	budget->slab_used_bytes += POOL_PAGE_BYTES;
	return (char *)budget->slabs + budget->slab_used_bytes - POOL_PAGE_BYTES;
}

static void pool_fetch_pages(struct pool *pool)
{
	struct budget *budget = pool->budget;

	pthread_mutex_lock(&budget->lock);
	/* Listing a new page touches it, so a worker that needs few is not given many. */
	while (pool->page_count < (budget->free_pages ? PAGES_PER_EXCHANGE : 1)) {
		void *page =
			budget->free_pages ? pop(&budget->free_pages) : budget_carve_page(budget);

		if (!page)
			break;
		push(&pool->pages, page);
		pool->page_count++;
	}
	pthread_mutex_unlock(&budget->lock);
}

static void pool_give_pages(struct pool *pool, unsigned kept)
{
	pthread_mutex_lock(&pool->budget->lock);
	for (; pool->page_count > kept; pool->page_count--)
		push(&pool->budget->free_pages, pop(&pool->pages));
	pthread_mutex_unlock(&pool->budget->lock);
}

static void pool_give_credit(struct pool *pool, size_t kept_bytes)
{
	atomic_fetch_sub_explicit(&pool->budget->used_bytes, pool->credit_bytes - kept_bytes,
				  memory_order_relaxed);
	pool->credit_bytes = kept_bytes;
}

void pool_open(struct pool *pool, struct budget *budget)
{
	*pool = (struct pool){ .budget = budget };
}

void pool_close(struct pool *pool)
{
	for (unsigned i = 0; i < POOL_SIZE_CLASSES; i++)
		while (pool->blocks[i])
			free(pop(&pool->blocks[i]));
	pool_give_pages(pool, 0);
	pool_give_credit(pool, 0);
}

bool pool_charge(struct pool *pool, size_t bytes, enum need need)
{
	if (UNLIKELY(pool->credit_bytes < bytes)) {
		size_t wanted = MAX(bytes - pool->credit_bytes, CREDIT_STEP_BYTES);

		if (!budget_take(pool->budget, wanted, need))
			return false;
		pool->credit_bytes += wanted;
	}
	pool->credit_bytes -= bytes;
	return true;
}

void pool_refund(struct pool *pool, size_t bytes)
{
	pool->credit_bytes += bytes;
	if (UNLIKELY(pool->credit_bytes > 2 * CREDIT_STEP_BYTES))
		pool_give_credit(pool, CREDIT_STEP_BYTES);
}

static size_t block_bytes(size_t bytes)
{
	return align_up(MAX(bytes, 1), CLASS_STEP_BYTES);
}

void *pool_alloc(struct pool *pool, size_t bytes, enum need need)
{
	size_t rounded = block_bytes(bytes);
	size_t class = rounded / CLASS_STEP_BYTES - 1;
	void *block;

	if (bytes > SIZE_MAX / 2 || !pool_charge(pool, rounded + MALLOC_OVERHEAD_BYTES, need))
		return NULL;
	if (class < POOL_SIZE_CLASSES && pool->blocks[class]) {
		pool->block_counts[class]--;
		return pop(&pool->blocks[class]);
	}
	block = malloc(rounded);
	if (block)
		return block;
	pool_refund(pool, rounded + MALLOC_OVERHEAD_BYTES);
	return out_of_memory(need);
}

void *pool_alloc_zeroed(struct pool *pool, size_t bytes, enum need need)
{
	void *block = pool_alloc(pool, bytes, need);

	return block ? memset(block, 0, bytes) : NULL;
}

void pool_free(struct pool *pool, void *block, size_t bytes)
{
	size_t rounded = block_bytes(bytes);
	size_t class = rounded / CLASS_STEP_BYTES - 1;

	if (!block)
		return;
	pool_refund(pool, rounded + MALLOC_OVERHEAD_BYTES);
	if (class < POOL_SIZE_CLASSES &&
	    (pool->block_counts[class] + 1) * rounded <= CACHED_BYTES_PER_CLASS) {
		pool->block_counts[class]++;
		push(&pool->blocks[class], block);
	} else {
		free(block);
	}
}

void *pool_take_page(struct pool *pool, enum need need)
{
	void *page;

	if (!pool_charge(pool, POOL_PAGE_BYTES, need))
		return NULL;
	if (!pool->pages)
		pool_fetch_pages(pool);
	if (!pool->pages) {
		pool_refund(pool, POOL_PAGE_BYTES);
		return out_of_memory(need);
	}
	pool->page_count--;
	page = pop(&pool->pages);
	ASAN_UNPOISON_MEMORY_REGION(page, POOL_PAGE_BYTES);
	return page;
}

void pool_return_page(struct pool *pool, void *page)
{
	ASAN_POISON_MEMORY_REGION((struct free_block *)page + 1,
				  POOL_PAGE_BYTES - sizeof(struct free_block));
	push(&pool->pages, page);
	if (++pool->page_count == 2 * PAGES_PER_EXCHANGE)
		pool_give_pages(pool, PAGES_PER_EXCHANGE);
	pool_refund(pool, POOL_PAGE_BYTES);
}
