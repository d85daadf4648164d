#include "mgmt/control/import_batch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "dataplane/grow.h"

struct numbered {
	uint64_t sequence;
	uint64_t record[];
};

struct comparison {
	const struct record *record;
	uint64_t sequence;
};

static int no_memory(brant_error *error)
{
	return error_set(error, -ENOMEM, "the daemon is out of memory");
}

static int malformed(brant_error *error, const char *fault)
{
	return error_set(error, -EBADMSG, "the file is not as an export writes it: %s", fault);
}

static int run_add(struct run *run, const void *data, size_t size, brant_error *error)
{
	size_t end = run->size + align_up(size, 8);

	if (grow_block(&run->bytes, &run->capacity, run->size, end) < 0)
		return no_memory(error);
	memcpy(run->bytes + run->size, data, size);
	run->size = end;
	return 0;
}

static struct piece *last_piece(const struct batch *batch)
{
	return batch->count ? batch->pieces[batch->count - 1] : NULL;
}

int batch_check_end(const struct batch *batch, brant_error *error)
{
	const struct piece *piece = last_piece(batch);

	if (piece && piece->first + piece->count - 1 != piece->given.last)
		return malformed(error, "a history lacks records");
	return 0;
}

static int add_history(struct batch *batch, const struct frame *frame, brant_error *error)
{
	struct history_head head;
	brant_bytes id = { frame->data + sizeof(head), frame->size - sizeof(head) };
	struct piece *piece = last_piece(batch);

	if (frame->size <= sizeof(head) || id.size > BRANT_JOURNAL_ID_MAX)
		return malformed(error, "an id is empty or too long");
	memcpy(&head, frame->data, sizeof(head));
	if (!head.last || head.last >= INT64_MAX || head.trimmed > head.last)
		return malformed(error, "a history has impossible bounds");
	if (piece && id_compare(piece->given.id, id) >= 0)
		return malformed(error, "its ids are out of order");
	piece = calloc(1, sizeof(*piece) + id.size);
	if (!piece)
		return no_memory(error);
	id.data = memcpy(piece->id, id.data, id.size);
	piece->given = (brant_history){ .id = id, .last = head.last, .trimmed = head.trimmed };
	piece->first = head.trimmed + 1;
	batch->pieces[batch->count++] = piece;
	return 0;
}

static int add_stored(struct batch *batch, const struct frame *frame, brant_error *error)
{
	struct piece *piece = last_piece(batch);
	struct record head;
	uint64_t sequence;

	if (!piece || frame->size < sizeof(sequence) + sizeof(head))
		return malformed(error, "a record is too short, or has no history");
	memcpy(&sequence, frame->data, sizeof(sequence));
	memcpy(&head, frame->data + sizeof(sequence), sizeof(head));
	if (head.format > RECORD_FORMAT)
		return error_set(error, -EPROTONOSUPPORT,
				 "a record in the file %s; import it there",
				 record_fault(-EPROTONOSUPPORT));
	if (record_bytes(&head) != frame->size - sizeof(sequence) || !sequence ||
	    sequence > piece->given.last ||
	    (head.kind == RECORD_SNAPSHOT) != (frame->kind == FRAME_SNAPSHOT))
		return malformed(error, "a record has the wrong size, number or kind");
	if (frame->kind == FRAME_SNAPSHOT)
		return run_add(&piece->snapshots, frame->data, frame->size, error);
	if (sequence != piece->first + piece->count++)
		return malformed(error, "its records are out of order");
	return run_add(&piece->records, frame->data + sizeof(sequence), record_bytes(&head), error);
}

int batch_add(struct batch *batch, const struct frame *frame, brant_error *error)
{
	batch->bytes += frame->size;
	if (frame->kind == FRAME_HISTORY)
		return batch_check_end(batch, error) ?: add_history(batch, frame, error);
	if (frame->kind == FRAME_SNAPSHOT)
		return batch_check_end(batch, error) ?: add_stored(batch, frame, error);
	if (frame->kind == FRAME_RECORD)
		return add_stored(batch, frame, error);
	return malformed(error, "a block is of an unknown kind");
}

static void piece_empty(struct piece *piece)
{
	free(piece->records.bytes);
	free(piece->snapshots.bytes);
	piece->records = piece->snapshots = (struct run){ 0 };
	piece->first += piece->count;
	piece->count = piece->uncompared = piece->snapshots_saved = 0;
}

void batch_free(struct batch *batch)
{
	for (unsigned i = 0; i < batch->count; i++) {
		piece_empty(batch->pieces[i]);
		free(batch->pieces[i]);
	}
	batch->count = 0;
	batch->bytes = 0;
}

void batch_turn(struct batch *batch)
{
	struct piece *last = last_piece(batch);

	if (!last)
		return;
	batch->count--;
	batch_free(batch);
	piece_empty(last);
	batch->pieces[batch->count++] = last;
}

static brant_stored stored_of(const struct piece *piece, uint64_t sequence, const void *record)
{
	return (brant_stored){ .id = piece->given.id,
			       .sequence = sequence,
			       .bytes = { record, record_bytes(record) } };
}

/* Step through the snapshots, from a zeroed @p snapshot. */
static bool next_snapshot(const struct piece *piece, brant_stored *snapshot)
{
	const void *at = snapshot->sequence ? (const void *)record_after(snapshot->bytes.data)
					    : piece->snapshots.bytes;
	const struct numbered *numbered = at;

	if (!at || at == piece->snapshots.bytes + piece->snapshots.size)
		return false;
	*snapshot = stored_of(piece, numbered->sequence, numbered->record);
	return true;
}

