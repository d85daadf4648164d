/*
 * journal import. Each batch goes through the stages below, and all the jobs of a stage are with
 * the journal at once, so that they share commits. An import writes as any entity does, under a
 * claim, and only to a history that lacks something. Snapshots come last: one that lay beyond its
 * records could later be taken for a part of another history.
 */
#include <errno.h>
#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/error.h"
#include "mgmt/control/import_batch.h"
#include "mgmt/control/pager.h"

enum import_stage {
	STAGE_GATHER,
	STAGE_COMPARE,
	STAGE_CLAIM,
	STAGE_SKIP,
	STAGE_APPEND,
	STAGE_SNAPSHOTS,
};

struct import {
	struct job comparison;
	struct batch batch;
	struct connection *connection; /* NULL once the client has gone. */
	bool only_checks;
	bool has_all;
	bool has_advanced; /* Since the client last heard. */
	enum import_stage stage;
	unsigned jobs;
	size_t charged_bytes;
	int rc; /* The first failure. */
	brant_error error;

	uint64_t histories;
	uint64_t records;
	uint64_t records_added;
	uint64_t records_uncompared;
	uint64_t snapshots_added;
};

static void import_free(struct import *import)
{
	batch_free(&import->batch);
	free(import);
}

static void end_job(struct import *import)
{
	import->jobs--;
	import->has_advanced = true;
	if (import->connection)
		connection_wake(import->connection);
	else if (!import->jobs)
		import_free(import);
}

static int compare(struct job *job, const struct store *store, brant_error *error)
{
	return batch_compare(&((struct import *)job)->batch, store, error);
}

static void comparison_done(struct host *host, struct job *job, bool is_discarded)
{
	struct import *import = (struct import *)job;

	(void)host;
	if (job->rc < 0 && !is_discarded)
		import->rc = error_set(&import->error, job->rc, "%s", job_cause(job));
	end_job(import);
}

static void piece_done(struct host *host, struct job *job, bool is_discarded)
{
	struct piece *piece = (struct piece *)job;
	struct import *import = piece->import;
	char id[ID_TEXT_BYTES];
	int rc = job->rc;

	if (job->kind == JOB_CLAIM && rc == 0) {
		journal_end_recovery(host->system);
		piece->epoch = job->history.epoch;
		rc = job->history.last == piece->held.last ? 0 : -ESTALE;
	}
	if (rc < 0 && !import->rc && !is_discarded)
		import->rc = error_set(&import->error, rc, "cannot write %s: %s",
				       id_text(piece->given.id, id),
				       rc == -ESTALE || rc == -EILSEQ
					       ? "an actor is using it; stop that, and import again"
					       : job_cause(job));
	end_job(import);
}

static int skip_deleted(struct job *job, const struct store *store, brant_error *error)
{
	const struct piece *piece = (struct piece *)job;
	uint64_t trimmed = piece->given.trimmed;

	return store->backend->skip(
		store->self, &(brant_history){ piece->given.id, piece->epoch, trimmed, trimmed },
		error);
}

static int save_snapshots(struct job *job, const struct store *store, brant_error *error)
{
	return piece_save_snapshots((struct piece *)job, store, error);
}

static void describe_append(struct piece *piece)
{
	const char *end = piece->records.bytes + piece->records.size;
	const struct record *record = (const void *)piece->records.bytes;
	uint64_t known = piece->count - piece_news(piece);
	struct job *job = &piece->job;

	for (uint64_t i = 0; i < known; i++)
		record = record_after(record);
	job->kind = JOB_APPEND;
	job->append.id = piece->given.id;
	job->append.epoch = piece->epoch;
	job->append.first = piece->first + known;
	job->append.count = piece_news(piece);
	job->append.records = (brant_bytes){ record, end - (const char *)record };
}

/* @return Whether the piece has a job at this stage. */
static bool describe_job(struct piece *piece, enum import_stage stage)
{
	piece->job = (struct job){ .done = piece_done };
	switch (stage) {
	case STAGE_CLAIM:
		piece->job.kind = JOB_CLAIM;
		piece->job.history.id = piece->given.id;
		return !piece->epoch && (piece_news(piece) || piece_needs_skip(piece));
	case STAGE_SKIP:
		piece->job.run = skip_deleted;
		return piece_needs_skip(piece);
	case STAGE_APPEND:
		if (piece_news(piece))
			describe_append(piece);
		return piece_news(piece);
	default:
		piece->job.run = save_snapshots;
		return piece->snapshots.size && piece->is_kin;
	}
}

