/*
 * What a journal is compared with: one event to a commit, from one connection, straight through the
 * store's own library. There is no actor, no epoch and no index but the key.
 */
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <leveldb/c.h>
#include <libpq-fe.h>

#include "cases.h"

#define LEVELDB_SCHEME "leveldb:"
#define WARM_UP_EVENTS 50
#define SQL_MAX 200

static const char event[40]; /* As large as the record of an event in journal/write. */

typedef void commit_fn(struct bench *bench, void *store, uint64_t big_endian_key);

/* @return How many events it has committed. */
static uint64_t measure(struct bench *bench, commit_fn *commit, void *store)
{
	uint64_t began_ns = wall_clock_ns(), key = 0, events;

	while (key < WARM_UP_EVENTS && !bench_failed(bench))
		commit(bench, store, htobe64(key++));
	if (bench_failed(bench))
		return 0;
	events = 1 + (uint64_t)(bench->options.seconds * 1e9 * WARM_UP_EVENTS /
				(double)(wall_clock_ns() - began_ns));
	events = shim_repeatable(bench, events);
	shim_start(bench, events);
	began_ns = wall_clock_ns();
	while (key < WARM_UP_EVENTS + events && !bench_failed(bench))
		commit(bench, store, htobe64(key++));
	shim_counter(bench, "items_per_second",
		     (double)events * 1e9 / (double)(wall_clock_ns() - began_ns));
	shim_stop(bench);
	return key;
}

static void check_count(struct bench *bench, uint64_t stored, uint64_t committed)
{
	stage_expect(&(struct stage){ .bench = bench }, "the number of stored events", stored,
		     committed);
}

struct level {
	leveldb_t *database;
	leveldb_writeoptions_t *synced;
	char *failure;
};

static void check_level(struct bench *bench, struct level *level)
{
	if (level->failure)
		bench_fail(bench, "%s", level->failure);
	leveldb_free(level->failure);
	level->failure = NULL;
}

static void commit_to_level(struct bench *bench, void *store, uint64_t key)
{
	struct level *level = store;

	leveldb_put(level->database, level->synced, (const char *)&key, sizeof(key), event,
		    sizeof(event), &level->failure);
	check_level(bench, level);
}

static uint64_t count_keys(leveldb_t *database)
{
	leveldb_readoptions_t *options = leveldb_readoptions_create();
	leveldb_iterator_t *at = leveldb_create_iterator(database, options);
	uint64_t count = 0;

	for (leveldb_iter_seek_to_first(at); leveldb_iter_valid(at); leveldb_iter_next(at))
		count++;
	leveldb_iter_destroy(at);
	leveldb_readoptions_destroy(options);
	return count;
}

/* In a new folder beside the journal's, and so on the same disk. */
static void measure_leveldb(struct bench *bench, const char *journal)
{
	struct level level = { 0 };
	leveldb_options_t *options;
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s.XXXXXX", journal);
	if (!mkdtemp(folder)) {
		bench_fail(bench, "cannot make a folder beside %s: %s", journal, strerror(errno));
		return;
	}
	options = leveldb_options_create();
	leveldb_options_set_create_if_missing(options, true);
	level.synced = leveldb_writeoptions_create();
	leveldb_writeoptions_set_sync(level.synced, true);
	level.database = leveldb_open(options, folder, &level.failure);
	check_level(bench, &level);
	if (level.database) {
		uint64_t committed = measure(bench, commit_to_level, &level);

		check_count(bench, count_keys(level.database), committed);
		leveldb_close(level.database);
	}
	leveldb_destroy_db(options, folder, &level.failure);
	check_level(bench, &level);
	leveldb_writeoptions_destroy(level.synced);
	leveldb_options_destroy(options);
}

/* Takes @p result. @return The number in its first row, or 0. */
static uint64_t finish_sql(struct bench *bench, PGconn *connection, PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);
	uint64_t value = PQntuples(result) ? strtoull(PQgetvalue(result, 0, 0), NULL, 10) : 0;

	if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
		bench_fail(bench, "%s", PQerrorMessage(connection));
	PQclear(result);
	return value;
}

static void commit_to_postgresql(struct bench *bench, void *connection, uint64_t key)
{
	finish_sql(bench, connection,
		   PQexecPrepared(connection, "commit", 2, (const char *[]){ (char *)&key, event },
				  (int[]){ sizeof(key), sizeof(event) }, (int[]){ 1, 1 }, 1));
}

static const char *with_table(char sql[SQL_MAX], const char *before, const char *after)
{
	snprintf(sql, SQL_MAX, "%s brant_baseline_%d %s", before, getpid(), after);
	return sql;
}

static void measure_in_table(struct bench *bench, PGconn *connection)
{
	char sql[SQL_MAX];
	uint64_t committed;

	with_table(sql, "INSERT INTO", "VALUES ($1, $2)");
	finish_sql(bench, connection, PQprepare(connection, "commit", sql, 0, NULL));
	committed = measure(bench, commit_to_postgresql, connection);
	with_table(sql, "SELECT count(*) FROM", "");
	check_count(bench, finish_sql(bench, connection, PQexec(connection, sql)), committed);
	finish_sql(bench, connection, PQexec(connection, with_table(sql, "DROP TABLE", "")));
}

/* The table is an ordinary one, since a temporary one would skip the write-ahead log. */
static void measure_postgresql(struct bench *bench, const char *url)
{
	PGconn *connection = PQconnectdb(url);
	char sql[SQL_MAX];

	with_table(sql, "SET synchronous_commit = on; CREATE TABLE",
		   "(key bigint PRIMARY KEY, event bytea NOT NULL)");
	if (PQstatus(connection) == CONNECTION_OK)
		finish_sql(bench, connection, PQexec(connection, sql));
	else
		bench_fail(bench, "cannot connect to PostgreSQL; journal/write says why");
	if (!bench_failed(bench))
		measure_in_table(bench, connection);
	PQfinish(connection);
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

bool has_baseline(const char *url)
{
	return starts_with(url, LEVELDB_SCHEME) || starts_with(url, "postgresql://") ||
	       starts_with(url, "postgres://");
}

void case_journal_baseline(struct bench *bench)
{
	const char *url = bench->options.journal;

	if (starts_with(url, LEVELDB_SCHEME))
		measure_leveldb(bench, url + strlen(LEVELDB_SCHEME));
	else
		measure_postgresql(bench, url);
}
