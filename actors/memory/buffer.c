#include "actors/memory/buffer.h"

#include "actors/host.h"

struct buffer *buffer_create(struct pool *pool, size_t size, enum need need)
{
	struct buffer *buffer = pool_alloc(pool, sizeof(*buffer) + size, need);

	if (buffer) {
		atomic_init(&buffer->holders, 1);
		buffer->size = size;
		buffer->has_annex = false;
	}
	return buffer;
}

struct buffer *buffer_create_annexed(struct pool *pool, size_t size, struct buffer_annex annex,
				     enum need need)
{
	struct buffer *buffer = buffer_create(pool, size + annex.bytes, need);

	if (buffer) {
		buffer->size = size;
		buffer->has_annex = true;
		*buffer_annex(buffer) = annex;
	}
	return buffer;
}

static void buffer_free(struct pool *pool, struct buffer *buffer)
{
	size_t bytes = sizeof(*buffer) + buffer->size;

	if (buffer->has_annex) {
		bytes += buffer_annex(buffer)->bytes;
		buffer_annex(buffer)->end(buffer_annex(buffer));
		buffer->has_annex = false;
	}
	pool_free(pool, buffer, bytes);
}

void buffer_hold(struct buffer *buffer)
{
	atomic_fetch_add_explicit(&buffer->holders, 1, memory_order_relaxed);
}

void buffer_release(struct pool *pool, struct buffer *buffer)
{
	/* Every holder's reads come before the free. Pairs with itself on the other workers. */
	if (buffer && atomic_fetch_sub_explicit(&buffer->holders, 1, memory_order_acq_rel) == 1)
		buffer_free(pool, buffer);
}

brant_buffer *brant_buffer_create(brant_ctx *ctx, size_t size)
{
	if (!host_is_mine(host_of(ctx)) || size > SIZE_MAX / 2)
		return NULL;
	return (brant_buffer *)buffer_create(host_pool(host_of(ctx)), size, NEED_ORDINARY);
}

brant_buffer *brant_buffer_keep(brant_ctx *ctx, const brant_msg *msg)
{
	struct parcel parcel = parcel_of(msg, BRANT_NOBODY);
	brant_buffer *copy;

	if (host_is_mine(host_of(ctx)) && parcel.buffer && parcel.buffer->data == parcel.data &&
	    parcel.buffer->size == parcel.size && !parcel.buffer->has_annex) {
		buffer_hold(parcel.buffer);
		return (brant_buffer *)parcel.buffer;
	}
	copy = brant_buffer_create(ctx, parcel.size);
	if (copy)
		memcpy(brant_buffer_data(copy), parcel.data, parcel.size);
	return copy;
}

void brant_buffer_release(brant_ctx *ctx, brant_buffer *buffer)
{
	if (host_is_mine(host_of(ctx)))
		buffer_release(host_pool(host_of(ctx)), (struct buffer *)buffer);
}

void *brant_buffer_data(brant_buffer *buffer)
{
	return ((struct buffer *)buffer)->data;
}

size_t brant_buffer_size(const brant_buffer *buffer)
{
	return ((const struct buffer *)buffer)->size;
}
