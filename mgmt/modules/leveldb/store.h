/*
 * The journal `leveldb:DIR`. docs/journals.md describes what is stored. Each call that can fail
 * returns a negative errno, and explains it in `error`.
 */
#ifndef MGMT_MODULES_LEVELDB_STORE_H
#define MGMT_MODULES_LEVELDB_STORE_H

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

#include <leveldb/c.h>

#include <brant/journal.h>

#include "keys.h"

#define DATABASE_FOLDER "db"
#define FOLDER_MODE 0700
#define FILE_MODE 0600

struct store {
	char path[PATH_MAX];
	int folder; /* Open, and locked. */
	leveldb_options_t *options;
	leveldb_filterpolicy_t *filter;
	leveldb_cache_t *blocks;
	leveldb_writeoptions_t *synced;
	leveldb_readoptions_t *checked;
	_Atomic uint64_t drafts; /* Names the next snapshot while it is being written. */

	/* Changing these takes both locks, and using them either. */
	pthread_rwlock_t reading;
	leveldb_t *db; /* NULL while it cannot be opened again. */
	uint64_t identity;

	pthread_mutex_t writing;
	bool must_reopen;
	int witness;               /* The file that holds the last acknowledged commit's number. */
	uint64_t commit;           /* The number of the last. */
	_Atomic uint64_t position; /* Of the last record with tags. Readers see it too. */
	leveldb_writebatch_t *batch;
	struct cached_head *heads;
	uint64_t generation; /* Of the cached heads that count. */
};

/* folder.c */

int fail(brant_error *error, int rc, const char *format, ...) __attribute__((format(printf, 3, 4)));
/** Explain errno, from an attempt to @p verb the file @p name. */
int fail_on_file(const struct store *store, const char *verb, const char *name, brant_error *error);
/** Make it if need be, lock it, and check its format. */
int folder_open(struct store *store, const char *path, brant_error *error);
/* Like system calls, these return -1 and set errno. */
int folder_sync(int parent, const char *name);
int folder_make(int parent, const char *name);
/** Write @p draft durably and rename it. The caller syncs the folder. */
int folder_put(int parent, const char *draft, const char *name, brant_bytes bytes);
/** Call @p visit for each name that does not start with a dot. @return The sum of its results. */
int folder_walk(int parent, const char *name, int (*visit)(int folder, const char *name));

/* database.c */

/** One moment of the database, for a reader. */
struct view {
	struct store *store;
	const leveldb_snapshot_t *snapshot;
	leveldb_readoptions_t *options;
	leveldb_iterator_t *cursor;
};

/** Explain and free what LevelDB has said. @return 0 if @p status is NULL. */
int database_explain(const struct store *store, const char *verb, char *status, brant_error *error);
int database_damaged(const struct store *store, const char *what, brant_error *error);
/** The caller frees @p value with leveldb_free(). It is NULL if there is none. */
int database_get(const struct store *store, const leveldb_readoptions_t *options,
		 const struct key *key, char **value, size_t *size, brant_error *error);
/** @return 1 with the cursor's key and value; or 0 once keys lack the first @p shared of @p key. */
int database_peek(const struct store *store, leveldb_iterator_t *cursor, const struct key *key,
		  size_t shared, brant_bytes entry[2], brant_error *error);
int database_begin_view(struct store *store, struct view *view, brant_error *error);
int database_end_view(struct view *view, int rc);
/** If it succeeds, the caller alone writes until database_end_write(). */
int database_begin_write(struct store *store, brant_error *error);
/** Commit the batch if @p rc is positive. @return 0, or the failure. */
int database_end_write(struct store *store, int rc, brant_error *error);
int database_commit(struct store *store, brant_error *error);

/* recovery.c */

/** Open the database, and prove that it has lost no commit. */
int recovery_open(struct store *store, brant_error *error);
void recovery_close(struct store *store);
/** Add the next link of the chain of commits to the batch. */
void recovery_link(struct store *store);
/** That batch is durable. */
void recovery_acknowledge(struct store *store);

/* heads.c */

struct cached_head *heads_create(void);
int head_decode(const struct store *store, brant_bytes value, brant_history *head,
		brant_error *error);
/** Fill in all but the id, from the database. An unknown one gets zeros. */
int head_read(const struct store *store, const leveldb_readoptions_t *options, brant_history *head,
	      brant_error *error);
/** The same, for the writer, who has a cache. */
int head_find(struct store *store, brant_history *head, brant_error *error);
/** Add it to the batch. */
void head_put(struct store *store, const brant_history *head);

/* writes.c, reads.c and snapshots.c: as <brant/journal.h> says. */

int store_claim(void *self, brant_history *histories, size_t count, brant_error *error);
int store_append(void *self, brant_append *appends, size_t count, brant_error *error);
int store_trim(void *self, brant_bytes id, uint64_t through, brant_error *error);
int store_skip(void *self, const brant_history *history, brant_error *error);

int store_replay(void *self, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
		 brant_stored_visitor *visit, void *argument, brant_error *error);
int store_list(void *self, brant_bytes from, uint64_t max, brant_history_visitor *visit,
	       void *argument, brant_error *error);
int store_feed(void *self, const char *tag, const brant_offset *after, uint64_t max,
	       brant_stored_visitor *visit, void *argument, brant_error *error);

int snapshots_open(struct store *store, brant_error *error);
/** Delete those of events that the database has lost, whose numbers will be used again. */
int snapshots_drop_ahead(const struct store *store, brant_error *error);
int snapshots_save(void *self, const brant_stored *snapshot, brant_error *error);
int snapshots_load(void *self, brant_bytes id, uint64_t at_most, brant_stored_visitor *visit,
		   void *argument, brant_error *error);
int snapshots_prune(void *self, brant_bytes id, uint32_t keep, uint64_t *oldest,
		    brant_error *error);

#endif
