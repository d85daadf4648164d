/* The worker loop. Higher layers add stages to it; it knows only how to call them and to idle. */
#ifndef DATAPLANE_WORKER_H
#define DATAPLANE_WORKER_H

#include "dataplane/counter.h"
#include "dataplane/pool.h"
#include "dataplane/timer.h"

#define WORKER_STAGES_MAX 4

enum idle_policy {
	IDLE_ADAPTIVE, /* Spin, yield, then sleep until woken. */
	IDLE_POLL,     /* Never give up the CPU. */
	IDLE_SLEEP,    /* Sleep at once: for threads that have no CPU of their own. */
};

/**
 * One layer's share of a pass. A pass reads the clock, calls every `poll`, fires timers and calls
 * every `flush`. Both do a bounded amount of work and return nonzero if they did any.
 */
struct stage {
	unsigned (*poll)(struct stage *stage);
	unsigned (*flush)(struct stage *stage);
	int wake_fd; /* Readable when `poll` has work, or -1. */
	uint64_t
		nap_max_ns; /* The longest sleep that the stage allows, or 0. It may change this. */
	bool is_readable;   /* A sleep found its `wake_fd` so. The stage clears it. */
};

/** Tells whoever runs a node's simulated workers that one of them has work. */
struct waker {
	void (*wake)(struct waker *waker);
};

struct worker {
	/* Written by the worker's thread. */
	uint64_t now_ns; /* When this pass began. Other threads may load it atomically. */
	bool was_idle;   /* The last pass did nothing, so a costly poll delays nobody. */
	bool was_woken;  /* The last sleep found `wake_fd` readable. */
	struct timers timers;
	struct pool pool;
	struct counter passes;
	struct counter busy_passes; /* These two count the passes before the present one. */
	struct counter busy_ns;

	/* Fixed before the worker runs. */
	const struct simulated_clock *clock;
	enum idle_policy idle;
	unsigned stage_count;
	struct stage *stages[WORKER_STAGES_MAX];

	/* Shared with other threads. */
	alignas(CACHE_LINE_BYTES) _Atomic bool sleeping;
	_Atomic bool stopping;
	_Atomic unsigned barrier;
	int wake_fd;
};

/** @return 0 or a negative errno. */
int worker_open(struct worker *worker, struct budget *budget, const struct simulated_clock *clock,
		enum idle_policy idle);
void worker_close(struct worker *worker);

/** Stages poll in the reverse of the order of adding, and flush in that order. */
void worker_add_stage(struct worker *worker, struct stage *stage);

/** Run one pass. @return Nonzero if it did any work. */
unsigned worker_pass(struct worker *worker);
/** Run passes until worker_stop(). An lcore passes @p stay_in_rcu, and other threads do not. */
void worker_run(struct worker *worker, bool stay_in_rcu);

/**
 * For a thread that waits by itself: run a pass, and have `wake_fd` turn readable on new work.
 * @return How long the thread may wait, in nanoseconds: 0 after any work, or up to TIME_NEVER.
 */
uint64_t worker_doze(struct worker *worker);
/** Sleep after worker_doze(), until there is work or @p timeout_ns has passed. */
void worker_sleep(struct worker *worker, uint64_t timeout_ns);

/** Call after publishing work for @p worker. Thread: any. */
void worker_wake(struct worker *worker);
/** Make worker_run() return. Thread: any. */
void worker_stop(struct worker *worker);

#endif
