/*
 * The interface of a journal backend. A module offers one in its `journal` field, and the node uses
 * the backend whose scheme begins its `journal` URL.
 *
 * A store holds a history for each id: an epoch, records numbered from 1, and snapshots. Ids and
 * records are any bytes. Records carry their own format and checksum.
 *
 * Thread: never a worker, so calls may block. `claim` and `append` come from one thread at a time,
 * and the others from any number at once. Ownership: arguments are borrowed for the call, and so is
 * what a visitor is given. A visitor does not call the store.
 * Errors: a negative errno, explained in `error`, which is never NULL. -ENOTCONN says that nothing
 * was done and that the store may come back; the call is then repeated. After any other failure of
 * a write, its outcome is unknown. -EBADMSG says that what is stored is damaged.
 */
#ifndef BRANT_JOURNAL_H
#define BRANT_JOURNAL_H

#include <brant/base.h>

#define BRANT_JOURNAL_ID_MAX 1024 /* Bytes. An id is never empty. */
#define BRANT_TAG_MAX 255         /* Bytes. A tag is never empty, and has no NUL. */
#define BRANT_TAGS_MAX 16         /* On one event. */

/** A place in one store's feeds. Zeros are the beginning, and the rest is the backend's own. */
typedef struct brant_offset {
	uint8_t bytes[32];
} brant_offset;

typedef struct brant_history {
	brant_bytes id;
	uint64_t epoch;   /* Of the last claim; 0 if there has been none. */
	uint64_t last;    /* The highest sequence number ever written. */
	uint64_t trimmed; /* Records up to this one have been deleted. */
} brant_history;

/** A record that is to be written. */
typedef struct brant_entry {
	brant_bytes bytes;
	brant_bytes tags; /* Distinct, each with a NUL after it. */
} brant_entry;

/** Records that are written together or not at all. */
typedef struct brant_append {
	brant_bytes id;
	uint64_t epoch;
	uint64_t first; /* The sequence number of the first entry. */
	const brant_entry *entries;
	uint32_t count; /* At least 1. */
	/* 0 if durable; -ESTALE unless `epoch` is the last claim's; -EILSEQ unless `first` is next.
	 */
	int32_t result;
} brant_append;

/** A record or a snapshot that has been read. */
typedef struct brant_stored {
	brant_bytes id;
	uint64_t sequence;
	brant_bytes bytes;
	brant_offset offset; /* In a feed: where to go on after this record. */
} brant_stored;

/* A visitor returns false to have no more. */
typedef bool brant_stored_visitor(void *argument, const brant_stored *stored);
typedef bool brant_history_visitor(void *argument, const brant_history *history);

/** Later versions add to the end. It is borrowed for `open` alone. */
typedef struct brant_journal_setup {
	uint32_t size;
	const char *url;     /* Whole. It may hold a password, so keep it out of errors. */
	uint64_t timeout_ns; /* No call should wait longer for a server. */
} brant_journal_setup;

/** Make it static. Later versions add only optional hooks, and leave the arrays' structs alone. */
typedef struct brant_journal_backend {
	const char *scheme; /* What precedes the URL's first colon. */
	bool is_shared;     /* Whether other nodes can use the same store. */

	/** Make the store if need be. -EBUSY if it is in use; -EPROTONOSUPPORT if it is newer. */
	int (*open)(const brant_journal_setup *setup, void **store, brant_error *error);
	void (*close)(void *store);

	/**
	 * Raise the epoch of each of these distinct ids, from 1, and fill in the rest. From then on
	 * no append under an older epoch succeeds, and `last` counts every one that did.
	 */
	int (*claim)(void *store, brant_history *histories, size_t count, brant_error *error);
	/** Set each `result`, with one commit if possible. An id comes twice only with two epochs.
	 */
	int (*append)(void *store, brant_append *appends, size_t count, brant_error *error);

	/** Visit up to @p max of the records from @p from to @p to, both included, in order. */
	int (*replay)(void *store, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
		      brant_stored_visitor *visit, void *argument, brant_error *error);
	/** Visit up to @p max histories whose ids are @p from or later, as memcmp() orders them. */
	int (*list)(void *store, brant_bytes from, uint64_t max, brant_history_visitor *visit,
		    void *argument, brant_error *error);
	/**
	 * Visit up to @p max of the durable records with @p tag that follow @p after, those of one
	 * id in their order. None ever appears before one that has been visited, so it may hold
	 * some back for a while. -ERANGE if the offset is not this store's.
	 */
	int (*feed)(void *store, const char *tag, const brant_offset *after, uint64_t max,
		    brant_stored_visitor *visit, void *argument, brant_error *error);
	/** Delete the records up to @p through, or up to the last if that is less. `last` stays. */
	int (*trim)(void *store, brant_bytes id, uint64_t through, brant_error *error);
	/**
	 * For an import: give a history that has never had a record its `last` and `trimmed`, which
	 * are equal. -ESTALE unless its epoch is the last claim's; -EILSEQ if it has had records.
	 */
	int (*skip)(void *store, const brant_history *history, brant_error *error);

	/** Store it durably and whole, in place of any with that id and sequence number. */
	int (*save_snapshot)(void *store, const brant_stored *snapshot, brant_error *error);
	/** Visit the newest snapshot whose sequence number is at most @p at_most, if there is one.
	 */
	int (*load_snapshot)(void *store, brant_bytes id, uint64_t at_most,
			     brant_stored_visitor *visit, void *argument, brant_error *error);
	/**
	 * Delete all but the newest @p keep snapshots. @p oldest becomes the sequence number of the
	 * oldest of those, or 0 if there are fewer.
	 */
	int (*prune_snapshots)(void *store, brant_bytes id, uint32_t keep, uint64_t *oldest,
			       brant_error *error);

	/**
	 * Optional, for `membership.strategy = lease`. A lease is an id, apart from those of
	 * histories, with some bytes and a stamp in `sequence`, from 1 to INT64_MAX. If its stamp
	 * is @p expected, which is 0 for none, replace it by @p wanted, atomically and durably; but
	 * with a wanted stamp of 0, only read. Then visit the lease, if there is one: @p wanted if
	 * that was stored, or else as it was at some time during the call. It waits for no other
	 * call.
	 */
	int (*swap_lease)(void *store, const brant_stored *wanted, uint64_t expected,
			  brant_stored_visitor *visit, void *argument, brant_error *error);

	const void *reserved[7];
} brant_journal_backend;

#endif
