/* A reference-counted payload, charged to the budget. Any worker may hold or release one. */
#ifndef ACTORS_BUFFER_H
#define ACTORS_BUFFER_H

#include "dataplane/pool.h"

struct buffer {
	_Atomic size_t holders;
	size_t size;
	char data[];
};

/** @return A buffer with one holder, or NULL if the budget refuses. */
struct buffer *buffer_create(struct pool *pool, size_t size, enum need need);
void buffer_hold(struct buffer *buffer);
/** NULL is harmless. */
void buffer_release(struct pool *pool, struct buffer *buffer);

#endif
