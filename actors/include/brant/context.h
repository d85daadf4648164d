/*
 * The context, and the inline fast path of a send. Programs treat brant_ctx as opaque: the
 * layouts here are visible only because they are compiled into them, and so never change.
 */
#ifndef BRANT_CONTEXT_H
#define BRANT_CONTEXT_H

#include <string.h>

#include <brant/message.h>

/* A message in a lane. Its payload follows, padded to 8 bytes. */
struct __attribute__((may_alias)) brant_envelope {
	uint64_t cell;
	brant_msg msg;
};

/* The write cursor of the lane to one worker. A closed outlet has a limit of 0. */
struct brant_outlet {
	uintptr_t cursor;
	uintptr_t limit;
	uint64_t count;
	uint64_t place;
};

#define BRANT_OUTLETS 256

/**
 * Who is calling. A handler borrows its context until it returns; another thread gets one from
 * brant_attach(). Used on any other thread, every call that can fail returns -EPERM.
 */
typedef struct brant_ctx {
	brant_ref self;
	const brant_msg *msg;
	const void *thread;
	struct brant_outlet home;
	struct brant_outlet *outlets[BRANT_OUTLETS];
} brant_ctx;

static inline unsigned brant_outlet_index_(uint64_t place)
{
	return (place + (place >> 16)) % BRANT_OUTLETS;
}

/* Everything that the inline path leaves: other threads, full pages, large payloads. */
BRANT_API int brant_tell_slow_(brant_ctx *ctx, uint64_t place, uint64_t cell, uint32_t type,
			       const void *data, size_t size);

#define BRANT_SMALL_WORDS_ 8

/* Whether a payload is short enough for the compiler to keep its fields in registers. */
#define BRANT_IS_SMALL_(size)                                                        \
	(__builtin_constant_p(size) && (size) && (size) <= 8 * BRANT_SMALL_WORDS_ && \
	 __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)

/* Padding is copied like the rest, which GCC would report as a fault of the program's. */
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

/*
 * A payload has usually just been built field by field, and a load that spans two such stores
 * waits for both. Read in halves of words, the fields go from their registers to the lane.
 */
static inline __attribute__((always_inline)) void brant_copy_small_(void *to, const void *from,
								    size_t size)
{
	size_t whole = size & ~(size_t)7;

#pragma GCC unroll 8
	for (size_t at = 0; at < whole; at += 8) {
		uint32_t low, high;
		uint64_t word;

		memcpy(&low, (const char *)from + at, 4);
		memcpy(&high, (const char *)from + at + 4, 4);
		word = low | (uint64_t)high << 32;
		__asm__("" : "+r"(word)); /* Or the words would be merged again. */
		memcpy((char *)to + at, &word, 8);
	}
	memcpy((char *)to + whole, (const char *)from + whole, size - whole);
}

#pragma GCC diagnostic pop

static inline __attribute__((always_inline)) bool brant_append_(brant_ctx *ctx,
								struct brant_outlet *outlet,
								uint64_t cell, uint32_t type,
								const void *data, size_t size)
{
	struct brant_envelope *envelope = (struct brant_envelope *)outlet->cursor;
	uintptr_t end = outlet->cursor + sizeof(*envelope) + ((size + 7) & ~(size_t)7);
	uint64_t self = ctx->self.cell;

	if (__builtin_expect(end > outlet->limit, 0))
		return false;
	/* Keeps the two halves apart: a 16-byte load would stall on the dispatcher's store. */
	__asm__("" : "+r"(self));
	envelope->cell = cell;
	envelope->msg.type = type;
	envelope->msg.size = (uint32_t)size;
	envelope->msg.sender.place = ctx->self.place;
	envelope->msg.sender.cell = self;
	if (BRANT_IS_SMALL_(size))
		brant_copy_small_(envelope + 1, data, size);
	else if (size)
		memcpy(envelope + 1, data, size);
	outlet->cursor = end;
	outlet->count++;
	return true;
}

static inline __attribute__((always_inline)) bool brant_tell_fast_(brant_ctx *ctx, uint64_t place,
								   uint64_t cell, uint32_t type,
								   const void *data, size_t size)
{
	struct brant_outlet *outlet;

	if (__builtin_expect(size > BRANT_INLINE_MAX || brant_is_control(type) ||
				     __atomic_load_n(&ctx->thread, __ATOMIC_RELAXED) !=
					     __builtin_thread_pointer(),
			     0))
		return false;
	if (__builtin_expect(place == ctx->self.place, 1))
		return brant_append_(ctx, &ctx->home, cell, type, data, size);
	outlet = ctx->outlets[brant_outlet_index_(place)];
	return outlet->place == place && brant_append_(ctx, outlet, cell, type, data, size);
}

#endif
