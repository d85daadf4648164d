/* The insides of a journal. A desk takes jobs from a queue, a batch at a time. */
#ifndef ACTORS_PERSISTENCE_DESK_H
#define ACTORS_PERSISTENCE_DESK_H

#include <semaphore.h>

#include "actors/host.h"
#include "actors/persistence/journal.h"

#define LOG_SOURCE "journal"
#define DESK_RETRY_NS BRANT_MS(50)

/** Zero is empty. */
struct job_list {
	struct job *first;
	struct job *last;
};

struct job_queue {
	_Atomic(struct job *) arrivals; /* The newest first. Any thread adds to it. */
	sem_t bell;
	pthread_mutex_t lock; /* Among the desks. Guards the rest. */
	uint64_t gathered;
	struct job_list waiting;
	struct job_list claims; /* These also wait for room among the recoveries. */
};

struct desk {
	struct journal *journal;
	struct job_queue *queue;
	struct job_list batch;
	struct job_list finished;
	bool may_claim;
	_Atomic uint64_t call_began_ns; /* For the watchdog; 0 between calls of the store. */
	pthread_t thread;
	bool has_thread;
	struct timer timer; /* Instead of a thread. */
};

struct journal {
	brant_system *system;
	struct journal_config config;
	pthread_mutex_t lock; /* Held while the store opens. */
	pthread_mutex_t threads_lock;
	struct store store;
	_Atomic bool is_open;
	_Atomic bool has_started;
	_Atomic bool is_stopping;
	_Atomic bool is_failing; /* So that an outage is logged once. */
	_Atomic unsigned recoveries;
	_Atomic uint64_t jobs;
	_Atomic uint64_t counters[JOURNAL_COUNTER_COUNT];
	struct job_queue writes;
	struct job_queue tasks;
	unsigned desk_count;
	struct desk desks[]; /* The first is for the writes. */
};

static inline void job_list_add(struct job_list *list, struct job *job)
{
	job->next = NULL;
	*(list->first ? &list->last->next : &list->first) = job;
	list->last = job;
}

static inline struct job *job_list_take(struct job_list *list)
{
	struct job *job = list->first;

	if (job)
		list->first = job->next;
	return job;
}

/* journal.c */

/** Unless it is open already. */
int journal_open_store(struct journal *journal, brant_error *error);
/** Sort the arrivals into the lists. Call with the lock held. */
void job_queue_gather(struct job_queue *queue);
/** Send the finished jobs to their workers. @p host is the calling thread's. */
void desk_hand_back(struct desk *desk, struct host *host);

/* desk.c */

/** @return false if no job can be done now. */
bool desk_take(struct desk *desk);
/** Try the batch. @return false if some of it is left, to be tried again in DESK_RETRY_NS. */
bool desk_work(struct desk *desk);

/* clerks.c: the threads or the timers that work the desks */

/** Unless they run already. @return false if they cannot, or have stopped. */
bool clerks_start(struct journal *journal);
/** Have a desk look at @p queue. */
void clerks_ring(struct journal *journal, struct job_queue *queue);
void clerks_stop(struct journal *journal);

#endif
