/* Replays, lists and feeds. Each sees one moment, and takes no step beyond its last entry. */
#include <inttypes.h>
#include <stdio.h>

#include "store.h"

static int lacks_event(const struct store *store, uint64_t sequence, brant_error *error)
{
	char what[64];

	snprintf(what, sizeof(what), "event %" PRIu64 " is missing or malformed", sequence);
	return database_damaged(store, what, error);
}

static int replay_span(struct view *view, brant_stored stored, uint64_t last,
		       brant_stored_visitor *visit, void *argument, brant_error *error)
{
	brant_bytes entry[2];
	struct event event;
	struct key first;

	key_of_event(&first, stored.id, stored.sequence);
	leveldb_iter_seek(view->cursor, first.bytes, first.size);
	for (;; stored.sequence++, leveldb_iter_next(view->cursor)) {
		int rc = database_peek(view->store, view->cursor, &first, first.size - NUMBER_BYTES,
				       entry, error);

		if (rc < 0)
			return rc;
		if (!rc || key_number(entry[0], &first) != stored.sequence ||
		    !event_decode(entry[1], &event))
			return lacks_event(view->store, stored.sequence, error);
		stored.bytes = event.entry.bytes;
		if (!visit(argument, &stored) || stored.sequence == last)
			return 0;
	}
}

int store_replay(void *self, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
		 brant_stored_visitor *visit, void *argument, brant_error *error)
{
	brant_history head = { .id = id };
	struct view view;
	int rc = database_begin_view(self, &view, error);

	if (rc < 0)
		return rc;
	rc = head_read(self, view.options, &head, error);
	from = MAX(from, head.trimmed + 1);
	to = MIN(to, head.last);
	if (rc == 0 && head.trimmed < to && from <= to && max)
		rc = replay_span(&view, (brant_stored){ .id = id, .sequence = from },
				 from + MIN(to - from, max - 1), visit, argument, error);
	return database_end_view(&view, rc);
}

int store_list(void *self, brant_bytes from, uint64_t max, brant_history_visitor *visit,
	       void *argument, brant_error *error)
{
	brant_bytes entry[2];
	struct key first;
	struct view view;
	int rc = database_begin_view(self, &view, error);

	if (rc < 0)
		return rc;
	from.size = MIN(from.size, BRANT_JOURNAL_ID_MAX + 1);
	key_of(&first, KEY_HEAD, from);
	leveldb_iter_seek(view.cursor, first.bytes, first.size);
	while (max && (rc = database_peek(self, view.cursor, &first, 1, entry, error)) > 0) {
		brant_history head = { .id = { (const char *)entry[0].data + 1,
					       entry[0].size - 1 } };

		rc = head_decode(self, entry[1], &head, error);
		if (rc < 0 || !visit(argument, &head) || !--max)
			break;
		leveldb_iter_next(view.cursor);
	}
	return database_end_view(&view, rc);
}

static brant_offset offset_at(const struct store *store, uint64_t position)
{
	brant_offset offset = { 0 };

	if (position)
		put_number(put_number(offset.bytes, position), store->identity);
	return offset;
}

/* @return Whether the visitor wants more. */
static int show_tagged(struct view *view, uint64_t position, brant_bytes reference,
		       brant_stored_visitor *visit, void *argument, brant_error *error)
{
	brant_stored stored = { .offset = offset_at(view->store, position) };
	struct event event;
	struct key key;
	size_t size;
	char *value;
	int rc;

	if (reference.size <= NUMBER_BYTES || reference.size > NUMBER_BYTES + BRANT_JOURNAL_ID_MAX)
		return database_damaged(view->store, "an entry of a feed is malformed", error);
	stored.id = (brant_bytes){ (const char *)reference.data + NUMBER_BYTES,
				   reference.size - NUMBER_BYTES };
	stored.sequence = get_number(reference.data, 0);
	key_of_event(&key, stored.id, stored.sequence);
	rc = database_get(view->store, view->options, &key, &value, &size, error);
	if (value && event_decode((brant_bytes){ value, size }, &event)) {
		stored.bytes = event.entry.bytes;
		rc = visit(argument, &stored);
	} else if (rc == 0) {
		rc = lacks_event(view->store, stored.sequence, error);
	}
	leveldb_free(value);
	return rc;
}

int store_feed(void *self, const char *tag, const brant_offset *after, uint64_t max,
	       brant_stored_visitor *visit, void *argument, brant_error *error)
{
	uint64_t position = get_number(after->bytes, 0);
	struct store *store = self;
	brant_bytes entry[2];
	struct key first;
	struct view view;
	int rc = database_begin_view(store, &view, error);

	if (rc < 0)
		return rc;
	if (position > store->position ||
	    memcmp(after->bytes, offset_at(store, position).bytes, sizeof(after->bytes)) != 0)
		return database_end_view(&view,
					 fail(error, -ERANGE, "that offset is another journal's"));
	if (!max || strlen(tag) > BRANT_TAG_MAX)
		return database_end_view(&view, 0);
	key_of_tag(&first, tag, position + 1);
	leveldb_iter_seek(view.cursor, first.bytes, first.size);
	while ((rc = database_peek(store, view.cursor, &first, first.size - NUMBER_BYTES, entry,
				   error)) > 0) {
		rc = show_tagged(&view, key_number(entry[0], &first), entry[1], visit, argument,
				 error);
		if (rc <= 0 || !--max)
			break;
		leveldb_iter_next(view.cursor);
	}
	return database_end_view(&view, rc);
}
