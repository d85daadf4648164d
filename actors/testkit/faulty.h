/* A store that stands in front of another, and fails when its owner says so. */
#ifndef ACTORS_TESTKIT_FAULTY_H
#define ACTORS_TESTKIT_FAULTY_H

#include "actors/persistence/journal.h"

enum store_call {
	STORE_CLAIM,
	STORE_APPEND,
	STORE_REPLAY,
	STORE_SAVE_SNAPSHOT,
	STORE_LOAD_SNAPSHOT,
	STORE_OTHER_READ,
	STORE_OTHER_WRITE,
};

/** The `self` of faulty_backend. The hooks return 0, or how the call is to fail. */
struct faulty_store {
	struct store inner;
	int (*before)(void *owner, enum store_call call, brant_error *error);
	/** Optional. It runs once a write is stored. */
	int (*after)(void *owner, enum store_call call, brant_error *error);
	void *owner;
};

/** It has no `open`. Its `close` closes the inner store. */
extern const brant_journal_backend faulty_backend;

/** For journal_config, whose owner is a faulty_store: give that a new store in memory. */
int faulty_open_memory(void *faulty, struct store *store, brant_error *error);

#endif
