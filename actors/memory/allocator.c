#include "actors/memory/allocator.h"

#define FREED_PER_STEP_MAX 1024

struct allocation {
	LIST_ENTRY(allocation) in_actor;
	size_t size;
	alignas(16) char bytes[];
};

static void allocation_free(struct host *host, struct allocation *allocation)
{
	LIST_REMOVE(allocation, in_actor);
	pool_free(host_pool(host), allocation, sizeof(*allocation) + allocation->size);
}

bool allocations_free_some(struct host *host, struct side *side)
{
	struct allocation *allocation = LIST_FIRST(&side->allocations);

	for (unsigned i = 0; allocation && i < FREED_PER_STEP_MAX; i++) {
		struct allocation *next = LIST_NEXT(allocation, in_actor);

		allocation_free(host, allocation);
		allocation = next;
	}
	return !allocation;
}

void *brant_alloc(brant_ctx *ctx, size_t size)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct allocation *allocation;
	struct side *side;

	if (slot == SLOT_NONE || size > SIZE_MAX / 2)
		return NULL;
	side = side_ensure(&cell_at(&host->cells, slot)->side, host_pool(host), NEED_ORDINARY);
	if (!side)
		return NULL;
	allocation = pool_alloc(host_pool(host), sizeof(*allocation) + size, NEED_ORDINARY);
	if (!allocation)
		return NULL;
	allocation->size = size;
	LIST_INSERT_HEAD(&side->allocations, allocation, in_actor);
	return allocation->bytes;
}

void brant_free(brant_ctx *ctx, void *block)
{
	if (block && host_is_mine(host_of(ctx)))
		allocation_free(host_of(ctx), CONTAINER_OF(block, struct allocation, bytes));
}

void *brant_realloc(brant_ctx *ctx, void *block, size_t size)
{
	size_t old_size = block ? CONTAINER_OF(block, struct allocation, bytes)->size : 0;
	void *moved;

	if (block && size <= old_size && size >= old_size / 2)
		return block;
	/* Growing by at least half keeps a run of small steps linear, if the budget allows it. */
	moved = size > old_size ? brant_alloc(ctx, MAX(size, old_size + old_size / 2)) : NULL;
	if (!moved)
		moved = brant_alloc(ctx, size);
	if (moved && block) {
		memcpy(moved, block, MIN(size, old_size));
		brant_free(ctx, block);
	}
	return moved;
}
