/*
 * A batch is one statement, which the server runs and commits without more from the node. It sends
 * the result before it commits, so that is one row of at most 8 KiB, which a socket takes even if
 * nobody reads. Rows are locked in the order of their ids, so two batches cannot deadlock.
 */
#include "batches.h"

#include <assert.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>

#include "database.h"

#define CLAIMS_MAX 256
#define APPENDS_MAX 4096
#define CLAIM_RESULT_BYTES 24
#define ELEMENT_MAX_BYTES 12 /* A number in an array, with its length. */

/* The parameters of an append. Each array of starts ends with one more, which is the total. */
enum {
	IDS,
	EPOCHS,
	FIRSTS,
	ENTRY_STARTS,  /* For each append: its first entry. */
	RECORD_STARTS, /* For each entry: its first byte in RECORDS. */
	RECORDS,
	TAG_STARTS,  /* For each append: its first tag. */
	TAG_ENTRIES, /* For each tag: which of its append's entries has it. */
	NAME_STARTS, /* For each tag: its first byte in NAMES. */
	NAMES,
	COLUMN_COUNT,
};

/* clang-format off */

static const struct statement claim_statement = {
	"claim",
	"WITH claimed AS ("
	" INSERT INTO brant_histories AS h (id) SELECT unnest($1::bytea[])"
	" ON CONFLICT (id) DO UPDATE SET epoch = h.epoch + 1 RETURNING id, epoch, last, trimmed) "
	"SELECT string_agg(int8send(epoch) || int8send(last) || int8send(trimmed), '' ORDER BY id)"
	" FROM claimed",
	1, true
};

/*
 * BETWEEN leaves the planner one way to join: from the batch, in its order, into the index. With =,
 * a plan made for a small table may scan that instead. Records are cut out of one string, because a
 * subscript into an array of strings takes linear time, and a second join would take longer.
 */
#define APPEND_RECORDS \
	"WITH held AS (" \
	" UPDATE brant_histories h SET previous = h.last, last = h.last + CASE" \
	"  WHEN h.last + 1 = b.first THEN ($4::int[])[b.n + 1] - $4[b.n] ELSE 0 END" \
	" FROM (SELECT unnest($1::bytea[]) AS id, unnest($2::bigint[]) AS epoch," \
	"  unnest($3::bigint[]) AS first, generate_series(0, cardinality($1) - 1) AS n) b" \
	" WHERE h.id BETWEEN b.id AND b.id AND h.epoch = b.epoch" \
	" RETURNING b.n, h.number, h.id, b.first, h.last > h.previous AS is_next)," \
	"events AS (" \
	" INSERT INTO brant_events SELECT number, base + e," \
	"  substr($6::bytea, ($5::int[])[e] + 1, $5[e + 1] - $5[e])" \
	" FROM (SELECT number, first - $4[n] AS base, generate_series($4[n], $4[n + 1] - 1) AS e" \
	"  FROM held WHERE is_next) entries)"

#define APPEND_TAGS \
	", tags AS (" \
	" INSERT INTO brant_tags SELECT (SELECT era FROM brant_store)," \
	"  (SELECT pg_current_xact_id()::text::bigint), t, number, first + ($8::int[])[t]," \
	"  substr($10::bytea, ($9::int[])[t] + 1, $9[t + 1] - $9[t]), id" \
	" FROM (SELECT number, id, first, generate_series(($7::int[])[n], $7[n + 1] - 1) AS t" \
	"  FROM held WHERE is_next) tags)"

/* For each append whose epoch holds: twice its index, plus 1 if it was written. */
#define APPEND_RESULT " SELECT string_agg(int2send((2 * n + is_next::int)::int2), '') FROM held"

static const struct statement untagged_statement = {
	"append", APPEND_RECORDS APPEND_RESULT, TAG_STARTS, false
};
static const struct statement tagged_statement = {
	"append_tagged", APPEND_RECORDS APPEND_TAGS APPEND_RESULT, COLUMN_COUNT, false
};

/* clang-format on */

/** How much some appends hold. */
struct extent {
	size_t appends;
	size_t entries;
	size_t tags;
	size_t id_bytes;
	size_t record_bytes;
	size_t name_bytes;
};

static_assert(offsetof(brant_history, id) == 0 && offsetof(brant_append, id) == 0,
	      "both are sorted through a pointer to their id");

