#include "dataplane/timer.h"

#define FIRED_PER_PASS_MAX 256

static int timer_compare(const struct timer *a, const struct timer *b)
{
	if (a->due_ns != b->due_ns)
		return a->due_ns < b->due_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

/* NOLINTNEXTLINE: the library's own code. */
RB_GENERATE_INTERNAL(timer_tree, timer, node, timer_compare, __attribute__((unused)) static)

void timer_stop(struct timers *timers, struct timer *timer)
{
	if (!timer_is_running(timer))
		return;
	if (timers->first == timer)
		timers->first = RB_NEXT(timer_tree, &timers->tree, timer);
	RB_REMOVE(timer_tree, &timers->tree, timer);
	timer->order = 0;
}

void timer_start(struct timers *timers, struct timer *timer, uint64_t due_ns)
{
	timer_stop(timers, timer);
	timer->due_ns = due_ns;
	timer->order = ++timers->started;
	RB_INSERT(timer_tree, &timers->tree, timer);
	if (!timers->first || due_ns < timers->first->due_ns)
		timers->first = timer;
}

unsigned timers_fire(struct timers *timers, uint64_t now_ns)
{
	unsigned fired = 0;

	while (fired < FIRED_PER_PASS_MAX && timers->first && timers->first->due_ns <= now_ns) {
		struct timer *timer = timers->first;

		timer_stop(timers, timer);
		timer->fire(timer);
		fired++;
	}
	return fired;
}
