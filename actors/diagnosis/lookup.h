/*
 * Lookups: what an operator has a worker look up between handlers. They go round the lanes, so no
 * backlog delays them, and they can be taken back, so a stalled worker holds on to nothing.
 */
#ifndef ACTORS_DIAGNOSIS_LOOKUP_H
#define ACTORS_DIAGNOSIS_LOOKUP_H

#include <bsd/sys/queue.h>
#include <pthread.h>
#include <stdatomic.h>

#include <brant/context.h>

struct host;

enum lookup_progress {
	LOOKUP_DONE,
	LOOKUP_GOES_ON, /* As soon as the worker can spare the time. */
	LOOKUP_WAITS,   /* For a pass at or after `due_ns`, or for lookup_hurry(). */
};

/** The start of a larger record. Zero it, and set `step`. */
struct lookup {
	/** Work for some tens of microseconds, in no actor's code. Thread: the worker. */
	enum lookup_progress (*step)(struct lookup *lookup);
	/** While `is_listening`: the actor with that `cell` word has been given @p msg. */
	void (*overhear)(struct lookup *lookup, uint64_t word, const brant_msg *msg);
	uint64_t due_ns;
	bool is_listening;
	bool is_hurried;

	struct host *host;
	_Atomic bool is_done;
	TAILQ_ENTRY(lookup) in_host;
};

/** One worker's. */
struct lookups {
	_Atomic uint64_t due_ns;
	bool is_listening;        /* The worker's own. */
	_Atomic unsigned callers; /* Who wait for the lock. The worker lets them go first. */
	pthread_mutex_t lock;     /* Guards the rest, and every lookup in the list. */
	uint64_t paid_until_ns;
	TAILQ_HEAD(, lookup) list;
};

void lookups_open(struct lookups *lookups);
/** Every lookup has been taken back. */
void lookups_close(struct lookups *lookups);

/* Thread: any. These wait for one step at most. */

void lookup_post(struct lookup *lookup, struct host *host);
/** Set `is_hurried`, and have the next pass take a step. */
void lookup_hurry(struct lookup *lookup);
/** Done or not, the worker will not touch it again. Harmless if it is not posted. */
void lookup_take_back(struct lookup *lookup);

/** Once this is true, the results can be read. */
static inline bool lookup_is_done(const struct lookup *lookup)
{
	/* Pairs with the release store in take_step(). */
	return atomic_load_explicit(&lookup->is_done, memory_order_acquire);
}

/* Thread: the worker. */

static inline bool lookups_are_due(const struct lookups *lookups, uint64_t now_ns)
{
	return now_ns >= atomic_load_explicit(&lookups->due_ns, memory_order_relaxed);
}

__attribute__((cold)) void lookups_run(struct host *host);
/** Call for each delivery while `is_listening`. */
__attribute__((cold)) void lookups_overhear(struct host *host, uint64_t word, const brant_msg *msg);
/** The same for a run of @p count plain envelopes. */
__attribute__((cold)) void lookups_overhear_run(struct host *host, const void *first,
						unsigned count);

#endif
