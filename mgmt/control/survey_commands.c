/*
 * journal verify and export: a walk through every history, its records and then its snapshots. A
 * history is read as far as it reached when the walk came to it, and again if a deletion overtakes
 * the walk.
 */
#include <errno.h>
#include <inttypes.h>

#include "actors/queries/cursor.h"
#include "dataplane/error.h"
#include "mgmt/control/pager.h"
#include "remoting/cluster/data/durable_format.h"
#include "remoting/cluster/roll_format.h"

#define PAGE_NS BRANT_MS(20) /* Then recoveries have the thread. */
#define ATTEMPTS_MAX 100

enum survey_stage {
	STAGE_HISTORY,
	STAGE_RECORDS,
	STAGE_SNAPSHOTS,
	STAGE_COVER,
};

struct census {
	uint64_t histories;
	uint64_t records;
	uint64_t snapshots;
};

struct survey {
	struct pager pager;
	bool exports;
	enum survey_stage stage;
	struct found_history found;
	size_t from_size; /* Of `found.id`, from which the next history is sought. */
	struct cursor cursor;
	uint64_t snapshot_at_most;
	uint64_t snapshot_seen; /* By the last load, or 0. */
	bool is_covered;        /* A sound snapshot reaches the deleted records. */
	unsigned attempts;
	int fault; /* Inside a visitor. */
	struct census census;
	struct census census_before; /* This history. */
	uint64_t problems;
};

static int report(struct survey *survey, const char *what, uint64_t first, uint64_t last,
		  const char *problem)
{
	brant_bytes id = survey->found.history.id;
	char text[SPELLING_BYTES], range[64];

	survey->problems++;
	if (survey->pager.prints_json && !survey->exports)
		return pager_print_json(&survey->pager,
					json_pack("{s:o, s:s, s:I, s:I, s:s}", "id",
						  json_spelling(id), "what", what, "first",
						  (json_int_t)first, "last", (json_int_t)last,
						  "problem", problem));
	snprintf(range, sizeof(range), first == last ? "%" PRIu64 : "%" PRIu64 " to %" PRIu64,
		 first, last);
	return pager_print(&survey->pager, survey->exports ? FRAME_NOTE : FRAME_ITEM,
			   "%s: %s %s: %s%s", spell(id, text), what, range, problem,
			   survey->exports ? ", so it is left out" : "");
}

static const char *problem_of(int rc)
{
	return rc == -EPROTONOSUPPORT ? "newer_format" : "damaged";
}

static int put_stored(struct survey *survey, enum frame_kind kind, const brant_stored *stored)
{
	if (!survey->exports)
		return 0;
	return frame_put_parts(&survey->pager.page, kind, &stored->sequence,
			       sizeof(stored->sequence), stored->bytes.data, stored->bytes.size);
}

static int begin_history(struct survey *survey, const struct store *store, brant_error *error)
{
	brant_history *history = &survey->found.history;
	char from[sizeof(survey->found.id)];
	int rc;

	memcpy(from, survey->found.id, survey->from_size);
	rc = history_find(store, (brant_bytes){ from, survey->from_size }, &survey->found, error);
	if (rc < 0)
		return rc;
	if (!history->id.size)
		return pager_conclude(&survey->pager,
				      json_pack("{s:I, s:I, s:I, s:I}", "histories",
						(json_int_t)survey->census.histories, "records",
						(json_int_t)survey->census.records, "snapshots",
						(json_int_t)survey->census.snapshots, "problems",
						(json_int_t)survey->problems));
	survey->found.id[history->id.size] = '\0';
	survey->from_size = history->id.size + 1;
	if (!history->last)
		return 0;
	survey->stage = STAGE_RECORDS;
	survey->cursor = (struct cursor){ .history = *history,
					  .next = history->trimmed + 1,
					  .to = history->last,
					  .left = UINT64_MAX,
					  .takes_all = true };
	survey->snapshot_at_most = history->last;
	survey->is_covered = !history->trimmed || roll_is_history(history->id) ||
			     durable_is_history(history->id);
	survey->census_before = survey->census;
	survey->census.histories++;
	if (!survey->exports)
		return 0;
	return frame_put_parts(&survey->pager.page, FRAME_HISTORY,
			       &(struct history_head){ history->last, history->trimmed },
			       sizeof(struct history_head), history->id.data, history->id.size);
}

static int start_again(struct survey *survey, brant_error *error)
{
	char id[ID_TEXT_BYTES];

	if (++survey->attempts == ATTEMPTS_MAX)
		return error_set(
			error, -ESTALE,
			"the events of %s are deleted faster than they are read; try again "
			"when it is less busy",
			id_text(survey->found.history.id, id));
	survey->stage = STAGE_HISTORY;
	survey->from_size = survey->found.history.id.size;
	survey->census = survey->census_before;
	return survey->exports ? frame_put(&survey->pager.page, FRAME_RETRACT, NULL, 0) : 0;
}

