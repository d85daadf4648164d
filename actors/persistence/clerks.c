/* Who works the desks: a thread each or, with a simulated clock, a timer of the first lcore. */
#include <errno.h>
#include <unistd.h>

#include "actors/persistence/desk.h"
#include "actors/threads/dispatcher.h"
#include "dataplane/thread.h"

#define STOP_LOOK_NS BRANT_MS(1)

static void work_batch(struct desk *desk, struct host *host)
{
	struct timespec pause = timespec_of(DESK_RETRY_NS);

	for (bool is_done = false; !is_done;) {
		is_done = desk_work(desk);
		desk_hand_back(desk, host);
		worker_pass(&host->worker);
		if (!is_done)
			nanosleep(&pause, NULL);
	}
}

static void *clerk_run(void *argument)
{
	struct desk *desk = argument;
	struct journal *journal = desk->journal;
	struct timespec pause = timespec_of(DESK_RETRY_NS);
	brant_ctx *ctx = NULL;

	dispatchers_take_spare_cpus(journal->system);
	while (brant_attach(journal->system, &ctx) < 0) {
		if (atomic_load(&journal->is_stopping))
			return NULL;
		nanosleep(&pause, NULL);
	}
	for (bool is_last = false; !is_last;) {
		TEMP_FAILURE_RETRY(sem_wait(&desk->queue->bell));
		is_last = atomic_load(&journal->is_stopping);
		while (desk_take(desk))
			work_batch(desk, host_of(ctx));
	}
	brant_detach(ctx);
	return NULL;
}

bool clerks_start(struct journal *journal)
{
	bool has_all = true;

	if (atomic_load(&journal->is_stopping))
		return false;
	if (atomic_load(&journal->has_started))
		return true;
	pthread_mutex_lock(&journal->threads_lock);
	for (unsigned i = 0; i < journal->desk_count && has_all && !journal->system->config.clock;
	     i++) {
		struct desk *desk = &journal->desks[i];

		if (!desk->has_thread && !atomic_load(&journal->is_stopping))
			desk->has_thread =
				thread_start(&desk->thread, i ? "brant-reader" : "brant-journal",
					     NULL, clerk_run, desk) == 0;
		has_all = desk->has_thread;
	}
	atomic_store(&journal->has_started, has_all);
	pthread_mutex_unlock(&journal->threads_lock);
	return has_all;
}

static void take_step(struct timer *timer);

static void step_after(struct desk *desk, uint64_t pause_ns)
{
	const struct journal_config *config = &desk->journal->config;
	struct host *host = desk->journal->system->hosts[0];

	desk->timer.fire = take_step;
	timer_start(&host->worker.timers, &desk->timer,
		    time_after(host_clock_ns(host) + pause_ns,
			       config->delay_ns ? config->delay_ns(config->owner) : 0));
	worker_wake(&host->worker);
}

/* A batch reaches the store in one step, and its outcome comes back in the next. */
static void take_step(struct timer *timer)
{
	struct desk *desk = CONTAINER_OF(timer, struct desk, timer);

	if (desk->finished.first)
		desk_hand_back(desk, desk->journal->system->hosts[0]);
	else
		desk_work(desk);
	if (!desk->finished.first && desk->batch.first)
		step_after(desk, DESK_RETRY_NS);
	else if (desk->finished.first || desk_take(desk))
		step_after(desk, 0);
}

void clerks_ring(struct journal *journal, struct job_queue *queue)
{
	if (!journal->system->config.clock) {
		sem_post(&queue->bell);
		return;
	}
	for (struct desk *desk = journal->desks; desk < journal->desks + journal->desk_count;
	     desk++)
		if (desk->queue == queue && !timer_is_running(&desk->timer) && desk_take(desk))
			step_after(desk, 0);
}

/* The end of one job may begin another, as a write does its snapshot, so it looks twice. */
static void await_jobs(struct journal *journal)
{
	const struct simulated_clock *clock = journal->system->config.clock;
	uint64_t deadline_ns = time_after(clock_now_ns(clock), journal->config.timeout_ns);

	for (unsigned quiet = 0; quiet < 2 && clock_now_ns(clock) < deadline_ns;) {
		system_sleep(journal->system, STOP_LOOK_NS);
		quiet = atomic_load(&journal->jobs) ? 0 : quiet + 1;
	}
}

void clerks_stop(struct journal *journal)
{
	if (atomic_load(&journal->has_started))
		await_jobs(journal);
	pthread_mutex_lock(&journal->threads_lock);
	atomic_store(&journal->is_stopping, true);
	pthread_mutex_unlock(&journal->threads_lock);
	for (unsigned i = 0; i < journal->desk_count; i++)
		sem_post(&journal->desks[i].queue->bell);
	for (unsigned i = 0; i < journal->desk_count; i++) {
		if (journal->desks[i].has_thread)
			pthread_join(journal->desks[i].thread, NULL);
		journal->desks[i].has_thread = false;
	}
}
