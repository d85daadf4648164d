/* A queue of elements with a fixed capacity, in memory that its user provides. */
#ifndef ACTORS_STREAMS_STAGES_RING_H
#define ACTORS_STREAMS_STAGES_RING_H

#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

struct ring {
	char *elements;
	size_t size; /* Of an element, or BRANT_ITEMS. */
	size_t capacity;
	size_t first;
	size_t count;
};

/** With no @p capacity: 1,024 elements, or fewer to fit in 1 MiB. It has no memory yet. */
static inline struct ring ring_plan(size_t size, size_t capacity)
{
	size_t fitting = MIB(1) / MAX(1, stride_of(size));

	return (struct ring){ .size = size, .capacity = capacity ?: MIN(1024, fitting) };
}

static inline size_t ring_bytes(const struct ring *ring)
{
	return ring->capacity * stride_of(ring->size);
}

static inline void *ring_at(const struct ring *ring, size_t index)
{
	return ring->elements + (ring->first + index) % ring->capacity * stride_of(ring->size);
}

/** How many lie side by side from @p index on. */
static inline size_t ring_run(const struct ring *ring, size_t index)
{
	return MIN(ring->count - index, ring->capacity - (ring->first + index) % ring->capacity);
}

/** There must be room. Ownership: it takes an item's buffer. */
static inline void ring_push(struct ring *ring, const void *element)
{
	memcpy(ring_at(ring, ring->count++), element, stride_of(ring->size));
}

/** Release the items among @p count elements from @p index on, which stay in place. */
static inline void ring_release(const struct ring *ring, brant_ctx *ctx, size_t index, size_t count)
{
	for (size_t i = 0; ring->size == BRANT_ITEMS && i < count; i++)
		brant_buffer_release(ctx, ((brant_item *)ring_at(ring, index + i))->buffer);
}

/** Be done with the oldest @p count. */
static inline void ring_drop(struct ring *ring, brant_ctx *ctx, size_t count)
{
	ring_release(ring, ctx, 0, count);
	ring->first = (ring->first + count) % ring->capacity;
	ring->count -= count;
}

/** Emit those from @p index on, as far as the demand goes. They stay. @return How many. */
static inline size_t ring_emit(const struct ring *ring, brant_stage *stage, size_t index)
{
	size_t at = index;
	size_t count;

	/* Each item may be the one that ends the demand. */
	while ((count = MIN(ring_run(ring, at), brant_stage_demand(stage, 0)))) {
		count = ring->size == BRANT_ITEMS ? 1 : count;
		if (!brant_stage_emit(stage, 0, ring_at(ring, at), count))
			break;
		at += count;
	}
	return at - index;
}

#endif
