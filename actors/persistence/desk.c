/* Forming a batch of jobs, and putting it to the store. */
#include "actors/persistence/desk.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/persistence/record.h"
#include "dataplane/error.h"

/* Small enough that the workers can fill the next commit while this one is written. */
#define COMMIT_WRITES_MAX 4096
#define COMMIT_MAX_BYTES MIB(4)
#define COMMIT_CLAIMS_MAX 256

static void count(struct desk *desk, enum journal_counter counter, uint64_t amount)
{
	atomic_fetch_add_explicit(&desk->journal->counters[counter], amount, memory_order_relaxed);
}

static void finish(struct desk *desk, struct job *job, int rc, const char *cause)
{
	job->rc = rc;
	job->cause = rc < 0 && cause ? strdup(cause) : NULL;
	if (rc < 0 && job->kind == JOB_CLAIM)
		atomic_fetch_sub(&desk->journal->recoveries, 1);
	if (rc < 0 && rc != -ECANCELED)
		count(desk, rc == -ESTALE ? JOURNAL_FENCED : JOURNAL_FAILURES, 1);
	job_list_add(&desk->finished, job);
}

static bool has_id(const struct job_list *claims, brant_bytes id)
{
	for (const struct job *job = claims->first; job; job = job->next)
		if (job->history.id.size == id.size &&
		    memcmp(job->history.id.data, id.data, id.size) == 0)
			return true;
	return false;
}

static void take_claims(struct desk *desk, uint64_t before)
{
	struct journal *journal = desk->journal;
	struct job_list *claims = &desk->queue->claims;

	for (unsigned taken = 0;
	     claims->first && claims->first->serial < before && taken < COMMIT_CLAIMS_MAX &&
	     atomic_load(&journal->recoveries) < journal->config.recoveries_max &&
	     !has_id(&desk->batch, claims->first->history.id);
	     taken++) {
		atomic_fetch_add(&journal->recoveries, 1);
		job_list_add(&desk->batch, job_list_take(claims));
	}
}

static void take_appends(struct desk *desk)
{
	struct job_list *waiting = &desk->queue->waiting;
	size_t bytes = 0;

	for (unsigned taken = 0;
	     waiting->first && taken < COMMIT_WRITES_MAX && bytes < COMMIT_MAX_BYTES; taken++) {
		bytes += waiting->first->append.records.size;
		job_list_add(&desk->batch, job_list_take(waiting));
	}
}

/* Claims and appends take turns. A claim would fence the last write of an actor that has restarted,
 * so it follows the appends that came before it. */
static void take_writes(struct desk *desk)
{
	const struct job *append = desk->queue->waiting.first;

	desk->may_claim = !desk->may_claim;
	if (desk->may_claim || !append)
		take_claims(desk, append ? append->serial : UINT64_MAX);
	if (!desk->batch.first)
		take_appends(desk);
}

bool desk_take(struct desk *desk)
{
	struct job_queue *queue = desk->queue;

	pthread_mutex_lock(&queue->lock);
	job_queue_gather(queue);
	if (queue == &desk->journal->writes)
		take_writes(desk);
	else if (queue->waiting.first)
		job_list_add(&desk->batch, job_list_take(&queue->waiting));
	pthread_mutex_unlock(&queue->lock);
	return desk->batch.first;
}

static int claim_first(struct desk *desk, size_t most, const struct store *store,
		       brant_error *error)
{
	brant_history histories[COMMIT_CLAIMS_MAX];
	size_t claims = 0;
	int rc;

	for (const struct job *job = desk->batch.first; job && claims < most; job = job->next)
		histories[claims++] = (brant_history){ .id = job->history.id };
	rc = store->backend->claim(store->self, histories, claims, error);
	if (rc < 0)
		return rc;
	count(desk, JOURNAL_CLAIMS, claims);
	for (size_t i = 0; i < claims; i++) {
		struct job *job = job_list_take(&desk->batch);

		job->history = histories[i];
		finish(desk, job, 0, NULL);
	}
	return 0;
}

/* A store cannot say whose history is damaged, and that verdict is final, so each then goes alone.
 */
static int claim(struct desk *desk, const struct store *store, brant_error *error)
{
	int rc = claim_first(desk, COMMIT_CLAIMS_MAX, store, error);

	if (rc != -EBADMSG || !desk->batch.first->next)
		return rc;
	while (desk->batch.first) {
		rc = claim_first(desk, 1, store, error);
		if (rc == -EBADMSG)
			finish(desk, job_list_take(&desk->batch), rc, error->text);
		else if (rc < 0)
			return rc;
	}
	return 0;
}

