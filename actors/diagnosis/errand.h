/*
 * Errands: what an operator has a worker look up between handlers. They go round the lanes, so no
 * backlog delays them, and they can be taken back, so a stalled worker holds on to nothing.
 */
#ifndef ACTORS_DIAGNOSIS_ERRAND_H
#define ACTORS_DIAGNOSIS_ERRAND_H

#include <bsd/sys/queue.h>
#include <pthread.h>
#include <stdatomic.h>

#include <brant/context.h>

struct host;

enum errand_progress {
	ERRAND_DONE,
	ERRAND_GOES_ON, /* As soon as the worker can spare the time. */
	ERRAND_WAITS,   /* For a pass at or after `due_ns`, or for errand_hurry(). */
};

/** The start of a larger record. Zero it, and set `step`. */
struct errand {
	/** Work for some tens of microseconds, in no actor's code. Thread: the worker. */
	enum errand_progress (*step)(struct errand *errand);
	/** While `is_listening`: the actor with that `cell` word has been given @p msg. */
	void (*overhear)(struct errand *errand, uint64_t word, const brant_msg *msg);
	uint64_t due_ns;
	bool is_listening;
	bool is_hurried;

	struct host *host;
	_Atomic bool is_done;
	TAILQ_ENTRY(errand) in_host;
};

/** One worker's. */
struct errands {
	_Atomic uint64_t due_ns;
	bool is_listening;        /* The worker's own. */
	_Atomic unsigned callers; /* Who wait for the lock. The worker lets them go first. */
	pthread_mutex_t lock;     /* Guards the rest, and every errand in the list. */
	uint64_t paid_until_ns;
	TAILQ_HEAD(, errand) list;
};

void errands_open(struct errands *errands);
/** Every errand has been taken back. */
void errands_close(struct errands *errands);

/* Thread: any. These wait for one step at most. */

void errand_post(struct errand *errand, struct host *host);
/** Set `is_hurried`, and have the next pass take a step. */
void errand_hurry(struct errand *errand);
/** Done or not, the worker will not touch it again. Harmless if it is not posted. */
void errand_take_back(struct errand *errand);

/** Once this is true, the results can be read. */
static inline bool errand_is_done(const struct errand *errand)
{
	/* Pairs with the release store in take_step(). */
	return atomic_load_explicit(&errand->is_done, memory_order_acquire);
}

/* Thread: the worker. */

static inline bool errands_are_due(const struct errands *errands, uint64_t now_ns)
{
	return now_ns >= atomic_load_explicit(&errands->due_ns, memory_order_relaxed);
}

__attribute__((cold)) void errands_run(struct host *host);
/** Call for each delivery while `is_listening`. */
__attribute__((cold)) void errands_overhear(struct host *host, uint64_t word, const brant_msg *msg);
/** The same for a run of @p count plain envelopes. */
__attribute__((cold)) void errands_overhear_run(struct host *host, const void *first,
						unsigned count);

#endif
