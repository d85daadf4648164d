/*
 * What a replica is made of. Every write gets a dot: its node, and that node's next sequence
 * number. An entry is a write that still counts; a span is a run of dots that have been seen.
 * Both are kept as they are encoded, and are shared between replicas. What is shared never changes.
 */
#ifndef REMOTING_CLUSTER_DATA_TYPES_RECORD_H
#define REMOTING_CLUSTER_DATA_TYPES_RECORD_H

#include <stdatomic.h>
#include <stdlib.h>

#include <brant/data_types.h>

#include "dataplane/util.h"
#include "remoting/wire/bytes.h"

#define DOT_BYTES 16
#define SPAN_BYTES 24
#define ENTRY_HEADER_BYTES 20
#define SEGMENT_HEADER_BYTES 2
#define STAMP_BYTES 8
#define SHARE_BYTES 16
/* A key and a type for each ORMap, then an ORMultiMap's key and element. */
#define ENTRY_NAME_MAX \
	((BRANT_DATA_DEPTH_MAX + 2) * (BRANT_DATA_ELEMENT_MAX + 2 * SEGMENT_HEADER_BYTES + 1))

/** One node's part of a counter. It may pass 64 bits while the sum does not. */
typedef __int128 crdt_share;
#define SHARE_MAX ((crdt_share)1 << 95) /* So that no sum of them overflows. */

struct crdt_dot {
	uint64_t node;
	uint64_t sequence; /* From 1. */
};

struct crdt_record {
	atomic_uint references;
	uint32_t size;
	uint64_t hash;
	uint8_t bytes[];
};

/** Where an entry is in its value: segments, each a 16-bit size and that many bytes. */
struct crdt_name {
	size_t size;
	uint8_t bytes[ENTRY_NAME_MAX];
};

/** These three give one reference, or NULL without memory. */
struct crdt_record *crdt_record_copy(const void *bytes, size_t size);
struct crdt_record *crdt_span_create(struct crdt_dot first, uint64_t last);
/** The payload is @p head and then @p tail. */
struct crdt_record *crdt_entry_create(struct crdt_dot dot, brant_bytes name, brant_bytes head,
				      brant_bytes tail);

/** Add 1 to the sequence number of an entry, and give it a payload of the same size. */
void crdt_entry_advance(struct crdt_record *entry, brant_bytes head, brant_bytes tail);
/** Add the next dot to a span. */
void crdt_span_advance(struct crdt_record *span);

/** Whether there are just @p count, so that whoever holds them all may write. */
static inline bool references_are(const atomic_uint *references, unsigned count)
{
	/* Pairs with the decrements of other owners, which are then done reading. */
	return atomic_load_explicit(references, memory_order_acquire) == count;
}

/** @return Whether the caller held the last one. */
static inline bool reference_drop(atomic_uint *references)
{
	return references_are(references, 1) ||
	       atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

static inline struct crdt_record *crdt_record_hold(struct crdt_record *record)
{
	atomic_fetch_add_explicit(&record->references, 1, memory_order_relaxed);
	return record;
}

void crdt_record_release(struct crdt_record *record);

static inline struct crdt_dot dot_load(const uint8_t *bytes)
{
	return (struct crdt_dot){ load64(bytes), load64(bytes + 8) };
}

static inline bool dot_is_before(struct crdt_dot a, struct crdt_dot b)
{
	return a.node == b.node ? a.sequence < b.sequence : a.node < b.node;
}

static inline void dot_store(uint8_t *bytes, struct crdt_dot dot)
{
	store64(bytes, dot.node);
	store64(bytes + 8, dot.sequence);
}

/** An entry's dot, or a span's first. */
static inline struct crdt_dot dot_of(const struct crdt_record *record)
{
	return dot_load(record->bytes);
}

static inline uint64_t span_last(const struct crdt_record *span)
{
	return load64(span->bytes + DOT_BYTES);
}

static inline brant_bytes entry_name(const struct crdt_record *entry)
{
	return (brant_bytes){ entry->bytes + ENTRY_HEADER_BYTES, load16(entry->bytes + DOT_BYTES) };
}

static inline const uint8_t *entry_payload(const struct crdt_record *entry)
{
	return entry->bytes + ENTRY_HEADER_BYTES + entry_name(entry).size;
}

static inline size_t entry_payload_size(const struct crdt_record *entry)
{
	return entry->size - ENTRY_HEADER_BYTES - entry_name(entry).size;
}

static inline crdt_share entry_share(const struct crdt_record *entry)
{
	const uint8_t *bytes = entry_payload(entry);

	return (crdt_share)((unsigned __int128)load64(bytes + 8) << 64 | load64(bytes));
}

static inline bool entry_is_under(const struct crdt_record *entry, brant_bytes path)
{
	return entry_name(entry).size >= path.size &&
	       (!path.size || memcmp(entry_name(entry).data, path.data, path.size) == 0);
}

/** The segment that starts @p offset bytes into a valid name. */
static inline brant_bytes name_segment(brant_bytes name, size_t offset)
{
	const uint8_t *start = (const uint8_t *)name.data + offset;

	return (brant_bytes){ start + SEGMENT_HEADER_BYTES, load16(start) };
}

static inline void name_append(struct crdt_name *name, brant_bytes segment)
{
	store16(name->bytes + name->size, (uint16_t)segment.size);
	if (segment.size)
		memcpy(name->bytes + name->size + SEGMENT_HEADER_BYTES, segment.data, segment.size);
	name->size += SEGMENT_HEADER_BYTES + segment.size;
}

static inline brant_bytes name_bytes(const struct crdt_name *name)
{
	return (brant_bytes){ name->bytes, name->size };
}

#endif
