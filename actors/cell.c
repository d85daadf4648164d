#include "actors/cell.h"

#include <errno.h>

#include "dataplane/region.h"

/* A slot that was freed long ago is fetched this many spawns before its turn. */
#define PREFETCH_AHEAD 8

int cells_open(struct cells *cells, uint32_t at_least)
{
	uint32_t capacity = 2 * CELLS_CACHED_MAX;

	while (capacity < CELL_SLOTS_MAX && capacity - 2 * CELLS_CACHED_MAX < at_least)
		capacity *= 2;
	*cells = (struct cells){
		.base = region_map(capacity * sizeof(struct cell), REGION_ALIGN_BYTES),
		.offset_mask = (uint64_t)(capacity - 1) << CELL_SLOT_SHIFT,
		.kin = region_map(capacity * sizeof(struct kin), REGION_ALIGN_BYTES),
		.capacity = capacity,
		.freed = region_map(capacity * sizeof(uint32_t), REGION_ALIGN_BYTES),
		.first_unused = SLOT_FIRST_FREE,
	};
	pthread_mutex_init(&cells->lock, NULL);
	if (!cells->base || !cells->kin || !cells->freed) {
		cells_close(cells);
		return -ENOMEM;
	}
	cell_update_gate(cells, SLOT_NONE);
	return 0;
}

void cells_close(struct cells *cells)
{
	region_unmap(cells->base, cells->capacity * sizeof(struct cell));
	region_unmap(cells->kin, cells->capacity * sizeof(struct kin));
	region_unmap(cells->freed, cells->capacity * sizeof(uint32_t));
	pthread_mutex_destroy(&cells->lock);
}

static uint32_t take_shared(struct cells *cells)
{
	if (cells->freed_count)
		return cells->freed[--cells->freed_count];
	return cells->first_unused < cells->capacity ? cells->first_unused++ : SLOT_NONE;
}

static void put_shared(struct cells *cells, uint32_t slot)
{
	cells->freed[cells->freed_count++] = slot;
}

static void prefetch_slot(const struct cells *cells, uint32_t slot)
{
	__builtin_prefetch(cell_at(cells, slot), 1);
	kin_prefetch(&cells->kin[slot]);
}

static void refill(struct cells *cells)
{
	uint32_t slots[CELLS_CACHED_MAX / 2];
	uint32_t count = 0;

	pthread_mutex_lock(&cells->lock);
	for (; count < ARRAY_COUNT(slots); count++) {
		slots[count] = take_shared(cells);
		if (slots[count] == SLOT_NONE)
			break;
	}
	pthread_mutex_unlock(&cells->lock);
	/* Reversed, so that actors spawned in a row lie in a row. */
	while (count) {
		cells->cached[cells->cached_count++] = slots[--count];
		if (count < PREFETCH_AHEAD)
			prefetch_slot(cells, slots[count]);
	}
}

uint32_t cells_take(struct cells *cells)
{
	if (!cells->cached_count)
		refill(cells);
	if (cells->cached_count > PREFETCH_AHEAD)
		prefetch_slot(cells, cells->cached[cells->cached_count - 1 - PREFETCH_AHEAD]);
	return cells->cached_count ? cells->cached[--cells->cached_count] : SLOT_NONE;
}

uint32_t cells_reserve(struct cells *cells)
{
	uint32_t slot;

	pthread_mutex_lock(&cells->lock);
	slot = take_shared(cells);
	pthread_mutex_unlock(&cells->lock);
	if (slot != SLOT_NONE)
		atomic_store_explicit(&cells->kin[slot].phase, PHASE_RESERVED,
				      memory_order_relaxed);
	return slot;
}

void cells_unreserve(struct cells *cells, uint32_t slot)
{
	atomic_store_explicit(&cells->kin[slot].phase, PHASE_FREE, memory_order_relaxed);
	pthread_mutex_lock(&cells->lock);
	put_shared(cells, slot);
	pthread_mutex_unlock(&cells->lock);
}

void cells_release(struct cells *cells, uint32_t slot)
{
	struct cell *cell = cell_at(cells, slot);
	uint32_t generation = (uint32_t)(cell->gate >> 32) + 1;

	*cell = (struct cell){ .gate = (uint64_t)generation << 32 };
	cell_set_phase(cells, slot, PHASE_FREE);
	if (generation == 0)
		return; /* Retired: another tenant would answer to the refs of the first. */
	if (cells->cached_count == CELLS_CACHED_MAX) {
		pthread_mutex_lock(&cells->lock);
		while (cells->cached_count > CELLS_CACHED_MAX / 2)
			put_shared(cells, cells->cached[--cells->cached_count]);
		pthread_mutex_unlock(&cells->lock);
	}
	cells->cached[cells->cached_count++] = slot;
}

struct side *side_ensure(struct side **side, struct pool *pool, enum need need)
{
	if (!*side)
		*side = pool_alloc_zeroed(pool, sizeof(**side), need);
	return *side;
}

struct affairs *affairs_ensure(struct cells *cells, uint32_t slot, struct pool *pool,
			       enum need need)
{
	struct side *side = side_ensure(&cell_at(cells, slot)->side, pool, need);

	if (side && !side->affairs) {
		side->affairs = pool_alloc(pool, sizeof(*side->affairs), need);
		if (side->affairs)
			*side->affairs = (struct affairs){ .slot = slot };
	}
	return side ? side->affairs : NULL;
}

void side_free(struct pool *pool, struct side *side)
{
	if (!side)
		return;
	pool_free(pool, side->affairs, sizeof(*side->affairs));
	pool_free(pool, side, sizeof(*side));
}

void kin_adopt(struct cells *cells, uint32_t parent, uint32_t child)
{
	struct kin *kin = cells->kin;
	uint32_t first = kin[parent].first_child;

	kin[child].parent = parent;
	if (first == SLOT_NONE) {
		kin[parent].first_child = kin[child].next = kin[child].previous = child;
		return;
	}
	kin[child].next = first;
	kin[child].previous = kin[first].previous;
	kin[kin[first].previous].next = child;
	kin[first].previous = child;
}

void kin_disown(struct cells *cells, uint32_t child)
{
	struct kin *kin = cells->kin;
	struct kin *parent = &kin[kin[child].parent];

	kin[kin[child].previous].next = kin[child].next;
	kin[kin[child].next].previous = kin[child].previous;
	if (parent->first_child == child)
		parent->first_child = kin[child].next == child ? SLOT_NONE : kin[child].next;
}