static void submit(struct import *import, struct job *job)
{
	import->jobs++;
	journal_submit(host_of(import->connection->ctx), job);
}

static void begin_stage(struct import *import, enum import_stage stage)
{
	import->stage = stage;
	for (unsigned i = 0; i < import->batch.count; i++) {
		struct piece *piece = import->batch.pieces[i];

		piece->import = import;
		if (describe_job(piece, stage))
			submit(import, &piece->job);
	}
}

static void end_batch(struct import *import)
{
	struct connection *connection = import->connection;

	for (unsigned i = 0; i < import->batch.count; i++) {
		struct piece *piece = import->batch.pieces[i];

		import->records += piece->count;
		import->records_added += piece_news(piece);
		import->records_uncompared += piece->uncompared;
		import->snapshots_added += piece->snapshots_saved;
		piece->held.last = MAX(piece->held.last, piece->first + piece->count - 1);
	}
	batch_turn(&import->batch);
	connection_refund(connection, import->charged_bytes);
	import->charged_bytes = 0;
	import->stage = STAGE_GATHER;
	if (!import->has_all)
		return;
	connection_answer(connection,
			  json_pack("{s:I, s:I, s:I, s:I, s:I}", "histories",
				    (json_int_t)import->histories, "records",
				    (json_int_t)import->records, "records_added",
				    (json_int_t)import->records_added, "records_uncompared",
				    (json_int_t)import->records_uncompared, "snapshots_added",
				    (json_int_t)import->snapshots_added));
	connection_finish(connection);
}

static int take_frame(struct import *import, const struct frame *frame)
{
	if (frame->kind == FRAME_RESULT) {
		import->has_all = true;
		return batch_check_end(&import->batch, &import->error);
	}
	if (!connection_charge(import->connection, frame->size))
		return error_set(&import->error, -ENOMEM,
				 "the node's memory budget has no room for the import; raise "
				 "memory.budget");
	import->charged_bytes += frame->size;
	import->histories += frame->kind == FRAME_HISTORY;
	return batch_add(&import->batch, frame, &import->error);
}

/* @return Whether the batch is complete. */
static bool gather(struct import *import)
{
	struct connection *connection = import->connection;
	struct frame frame;

	while (!import->has_all && import->batch.bytes < BATCH_FULL_BYTES) {
		if (frame_peek(&connection->in, connection->frame_max_bytes, &frame) <= 0)
			return false;
		if (frame.kind == FRAME_HISTORY && import->batch.count == BATCH_PIECES_MAX)
			break;
		import->rc = take_frame(import, &frame);
		frame_consume(&connection->in, &frame);
		if (import->rc < 0)
			break;
	}
	return true;
}

static void advance_import(struct connection *connection)
{
	struct import *import = connection->state;

	while (!import->jobs && !connection->is_finished) {
		if (import->rc < 0) {
			connection_fail(connection, journal_failure_reason(import->rc), "%s",
					import->error.text);
		} else if (import->stage == STAGE_GATHER) {
			if (!gather(import))
				return;
			import->stage = STAGE_COMPARE;
			if (import->rc == 0)
				submit(import, &import->comparison);
		} else if (import->stage == STAGE_SNAPSHOTS || import->only_checks) {
			end_batch(import);
		} else {
			begin_stage(import, import->stage + 1);
		}
	}
	if (!bytes_size(&connection->out) && import->has_advanced)
		connection_put(connection, FRAME_PROGRESS, NULL, 0);
	import->has_advanced = false;
}

static void start_import(struct connection *connection, const json_t *request)
{
	struct import *import = calloc(1, sizeof(*import));

	connection_answer(connection, import ? json_object() : NULL);
	if (!import)
		return;
	import->comparison = (struct job){ .run = compare, .done = comparison_done };
	import->connection = connection;
	import->only_checks = flag_at(request, "only_checks");
	connection->frame_max_bytes = JOURNAL_FRAME_MAX_BYTES;
	connection->state = import;
}

static void interrupt_import(struct connection *connection)
{
	if (!connection->is_finished)
		connection_fail(connection, "stopping",
				"the daemon is stopping; import again later");
	connection_wake(connection);
}

static void end_import(struct connection *connection)
{
	struct import *import = connection->state;

	connection_refund(connection, import->charged_bytes);
	import->connection = NULL;
	if (!import->jobs)
		import_free(import);
}

const struct command import_commands[] = {
	{ "journal import", start_import, advance_import, interrupt_import, end_import },
	{ 0 },
};
