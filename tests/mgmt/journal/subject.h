/*
 * The store under test. BRANT_JOURNAL_MODULE is the path of its backend's .so, and
 * BRANT_JOURNAL_URL its URL, in which "{dir}" stands for a new folder. Without them it is
 * `memory:`. The store may hold what earlier runs left, since each test has ids and tags of its
 * own.
 */
#ifndef TESTS_MGMT_JOURNAL_SUBJECT_H
#define TESTS_MGMT_JOURNAL_SUBJECT_H

#include <errno.h>

#include <brant/journal.h>

#include "dataplane/util.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#define ALL UINT64_MAX
#define PATIENCE_S 60

extern const brant_journal_backend *backend;
extern void *store;
extern _Thread_local brant_error last_error;

/** Call the store, and show the error if there is one. */
#define CALL(function, ...) explained(backend->function(store, __VA_ARGS__, &last_error))
int explained(int rc);

/** Begin a test. Whatever the last one had is closed and freed. */
void subject_open(void);
void subject_close(void);
void subject_reopen(void);
/** Open the same URL once more. */
int subject_open_again(void **other);
/** Open a different, empty store. @return NULL if the URL can name only one. */
void *subject_open_another(void);
bool subject_is_durable(void);
/** What "{dir}" stands for. */
const char *subject_folder(void);

/** A tag that only this test has. Those of one test sort as their names do. */
const char *own(const char *name);
brant_bytes text(const char *string);
#define ID(name) text(own(name))
bool same(brant_bytes a, brant_bytes b);

brant_history claim(brant_bytes id);
/** As `list` shows it. */
brant_history history_of(brant_bytes id);
/** Records that each hold their own sequence number as text. @p tag may be NULL. */
brant_append numbered(const brant_history *writer, uint64_t first, uint32_t count, const char *tag);
/** Append those. @return Their result, or the call's failure. */
int put(const brant_history *writer, uint64_t first, uint32_t count, const char *tag);

/** What a visitor has seen. */
struct seen {
	unsigned stop_after; /* 0 for never. */
	unsigned count;
	char story[1024]; /* The start of each record's bytes, with spaces between. */
	brant_stored last;
};

bool see(void *seen, const brant_stored *stored);
/** The story of a replay. */
const char *replayed(brant_bytes id, uint64_t from, uint64_t to, uint64_t max);
/** Follow a feed until it has shown @p count records, which it may hold back at first. */
struct seen followed(const char *tag, brant_offset after, unsigned count);

#endif
