/* A replica's life, its merges and its encoding. */
#include <assert.h>
#include <errno.h>

#include "dataplane/error.h"
#include "remoting/cluster/data/types/shape.h"
#include "remoting/cluster/data/types/store.h"

#define FORMAT_VERSION 1
#define PIECE_HEADER_BYTES 12
#define ENTRIES_AT 4
#define GAPS_AT 8

static_assert(PIECE_HEADER_BYTES + ENTRY_HEADER_BYTES + ENTRY_NAME_MAX + STAMP_BYTES +
			      BRANT_DATA_REGISTER_MAX <=
		      CRDT_PIECE_MIN,
	      "any entry must fit in a piece");

struct crdt *crdt_create(brant_data_type type, uint64_t seed)
{
	struct crdt *crdt = brant_data_type_name(type) ? malloc(sizeof(*crdt)) : NULL;

	if (crdt)
		*crdt = (struct crdt){ type, seed, .by_name.is_by_name = true };
	return crdt;
}

struct crdt *crdt_copy(const struct crdt *crdt)
{
	struct crdt *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *crdt;
	treap_hold(copy->by_name.root);
	treap_hold(copy->by_dot.root);
	treap_hold(copy->spans.root);
	return copy;
}

void crdt_destroy(struct crdt *crdt)
{
	if (!crdt)
		return;
	treap_release(crdt->by_name.root);
	treap_release(crdt->by_dot.root);
	treap_release(crdt->spans.root);
	free(crdt);
}

brant_data_type crdt_type(const struct crdt *crdt)
{
	return crdt->type;
}

brant_value crdt_value(const struct crdt *crdt)
{
	return (brant_value){ crdt->type, .root = crdt->by_name.root,
			      .count = crdt->totals.elements };
}

uint64_t crdt_digest(const struct crdt *crdt)
{
	return crdt->totals.digest;
}

size_t crdt_entries(const struct crdt *crdt)
{
	return crdt->totals.entries;
}

size_t crdt_size(const struct crdt *crdt)
{
	const struct crdt_totals *totals = &crdt->totals;
	/* A gap has a dot of its own, and ends at an entry or at the end of a span. */
	size_t gaps = MIN(totals->dots - totals->entries, totals->entries + totals->spans);

	return PIECE_HEADER_BYTES + totals->entry_bytes + gaps * SPAN_BYTES;
}

static int refuse_type(const struct crdt *crdt, brant_data_type type, brant_error *error)
{
	return error_set(error, -EPROTOTYPE, "the value's type is %s, and the other's is %s",
			 brant_data_type_name(crdt->type), brant_data_type_name(type));
}

static int end_merge(struct crdt_edit *edit, int rc, brant_error *error)
{
	if (rc == -ENOMEM)
		error_format(error, "there is no memory to merge the value");
	return edit_end(edit, rc);
}

static int learn_entry(struct crdt_record *entry, void *edit)
{
	return edit_learn_entry(edit, entry);
}

static int learn_gap(struct crdt_dot first, uint64_t last, void *edit)
{
	return edit_learn_gap(edit, first, last);
}

int crdt_merge(struct crdt *crdt, const struct crdt *other, brant_error *error)
{
	struct crdt_edit edit;
	int rc;

	if (other->type != crdt->type)
		return refuse_type(crdt, other->type, error);
	edit_begin(&edit, crdt);
	rc = treap_each(&other->by_dot, NULL, learn_entry, &edit);
	if (rc == 0)
		rc = store_each_gap(other, (struct crdt_dot){ 0 }, NULL, learn_gap, &edit);
	return end_merge(&edit, rc, error);
}

struct encoder {
	struct crdt_cursor *cursor;
	uint8_t *piece;
	size_t size;
	size_t capacity;
};

/** @return 0; or 1 if the piece is full, and then the next will start with this record. */
static int emit(struct encoder *encoder, size_t count_at, const uint8_t *record, size_t size)
{
	if (size > encoder->capacity - encoder->size) {
		encoder->cursor->node = dot_load(record).node;
		encoder->cursor->sequence = dot_load(record).sequence;
		return 1;
	}
	memcpy(encoder->piece + encoder->size, record, size);
	encoder->size += size;
	store32(encoder->piece + count_at, load32(encoder->piece + count_at) + 1);
	return 0;
}

