/*
 * How a durable key is stored: in the history "$data/CLUSTER/NODE/KEY", as records of the kind
 * RECORD_DATA. The payloads of one write, joined, are a run of pieces, each after its size in four
 * little-endian bytes.
 */
#ifndef REMOTING_CLUSTER_DATA_DURABLE_FORMAT_H
#define REMOTING_CLUSTER_DATA_DURABLE_FORMAT_H

#include "actors/persistence/entity.h"
#include "actors/persistence/journal.h"

#define DURABLE_PREFIX "$data/"
#define DURABLE_VERSION 1
#define DURABLE_PAYLOAD_MAX_BYTES KIB(64)

/* A record's `type`. The numbers are stored. */
enum durable_record {
	DURABLE_CHANGES = 1, /* Begins a write of deltas. */
	DURABLE_WHOLE,       /* Begins a write of the whole state. All that came before is void. */
	DURABLE_CONTINUED,
};

/** Such a history needs no snapshot: what is left after a deletion is the whole value. */
static inline bool durable_is_history(brant_bytes id)
{
	return id.size > strlen(DURABLE_PREFIX) &&
	       !memcmp(id.data, DURABLE_PREFIX, strlen(DURABLE_PREFIX));
}

/** The key at the end of @p id, which is empty if there is none. */
brant_bytes durable_key_of(brant_bytes id);

/** Add to a run of pieces. Thread: the host's. */
void pieces_add(struct host *host, struct scroll *pieces, brant_bytes piece);
/** Take the first piece off a run. @return false if no whole one is left. */
bool pieces_take(brant_bytes *pieces, brant_bytes *piece);

/** Cut a run into sealed records that follow the history's `last`. @return How many. */
uint32_t durable_draft(struct host *host, struct scroll *records, const brant_history *history,
		       enum durable_record type, brant_bytes pieces);

/* Thread: the journal's. */

/** A run of pieces that has been read. Zero is empty, and the reader frees `bytes`. */
struct durable_reading {
	char *bytes;
	size_t size;
	size_t capacity;
	uint64_t last;       /* The last record that was read. */
	uint64_t damaged;    /* The last one that was damaged or missing, and matters; or 0. */
	size_t whole_bytes;  /* Of the last whole state. */
	size_t stored_bytes; /* Of the records from there on. */
};

/**
 * Read the records that follow the history's `trimmed`. Each damaged one is copied to a snapshot of
 * the same number, which no compaction deletes.
 * @return As the store does; -ENOMEM; or -EPROTONOSUPPORT for a record of a newer Brant.
 */
int durable_read(const struct store *store, const brant_history *history,
		 struct durable_reading *reading, brant_error *error);

struct durable_span {
	uint64_t trimmed;
	uint64_t last;
};

/**
 * Read a page of the histories that have records, begin with @p prefix and are @p from or later.
 * Each piece is a struct durable_span and an id. @p from moves on, or at the end is emptied.
 */
int durable_list(const struct store *store, const char *prefix, char from[BRANT_JOURNAL_ID_MAX + 1],
		 size_t *from_size, struct durable_reading *reading, brant_error *error);

#endif
