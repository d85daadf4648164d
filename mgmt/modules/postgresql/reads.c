/* libpq holds a whole result in memory, so reads go by pages, bounded in rows and in bytes. */
#include "reads.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>

#include "database.h"

#define PAGE_ROWS_MAX 2048
#define PAGE_FULL_BYTES (128 << 10)

/* clang-format off */

/* Every paged statement takes its limits as $1 and $2, and gives what may be large first. */
#define BYTES_BEFORE(order) \
	"sum(length(record)) OVER (ORDER BY " order " ROWS UNBOUNDED PRECEDING)" \
	" - coalesce(length(record), 0) AS before"

static const struct statement replay_statement = {
	"replay",
	"SELECT record, sequence FROM ("
	" SELECT record, sequence, " BYTES_BEFORE("sequence") " FROM brant_events"
	" WHERE history = (SELECT number FROM brant_histories WHERE id = $3)"
	" AND sequence > $4 AND sequence <= $5 ORDER BY sequence LIMIT $1) page "
	"WHERE before < $2 ORDER BY sequence",
	5, true
};

/* Ids are small, so rows alone bound this one. */
static const struct statement list_statement = {
	"list",
	"SELECT id, epoch, last, trimmed FROM brant_histories"
	" WHERE id >= $3 AND $2::bigint > 0 ORDER BY id LIMIT $1",
	3, true
};

/* Every transaction before the snapshot's xmin has ended, so nothing can still appear there. */
static const struct statement feed_statement = {
	"feed",
	"SELECT record, sequence, id, era, transaction, place FROM ("
	" SELECT *, " BYTES_BEFORE("era, transaction, place") " FROM ("
	"  SELECT t.*, (SELECT record FROM brant_events e"
	"   WHERE e.history = t.history AND e.sequence = t.sequence)"
	"  FROM brant_tags t WHERE tag = $3 AND (era, transaction, place) > ($4, $5, $6)"
	"  AND (era, transaction) < ((SELECT era FROM brant_store),"
	"   (SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint))"
	"  ORDER BY era, transaction, place LIMIT $1) tagged) page "
	"WHERE coalesce(before, 0) < $2 ORDER BY era, transaction, place",
	6, true
};

static const struct statement snapshot_statement = {
	"load_snapshot",
	"SELECT record, sequence FROM brant_snapshots WHERE id = $1 AND sequence <= $2"
	" ORDER BY sequence DESC LIMIT 1",
	2, true
};

/* clang-format on */

/** What a brant_offset holds. Big-endian, as parameters are. */
struct position {
	uint64_t identity;
	uint64_t era;
	uint64_t transaction;
	uint64_t place;
};

static_assert(sizeof(struct position) == sizeof(brant_offset), "an offset is a position");

/** One read. Its parameters point to where it has got to, which `take_row` moves on. */
struct reading {
	const struct statement *statement;
	brant_bytes parameters[PARAMETERS_MAX];
	/* @return 1 for more, 0 for no more, or an error. */
	int (*take_row)(struct reading *reading, const PGresult *page, int row);
	brant_stored_visitor *visit_stored;
	brant_history_visitor *visit_history;
	void *argument;
	brant_error *error;
	uint64_t limits[2]; /* A page's rows and bytes. Big-endian. */
	uint64_t to;
	union {
		uint64_t after; /* Big-endian. */
		struct position position;
		char from[BRANT_JOURNAL_ID_MAX + 1];
	};
};

static int read_pages(struct database *database, struct reading *reading, uint64_t max)
{
	uint64_t *limits = reading->limits;
	bool has_visited = false;
	int rc = 1;

	limits[1] = htobe64(PAGE_FULL_BYTES);
	reading->parameters[0] = (brant_bytes){ &limits[0], sizeof(*limits) };
	reading->parameters[1] = (brant_bytes){ &limits[1], sizeof(*limits) };
	for (; rc > 0 && max; has_visited = true) {
		size_t bytes = 0;
		PGresult *page;
		int rows;

		limits[0] = htobe64(MIN(max, PAGE_ROWS_MAX));
		rc = database_run(database, reading->statement, reading->parameters, &page,
				  reading->error);
		/* To repeat the call would be to show the visitor some rows twice. */
		if (rc < 0)
			return rc == -ENOTCONN && has_visited ? -EIO : rc;
		rows = PQntuples(page);
		rc = 1;
		for (int row = 0; rc > 0 && row < rows; row++, max--) {
			bytes += PQgetlength(page, row, 0);
			rc = reading->take_row(reading, page, row);
		}
		PQclear(page);
		if (rows < PAGE_ROWS_MAX && bytes < PAGE_FULL_BYTES)
			break;
	}
	return MIN(rc, 0);
}