static int emit_entry(struct crdt_record *entry, void *encoder)
{
	return emit(encoder, ENTRIES_AT, entry->bytes, entry->size);
}

static int emit_gap(struct crdt_dot first, uint64_t last, void *encoder)
{
	uint8_t gap[SPAN_BYTES];

	dot_store(gap, first);
	store64(gap + DOT_BYTES, last);
	return emit(encoder, GAPS_AT, gap, sizeof(gap));
}

size_t crdt_encode(const struct crdt *crdt, struct crdt_cursor *cursor, void *piece,
		   size_t capacity)
{
	struct encoder encoder = { cursor, piece, PIECE_HEADER_BYTES, capacity };
	struct treap_key from = { .dot = { cursor->node, cursor->sequence } };

	memcpy(piece, (uint8_t[PIECE_HEADER_BYTES]){ FORMAT_VERSION, crdt->type },
	       PIECE_HEADER_BYTES);
	if (!cursor->is_past_entries) {
		if (treap_each(&crdt->by_dot, &from, emit_entry, &encoder))
			return encoder.size;
		cursor->is_past_entries = true;
		from.dot = (struct crdt_dot){ 0 };
	}
	cursor->is_done = !store_each_gap(crdt, from.dot, NULL, emit_gap, &encoder);
	return encoder.size;
}

brant_data_type crdt_piece_type(const void *piece, size_t size)
{
	const uint8_t *header = piece;

	if (size < PIECE_HEADER_BYTES || header[0] != FORMAT_VERSION || load16(header + 2) ||
	    !brant_data_type_name(header[1]))
		return 0;
	return header[1];
}

static int malformed(brant_error *error, const char *cause)
{
	return error_set(error, -EBADMSG, "the encoded value is malformed: %s", cause);
}

static int decode_entry(struct crdt_edit *edit, const uint8_t **at, const uint8_t *end,
			brant_error *error)
{
	size_t size = ENTRY_HEADER_BYTES;
	struct crdt_record *entry;
	int rc;

	if ((size_t)(end - *at) >= size)
		size += load16(*at + DOT_BYTES) + load16(*at + DOT_BYTES + 2);
	if ((size_t)(end - *at) < size)
		return malformed(error, "it ends inside an entry");
	entry = crdt_record_copy(*at, size);
	if (!entry)
		return -ENOMEM;
	*at += size;
	if (dot_of(entry).sequence && shape_of_entry(edit->crdt->type, entry))
		rc = edit_learn_entry(edit, entry);
	else
		rc = malformed(error, "an entry does not suit the type");
	crdt_record_release(entry);
	return rc;
}

static int decode(struct crdt_edit *edit, const uint8_t *piece, size_t size, brant_error *error)
{
	const uint8_t *at = piece + PIECE_HEADER_BYTES;
	const uint8_t *end = piece + size;
	int rc = 0;

	for (uint32_t left = load32(piece + ENTRIES_AT); left && rc == 0; left--)
		rc = decode_entry(edit, &at, end, error);
	if (rc == 0 && (uint64_t)(end - at) != (uint64_t)load32(piece + GAPS_AT) * SPAN_BYTES)
		return malformed(error, "its size does not match its header");
	for (; at < end && rc == 0; at += SPAN_BYTES) {
		struct crdt_dot first = dot_load(at);
		uint64_t last = load64(at + DOT_BYTES);

		if (!first.sequence || last < first.sequence)
			return malformed(error, "a gap is not a run of dots");
		rc = edit_learn_gap(edit, first, last);
	}
	return rc;
}

int crdt_merge_piece(struct crdt *crdt, const void *piece, size_t size, brant_error *error)
{
	brant_data_type type = crdt_piece_type(piece, size);
	unsigned version = size ? *(const uint8_t *)piece : 0;
	struct crdt_edit edit;

	if (version > FORMAT_VERSION)
		return error_set(
			error, -ENOTSUP,
			"the value is encoded in version %u, and this node reads up to %u; "
			"upgrade it",
			version, FORMAT_VERSION);
	if (!type)
		return malformed(error, "it has no valid header");
	if (type != crdt->type)
		return refuse_type(crdt, type, error);
	edit_begin(&edit, crdt);
	return end_merge(&edit, decode(&edit, piece, size, error), error);
}
