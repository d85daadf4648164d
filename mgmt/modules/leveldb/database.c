/* Reading and writing the database, and opening it again after a write has failed. */
#include "store.h"

/* The C API gives a failure only as text, whose wording is not documented. */
#define IO_STATUS "IO error"

int database_damaged(const struct store *store, const char *what, brant_error *error)
{
	return fail(error, -EBADMSG, "the journal in %s is damaged (%s); restore it from a backup",
		    store->path, what);
}

int database_explain(const struct store *store, const char *verb, char *status, brant_error *error)
{
	int rc;

	if (!status)
		return 0;
	if (strncmp(status, IO_STATUS, strlen(IO_STATUS)) != 0)
		rc = database_damaged(store, status, error);
	else
		rc = fail(error, strstr(status, strerror(ENOSPC)) ? -ENOSPC : -EIO,
			  "cannot %s the journal: %s", verb, status);
	leveldb_free(status);
	return rc;
}

int database_get(const struct store *store, const leveldb_readoptions_t *options,
		 const struct key *key, char **value, size_t *size, brant_error *error)
{
	char *status = NULL;

	*value = leveldb_get(store->db, options, key->bytes, key->size, size, &status);
	return database_explain(store, "read", status, error);
}

int database_peek(const struct store *store, leveldb_iterator_t *cursor, const struct key *key,
		  size_t shared, brant_bytes entry[2], brant_error *error)
{
	char *status = NULL;

	/* A cursor steps over a damaged block and stays valid, so ask at each step. */
	leveldb_iter_get_error(cursor, &status);
	if (status || !leveldb_iter_valid(cursor))
		return database_explain(store, "read", status, error);
	entry[0].data = leveldb_iter_key(cursor, &entry[0].size);
	entry[1].data = leveldb_iter_value(cursor, &entry[1].size);
	return entry[0].size >= shared && memcmp(entry[0].data, key->bytes, shared) == 0;
}

static int reopen(struct store *store, brant_error *error)
{
	int rc;

	pthread_rwlock_wrlock(&store->reading);
	recovery_close(store);
	rc = recovery_open(store, error);
	pthread_rwlock_unlock(&store->reading);
	store->must_reopen = rc < 0;
	return rc == 0 || rc == -EBADMSG ? rc : -ENOTCONN;
}

int database_begin_write(struct store *store, brant_error *error)
{
	int rc;

	pthread_mutex_lock(&store->writing);
	rc = store->must_reopen ? reopen(store, error) : 0;
	if (rc < 0)
		pthread_mutex_unlock(&store->writing);
	return rc;
}

int database_commit(struct store *store, brant_error *error)
{
	char *status = NULL;
	int rc;

	recovery_link(store);
	leveldb_write(store->db, store->synced, store->batch, &status);
	leveldb_writebatch_clear(store->batch);
	rc = database_explain(store, "write to", status, error);
	if (rc == 0)
		recovery_acknowledge(store);
	/* From here LevelDB either refuses all writes or, worse, puts them after a torn record in
	 * its log. Opening it again mends both, but not a compaction that has met damage. */
	store->must_reopen = rc < 0 && rc != -EBADMSG;
	return rc;
}

int database_end_write(struct store *store, int rc, brant_error *error)
{
	if (rc > 0)
		rc = database_commit(store, error);
	if (rc < 0) {
		leveldb_writebatch_clear(store->batch);
		store->generation++;
	}
	pthread_mutex_unlock(&store->writing);
	return rc;
}

int database_begin_view(struct store *store, struct view *view, brant_error *error)
{
	pthread_rwlock_rdlock(&store->reading);
	while (!store->db) {
		int rc;

		pthread_rwlock_unlock(&store->reading);
		rc = database_begin_write(store, error) ?: database_end_write(store, 0, error);
		if (rc < 0)
			return rc;
		pthread_rwlock_rdlock(&store->reading);
	}
	*view = (struct view){ store, leveldb_create_snapshot(store->db),
			       leveldb_readoptions_create(), NULL };
	leveldb_readoptions_set_verify_checksums(view->options, true);
	leveldb_readoptions_set_snapshot(view->options, view->snapshot);
	view->cursor = leveldb_create_iterator(store->db, view->options);
	return 0;
}

int database_end_view(struct view *view, int rc)
{
	leveldb_iter_destroy(view->cursor);
	leveldb_readoptions_destroy(view->options);
	leveldb_release_snapshot(view->store->db, view->snapshot);
	pthread_rwlock_unlock(&view->store->reading);
	return MIN(rc, 0);
}
