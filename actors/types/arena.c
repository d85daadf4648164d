#include "actors/types/arena.h"

#include <errno.h>
#include <stdlib.h>

#define ALIGNMENT_BYTES 16
/* Anything larger gets a chunk of its own, so that at most a quarter of a page is wasted. */
#define SHARED_MAX_BYTES (POOL_PAGE_BYTES / 4)

struct chunk {
	struct chunk *older;
	size_t size;
	alignas(ALIGNMENT_BYTES) char bytes[];
};

static void *block_take(struct pool *pool, size_t size, enum need need)
{
	if (!pool)
		return malloc(size);
	return size == POOL_PAGE_BYTES ? pool_take_page(pool, need) : pool_alloc(pool, size, need);
}

static void block_return(struct pool *pool, void *block, size_t size)
{
	if (!pool)
		free(block);
	else if (size == POOL_PAGE_BYTES)
		pool_return_page(pool, block);
	else
		pool_free(pool, block, size);
}

static char *add_chunk(brant_arena *arena, size_t size)
{
	/* Handling mail is what frees a spent budget, so small messages must still decode. */
	bool is_relief = !arena->chunks && size == POOL_PAGE_BYTES;
	struct chunk *chunk =
		block_take(arena->pool, size, is_relief ? NEED_RELIEF : NEED_ORDINARY);

	if (!chunk) {
		arena->failure = -ENOBUFS;
		return NULL;
	}
	*chunk = (struct chunk){ arena->chunks, size };
	arena->chunks = chunk;
	return chunk->bytes;
}

static char *carve(brant_arena *arena, size_t size)
{
	if (size > arena->spare_bytes) {
		char *page;

		if (size > SHARED_MAX_BYTES)
			return add_chunk(arena, sizeof(struct chunk) + size);
		page = add_chunk(arena, POOL_PAGE_BYTES);
		if (!page)
			return NULL;
		arena->spare = page;
		arena->spare_bytes = POOL_PAGE_BYTES - sizeof(struct chunk);
	}
	arena->spare += size;
	arena->spare_bytes -= size;
	return arena->spare - size;
}

void *brant_arena_alloc(brant_arena *arena, size_t count, size_t element_size)
{
	size_t size;
	char *block;

	if (__builtin_mul_overflow(count, element_size, &size) || size > SIZE_MAX / 2)
		size = SIZE_MAX / 2;
	size = align_up(MAX(size, 1), ALIGNMENT_BYTES);
	if (size > arena->allowance_bytes) {
		arena->failure = -EMSGSIZE;
		return NULL;
	}
	arena->allowance_bytes -= size;
	block = carve(arena, size);
	return block ? memset(block, 0, size) : NULL;
}

void arena_clear(brant_arena *arena)
{
	while (arena->chunks) {
		struct chunk *chunk = arena->chunks;

		arena->chunks = chunk->older;
		block_return(arena->pool, chunk, chunk->size);
	}
	arena->spare_bytes = 0;
}

static bool output_grow(brant_output *output, size_t needed)
{
	size_t capacity =
		MAX(MAX(needed, POOL_PAGE_BYTES), MIN(2 * output->capacity, output->max_bytes));
	char *data = block_take(output->pool, capacity, NEED_ORDINARY);

	if (!data)
		return false;
	if (output->data) {
		memcpy(data, output->data, output->size);
		block_return(output->pool, output->data, output->capacity);
	}
	output->data = data;
	output->capacity = capacity;
	return true;
}

void *brant_output_extend(brant_output *output, size_t size)
{
	if (output->failure)
		return NULL;
	if (size > output->max_bytes - output->size) {
		output->failure = -EMSGSIZE;
		return NULL;
	}
	if ((!output->data || size > output->capacity - output->size) &&
	    !output_grow(output, output->size + size)) {
		output->failure = -ENOBUFS;
		return NULL;
	}
	output->size += size;
	return output->data + output->size - size;
}

void brant_output_write(brant_output *output, const void *data, size_t size)
{
	void *room = brant_output_extend(output, size);

	if (room && size)
		memcpy(room, data, size);
}

void brant_output_text(brant_output *output, const char *text)
{
	brant_output_write(output, text, strlen(text));
}

void output_clear(brant_output *output)
{
	if (output->data)
		block_return(output->pool, output->data, output->capacity);
	*output = (brant_output){ .pool = output->pool, .max_bytes = output->max_bytes };
}
