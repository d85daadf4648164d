/*
 * How a shard's remembered entities are stored: in the history "$remembered/TYPE/SHARDS/SHARD", as
 * records of the kind RECORD_ROLL. A payload is a run of lines: a sign, an id and a NUL.
 */
#ifndef REMOTING_CLUSTER_ROLL_FORMAT_H
#define REMOTING_CLUSTER_ROLL_FORMAT_H

#include "actors/persistence/entity.h"
#include "actors/persistence/journal.h"
#include "remoting/cluster/sharding.h"

#define ROLL_PREFIX "$remembered/"
#define ROLL_ID_BYTES (sizeof(ROLL_PREFIX "/16384/16384") + BRANT_ENTITY_TYPE_MAX)
#define ROLL_VERSION 1
#define SIGN_STARTED '+'
#define SIGN_STOPPED '-'

/* A record's `type`. The numbers are stored. */
enum roll_record {
	ROLL_CHANGES = 1,
	ROLL_WHOLE, /* All that came before is void. */
};

brant_bytes roll_id(const struct kind *kind, uint32_t shard, char id[ROLL_ID_BYTES]);

/** The records of one write. Zero is empty. Thread: the host's. */
struct roll_draft {
	struct scroll records;
	size_t last_at;
	uint32_t count;
};

void roll_draft_begin(struct host *host, struct roll_draft *draft, enum roll_record type);
void roll_draft_add(struct host *host, struct roll_draft *draft, char sign, const char *id,
		    size_t size);
void roll_draft_seal(struct roll_draft *draft, brant_bytes id, uint64_t first);

/* Thread: the journal's. */

/** What a history comes to. Zero is empty. */
struct roll_reading {
	char *text;
	size_t text_size;
	size_t line_count;
	const char **ids; /* Those that are remembered. They point into `text`. */
	size_t id_count;
	uint64_t damaged; /* The last record that was passed over, or 0. */
};

/** @return As the store does; -ENOMEM; or -EPROTONOSUPPORT for a record of a newer Brant. */
int roll_read(const struct store *store, const brant_history *history, struct roll_reading *reading,
	      brant_error *error);
void roll_reading_free(struct roll_reading *reading);

/**
 * Set `has_records` for the shards that have some, and @p is_reshaped if there are any for another
 * number of shards. @return As the store does.
 */
int rolls_survey(const struct store *store, const struct kind *kind, bool *has_records,
		 bool *is_reshaped, brant_error *error);

/** Such a history has no snapshots: what is left after a deletion is the whole roll. */
static inline bool roll_is_history(brant_bytes id)
{
	return id.size > strlen(ROLL_PREFIX) && !memcmp(id.data, ROLL_PREFIX, strlen(ROLL_PREFIX));
}

#endif