static int take_record(void *argument, const brant_stored *stored, const struct record *head)
{
	struct survey *survey = argument;

	(void)head;
	survey->census.records++;
	return put_stored(survey, FRAME_RECORD, stored);
}

static bool note_sequence(void *sequence, const brant_stored *stored)
{
	*(uint64_t *)sequence = stored->sequence;
	return false;
}

/* Name the record at the cursor, or the whole gap that begins there, and go on after it. */
static int pass_fault(struct survey *survey, int fault, const struct store *store,
		      brant_error *error)
{
	struct cursor *cursor = &survey->cursor;
	uint64_t first = cursor->next, present = cursor->to + 1;
	int rc = store->backend->replay(store->self, cursor->history.id, first, cursor->to, 1,
					note_sequence, &present, error);

	if (rc < 0 && rc != -EBADMSG)
		return rc;
	if (rc < 0 || present <= first) {
		cursor->next++;
		return report(survey, "record", first, first,
			      rc < 0 ? "unreadable" : problem_of(fault));
	}
	cursor->next = present;
	return report(survey, "record", first, present - 1, "missing");
}

static int read_records(struct survey *survey, const struct store *store, brant_error *error)
{
	int rc = cursor_read(&survey->cursor, store, take_record, survey, error);

	if (rc == -ENODATA)
		return start_again(survey, error);
	if ((rc == -EBADMSG || rc == -EPROTONOSUPPORT) && !survey->exports)
		return pass_fault(survey, rc, store, error);
	if (rc == 0 && survey->cursor.is_at_end)
		survey->stage = STAGE_SNAPSHOTS;
	return rc;
}

static bool take_snapshot(void *argument, const brant_stored *stored)
{
	struct survey *survey = argument;
	int rc = record_check(stored);

	survey->snapshot_seen = stored->sequence;
	if (rc < 0) {
		survey->fault = report(survey, "snapshot", stored->sequence, stored->sequence,
				       problem_of(rc));
		return false;
	}
	survey->is_covered |= stored->sequence >= survey->found.history.trimmed;
	survey->census.snapshots++;
	survey->fault = put_stored(survey, FRAME_SNAPSHOT, stored);
	return false;
}

static int read_snapshot(struct survey *survey, const struct store *store, brant_error *error)
{
	uint64_t at_most = survey->snapshot_at_most;
	int rc;

	survey->snapshot_seen = 0;
	rc = store->backend->load_snapshot(store->self, survey->found.history.id, at_most,
					   take_snapshot, survey, error);
	if (rc == -EBADMSG)
		rc = report(survey, "snapshot", 1, at_most, "unreadable");
	if (survey->snapshot_seen > 1)
		survey->snapshot_at_most = MIN(survey->snapshot_seen, at_most) - 1;
	else if (rc == 0)
		survey->stage = STAGE_COVER;
	return rc ?: survey->fault;
}

/* Newer snapshots may have replaced those that covered it when it was begun. */
static int check_cover(struct survey *survey, const struct store *store, brant_error *error)
{
	const brant_history *history = &survey->found.history;
	brant_history now = *history;
	char id[ID_TEXT_BYTES];
	int rc = survey->is_covered ? 0 : history_read(store, &now, error);

	if (rc < 0)
		return rc;
	if (now.last != history->last)
		return start_again(survey, error);
	survey->stage = STAGE_HISTORY;
	survey->attempts = 0;
	if (survey->is_covered)
		return 0;
	if (!survey->exports)
		return report(survey, "snapshot", history->trimmed, history->last, "missing");
	return error_set(error, -EBADMSG,
			 "the events of %s up to %" PRIu64
			 " have been deleted, and no sound snapshot covers them",
			 id_text(history->id, id), history->trimmed);
}

static int read_survey(struct pager *pager, const struct store *store, brant_error *error)
{
	static int (*const stages[])(struct survey *, const struct store *, brant_error *) = {
		[STAGE_HISTORY] = begin_history,
		[STAGE_RECORDS] = read_records,
		[STAGE_SNAPSHOTS] = read_snapshot,
		[STAGE_COVER] = check_cover,
	};
	struct survey *survey = (struct survey *)pager;
	uint64_t until_ns = clock_now_ns(NULL) + PAGE_NS;
	int rc;

	do
		rc = stages[survey->stage](survey, store, error);
	while (rc == 0 && !pager->result && bytes_size(&pager->page) < PAGER_FULL_BYTES &&
	       clock_now_ns(NULL) < until_ns);
	return rc;
}

static void start_verify(struct connection *connection, const json_t *request)
{
	pager_start(connection, request, sizeof(struct survey), read_survey);
}

static void start_export(struct connection *connection, const json_t *request)
{
	struct survey *survey = pager_start(connection, request, sizeof(*survey), read_survey);

	if (survey)
		survey->exports = true;
}

const struct command survey_commands[] = {
	PAGER_COMMAND("journal verify", start_verify),
	PAGER_COMMAND("journal export", start_export),
	{ 0 },
};
