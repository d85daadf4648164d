/* A journal's life, and the way of a job to its desk and back. */
#include <errno.h>
#include <stdlib.h>

#include "actors/messaging/signal.h"
#include "actors/persistence/desk.h"
#include "dataplane/error.h"

const char *job_cause(const struct job *job)
{
	return job->cause ?: strerror(-job->rc);
}

static void job_queue_open(struct job_queue *queue)
{
	sem_init(&queue->bell, 0, 0);
	pthread_mutex_init(&queue->lock, NULL);
}

void job_queue_gather(struct job_queue *queue)
{
	struct job *job = atomic_exchange(&queue->arrivals, NULL);
	struct job *oldest = NULL, *next;

	for (; job; job = next) {
		next = job->next;
		job->next = oldest;
		oldest = job;
	}
	for (job = oldest; job; job = next) {
		next = job->next;
		job->serial = ++queue->gathered;
		job_list_add(job->kind == JOB_CLAIM ? &queue->claims : &queue->waiting, job);
	}
}

int journal_create(brant_system *system, const struct journal_config *config, brant_error *error)
{
	unsigned desk_count = 1 + (config->readers ?: JOURNAL_DEFAULT_READERS);
	struct journal *journal = calloc(1, sizeof(*journal) + desk_count * sizeof(struct desk));

	if (!journal)
		return error_set(error, -ENOMEM, "there is no memory for the journal");
	journal->system = system;
	journal->config = *config;
	journal->config.recoveries_max = config->recoveries_max ?: JOURNAL_DEFAULT_RECOVERIES;
	journal->config.timeout_ns = config->timeout_ns ?: JOURNAL_DEFAULT_TIMEOUT_NS;
	pthread_mutex_init(&journal->lock, NULL);
	pthread_mutex_init(&journal->threads_lock, NULL);
	job_queue_open(&journal->writes);
	job_queue_open(&journal->tasks);
	journal->desk_count = desk_count;
	for (unsigned i = 0; i < desk_count; i++)
		journal->desks[i] =
			(struct desk){ .journal = journal,
				       .queue = i ? &journal->tasks : &journal->writes };
	system->journal = journal;
	return 0;
}

int journal_open_store(struct journal *journal, brant_error *error)
{
	int rc = 0;

	if (atomic_load(&journal->is_open))
		return 0;
	pthread_mutex_lock(&journal->lock);
	if (!atomic_load(&journal->is_open))
		rc = journal->config.open(journal->config.owner, &journal->store, error);
	atomic_store(&journal->is_open, rc == 0);
	pthread_mutex_unlock(&journal->lock);
	return rc;
}

int journal_open(brant_system *system, brant_error *error)
{
	brant_error unread;

	return journal_open_store(system->journal, error ?: &unread);
}

const struct store *journal_store(brant_system *system)
{
	struct journal *journal = system->journal;

	return journal && atomic_load(&journal->is_open) ? &journal->store : NULL;
}

static void finish(struct host *host, void *argument, bool is_discarded)
{
	struct job *job = argument;
	char *cause = job->cause;

	job->done(host, job, is_discarded);
	free(cause);
}

void desk_hand_back(struct desk *desk, struct host *host)
{
	uint64_t count = 0;

	for (struct job *job; (job = job_list_take(&desk->finished)); count++)
		signal_queue_call(host, job->worker, finish, job);
	host_publish_outside(host);
	atomic_fetch_sub(&desk->journal->jobs, count);
}

void journal_submit(struct host *host, struct job *job)
{
	struct journal *journal = host->system->journal;
	struct job_queue *queue = job->kind == JOB_TASK ? &journal->tasks : &journal->writes;
	struct job *before = atomic_load(&queue->arrivals);

	job->rc = 0;
	job->cause = NULL;
	job->worker = host->index;
	if (UNLIKELY(!clerks_start(journal))) {
		job->rc = -ENOTCONN;
		job->cause = strdup(atomic_load(&journal->is_stopping)
					    ? "the node is stopping"
					    : "the journal's threads cannot start");
		signal_call(host, host->index, finish, job);
		return;
	}
	atomic_fetch_add(&journal->jobs, 1);
	job->submitted_ns = host_clock_ns(host);
	do
		job->next = before;
	while (!atomic_compare_exchange_weak(&queue->arrivals, &before, job));
	/* The writer takes all that have arrived. */
	if (!before || queue == &journal->tasks)
		clerks_ring(journal, queue);
}

void journal_end_recovery(brant_system *system)
{
	struct journal *journal = system->journal;

	if (!journal)
		return;
	if (atomic_fetch_sub(&journal->recoveries, 1) == journal->config.recoveries_max)
		clerks_ring(journal, &journal->writes);
}

void journal_stop(brant_system *system)
{
	if (system->journal)
		clerks_stop(system->journal);
}

static void discard(brant_system *system, struct job_list *list)
{
	for (struct job *job; (job = job_list_take(list));) {
		job->rc = -ECANCELED;
		finish(system->hosts[job->worker], job, true);
	}
}

static void job_queue_close(brant_system *system, struct job_queue *queue)
{
	job_queue_gather(queue);
	discard(system, &queue->waiting);
	discard(system, &queue->claims);
	sem_destroy(&queue->bell);
	pthread_mutex_destroy(&queue->lock);
}

void journal_destroy(brant_system *system)
{
	struct journal *journal = system->journal;

	if (!journal)
		return;
	system->journal = NULL;
	for (struct desk *desk = journal->desks; desk < journal->desks + journal->desk_count;
	     desk++) {
		timer_stop(&system->hosts[0]->worker.timers, &desk->timer);
		discard(system, &desk->batch);
		discard(system, &desk->finished);
	}
	job_queue_close(system, &journal->writes);
	job_queue_close(system, &journal->tasks);
	if (journal->is_open && journal->config.close)
		journal->config.close(journal->config.owner, &journal->store);
	else if (journal->is_open)
		journal->store.backend->close(journal->store.self);
	pthread_mutex_destroy(&journal->lock);
	pthread_mutex_destroy(&journal->threads_lock);
	free(journal);
}

void journal_read_status(brant_system *system, struct journal_status *status)
{
	const struct journal *journal = system->journal;

	*status = (struct journal_status){ 0 };
	if (!journal)
		return;
	status->backend = atomic_load(&journal->is_open) ? journal->store.backend : NULL;
	status->recoveries = atomic_load(&journal->recoveries);
	status->jobs = atomic_load(&journal->jobs);
	for (unsigned i = 0; i < JOURNAL_COUNTER_COUNT; i++)
		status->counters[i] = atomic_load(&journal->counters[i]);
}
