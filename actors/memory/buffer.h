/* A reference-counted payload, charged to the budget. Any worker may hold or release one. */
#ifndef ACTORS_MEMORY_BUFFER_H
#define ACTORS_MEMORY_BUFFER_H

#include "dataplane/pool.h"

struct buffer {
	_Atomic size_t holders;
	size_t size : 63;
	bool has_annex : 1;
	alignas(8) char data[];
};

/** The start of a record behind a buffer's data. It is never sent, and ends with the buffer. */
struct buffer_annex {
	size_t bytes;
	void (*end)(struct buffer_annex *annex); /* Thread: any. */
};

static inline struct buffer_annex *buffer_annex(struct buffer *buffer)
{
	return (struct buffer_annex *)(buffer->data + buffer->size);
}

/** @return A buffer with one holder, or NULL if the budget refuses. */
struct buffer *buffer_create(struct pool *pool, size_t size, enum need need);
/** The same with an annex. @p size is a multiple of 8. */
struct buffer *buffer_create_annexed(struct pool *pool, size_t size, struct buffer_annex annex,
				     enum need need);
void buffer_hold(struct buffer *buffer);
/** NULL is harmless. */
void buffer_release(struct pool *pool, struct buffer *buffer);

#endif
