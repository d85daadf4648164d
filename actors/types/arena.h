/*
 * The memory that a codec works in: an arena to decode into, and an output to encode into. Both
 * draw on a worker's pool or, with none, on the heap. Thread: one.
 */
#ifndef ACTORS_TYPES_ARENA_H
#define ACTORS_TYPES_ARENA_H

#include <brant/codec.h>

#include "dataplane/pool.h"

struct brant_arena {
	struct pool *pool;
	size_t allowance_bytes; /* What the present decoding may still take. */
	int failure;            /* -EMSGSIZE or -ENOBUFS, once it has refused. */
	struct chunk *chunks;
	char *spare; /* The unused end of one chunk. */
	size_t spare_bytes;
};

struct brant_output {
	struct pool *pool;
	size_t max_bytes;
	int failure;
	char *data; /* From malloc(), with no pool. */
	size_t size;
	size_t capacity;
};

/** Free all that was allocated. It can be used again. */
void arena_clear(brant_arena *arena);
void output_clear(brant_output *output);

#endif
