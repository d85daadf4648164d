/* The calls that change the database. A step returns 1 if it has added to the batch. */
#include <stdlib.h>

#include "store.h"

#define SMALL_EVENT_BYTES 4096
/* Appends wait for one step of a trim at most. */
#define TRIM_STEP_EVENTS 2048
#define TRIM_STEP_BYTES (4 << 20)

int store_claim(void *self, brant_history *histories, size_t count, brant_error *error)
{
	struct store *store = self;
	int rc = database_begin_write(store, error);

	if (rc < 0)
		return rc;
	for (brant_history *head = histories; head < histories + count; head++) {
		rc = head_find(store, head, error);
		if (rc < 0)
			break;
		head->epoch++;
		head_put(store, head);
	}
	return database_end_write(store, rc ?: count > 0, error);
}

static int no_memory(brant_error *error)
{
	return fail(error, -ENOTCONN, "there is no memory for a commit");
}

static int may_write(const brant_history *head, uint64_t epoch, uint64_t first)
{
	if (!epoch || epoch != head->epoch)
		return -ESTALE;
	return first && first == head->last + 1 ? 0 : -EILSEQ;
}

static void add_to_feeds(struct store *store, brant_bytes id, uint64_t sequence,
			 const struct event *event)
{
	char value[NUMBER_BYTES + BRANT_JOURNAL_ID_MAX];
	struct key key;

	put_bytes(put_number(value, sequence), id);
	for (const char *tag = NULL; (tag = next_tag(event->entry.tags, tag));) {
		key_of_tag(&key, tag, event->position);
		leveldb_writebatch_put(store->batch, key.bytes, key.size, value,
				       NUMBER_BYTES + id.size);
	}
}

static int add_event(struct store *store, brant_bytes id, uint64_t sequence,
		     const brant_entry *entry, brant_error *error)
{
	char small[SMALL_EVENT_BYTES], *value;
	struct event event = { *entry, 0 };
	size_t size = event_bytes(entry);
	struct key key;

	if (!tags_fit(entry->tags))
		return fail(error, -EINVAL, "an event's tags are too long or too many");
	value = size <= sizeof(small) ? small : malloc(size);
	if (!value)
		return no_memory(error);
	if (entry->tags.size) {
		event.position = ++store->position;
		add_to_feeds(store, id, sequence, &event);
	}
	event_encode(value, &event);
	key_of_event(&key, id, sequence);
	leveldb_writebatch_put(store->batch, key.bytes, key.size, value, size);
	if (value != small)
		free(value);
	return 0;
}

static int add_append(struct store *store, brant_append *append, brant_error *error)
{
	brant_history head = { .id = append->id };
	int rc = head_find(store, &head, error);

	if (rc < 0)
		return rc;
	append->result = may_write(&head, append->epoch, append->first);
	if (append->result == 0 && append->count > UINT64_MAX - head.last)
		append->result = -EILSEQ;
	if (append->result < 0)
		return 0;
	for (uint32_t i = 0; i < append->count && rc == 0; i++)
		rc = add_event(store, head.id, ++head.last, &append->entries[i], error);
	head_put(store, &head);
	return rc ?: 1;
}

static int compare_event_keys(const void *a, const void *b)
{
	brant_bytes left = (*(brant_append *const *)a)->id, right = (*(brant_append *const *)b)->id;

	if (left.size != right.size)
		return left.size < right.size ? -1 : 1;
	return left.size ? memcmp(left.data, right.data, left.size) : 0;
}

/* Most of a commit's time goes to cache misses in LevelDB's skip list, and neighbouring keys share
 * most of their way through it. */
static int add_in_key_order(struct store *store, brant_append *appends, size_t count,
			    brant_error *error)
{
	brant_append **sorted = calloc(count + 1, sizeof(brant_append *));
	int rc = 0;

	if (!sorted)
		return no_memory(error);
	for (size_t i = 0; i < count; i++)
		sorted[i] = &appends[i];
	qsort(sorted, count, sizeof(brant_append *), compare_event_keys);
	for (size_t i = 0; i < count && rc >= 0; i++)
		rc = add_append(store, sorted[i], error) ?: rc;
	free(sorted);
	return rc;
}

int store_append(void *self, brant_append *appends, size_t count, brant_error *error)
{
	return database_begin_write(self, error)
		       ?: database_end_write(self, add_in_key_order(self, appends, count, error),
					     error);
}

static void remove_from_feeds(struct store *store, const struct event *event)
{
	struct key key;

	for (const char *tag = NULL; (tag = next_tag(event->entry.tags, tag));) {
		key_of_tag(&key, tag, event->position);
		leveldb_writebatch_delete(store->batch, key.bytes, key.size);
		/* Or whoever polls the feed before this one would wade through its deleted keys. */
		key_of_tag(&key, tag, 0);
		leveldb_writebatch_put(store->batch, key.bytes, key.size, "", 0);
	}
}

static int remove_events(struct store *store, brant_history *head, uint64_t through,
			 brant_error *error)
{
	leveldb_iterator_t *cursor = leveldb_create_iterator(store->db, store->checked);
	uint64_t reached = head->trimmed;
	brant_bytes entry[2];
	struct event event;
	size_t bytes = 0;
	struct key first;
	int rc;

	key_of_event(&first, head->id, reached + 1);
	leveldb_iter_seek(cursor, first.bytes, first.size);
	while ((rc = database_peek(store, cursor, &first, first.size - NUMBER_BYTES, entry,
				   error)) > 0 &&
	       (reached = key_number(entry[0], &first)) <= through) {
		if (event_decode(entry[1], &event))
			remove_from_feeds(store, &event);
		leveldb_writebatch_delete(store->batch, entry[0].data, entry[0].size);
		bytes += entry[1].size;
		if (reached == through || bytes >= TRIM_STEP_BYTES)
			break;
		leveldb_iter_next(cursor);
	}
	leveldb_iter_destroy(cursor);
	head->trimmed = rc > 0 ? MIN(reached, through) : through;
	head_put(store, head);
	return rc ?: 1;
}

int store_trim(void *self, brant_bytes id, uint64_t through, brant_error *error)
{
	brant_history head = { .id = id };
	struct store *store = self;
	int rc;

	do {
		rc = database_begin_write(store, error);
		if (rc < 0)
			return rc;
		rc = head_find(store, &head, error);
		through = MIN(through, head.last);
		if (rc == 0 && head.trimmed < through)
			rc = remove_events(store, &head,
					   head.trimmed +
						   MIN(through - head.trimmed, TRIM_STEP_EVENTS),
					   error);
		rc = database_end_write(store, rc, error);
	} while (rc == 0 && head.trimmed < through);
	return rc;
}

static int skip_ahead(struct store *store, const brant_history *history, brant_error *error)
{
	brant_history head = { .id = history->id };
	int rc = head_find(store, &head, error);

	if (rc < 0)
		return rc;
	rc = may_write(&head, history->epoch, 1);
	if (rc < 0)
		return fail(error, rc, "that history %s",
			    rc == -ESTALE ? "has another writer" : "has had events");
	head.last = head.trimmed = history->last;
	head_put(store, &head);
	return 1;
}

int store_skip(void *self, const brant_history *history, brant_error *error)
{
	return database_begin_write(self, error)
		       ?: database_end_write(self, skip_ahead(self, history, error), error);
}
