#include "actors/buffer.h"

struct buffer *buffer_create(struct pool *pool, size_t size, enum need need)
{
	struct buffer *buffer = pool_alloc(pool, sizeof(*buffer) + size, need);

	if (buffer) {
		atomic_init(&buffer->holders, 1);
		buffer->size = size;
	}
	return buffer;
}

void buffer_hold(struct buffer *buffer)
{
	atomic_fetch_add_explicit(&buffer->holders, 1, memory_order_relaxed);
}

void buffer_release(struct pool *pool, struct buffer *buffer)
{
	/* Every holder's reads come before the free. Pairs with itself on the other workers. */
	if (buffer && atomic_fetch_sub_explicit(&buffer->holders, 1, memory_order_acq_rel) == 1)
		pool_free(pool, buffer, sizeof(*buffer) + buffer->size);
}
