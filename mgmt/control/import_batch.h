/* A batch of an import: pieces of histories, and how they are compared with a store. */
#ifndef MGMT_CONTROL_IMPORT_BATCH_H
#define MGMT_CONTROL_IMPORT_BATCH_H

#include "actors/queries/cursor.h"
#include "mgmt/control/wire.h"

#define BATCH_PIECES_MAX 512
#define BATCH_FULL_BYTES MIB(2)

/** Records, each aligned to 8 bytes. */
struct run {
	char *bytes;
	size_t size;
	size_t capacity;
};

/** What a batch holds of one history. The last piece goes on in the next batch. */
struct piece {
	struct job job;
	struct import *import;
	brant_history given; /* As the file has it. */
	brant_history held;  /* As the store has it, or would after the batches so far. */
	uint64_t epoch;      /* Of this import's claim, or 0. */
	bool is_looked_up;
	bool is_kin; /* What the store has is known to be of the same history. */

	uint64_t first; /* The sequence number of the first of `records`. */
	uint64_t count;
	struct run records;
	struct run snapshots; /* Each follows its sequence number. */

	uint64_t uncompared; /* Records that the store has deleted. */
	uint64_t snapshots_saved;
	char id[];
};

/** Zero is empty. */
struct batch {
	struct piece *pieces[BATCH_PIECES_MAX]; /* In the order of their ids. */
	unsigned count;
	size_t bytes;
};

/** Add a frame. @return 0, -ENOMEM, or -EBADMSG if it is out of place. Thread: management. */
int batch_add(struct batch *batch, const struct frame *frame, brant_error *error);
/** @return 0, or -EBADMSG if the last history lacks records. */
int batch_check_end(const struct batch *batch, brant_error *error);
/** Forget what it holds, but for the place in its last history. */
void batch_turn(struct batch *batch);
void batch_free(struct batch *batch);

/** How many of its records, at its end, the store lacks. */
static inline uint64_t piece_news(const struct piece *piece)
{
	uint64_t end = piece->first + piece->count - 1;

	return MIN(piece->count, end - MIN(end, piece->held.last));
}

/** Whether the store must first be told of the deleted records. */
static inline bool piece_needs_skip(const struct piece *piece)
{
	return !piece->held.last && piece->given.trimmed;
}

/* Thread: one of the journal's. */

/** Check each record, and compare it with the store's. @return -EEXIST if a history differs. */
int batch_compare(struct batch *batch, const struct store *store, brant_error *error);
/** Save those snapshots that the store lacks, once it has the records. */
int piece_save_snapshots(struct piece *piece, const struct store *store, brant_error *error);

#endif
