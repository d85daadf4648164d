#include "dataplane/worker.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "dataplane/table.h"

/* Spinning outlasts a round trip, so that an answer never finds the worker asleep. */
#define SPIN_NS BRANT_US(20)
#define YIELD_NS BRANT_US(200)

int worker_open(struct worker *worker, struct budget *budget, const struct simulated_clock *clock,
		enum idle_policy idle)
{
	*worker = (struct worker){
		.now_ns = clock_now_ns(clock), .clock = clock, .idle = idle, .wake_fd = -1
	};
	pool_open(&worker->pool, budget);
	if (clock)
		return 0;
	worker->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return worker->wake_fd < 0 ? -errno : 0;
}

void worker_close(struct worker *worker)
{
	if (worker->wake_fd >= 0)
		close(worker->wake_fd);
	pool_close(&worker->pool);
}

void worker_add_stage(struct worker *worker, struct stage *stage)
{
	assert(worker->stage_count < WORKER_STAGES_MAX);
	worker->stages[worker->stage_count++] = stage;
}

static unsigned run_pass(struct worker *worker, uint64_t now_ns)
{
	unsigned work = 0;

	__atomic_store_n(&worker->now_ns, now_ns, __ATOMIC_RELAXED);
	for (unsigned i = worker->stage_count; i-- > 0;)
		work |= worker->stages[i]->poll(worker->stages[i]);
	if (timers_next_ns(&worker->timers) <= worker->now_ns)
		work |= timers_fire(&worker->timers, worker->now_ns);
	for (unsigned i = 0; i < worker->stage_count; i++)
		work |= worker->stages[i]->flush(worker->stages[i]);
	counter_add(&worker->passes, 1);
	worker->was_idle = !work;
	return work;
}

unsigned worker_pass(struct worker *worker)
{
	return run_pass(worker, clock_now_ns(worker->clock));
}

/*
 * A waker publishes and then looks at `sleeping`; a sleeper sets it and then looks for work. With
 * a full barrier between the two steps on each side, at least one of them sees the other.
 */
static void full_barrier(struct worker *worker)
{
#ifdef __SANITIZE_THREAD__
	atomic_fetch_add(&worker->barrier, 0); /* The sanitizer has no fences. */
#else
	(void)worker;
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

static uint64_t doze(struct worker *worker, bool may_be_woken)
{
	uint64_t wait_ns;
	eventfd_t wakes;

	if (worker->wake_fd >= 0 && may_be_woken)
		eventfd_read(worker->wake_fd, &wakes);
	worker->was_woken = false;
	atomic_store_explicit(&worker->sleeping, true, memory_order_relaxed);
	full_barrier(worker); /* Pairs with worker_wake(). */
	if (worker_pass(worker)) {
		atomic_store_explicit(&worker->sleeping, false, memory_order_relaxed);
		return 0;
	}
	wait_ns = timers_next_ns(&worker->timers);
	if (wait_ns != TIME_NEVER)
		wait_ns -= MIN(wait_ns, worker->now_ns);
	for (unsigned i = 0; i < worker->stage_count; i++)
		if (worker->stages[i]->nap_max_ns)
			wait_ns = MIN(wait_ns, worker->stages[i]->nap_max_ns);
	return wait_ns;
}

uint64_t worker_doze(struct worker *worker)
{
	return doze(worker, true);
}

void worker_sleep(struct worker *worker, uint64_t timeout_ns)
{
	struct pollfd fds[1 + WORKER_STAGES_MAX] = { { .fd = worker->wake_fd, .events = POLLIN } };
	struct timespec timeout = timespec_of(timeout_ns);

	for (unsigned i = 0; i < worker->stage_count; i++)
		fds[1 + i] = (struct pollfd){ .fd = worker->stages[i]->wake_fd, .events = POLLIN };
	if (timeout_ns)
		ppoll(fds, 1 + worker->stage_count, timeout_ns == TIME_NEVER ? NULL : &timeout,
		      NULL);
	worker->was_woken = fds[0].revents;
	for (unsigned i = 0; i < worker->stage_count; i++)
		worker->stages[i]->is_readable |= fds[1 + i].revents != 0;
	atomic_store_explicit(&worker->sleeping, false, memory_order_relaxed);
}

void worker_wake(struct worker *worker)
{
	if (UNLIKELY(worker->wake_fd < 0)) {
		struct waker *waker = worker->pool.budget->waker;

		if (waker)
			waker->wake(waker);
		return;
	}
	if (worker->idle == IDLE_POLL)
		return;
	full_barrier(worker); /* Pairs with worker_doze(). */
	if (atomic_load_explicit(&worker->sleeping, memory_order_relaxed) &&
	    atomic_exchange_explicit(&worker->sleeping, false, memory_order_relaxed))
		eventfd_write(worker->wake_fd, 1);
}

void worker_stop(struct worker *worker)
{
	atomic_store(&worker->stopping, true);
	if (worker->wake_fd >= 0)
		eventfd_write(worker->wake_fd, 1);
}

static bool is_stopping(struct worker *worker)
{
	return atomic_load_explicit(&worker->stopping, memory_order_acquire);
}

/* Sleep until a pass finds work. */
static void rest(struct worker *worker, bool in_rcu)
{
	for (;;) {
		/* A wake that is left unread only ends the next sleep at once. */
		uint64_t wait_ns = doze(worker, worker->was_woken);

		if (!worker->was_idle || is_stopping(worker))
			return;
		rcu_leave(in_rcu);
		worker_sleep(worker, wait_ns);
		if (in_rcu)
			rcu_enter();
	}
}

void worker_run(struct worker *worker, bool stay_in_rcu)
{
	bool in_rcu = stay_in_rcu && rcu_enter();
	uint64_t idle_since_ns = worker->now_ns;

	worker->was_idle = true;
	while (!is_stopping(worker)) {
		uint64_t now_ns = clock_now_ns(worker->clock);
		unsigned work;

		if (!worker->was_idle) {
			counter_add(&worker->busy_ns, now_ns - worker->now_ns);
			counter_add(&worker->busy_passes, 1);
			idle_since_ns = now_ns;
		}
		work = run_pass(worker, now_ns);
		if (in_rcu)
			rcu_quiesce();
		if (work || worker->idle == IDLE_POLL)
			continue;
		if (worker->idle == IDLE_SLEEP || worker->now_ns - idle_since_ns > YIELD_NS)
			rest(worker, in_rcu);
		else if (worker->now_ns - idle_since_ns > SPIN_NS)
			sched_yield();
	}
	rcu_leave(in_rcu);
}
