#include "schema.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SCHEMA_VERSION "1"

/* clang-format off */

/*
 * Every statement is meant to be a loop over an index, whatever the statistics said when it was
 * planned. The order of a batch's locks depends on that, as does its speed.
 */
#define SETTINGS \
	"SET plan_cache_mode = force_generic_plan; SET jit = off;" \
	"SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;" \
	"SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_memoize = off;" \
	"SET max_parallel_workers_per_gather = 0;" \
	"SET default_transaction_isolation = 'read committed';" \
	"SET client_min_messages = warning;" \
	"SET lock_timeout = %" PRIu64 ";" \
	"SELECT set_config('synchronous_commit'," \
	" coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)"

/*
 * One message, so that the server needs nothing more from a node while it holds the lock. There are
 * no foreign keys: each would cost a query for every row. No column that an append changes is
 * indexed, and pages have room for a new version of every row, so histories are updated in place.
 */
static const char create_tables[] =
	"SELECT pg_advisory_xact_lock(x'6272616e74'::bigint);"

	"CREATE TABLE brant_store ("
	" version integer NOT NULL,"
	" identity bigint NOT NULL,"
	" era bigint NOT NULL,"
	" server_started timestamptz NOT NULL);"
	"INSERT INTO brant_store VALUES (" SCHEMA_VERSION ","
	" ('x' || left(md5(gen_random_uuid()::text), 15))::bit(60)::bigint + 1, 0, '-infinity');"

	"CREATE TABLE brant_histories ("
	" number bigint GENERATED ALWAYS AS IDENTITY,"
	" epoch bigint NOT NULL DEFAULT 1,"
	" last bigint NOT NULL DEFAULT 0,"
	" previous bigint NOT NULL DEFAULT 0," /* What the latest append found in `last`. */
	" trimmed bigint NOT NULL DEFAULT 0,"
	" id bytea PRIMARY KEY) WITH (fillfactor = 40);"

	"CREATE TABLE brant_events ("
	" history bigint, sequence bigint, record bytea NOT NULL,"
	" PRIMARY KEY (history, sequence));"
	"ALTER TABLE brant_events ALTER record SET STORAGE EXTERNAL;"

	"CREATE TABLE brant_tags ("
	" era bigint, transaction bigint, place bigint,"
	" history bigint NOT NULL, sequence bigint NOT NULL, tag bytea, id bytea NOT NULL,"
	" PRIMARY KEY (tag, era, transaction, place));"
	"CREATE INDEX ON brant_tags (history, sequence);"

	"CREATE TABLE brant_leases ("
	" stamp bigint NOT NULL, name bytea PRIMARY KEY, value bytea NOT NULL);"

	"CREATE TABLE brant_snapshots ("
	" sequence bigint, id bytea, record bytea NOT NULL,"
	" PRIMARY KEY (id, sequence));"
	"ALTER TABLE brant_snapshots ALTER record SET STORAGE EXTERNAL";

/*
 * Transaction ids order a feed, but only while one server runs: a restore or a failover may use
 * them again. So each run is an era, and feeds are ordered by that first. The clock keeps a
 * restored store from repeating the eras that followed its backup.
 */
static const char begin_era[] =
	"UPDATE brant_store SET server_started = pg_postmaster_start_time(),"
	" era = greatest(era + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)"
	" WHERE server_started <> pg_postmaster_start_time();"
	"SELECT era FROM brant_store";

/* clang-format on */

static int read_number(struct connection *connection, const char *script, uint64_t *number,
		       brant_error *error)
{
	PGresult *result;
	int rc = connection_script(connection, script, &result, error);

	if (rc < 0)
		return rc;
	if (PQntuples(result) == 1)
		*number = strtoull(PQgetvalue(result, 0, 0), NULL, 10);
	else
		rc = fail(error, -EIO, "%s: brant_store has %d rows, not one; restore the journal",
			  connection->label, PQntuples(result));
	PQclear(result);
	return rc;
}

static int check_version(struct connection *connection, brant_error *error)
{
	uint64_t version = 0;
	int rc = read_number(connection, "SELECT version FROM brant_store", &version, error);

	if (rc < 0 || version == strtoull(SCHEMA_VERSION, NULL, 10))
		return rc;
	return fail(error, -EPROTONOSUPPORT,
		    "%s: the journal's schema has version %" PRIu64
		    ", and this Brant knows only " SCHEMA_VERSION "; use a newer Brant",
		    connection->label, version);
}

static int create(struct connection *connection, brant_error *error)
{
	int rc = connection_script(connection, create_tables, NULL, error);

	/* Another node may have been first. */
	return rc == 0 || rc == -EEXIST ? check_version(connection, error) : rc;
}

int schema_enter(struct connection *connection, uint64_t timeout_ns, uint64_t *identity,
		 brant_error *error)
{
	/* The server gives up on a lock before the node does, so that the outcome is known. */
	uint64_t lock_timeout_ms = MIN(timeout_ns / 2 / BRANT_MS(1) + 1, INT32_MAX);
	char settings[sizeof(SETTINGS) + 16];
	uint64_t found = 0;
	int rc;

	snprintf(settings, sizeof(settings), SETTINGS, lock_timeout_ms);
	rc = connection_script(connection, settings, NULL, error)
		     ?: check_version(connection, error);
	if (rc == -ENOENT && !*identity)
		rc = create(connection, error);
	rc = rc ?: read_number(connection, "SELECT identity FROM brant_store", &found, error);
	if (rc < 0)
		return rc;
	if (!*identity)
		*identity = found;
	if (found != *identity)
		return fail(error, -ENOENT,
			    "%s holds another journal than the one that this node opened; restore "
			    "that one, or start the node again",
			    connection->label);
	return read_number(connection, begin_era, &connection->era, error);
}
