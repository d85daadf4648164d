/*
 * Large payloads without a copy: fill a buffer, and name it in a letter. On one node every
 * receiver reads those same bytes, so nobody may write to it once it has been sent. Only one of up
 * to BRANT_INLINE_MAX bytes is copied.
 *
 * Thread: a buffer may pass between the threads of one system. Ownership: each create and each
 * keep needs one release, before the system stops. Sending does not give it up.
 */
#ifndef BRANT_BUFFER_H
#define BRANT_BUFFER_H

#include <brant/context.h>

typedef struct brant_buffer brant_buffer;

/** Aligned to 16 bytes and not cleared. @return NULL past the budget, or on the wrong thread. */
BRANT_API brant_buffer *brant_buffer_create(brant_ctx *ctx, size_t size);
/** The payload of @p msg, beyond its handler; one that is small is copied. NULL as above. */
BRANT_API brant_buffer *brant_buffer_keep(brant_ctx *ctx, const brant_msg *msg);
/** NULL is harmless. */
BRANT_API void brant_buffer_release(brant_ctx *ctx, brant_buffer *buffer);

BRANT_API void *brant_buffer_data(brant_buffer *buffer);
BRANT_API size_t brant_buffer_size(const brant_buffer *buffer);

#endif
