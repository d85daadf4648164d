#include "actors/diagnosis/lookup.h"

#include "actors/host.h"

/* Long lookups get one part in 32 of a busy worker's time, and may save up for a few seconds. */
#define PRICE_PER_NS 32
#define SAVINGS_MAX_NS BRANT_SECONDS(4)
#define STEP_MAX_NS BRANT_US(500) /* One that took longer lost its CPU. */

void lookups_open(struct lookups *lookups)
{
	atomic_init(&lookups->due_ns, TIME_NEVER);
	pthread_mutex_init(&lookups->lock, NULL);
	TAILQ_INIT(&lookups->list);
}

void lookups_close(struct lookups *lookups)
{
	pthread_mutex_destroy(&lookups->lock);
}

static void begin_change(struct host *host)
{
	atomic_fetch_add(&host->lookups.callers, 1);
	pthread_mutex_lock(&host->lookups.lock);
}

static void end_change(struct host *host)
{
	atomic_store_explicit(&host->lookups.due_ns, 0, memory_order_relaxed);
	pthread_mutex_unlock(&host->lookups.lock);
	atomic_fetch_sub(&host->lookups.callers, 1);
	worker_wake(&host->worker);
}

void lookup_post(struct lookup *lookup, struct host *host)
{
	lookup->host = host;
	begin_change(host);
	TAILQ_INSERT_TAIL(&host->lookups.list, lookup, in_host);
	end_change(host);
}

void lookup_hurry(struct lookup *lookup)
{
	begin_change(lookup->host);
	lookup->is_hurried = true;
	lookup->due_ns = 0;
	end_change(lookup->host);
}

void lookup_take_back(struct lookup *lookup)
{
	if (!lookup->host || !lookup->in_host.tqe_prev)
		return;
	begin_change(lookup->host);
	TAILQ_REMOVE(&lookup->host->lookups.list, lookup, in_host);
	lookup->in_host.tqe_prev = NULL;
	end_change(lookup->host);
}

static bool try_lock(struct lookups *lookups)
{
	return !atomic_load_explicit(&lookups->callers, memory_order_relaxed) &&
	       pthread_mutex_trylock(&lookups->lock) == 0;
}

/* @return When the next step may be, after one that began at @p began_ns. */
static uint64_t pay_for_step(struct host *host, uint64_t began_ns)
{
	struct lookups *lookups = &host->lookups;
	uint64_t now_ns = host_clock_ns(host);
	uint64_t took_ns = MIN(now_ns - began_ns, STEP_MAX_NS);

	/* A lookup is not counted as work, so nothing else would keep the worker up. */
	worker_wake(&host->worker);
	if (host->worker.was_idle)
		return 0;
	lookups->paid_until_ns = MAX(lookups->paid_until_ns, now_ns - MIN(now_ns, SAVINGS_MAX_NS)) +
				 took_ns * PRICE_PER_NS;
	return MAX(lookups->paid_until_ns, now_ns + took_ns);
}

static void take_step(struct host *host, struct lookup *lookup)
{
	uint64_t began_ns = host_clock_ns(host);
	enum lookup_progress progress = lookup->step(lookup);

	if (progress == LOOKUP_GOES_ON)
		lookup->due_ns = pay_for_step(host, began_ns);
	if (progress != LOOKUP_DONE)
		return;
	lookup->is_listening = false;
	lookup->due_ns = TIME_NEVER;
	/* Publishes the results. Pairs with the acquire load in lookup_is_done(). */
	atomic_store_explicit(&lookup->is_done, true, memory_order_release);
}

void lookups_run(struct host *host)
{
	struct lookups *lookups = &host->lookups;
	uint64_t due_ns = TIME_NEVER;
	struct lookup *lookup;

	if (!try_lock(lookups))
		return;
	lookups->is_listening = false;
	TAILQ_FOREACH(lookup, &lookups->list, in_host) {
		if (lookup->due_ns <= host->worker.now_ns && !lookup_is_done(lookup))
			take_step(host, lookup);
		due_ns = MIN(due_ns, lookup->due_ns);
		lookups->is_listening |= lookup->is_listening;
	}
	atomic_store_explicit(&lookups->due_ns, due_ns, memory_order_relaxed);
	pthread_mutex_unlock(&lookups->lock);
	/* A message off the wire is overheard only where it is unlike the last. */
	if (lookups->is_listening)
		screen_forget_last(&host->screen);
}

static void tell_listeners(struct lookups *lookups, uint64_t word, const brant_msg *msg)
{
	struct lookup *lookup;

	TAILQ_FOREACH(lookup, &lookups->list, in_host)
		if (lookup->is_listening)
			lookup->overhear(lookup, word, msg);
}

void lookups_overhear(struct host *host, uint64_t word, const brant_msg *msg)
{
	if (!try_lock(&host->lookups))
		return;
	tell_listeners(&host->lookups, word, msg);
	pthread_mutex_unlock(&host->lookups.lock);
}

void lookups_overhear_run(struct host *host, const void *first, unsigned count)
{
	if (!try_lock(&host->lookups))
		return;
	for (const char *at = first; count; count--) {
		const struct brant_envelope *envelope = (const void *)at;

		tell_listeners(&host->lookups, envelope->cell, &envelope->msg);
		at += envelope_plain_bytes(envelope->msg.size);
	}
	pthread_mutex_unlock(&host->lookups.lock);
}