static brant_stored stored_in(const PGresult *page, int row, brant_bytes id)
{
	return (brant_stored){ .id = id,
			       .sequence = field_number(page, row, 1),
			       .bytes = field_bytes(page, row, 0) };
}

static int take_record(struct reading *reading, const PGresult *page, int row)
{
	brant_stored stored = stored_in(page, row, reading->parameters[2]);

	reading->after = htobe64(stored.sequence);
	return reading->visit_stored(reading->argument, &stored) && stored.sequence < reading->to;
}

int read_replay(void *store, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
		brant_stored_visitor *visit, void *argument, brant_error *error)
{
	struct reading reading = {
		.statement = &replay_statement,
		.parameters = { [2] = id, { &reading.after, sizeof(uint64_t) }, BIGINT(to) },
		.take_row = take_record,
		.visit_stored = visit,
		.argument = argument,
		.error = error,
		.to = to,
		.after = htobe64(MIN(MAX(from, 1) - 1, INT64_MAX)),
	};

	return read_pages(store, &reading, max);
}

static int take_history(struct reading *reading, const PGresult *page, int row)
{
	brant_history history = { field_bytes(page, row, 0), field_number(page, row, 1),
				  field_number(page, row, 2), field_number(page, row, 3) };

	if (history.id.size > BRANT_JOURNAL_ID_MAX)
		return fail(reading->error, -EBADMSG, "an id in brant_histories is too long");
	/* The least id after this one. */
	*(char *)mempcpy(reading->from, history.id.data, history.id.size) = '\0';
	reading->parameters[2] = (brant_bytes){ reading->from, history.id.size + 1 };
	return reading->visit_history(reading->argument, &history);
}

int read_list(void *store, brant_bytes from, uint64_t max, brant_history_visitor *visit,
	      void *argument, brant_error *error)
{
	struct reading reading = { .statement = &list_statement,
				   .parameters[2] = from,
				   .take_row = take_history,
				   .visit_history = visit,
				   .argument = argument,
				   .error = error };

	return read_pages(store, &reading, max);
}

static int take_tagged(struct reading *reading, const PGresult *page, int row)
{
	brant_stored stored = stored_in(page, row, field_bytes(page, row, 2));

	if (PQgetisnull(page, row, 0))
		return fail(reading->error, -EBADMSG,
			    "event %" PRIu64 " of a history in this feed is missing",
			    stored.sequence);
	reading->position.era = htobe64(field_number(page, row, 3));
	reading->position.transaction = htobe64(field_number(page, row, 4));
	reading->position.place = htobe64(field_number(page, row, 5));
	memcpy(&stored.offset, &reading->position, sizeof(stored.offset));
	return reading->visit_stored(reading->argument, &stored);
}

int read_feed(void *store, const char *tag, const brant_offset *after, uint64_t max,
	      brant_stored_visitor *visit, void *argument, brant_error *error)
{
	const struct database *database = store;
	struct reading reading = {
		.statement = &feed_statement,
		.parameters = { [2] = { tag, strlen(tag) },
				{ &reading.position.era, sizeof(uint64_t) },
				{ &reading.position.transaction, sizeof(uint64_t) },
				{ &reading.position.place, sizeof(uint64_t) } },
		.take_row = take_tagged,
		.visit_stored = visit,
		.argument = argument,
		.error = error,
	};
	int rc;

	memcpy(&reading.position, after, sizeof(*after));
	if (be64toh(reading.position.identity) != database->identity &&
	    memcmp(after, &(brant_offset){ 0 }, sizeof(*after)) != 0)
		return fail(error, -ERANGE, "that offset is another journal's");
	reading.position.identity = htobe64(database->identity);
	rc = read_pages(store, &reading, max);
	/* Only now is the server's era known. */
	if (rc == 0 && max && be64toh(reading.position.era) > atomic_load(&database->era))
		return fail(error, -ERANGE, "that offset is from a later copy of this journal");
	return rc;
}

int read_snapshot(void *store, brant_bytes id, uint64_t at_most, brant_stored_visitor *visit,
		  void *argument, brant_error *error)
{
	PGresult *result;
	int rc = database_run(store, &snapshot_statement, (brant_bytes[]){ id, BIGINT(at_most) },
			      &result, error);

	if (rc < 0)
		return rc;
	if (PQntuples(result)) {
		brant_stored stored = stored_in(result, 0, id);

		visit(argument, &stored);
	}
	PQclear(result);
	return 0;
}
