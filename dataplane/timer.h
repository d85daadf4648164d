/* One thread's timers, embedded in their owners so that starting one cannot fail. */
#ifndef DATAPLANE_TIMER_H
#define DATAPLANE_TIMER_H

#include <bsd/sys/tree.h>

#include "dataplane/clock.h"

/** Zero it and set `fire`. It is stopped when `fire` runs, which may restart or free it. */
struct timer {
	void (*fire)(struct timer *timer);
	uint64_t due_ns;
	uint64_t order; /* Breaks ties by starting order. Zero while stopped. */
	RB_ENTRY(timer) node;
};

/** Zero is empty. */
struct timers {
	RB_HEAD(timer_tree, timer) tree;
	struct timer *first;
	uint64_t started;
};

/** Start or move @p timer. */
void timer_start(struct timers *timers, struct timer *timer, uint64_t due_ns);
/** Harmless on a stopped timer. */
void timer_stop(struct timers *timers, struct timer *timer);
/** Fire a bounded number of the timers that are due. @return How many fired. */
unsigned timers_fire(struct timers *timers, uint64_t now_ns);

static inline bool timer_is_running(const struct timer *timer)
{
	return timer->order != 0;
}

static inline uint64_t timers_next_ns(const struct timers *timers)
{
	return timers->first ? timers->first->due_ns : TIME_NEVER;
}

#endif