static void describe_appends(const struct job *job, brant_append *append, brant_entry *entry)
{
	for (; job; job = job->next) {
		const struct record *record = job->append.records.data;

		*append++ = (brant_append){ job->append.id, job->append.epoch, job->append.first,
					    entry,          job->append.count, 0 };
		for (uint32_t i = 0; i < job->append.count; i++, record = record_after(record))
			*entry++ = (brant_entry){ { record, record_bytes(record) },
						  record_tags(record) };
	}
}

static void finish_appends(struct desk *desk, const brant_append *append)
{
	uint64_t writes = 0, records = 0;

	for (struct job *job; (job = job_list_take(&desk->batch)); append++) {
		writes += append->result == 0;
		records += append->result == 0 ? append->count : 0;
		finish(desk, job, append->result,
		       append->result == -ESTALE   ? "a newer writer has claimed its history"
		       : append->result == -EILSEQ ? "its history does not end where it should"
						   : NULL);
	}
	count(desk, JOURNAL_COMMITS, 1);
	count(desk, JOURNAL_WRITES, writes);
	count(desk, JOURNAL_RECORDS, records);
}

static int commit(struct desk *desk, const struct store *store, brant_error *error)
{
	size_t writes = 0, records = 0;
	brant_append *appends;
	int rc;

	for (const struct job *job = desk->batch.first; job; job = job->next, writes++)
		records += job->append.count;
	appends = malloc(writes * sizeof(*appends) + records * sizeof(brant_entry));
	if (!appends)
		return error_set(error, -ENOTCONN, "there is no memory for a commit");
	describe_appends(desk->batch.first, appends, (brant_entry *)(appends + writes));
	rc = store->backend->append(store->self, appends, writes, error);
	if (rc == 0)
		finish_appends(desk, appends);
	free(appends);
	return rc;
}

static int perform(struct desk *desk, brant_error *error)
{
	const struct store *store = &desk->journal->store;
	struct job *job = desk->batch.first;
	int rc;

	if (journal_open_store(desk->journal, error) < 0)
		return -ENODEV;
	if (job->kind != JOB_TASK)
		return (job->kind == JOB_CLAIM ? claim : commit)(desk, store, error);
	rc = job->run(job, store, error);
	if (rc == 0)
		finish(desk, job_list_take(&desk->batch), 0, NULL);
	return rc;
}

/* With @p cause, also finish the jobs that have waited long enough for the store. */
static void weed(struct desk *desk, const char *cause)
{
	const struct journal *journal = desk->journal;
	uint64_t now_ns = clock_now_ns(journal->system->config.clock);
	bool is_stopping = atomic_load(&journal->is_stopping);
	struct job_list batch = desk->batch;

	desk->batch = (struct job_list){ 0 };
	for (struct job *job; (job = job_list_take(&batch));) {
		if (atomic_load_explicit(&job->is_cancelled, memory_order_relaxed))
			finish(desk, job, -ECANCELED, NULL);
		else if (cause &&
			 (is_stopping || now_ns >= job->submitted_ns + journal->config.timeout_ns))
			finish(desk, job, -ENOTCONN, cause);
		else
			job_list_add(&desk->batch, job);
	}
}

static void report(struct journal *journal, int rc, const brant_error *error)
{
	struct log *log = journal->system->config.log;

	if (atomic_exchange(&journal->is_failing, rc < 0) == (rc < 0))
		return;
	if (rc < 0)
		log_write(log, BRANT_ERROR, LOG_SOURCE, "%s", error->text);
	else
		log_write(log, BRANT_INFO, LOG_SOURCE, "the journal takes writes again");
}

bool desk_work(struct desk *desk)
{
	brant_error error = { "the backend gave no reason" };
	enum job_kind kind;
	int rc;

	weed(desk, NULL);
	if (!desk->batch.first)
		return true;
	kind = desk->batch.first->kind;
	atomic_store(&desk->call_began_ns, clock_now_ns(desk->journal->system->config.clock));
	rc = perform(desk, &error);
	atomic_store(&desk->call_began_ns, 0);
	/* A claim may need no room on a full disk, so only a commit shows that all is well. */
	if (kind == JOB_APPEND || (kind == JOB_CLAIM && rc < 0))
		report(desk->journal, rc, &error);
	if (rc == -ENOTCONN)
		weed(desk, error.text);
	for (struct job *job; rc != -ENOTCONN && (job = job_list_take(&desk->batch));)
		finish(desk, job, rc == -ENODEV ? -ENOTCONN : rc, error.text);
	return !desk->batch.first;
}
