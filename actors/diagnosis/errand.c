#include "actors/diagnosis/errand.h"

#include "actors/host.h"

/* Long errands get one part in 32 of a busy worker's time, and may save up for a few seconds. */
#define PRICE_PER_NS 32
#define SAVINGS_MAX_NS BRANT_SECONDS(4)
#define STEP_MAX_NS BRANT_US(500) /* One that took longer lost its CPU. */

void errands_open(struct errands *errands)
{
	atomic_init(&errands->due_ns, TIME_NEVER);
	pthread_mutex_init(&errands->lock, NULL);
	TAILQ_INIT(&errands->list);
}

void errands_close(struct errands *errands)
{
	pthread_mutex_destroy(&errands->lock);
}

static void begin_change(struct host *host)
{
	atomic_fetch_add(&host->errands.callers, 1);
	pthread_mutex_lock(&host->errands.lock);
}

static void end_change(struct host *host)
{
	atomic_store_explicit(&host->errands.due_ns, 0, memory_order_relaxed);
	pthread_mutex_unlock(&host->errands.lock);
	atomic_fetch_sub(&host->errands.callers, 1);
	worker_wake(&host->worker);
}

void errand_post(struct errand *errand, struct host *host)
{
	errand->host = host;
	begin_change(host);
	TAILQ_INSERT_TAIL(&host->errands.list, errand, in_host);
	end_change(host);
}

void errand_hurry(struct errand *errand)
{
	begin_change(errand->host);
	errand->is_hurried = true;
	errand->due_ns = 0;
	end_change(errand->host);
}

void errand_take_back(struct errand *errand)
{
	if (!errand->host || !errand->in_host.tqe_prev)
		return;
	begin_change(errand->host);
	TAILQ_REMOVE(&errand->host->errands.list, errand, in_host);
	errand->in_host.tqe_prev = NULL;
	end_change(errand->host);
}

static bool try_lock(struct errands *errands)
{
	return !atomic_load_explicit(&errands->callers, memory_order_relaxed) &&
	       pthread_mutex_trylock(&errands->lock) == 0;
}

/* @return When the next step may be, after one that began at @p began_ns. */
static uint64_t pay_for_step(struct host *host, uint64_t began_ns)
{
	struct errands *errands = &host->errands;
	uint64_t now_ns = host_clock_ns(host);
	uint64_t took_ns = MIN(now_ns - began_ns, STEP_MAX_NS);

	/* An errand is not counted as work, so nothing else would keep the worker up. */
	worker_wake(&host->worker);
	if (host->worker.was_idle)
		return 0;
	errands->paid_until_ns = MAX(errands->paid_until_ns, now_ns - MIN(now_ns, SAVINGS_MAX_NS)) +
				 took_ns * PRICE_PER_NS;
	return MAX(errands->paid_until_ns, now_ns + took_ns);
}

static void take_step(struct host *host, struct errand *errand)
{
	uint64_t began_ns = host_clock_ns(host);
	enum errand_progress progress = errand->step(errand);

	if (progress == ERRAND_GOES_ON)
		errand->due_ns = pay_for_step(host, began_ns);
	if (progress != ERRAND_DONE)
		return;
	errand->is_listening = false;
	errand->due_ns = TIME_NEVER;
	/* Publishes the results. Pairs with the acquire load in errand_is_done(). */
	atomic_store_explicit(&errand->is_done, true, memory_order_release);
}

void errands_run(struct host *host)
{
	struct errands *errands = &host->errands;
	uint64_t due_ns = TIME_NEVER;
	struct errand *errand;

	if (!try_lock(errands))
		return;
	errands->is_listening = false;
	TAILQ_FOREACH(errand, &errands->list, in_host) {
		if (errand->due_ns <= host->worker.now_ns && !errand_is_done(errand))
			take_step(host, errand);
		due_ns = MIN(due_ns, errand->due_ns);
		errands->is_listening |= errand->is_listening;
	}
	atomic_store_explicit(&errands->due_ns, due_ns, memory_order_relaxed);
	pthread_mutex_unlock(&errands->lock);
	/* A message off the wire is overheard only where it is unlike the last. */
	if (errands->is_listening)
		screen_forget_last(&host->screen);
}

static void tell_listeners(struct errands *errands, uint64_t word, const brant_msg *msg)
{
	struct errand *errand;

	TAILQ_FOREACH(errand, &errands->list, in_host)
		if (errand->is_listening)
			errand->overhear(errand, word, msg);
}

void errands_overhear(struct host *host, uint64_t word, const brant_msg *msg)
{
	if (!try_lock(&host->errands))
		return;
	tell_listeners(&host->errands, word, msg);
	pthread_mutex_unlock(&host->errands.lock);
}

void errands_overhear_run(struct host *host, const void *first, unsigned count)
{
	if (!try_lock(&host->errands))
		return;
	for (const char *at = first; count; count--) {
		const struct brant_envelope *envelope = (const void *)at;

		tell_listeners(&host->errands, envelope->cell, &envelope->msg);
		at += envelope_plain_bytes(envelope->msg.size);
	}
	pthread_mutex_unlock(&host->errands.lock);
}
