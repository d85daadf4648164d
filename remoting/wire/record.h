/*
 * Records: the messages inside a segment. A short record is one 8-byte head, the fields that
 * differ from the record before, and a payload. Anything else travels as fragments.
 */
#ifndef REMOTING_WIRE_RECORD_H
#define REMOTING_WIRE_RECORD_H

#include <brant/actor.h>

#include "actors/messaging/envelope.h"
#include "actors/ref.h"
#include "remoting/wire/bytes.h"

#define RECORD_WORD_BYTES 8
#define RECORD_SIGNAL_MAX_BYTES 256

/* The head of a short record. */
#define RECORD_CELL_MASK ((UINT64_C(1) << 48) - 1)
#define RECORD_SIZE_SHIFT 48
#define RECORD_SIZE_MASK 0x7ff
#define RECORD_HAS_CONTEXT (UINT64_C(1) << 59)
#define RECORD_HAS_SENDER_CELL (UINT64_C(1) << 60)
#define RECORD_HAS_SENDER_PLACE (UINT64_C(1) << 61)
#define RECORD_BY_PATH (UINT64_C(1) << 62)

/* The head of a long record: a length in its low 16 bits, a kind in the next 16, then a stream. */
#define RECORD_IS_LONG (UINT64_C(1) << 63)
#define RECORD_KIND_SHIFT 16
#define RECORD_STREAM_SHIFT 32
#define RECORD_STREAMS 8 /* How many messages may be partly sent at once. */
#define RECORD_FIRST_FRAGMENT 1
#define RECORD_NEXT_FRAGMENT 2
#define RECORD_ADDRESS_BYTES 40 /* What a first fragment starts with. */
#define RECORD_FLAG_SIGNAL 1
#define RECORD_FLAG_RECEIPT 2 /* The address is followed by a ref. */
#define RECORD_FLAG_MARK 4    /* And then by the word that a trace knows the message by. */
#define RECORD_RECEIPT_BYTES 16

/* The context word: the type, in the low half, and the two things above a head's 48 bits. */
#define RECORD_CONTEXT_CELL_SHIFT 32
#define RECORD_CONTEXT_WORKER_SHIFT 48

static inline uint64_t record_context(uint32_t type, uint64_t cell, unsigned worker)
{
	return type | (cell >> 48) << RECORD_CONTEXT_CELL_SHIFT |
	       (uint64_t)worker << RECORD_CONTEXT_WORKER_SHIFT;
}

/** What a first fragment with these flags has before its piece. */
static inline size_t record_address_bytes(uint32_t flags)
{
	return RECORD_ADDRESS_BYTES + (flags & RECORD_FLAG_RECEIPT ? RECORD_RECEIPT_BYTES : 0) +
	       (flags & RECORD_FLAG_MARK ? RECORD_WORD_BYTES : 0);
}

/** What a short record may leave out. Every segment starts afresh. */
struct record_memory {
	uint64_t context;
	brant_ref sender;
};

/* Here and wherever it is copied, by fields: a wide load would stall on the stores before it. */
static inline void record_memory_start(struct record_memory *memory, uint64_t from_place,
				       uint64_t to_place)
{
	memory->context = record_context(0, 0, place_worker(to_place));
	memory->sender.place = from_place;
	memory->sender.cell = 0;
}

#endif