/* A backend may rely on what brant_persist() ensures. */
static bool has_legal_tags(const struct record *record)
{
	const char *tags = record_tags(record).data;
	unsigned count = 0;

	for (const char *tag = tags; tag < tags + record->tags_size; tag += strlen(tag) + 1) {
		if (!*tag || strlen(tag) > BRANT_TAG_MAX || ++count > BRANT_TAGS_MAX)
			return false;
		for (const char *other = tags; other < tag; other += strlen(other) + 1)
			if (!strcmp(other, tag))
				return false;
	}
	return true;
}

static int check_stored(brant_stored stored, const char *what, brant_error *error)
{
	char id[ID_TEXT_BYTES];

	if (record_check(&stored) == 0 && has_legal_tags(stored.bytes.data))
		return 0;
	return error_set(error, -EBADMSG, "%s %" PRIu64 " of %s is damaged in the file", what,
			 stored.sequence, id_text(stored.id, id));
}

static int check_piece(const struct piece *piece, brant_error *error)
{
	const struct record *record = (const void *)piece->records.bytes;
	brant_stored snapshot = { 0 };
	int rc = 0;

	for (uint64_t i = 0; i < piece->count && rc == 0; i++, record = record_after(record))
		rc = check_stored(stored_of(piece, piece->first + i, record), "record", error);
	while (rc == 0 && next_snapshot(piece, &snapshot))
		rc = check_stored(snapshot, "snapshot", error);
	return rc;
}

static bool note_sound(void *sequence, const brant_stored *stored)
{
	*(uint64_t *)sequence = record_check(stored) == 0 ? stored->sequence : 0;
	return false;
}

/*
 * @p next is the store's first history from an earlier id of the batch, if @p has_next. One call
 * thereby answers for all the ids that an empty store lacks.
 */
static int look_up(struct piece *piece, struct found_history *next, bool has_next,
		   const struct store *store, brant_error *error)
{
	brant_bytes id = piece->given.id;
	uint64_t snapshot = 0;
	int rc = 0;

	if (!has_next || (next->history.id.size && id_compare(next->history.id, id) < 0))
		rc = history_find(store, id, next, error);
	if (rc < 0)
		return rc;
	piece->held = id_compare(next->history.id, id) ? (brant_history){ 0 } : next->history;
	piece->held.id = id;
	piece->is_kin = !piece->held.last;
	/* Only an import that was interrupted leaves a history with no record and no snapshot. */
	if (piece->held.last && piece->held.trimmed == piece->held.last &&
	    piece->held.last == piece->given.trimmed) {
		rc = store->backend->load_snapshot(store->self, id, UINT64_MAX, note_sound,
						   &snapshot, error);
		piece->is_kin = !snapshot;
	}
	piece->is_looked_up = rc == 0;
	return rc;
}

static bool compare_record(void *argument, const brant_stored *stored)
{
	struct comparison *comparison = argument;

	if (stored->sequence != comparison->sequence ||
	    stored->bytes.size != record_bytes(comparison->record) ||
	    memcmp(stored->bytes.data, comparison->record, stored->bytes.size) != 0)
		return false;
	comparison->record = record_after(comparison->record);
	comparison->sequence++;
	return true;
}

static int compare_records(struct piece *piece, const struct store *store, brant_error *error)
{
	struct comparison at = { (const void *)piece->records.bytes, piece->first };
	uint64_t to = piece->first + piece->count - piece_news(piece) - 1;
	char id[ID_TEXT_BYTES];
	int rc;

	for (; at.sequence <= MIN(to, piece->held.trimmed); at.sequence++)
		at.record = record_after(at.record);
	piece->uncompared = at.sequence - piece->first;
	if (at.sequence > to)
		return 0;
	rc = store->backend->replay(store->self, piece->given.id, at.sequence, to,
				    to - at.sequence + 1, compare_record, &at, error);
	if (rc < 0)
		return rc;
	if (at.sequence <= to)
		return error_set(error, -EEXIST,
				 "record %" PRIu64
				 " of %s is not the same in the journal as in the "
				 "file; import into an empty journal",
				 at.sequence, id_text(piece->given.id, id));
	piece->is_kin = true;
	return 0;
}

static int compare_piece(struct piece *piece, const struct store *store, brant_error *error)
{
	bool adds = piece_news(piece) || piece->held.last < piece->given.trimmed;
	int rc = compare_records(piece, store, error);
	char id[ID_TEXT_BYTES];

	if (rc < 0 || piece->is_kin || !adds)
		return rc;
	return error_set(error, -EEXIST,
			 "the journal has %s up to record %" PRIu64
			 ", and shares no record of it with the file; import into an empty journal",
			 id_text(piece->given.id, id), piece->held.last);
}

int batch_compare(struct batch *batch, const struct store *store, brant_error *error)
{
	struct found_history next;
	bool has_next = false;
	int rc = 0;

	for (unsigned i = 0; i < batch->count && rc == 0; i++) {
		struct piece *piece = batch->pieces[i];

		if (!piece->is_looked_up) {
			rc = look_up(piece, &next, has_next, store, error);
			has_next = true;
		}
		rc = rc ?: check_piece(piece, error) ?: compare_piece(piece, store, error);
	}
	return rc;
}

int piece_save_snapshots(struct piece *piece, const struct store *store, brant_error *error)
{
	const brant_journal_backend *backend = store->backend;
	brant_stored snapshot = { 0 };
	int rc = 0;

	while (rc == 0 && next_snapshot(piece, &snapshot)) {
		uint64_t present = 0;

		if (snapshot.sequence < piece->held.trimmed)
			continue;
		rc = backend->load_snapshot(store->self, snapshot.id, snapshot.sequence, note_sound,
					    &present, error);
		if (rc < 0 || present == snapshot.sequence)
			continue;
		rc = backend->save_snapshot(store->self, &snapshot, error);
		piece->snapshots_saved += rc == 0;
	}
	return rc;
}
