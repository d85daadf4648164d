/* The journal in PostgreSQL: the module, and the calls that write to one history. */
#include <errno.h>

#include <brant/module.h>

#include "batches.h"
#include "database.h"
#include "lease.h"
#include "reads.h"

/* So that no append after an import can overflow a bigint, and fail its whole batch. */
#define SEQUENCE_MAX (UINT64_C(1) << 62)
/* A trim goes by steps, since it holds its history's lock and a batch may be waiting for that. */
#define TRIM_STEP_RECORDS 8192

/* clang-format off */

/* The goal comes from the statement's snapshot, which is all that the deletes can see. */
static const struct statement trim_statement = {
	"trim",
	"WITH goal AS (SELECT least(last, $2) AS goal FROM brant_histories WHERE id = $1),"
	"step AS ("
	" UPDATE brant_histories SET trimmed = least((TABLE goal), trimmed + $3)"
	" WHERE id = $1 AND trimmed < (TABLE goal) RETURNING number, trimmed),"
#define DELETE_STEP(table) \
	" DELETE FROM " table " WHERE history = (SELECT number FROM step)" \
	" AND sequence > (SELECT trimmed - $3 FROM step) AND sequence <= (SELECT trimmed FROM step)"
	"events AS (" DELETE_STEP("brant_events") "), tags AS (" DELETE_STEP("brant_tags") ") "
	"SELECT (TABLE goal) - trimmed FROM step",
	3, false
};

/* No row if the epoch is stale; otherwise 1 more than the `last` that it found. */
static const struct statement skip_statement = {
	"skip",
	"UPDATE brant_histories SET previous = last,"
	" last = CASE last WHEN 0 THEN $3 ELSE last END,"
	" trimmed = CASE last WHEN 0 THEN $3 ELSE trimmed END "
	"WHERE id = $1 AND epoch = $2 RETURNING previous + 1",
	3, false
};

static const struct statement save_statement = {
	"save_snapshot",
	"INSERT INTO brant_snapshots (id, sequence, record) VALUES ($1, $2, $3)"
	" ON CONFLICT (id, sequence) DO UPDATE SET record = excluded.record",
	3, false
};

static const struct statement prune_statement = {
	"prune_snapshots",
	"WITH kept AS ("
	" SELECT sequence FROM brant_snapshots WHERE id = $1 ORDER BY sequence DESC LIMIT $2),"
	"pruned AS ("
	" DELETE FROM brant_snapshots WHERE id = $1 AND sequence <= (SELECT sequence"
	"  FROM brant_snapshots WHERE id = $1 ORDER BY sequence DESC OFFSET $2 LIMIT 1)) "
	"SELECT min(sequence) FROM kept HAVING count(*) = $2",
	2, false
};

/* clang-format on */

static int trim(void *store, brant_bytes id, uint64_t through, brant_error *error)
{
	const brant_bytes parameters[] = { id, BIGINT(through), BIGINT(TRIM_STEP_RECORDS) };
	uint64_t left = 0;
	int rc;

	do
		rc = database_ask(store, &trim_statement, parameters, &left, error);
	while (rc == 0 && left);
	return rc == -ENOTCONN && left ? -EIO : rc;
}

static int check_sequence(uint64_t sequence, brant_error *error)
{
	if (sequence > SEQUENCE_MAX)
		return fail(error, -EOVERFLOW, "a sequence number in PostgreSQL is at most 2^62");
	return 0;
}

static int skip(void *store, const brant_history *history, brant_error *error)
{
	const brant_bytes parameters[] = { history->id, BIGINT(history->epoch),
					   BIGINT(history->last) };
	uint64_t next = 0;
	int rc = check_sequence(history->last, error)
			 ?: database_ask(store, &skip_statement, parameters, &next, error);

	if (rc < 0 || next == 1)
		return rc;
	return next ? fail(error, -EILSEQ, "that history has had events")
		    : fail(error, -ESTALE, "a newer writer has claimed that history");
}

static int save_snapshot(void *store, const brant_stored *snapshot, brant_error *error)
{
	const brant_bytes parameters[] = { snapshot->id, BIGINT(snapshot->sequence),
					   snapshot->bytes };

	if (snapshot->bytes.size > STATEMENT_MAX_BYTES)
		return fail(error, -EMSGSIZE, "a snapshot is at most 512 MiB");
	return check_sequence(snapshot->sequence, error)
		       ?: database_run(store, &save_statement, parameters, NULL, error);
}

static int prune_snapshots(void *store, brant_bytes id, uint32_t keep, uint64_t *oldest,
			   brant_error *error)
{
	return database_ask(store, &prune_statement, (brant_bytes[]){ id, BIGINT(keep) }, oldest,
			    error);
}

static const brant_journal_backend backend = {
	.scheme = "postgresql",
	.is_shared = true,
	.open = database_open,
	.close = database_close,
	.claim = batch_claim,
	.append = batch_append,
	.replay = read_replay,
	.list = read_list,
	.feed = read_feed,
	.trim = trim,
	.skip = skip,
	.save_snapshot = save_snapshot,
	.load_snapshot = read_snapshot,
	.prune_snapshots = prune_snapshots,
	.swap_lease = lease_swap,
};

BRANT_MODULE(postgresql, NULL, .journal = &backend);