static int compare_ids(const void *left, const void *right)
{
	const brant_bytes *a = *(void *const *)left, *b = *(void *const *)right;

	return memcmp(a->data, b->data, MIN(a->size, b->size))
		       ?: (a->size > b->size) - (a->size < b->size);
}

/* @return Pointers to the items, in the order of their ids; or NULL. */
static void **sort_by_id(void *items, size_t count, size_t item_size)
{
	void **sorted = calloc(count + 1, sizeof(*sorted));

	if (!sorted)
		return NULL;
	for (size_t i = 0; i < count; i++)
		sorted[i] = (char *)items + i * item_size;
	qsort(sorted, count, sizeof(*sorted), compare_ids);
	return sorted;
}

static int claim_some(struct database *database, void **histories, size_t count, brant_error *error)
{
	char *memory = malloc(ARRAY_HEAD_BYTES + count * (sizeof(uint32_t) + BRANT_JOURNAL_ID_MAX));
	struct column ids = { memory, memory };
	const char *answer;
	PGresult *result;
	int rc;

	if (!memory)
		return fail_for_memory(error);
	array_begin(&ids, TYPE_BYTEA, count);
	for (size_t i = 0; i < count; i++) {
		const brant_history *history = histories[i];

		assert(history->id.size <= BRANT_JOURNAL_ID_MAX);
		array_add(&ids, history->id.data, history->id.size);
	}
	rc = database_run(database, &claim_statement, &(brant_bytes){ memory, column_size(&ids) },
			  &result, error);
	free(memory);
	if (rc < 0)
		return rc;
	if ((size_t)PQgetlength(result, 0, 0) != count * CLAIM_RESULT_BYTES)
		rc = fail(error, -EIO, "PostgreSQL has not claimed every history");
	answer = PQgetvalue(result, 0, 0);
	for (size_t i = 0; rc == 0 && i < count; i++, answer += CLAIM_RESULT_BYTES) {
		brant_history *history = histories[i];

		*history = (brant_history){ history->id, int8_at(answer), int8_at(answer + 8),
					    int8_at(answer + 16) };
	}
	PQclear(result);
	return rc;
}

int batch_claim(void *store, brant_history *histories, size_t count, brant_error *error)
{
	void **sorted = sort_by_id(histories, count, sizeof(*histories));
	int rc = 0;

	if (!sorted)
		return fail_for_memory(error);
	for (size_t done = 0; rc == 0 && done < count; done += CLAIMS_MAX)
		rc = claim_some(store, sorted + done, MIN(count - done, CLAIMS_MAX), error);
	free(sorted);
	return rc;
}

static void extend(struct extent *extent, const brant_append *append)
{
	extent->appends++;
	extent->entries += append->count;
	extent->id_bytes += append->id.size;
	for (const brant_entry *entry = append->entries; entry < append->entries + append->count;
	     entry++) {
		extent->record_bytes += entry->bytes.size;
		extent->name_bytes += entry->tags.size;
		for (size_t i = 0; i < entry->tags.size; i++)
			extent->tags += ((const char *)entry->tags.data)[i] == '\0';
	}
}

/* Set how much room each column needs, and return the sum. */
static size_t measure(const struct extent *extent, size_t sizes[COLUMN_COUNT])
{
	size_t total = 0;

	for (int i = 0; i < COLUMN_COUNT; i++) {
		size_t elements = i == RECORD_STARTS                     ? extent->entries
				  : i == TAG_ENTRIES || i == NAME_STARTS ? extent->tags
									 : extent->appends;

		sizes[i] = ARRAY_HEAD_BYTES + (elements + 1) * ELEMENT_MAX_BYTES;
	}
	sizes[IDS] += extent->id_bytes;
	sizes[RECORDS] = extent->record_bytes;
	sizes[NAMES] = extent->name_bytes;
	for (int i = 0; i < COLUMN_COUNT; i++)
		total += sizes[i];
	return total;
}

/* As many of the appends as one statement takes. */
static struct extent fit(void **appends, size_t count)
{
	struct extent extent = { 0 }, larger = { 0 };
	size_t sizes[COLUMN_COUNT];

	while (extent.appends < MIN(count, APPENDS_MAX)) {
		extend(&larger, appends[extent.appends]);
		if (measure(&larger, sizes) > STATEMENT_MAX_BYTES)
			break;
		extent = larger;
	}
	return extent;
}

