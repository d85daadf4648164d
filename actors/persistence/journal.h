/*
 * A system's journal: workers hand it jobs, and it does them on threads of its own. One thread
 * claims and appends, for all who wait, with one commit. A few others do every other task. With a
 * simulated clock there are no threads, and timers do the same.
 */
#ifndef ACTORS_PERSISTENCE_JOURNAL_H
#define ACTORS_PERSISTENCE_JOURNAL_H

#include <stdatomic.h>

#include <brant/journal.h>

#include "actors/system.h"

#define JOURNAL_DEFAULT_READERS 4
#define JOURNAL_READERS_MAX 64
#define JOURNAL_DEFAULT_RECOVERIES 256
#define JOURNAL_DEFAULT_TIMEOUT_NS BRANT_SECONDS(3)

struct host;
struct journal;

/** An open store. */
struct store {
	const brant_journal_backend *backend;
	void *self;
};

/** Zero means the default. */
struct journal_config {
	/** Runs in journal_open(), or else on the journal's threads until it has succeeded. */
	int (*open)(void *owner, struct store *store, brant_error *error);
	/** By default, the backend's own. */
	void (*close)(void *owner, struct store *store);
	/** With a simulated clock: how long a job takes to reach the store, or to come back. */
	uint64_t (*delay_ns)(void *owner);
	void *owner;
	unsigned readers;
	unsigned recoveries_max;
	uint64_t timeout_ns; /* How long a job waits for a store that cannot be reached. */
};

enum job_kind {
	JOB_TASK,
	JOB_APPEND,
	JOB_CLAIM, /* If it succeeds it begins a recovery, which journal_end_recovery() ends. */
};

/** The start of a larger record. From journal_submit() until `done` it is the journal's. */
struct job {
	enum job_kind kind;
	_Atomic bool is_cancelled; /* If it has not begun, it then ends with -ECANCELED. */
	/** A task's work, on the journal's thread. It is repeated while it returns -ENOTCONN. */
	int (*run)(struct job *job, const struct store *store, brant_error *error);
	/**
	 * Runs once, between handlers, on the worker that submitted it. That may be fenced, or be
	 * of a later incarnation. With @p is_discarded the system is ending, so only free memory.
	 */
	void (*done)(struct host *host, struct job *job, bool is_discarded);
	union {
		brant_history history; /* Of a claim. */
		struct {
			brant_bytes id;
			uint64_t epoch;
			uint64_t first;
			uint32_t count;
			brant_bytes records; /* A run of struct record. */
		} append;
	};

	/* The outcome. After -ENOTCONN, -ECANCELED, -ESTALE or -EILSEQ nothing was written. */
	int rc;
	char *cause; /* For job_cause(). */

	/* The journal's own. */
	struct job *next;
	unsigned worker;
	uint64_t submitted_ns;
	uint64_t serial;
};

/** Why it failed, for people. It lasts as long as the call of `done`. */
const char *job_cause(const struct job *job);

/* Thread: the one that manages the system. */

/** Give @p system a journal, before it starts. Its threads start with the first job. */
int journal_create(brant_system *system, const struct journal_config *config, brant_error *error);
/** Open the store now, so that a fault stops the start. */
int journal_open(brant_system *system, brant_error *error);
/** The store, which lasts as long as the system, or NULL until it is open. */
const struct store *journal_store(brant_system *system);
/** Finish the writes that wait, and end the threads. Call it after the actors have stopped. */
void journal_stop(brant_system *system);
/** Discard the jobs that are left, and close the store, as the system is destroyed. */
void journal_destroy(brant_system *system);

/* Thread: the host's. The system must have a journal. */

/** Cannot fail, and never waits. */
void journal_submit(struct host *host, struct job *job);
void journal_end_recovery(brant_system *system);

#define JOURNAL_COUNTERS(X)                                             \
	X(COMMITS, "commits", "batches of writes")                      \
	X(WRITES, "writes", "atomic writes that are durable")           \
	X(RECORDS, "records", "events, and other records, in them")     \
	X(FENCED, "fenced", "writes refused because of a newer writer") \
	X(CLAIMS, "claims", "recoveries begun")                         \
	X(FAILURES, "failures", "writes, claims and tasks that failed")

#define JOURNAL_COUNTER_ENUM(id, name, help) JOURNAL_##id,
enum journal_counter {
	JOURNAL_COUNTERS(JOURNAL_COUNTER_ENUM) JOURNAL_COUNTER_COUNT
};

struct journal_status {
	const brant_journal_backend *backend; /* NULL until the store is open. */
	unsigned recoveries;                  /* Under way. */
	uint64_t jobs;                        /* That wait or run. */
	uint64_t counters[JOURNAL_COUNTER_COUNT];
};

/** Thread: any. */
void journal_read_status(brant_system *system, struct journal_status *status);

#endif
