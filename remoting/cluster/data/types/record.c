#include "remoting/cluster/data/types/record.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static struct crdt_record *allocate(size_t size)
{
	struct crdt_record *record = malloc(sizeof(*record) + size);

	if (record) {
		atomic_init(&record->references, 1);
		record->size = (uint32_t)size;
	}
	return record;
}

/* The hash goes into the digest, which nodes compare, so it has no secret. No table uses it. */
static struct crdt_record *finish(struct crdt_record *record)
{
	record->hash = XXH3_64bits(record->bytes, record->size);
	return record;
}

static uint8_t *append(uint8_t *to, brant_bytes bytes)
{
	return bytes.size ? mempcpy(to, bytes.data, bytes.size) : to;
}

struct crdt_record *crdt_record_copy(const void *bytes, size_t size)
{
	struct crdt_record *record = allocate(size);

	if (!record)
		return NULL;
	memcpy(record->bytes, bytes, size);
	return finish(record);
}

struct crdt_record *crdt_span_create(struct crdt_dot first, uint64_t last)
{
	struct crdt_record *span = allocate(SPAN_BYTES);

	if (!span)
		return NULL;
	dot_store(span->bytes, first);
	store64(span->bytes + DOT_BYTES, last);
	return finish(span);
}

struct crdt_record *crdt_entry_create(struct crdt_dot dot, brant_bytes name, brant_bytes head,
				      brant_bytes tail)
{
	struct crdt_record *entry =
		allocate(ENTRY_HEADER_BYTES + name.size + head.size + tail.size);

	if (!entry)
		return NULL;
	dot_store(entry->bytes, dot);
	store16(entry->bytes + DOT_BYTES, (uint16_t)name.size);
	store16(entry->bytes + DOT_BYTES + 2, (uint16_t)(head.size + tail.size));
	append(append(append(entry->bytes + ENTRY_HEADER_BYTES, name), head), tail);
	return finish(entry);
}

void crdt_entry_advance(struct crdt_record *entry, brant_bytes head, brant_bytes tail)
{
	uint8_t *payload = entry->bytes + ENTRY_HEADER_BYTES + entry_name(entry).size;
	struct crdt_dot dot = dot_of(entry);

	/* A register's new value may have been read from this very entry. */
	if (tail.size)
		memmove(payload + head.size, tail.data, tail.size);
	append(payload, head);
	dot_store(entry->bytes, (struct crdt_dot){ dot.node, dot.sequence + 1 });
	finish(entry);
}

void crdt_span_advance(struct crdt_record *span)
{
	store64(span->bytes + DOT_BYTES, span_last(span) + 1);
	finish(span);
}

void crdt_record_release(struct crdt_record *record)
{
	if (record && reference_drop(&record->references))
		free(record);
}