/* @return How many tags the entries have. */
static uint32_t pack_entries(struct column *columns, const brant_append *append)
{
	uint32_t tags = 0;

	for (uint32_t i = 0; i < append->count; i++) {
		const brant_entry *entry = &append->entries[i];

		column_put(&columns[RECORDS], entry->bytes.data, entry->bytes.size);
		array_add_int4(&columns[RECORD_STARTS], column_size(&columns[RECORDS]));
		for (size_t at = 0; at < entry->tags.size; tags++) {
			const char *name = (const char *)entry->tags.data + at;

			column_put(&columns[NAMES], name, strlen(name));
			array_add_int4(&columns[NAME_STARTS], column_size(&columns[NAMES]));
			array_add_int4(&columns[TAG_ENTRIES], i);
			at += strlen(name) + 1;
		}
	}
	return tags;
}

static void begin_starts(struct column *column, size_t count)
{
	array_begin(column, TYPE_INT4, count + 1);
	array_add_int4(column, 0);
}

static void pack(struct column *columns, void **appends, const struct extent *extent)
{
	uint32_t entries = 0, tags = 0;

	array_begin(&columns[IDS], TYPE_BYTEA, extent->appends);
	array_begin(&columns[EPOCHS], TYPE_INT8, extent->appends);
	array_begin(&columns[FIRSTS], TYPE_INT8, extent->appends);
	array_begin(&columns[TAG_ENTRIES], TYPE_INT4, extent->tags);
	begin_starts(&columns[ENTRY_STARTS], extent->appends);
	begin_starts(&columns[RECORD_STARTS], extent->entries);
	begin_starts(&columns[TAG_STARTS], extent->appends);
	begin_starts(&columns[NAME_STARTS], extent->tags);
	for (size_t i = 0; i < extent->appends; i++) {
		const brant_append *append = appends[i];

		entries += append->count;
		tags += pack_entries(columns, append);
		array_add(&columns[IDS], append->id.data, append->id.size);
		array_add_int8(&columns[EPOCHS], append->epoch);
		array_add_int8(&columns[FIRSTS], append->first);
		array_add_int4(&columns[ENTRY_STARTS], entries);
		array_add_int4(&columns[TAG_STARTS], tags);
	}
}

static void set_results(void **appends, size_t count, brant_bytes answer)
{
	const uint8_t *bytes = answer.data;

	for (size_t i = 0; i < count; i++)
		((brant_append *)appends[i])->result = -ESTALE;
	for (size_t at = 0; at + 1 < answer.size; at += 2) {
		size_t code = bytes[at] << 8 | bytes[at + 1];

		if (code / 2 < count)
			((brant_append *)appends[code / 2])->result = code % 2 ? 0 : -EILSEQ;
	}
}

static int append_some(struct database *database, void **appends, const struct extent *extent,
		       brant_error *error)
{
	struct column columns[COLUMN_COUNT];
	brant_bytes parameters[COLUMN_COUNT];
	size_t sizes[COLUMN_COUNT];
	char *memory = malloc(measure(extent, sizes)), *room = memory;
	PGresult *result;
	int rc;

	if (!memory)
		return fail_for_memory(error);
	for (int i = 0; i < COLUMN_COUNT; room += sizes[i++])
		columns[i] = (struct column){ room, room };
	pack(columns, appends, extent);
	for (int i = 0; i < COLUMN_COUNT; i++)
		parameters[i] = (brant_bytes){ columns[i].begin, column_size(&columns[i]) };
	rc = database_run(database, extent->tags ? &tagged_statement : &untagged_statement,
			  parameters, &result, error);
	free(memory);
	if (rc < 0)
		return rc;
	set_results(appends, extent->appends, field_bytes(result, 0, 0));
	PQclear(result);
	return 0;
}

int batch_append(void *store, brant_append *appends, size_t count, brant_error *error)
{
	void **sorted = sort_by_id(appends, count, sizeof(*appends));
	int rc = 0;

	if (!sorted)
		return fail_for_memory(error);
	for (size_t done = 0; rc == 0 && done < count;) {
		struct extent extent = fit(sorted + done, count - done);

		rc = extent.appends ? append_some(store, sorted + done, &extent, error)
				    : fail(error, -EMSGSIZE, "one write is at most 512 MiB");
		if (rc == -ENOTCONN && done)
			rc = -EIO;
		done += extent.appends;
	}
	free(sorted);
	return rc;
}
