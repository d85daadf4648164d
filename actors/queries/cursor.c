#include "actors/queries/cursor.h"

#include <errno.h>
#include <inttypes.h>

#include "dataplane/error.h"

#define PAGE_RECORDS_MAX 1024
#define PAGE_FULL_BYTES KIB(128)

struct page_read {
	struct cursor *cursor;
	cursor_take_fn *take;
	void *argument;
	uint64_t count;
	size_t bytes;
	int fault;
	brant_error cause;
};

int id_compare(brant_bytes a, brant_bytes b)
{
	size_t shared = MIN(a.size, b.size);

	return (shared ? memcmp(a.data, b.data, shared) : 0) ?: COMPARE(a.size, b.size);
}

static bool copy_history(void *argument, const brant_history *history)
{
	struct found_history *found = argument;
	size_t size = MIN(history->id.size, BRANT_JOURNAL_ID_MAX);

	found->history = *history;
	found->history.id = (brant_bytes){ memcpy(found->id, history->id.data, size), size };
	return false;
}

int history_find(const struct store *store, brant_bytes from, struct found_history *found,
		 brant_error *error)
{
	found->history = (brant_history){ 0 };
	return store->backend->list(store->self, from, 1, copy_history, found, error);
}

int history_read(const struct store *store, brant_history *history, brant_error *error)
{
	brant_bytes id = history->id;
	struct found_history found;
	int rc = history_find(store, id, &found, error);

	if (rc < 0)
		return rc;
	*history = id_compare(found.history.id, id) ? (brant_history){ 0 } : found.history;
	history->id = id;
	return 0;
}

static int blame(brant_error *error, int rc, brant_bytes id, uint64_t sequence, const char *fault)
{
	char text[ID_TEXT_BYTES];

	return error_set(error, rc, "event %" PRIu64 " of %s %s", sequence, id_text(id, text),
			 fault);
}

static int offer(struct page_read *read, const brant_stored *stored)
{
	int rc = record_check(stored);
	struct record head;

	if (rc < 0)
		return blame(&read->cause, rc, stored->id, stored->sequence, record_fault(rc));
	memcpy(&head, stored->bytes.data, sizeof(head));
	if (head.kind != RECORD_EVENT && !read->cursor->takes_all)
		return 0;
	rc = read->take(read->argument, stored, &head);
	if (rc < 0)
		return blame(&read->cause, rc, stored->id, stored->sequence,
			     "does not fit in memory");
	read->cursor->left--;
	return 0;
}

static bool visit(void *argument, const brant_stored *stored)
{
	struct page_read *read = argument;
	struct cursor *cursor = read->cursor;

	if (!cursor->tag && stored->sequence != cursor->next)
		return false;
	read->fault = offer(read, stored);
	if (read->fault < 0)
		return false;
	cursor->after = stored->offset;
	cursor->next++;
	read->count++;
	read->bytes += stored->id.size + stored->bytes.size;
	return cursor->left && read->bytes < PAGE_FULL_BYTES;
}

static int read_feed(struct page_read *read, const struct store *store, brant_error *error)
{
	struct cursor *cursor = read->cursor;
	brant_offset after = cursor->after;
	int rc = store->backend->feed(store->self, cursor->tag, &after, PAGE_RECORDS_MAX, visit,
				      read, error);

	cursor->is_at_end = read->count < PAGE_RECORDS_MAX && read->bytes < PAGE_FULL_BYTES;
	return rc;
}

/* The record may have been deleted since the history was read. */
static int explain_gap(struct cursor *cursor, const struct store *store, brant_error *error)
{
	brant_history now = cursor->history;
	char text[ID_TEXT_BYTES];
	int rc = history_read(store, &now, error);

	if (rc < 0)
		return rc;
	cursor->history.trimmed = now.trimmed;
	if (cursor->next > now.trimmed)
		return blame(error, -EBADMSG, now.id, cursor->next, "is missing");
	return error_set(error, -ENODATA, "the events of %s up to %" PRIu64 " have been deleted",
			 id_text(now.id, text), now.trimmed);
}

/* A store's own words do not name the id. */
static int explain_damage(const struct cursor *cursor, brant_error *error)
{
	brant_error fault;

	error_format(&fault, "cannot be read: %s", error->text);
	return blame(error, -EBADMSG, cursor->history.id, cursor->next, fault.text);
}

static int read_history(struct page_read *read, const struct store *store, brant_error *error)
{
	struct cursor *cursor = read->cursor;
	brant_history *history = &cursor->history;
	uint64_t to;
	int rc = 0;

	if (!history->last || (cursor->is_live && cursor->next > history->last))
		rc = history_read(store, history, error);
	to = MIN(cursor->to, history->last);
	if (rc == 0 && cursor->left && cursor->next <= to) {
		rc = store->backend->replay(store->self, history->id, cursor->next, to,
					    PAGE_RECORDS_MAX, visit, read, error);
		if (rc == -EBADMSG)
			rc = explain_damage(cursor, error);
		else if (rc == 0 && !read->count && !read->fault)
			rc = explain_gap(cursor, store, error);
	}
	cursor->is_at_end = !cursor->left || cursor->next > to;
	return rc;
}

int cursor_read(struct cursor *cursor, const struct store *store, cursor_take_fn *take,
		void *argument, brant_error *error)
{
	struct page_read read = { .cursor = cursor, .take = take, .argument = argument };
	int rc = (cursor->tag ? read_feed : read_history)(&read, store, error);

	if (read.fault < 0)
		*error = read.cause;
	return read.fault ?: rc;
}
