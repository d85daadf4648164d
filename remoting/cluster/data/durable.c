/*
 * Each key has a history of its own, so that a compaction or a fault touches no other. Its first
 * write claims the history, and merges whatever was stored since it was read: an earlier process
 * may have acknowledged that. A write that fails gives the claim up.
 */
#include "remoting/cluster/data/durable.h"

#include <errno.h>
#include <stdlib.h>

#include "remoting/cluster/data/durable_state.h"

#define ERRANDS_MAX 128    /* So that the entities' own recoveries are not crowded out. */
#define SPARE_BYTES KIB(8) /* Beyond twice the value, before it is written afresh. */
#define RETRY_NS BRANT_MS(250)
#define QUIET_NS BRANT_SECONDS(60)

static void start_timer(struct durable *self, struct timer *timer, uint64_t delay_ns)
{
	if (!timer_is_running(timer))
		timer_start(&self->host->worker.timers, timer,
			    self->host->worker.now_ns + delay_ns);
}

void durable_review(struct durable *self, struct durable_key *key)
{
	if (key->is_busy || (!key->is_unread && key->settled_ticket == key->ticket))
		return;
	key->is_busy = true;
	TAILQ_INSERT_TAIL(&self->ready, key, in_queue);
	start_timer(self, &self->work_timer, 0);
}

struct durable_errand *durable_errand_create(struct durable *self, struct durable_key *key)
{
	struct durable_errand *errand =
		pool_alloc_zeroed(host_pool(self->host), sizeof(*errand), NEED_PROMISED);

	errand->owner = self;
	errand->key = key;
	if (key) {
		errand->history = key->history;
		errand->history.id.data =
			memcpy(errand->id, key->history.id.data, key->history.id.size);
	}
	LIST_INSERT_HEAD(&self->errands, errand, in_owner);
	self->errand_count++;
	return errand;
}

void durable_errand_end(struct host *host, struct job *job, bool is_discarded)
{
	struct durable_errand *errand = (struct durable_errand *)job;
	struct durable *self = errand->owner;

	if (self) {
		LIST_REMOVE(errand, in_owner);
		self->errand_count--;
	}
	if (self && !is_discarded) {
		if (errand->key) {
			errand->key->is_busy = false;
			durable_review(self, errand->key);
		}
		start_timer(self, &self->work_timer, 0);
	}
	scroll_free(host, &errand->records);
	free(errand->reading.bytes);
	pool_free(host_pool(host), errand, sizeof(*errand));
}

void durable_fail(struct durable *self, struct durable_key *key, const char *cause)
{
	uint64_t now_ns = self->host->worker.now_ns;

	self->is_failing = true;
	start_timer(self, &self->retry_timer, RETRY_NS);
	if (now_ns >= self->quiet_until_ns) {
		self->quiet_until_ns = now_ns + QUIET_NS;
		durable_log(self, BRANT_WARNING, "durable keys cannot be %s: %s",
			    self->is_loaded ? "stored" : "read", cause);
	}
	if (key) {
		key->history.epoch = 0;
		key->wants_whole |= self->is_loaded;
		scroll_free(self->host, &key->deltas);
		TAILQ_INSERT_TAIL(&self->resting, key, in_queue);
	}
	if (!self->is_loaded)
		self->hooks->loaded(self->owner, cause);
	else if (key)
		self->hooks->stored(self->owner, key->name, key->ticket, cause);
}

struct durable *durable_beneficiary(struct host *host, struct job *job, bool is_discarded)
{
	struct durable_errand *errand = (struct durable_errand *)job;
	struct durable *self = is_discarded || host->is_fenced ? NULL : errand->owner;

	if (self && job->rc == 0)
		return self;
	if (self)
		durable_fail(self, errand->key,
			     job->rc == -ESTALE
				     ? "another node with this one's name uses the journal"
				     : job_cause(job));
	errand->key = NULL;
	durable_errand_end(host, job, !self);
	return NULL;
}

static void claim_done(struct host *host, struct job *job, bool is_discarded)
{
	struct durable_errand *errand = (struct durable_errand *)job;
	struct durable_key *key = errand->key;

	if (job->rc == 0 && !is_discarded)
		journal_end_recovery(host->system);
	if (!durable_beneficiary(host, job, is_discarded))
		return;
	key->history.epoch = job->history.epoch;
	if (job->history.last == key->history.last) {
		durable_errand_end(host, job, false);
		return;
	}
	key->wants_whole = true;
	errand->history = job->history;
	errand->history.id = (brant_bytes){ errand->id, key->history.id.size };
	durable_begin_read(host, errand);
}

static int run_trim(struct job *job, const struct store *store, brant_error *error)
{
	const brant_history *history = &((struct durable_errand *)job)->history;

	return store->backend->trim(store->self, history->id, history->last, error);
}

static void write_done(struct host *host, struct job *job, bool is_discarded)
{
	struct durable_errand *errand = (struct durable_errand *)job;
	struct durable *self = durable_beneficiary(host, job, is_discarded);
	struct durable_key *key;

	if (!self)
		return;
	key = errand->key;
	key->history.last += job->append.count;
	key->settled_ticket = errand->ticket;
	self->is_failing = false;
	self->hooks->stored(self->owner, key->name, errand->ticket, NULL);
	if (!errand->is_whole || !errand->history.last) {
		durable_errand_end(host, job, false);
		return;
	}
	/* If this fails, the next compaction makes up for it. */
	scroll_free(host, &errand->records);
	*job = (struct job){ .run = run_trim, .done = durable_errand_end };
	journal_submit(host, job);
}

void durable_put_whole(struct durable *self, brant_bytes piece)
{
	pieces_add(self->host, self->saving, piece);
}

static void begin_write(struct durable *self, struct durable_errand *errand)
{
	struct durable_key *key = errand->key;
	uint32_t count;

	errand->is_whole = key->wants_whole;
	if (errand->is_whole) {
		scroll_free(self->host, &key->deltas);
		self->saving = &key->deltas;
		self->hooks->save(self->owner, key->name);
		key->whole_bytes = key->deltas.size;
		key->stored_bytes = 0;
	}
	if (!key->deltas.size) {
		errand->job.rc = -ENOMEM;
		durable_beneficiary(self->host, &errand->job, false);
		return;
	}
	count = durable_draft(self->host, &errand->records, &errand->history,
			      errand->is_whole ? DURABLE_WHOLE : DURABLE_CHANGES,
			      (brant_bytes){ key->deltas.bytes, key->deltas.size });
	scroll_free(self->host, &key->deltas);
	key->stored_bytes += errand->records.size;
	key->wants_whole = false;
	errand->ticket = key->ticket;
	errand->job = (struct job){ .kind = JOB_APPEND,
				    .done = write_done,
				    .append = { errand->history.id,
						key->history.epoch,
						key->history.last + 1,
						count,
						{ errand->records.bytes, errand->records.size } } };
	journal_submit(self->host, &errand->job);
}

static void serve(struct durable *self, struct durable_key *key)
{
	struct durable_errand *errand;

	if (key->fault) {
		key->is_busy = false;
		key->settled_ticket = key->ticket;
		self->hooks->stored(self->owner, key->name, key->ticket, key->fault->text);
		return;
	}
	errand = durable_errand_create(self, key);
	if (key->is_unread) {
		durable_begin_read(self->host, errand);
	} else if (key->history.epoch) {
		begin_write(self, errand);
	} else {
		errand->job = (struct job){ .kind = JOB_CLAIM,
					    .done = claim_done,
					    .history = errand->history };
		journal_submit(self->host, &errand->job);
	}
}

static void work(struct timer *timer)
{
	struct durable *self = CONTAINER_OF(timer, struct durable, work_timer);

	if (!self->is_listed || self->host->is_fenced)
		return;
	if (!self->is_loaded && !self->unread_count) {
		self->is_loaded = true;
		self->is_failing = false;
		self->hooks->loaded(self->owner, NULL);
	}
	while (!TAILQ_EMPTY(&self->ready) && self->errand_count < ERRANDS_MAX) {
		struct durable_key *key = TAILQ_FIRST(&self->ready);

		TAILQ_REMOVE(&self->ready, key, in_queue);
		serve(self, key);
	}
}

static void retry(struct timer *timer)
{
	struct durable *self = CONTAINER_OF(timer, struct durable, retry_timer);

	if (!self->is_listed && !self->host->is_fenced)
		durable_begin_listing(self);
	TAILQ_CONCAT(&self->ready, &self->resting, in_queue);
	start_timer(self, &self->work_timer, 0);
}

struct durable *durable_open(struct host *host, const char *cluster,
			     const struct durable_hooks *hooks, void *owner)
{
	struct durable *self = pool_alloc(host_pool(host), sizeof(*self), NEED_PROMISED);

	*self = (struct durable){ .host = host,
				  .hooks = hooks,
				  .owner = owner,
				  .work_timer.fire = work,
				  .retry_timer.fire = retry };
	durable_keys_open(&self->keys, host, cluster);
	TAILQ_INIT(&self->ready);
	TAILQ_INIT(&self->resting);
	start_timer(self, &self->retry_timer, 0);
	return self;
}

void durable_close(struct durable *self)
{
	struct durable_errand *errand;

	if (!self)
		return;
	LIST_FOREACH(errand, &self->errands, in_owner) {
		errand->owner = NULL;
		/* A late claim would fence the next incarnation. A late write does no harm. */
		if (errand->job.kind != JOB_APPEND)
			atomic_store(&errand->job.is_cancelled, true);
	}
	timer_stop(&self->host->worker.timers, &self->work_timer);
	timer_stop(&self->host->worker.timers, &self->retry_timer);
	durable_keys_close(&self->keys);
	pool_free(host_pool(self->host), self, sizeof(*self));
}

uint64_t durable_write(struct durable *self, brant_bytes name, brant_bytes delta)
{
	struct durable_key *key = durable_keys_enter(&self->keys, name);

	key->wants_whole |= !delta.size || !key->whole_bytes ||
			    key->stored_bytes + key->deltas.size + delta.size >
				    2 * key->whole_bytes + SPARE_BYTES;
	if (key->wants_whole || key->fault)
		scroll_free(self->host, &key->deltas);
	else
		pieces_add(self->host, &key->deltas, delta);
	key->ticket = ++self->tickets;
	durable_review(self, key);
	return key->ticket;
}

uint64_t durable_awaited(struct durable *self, brant_bytes name)
{
	const struct durable_key *key = durable_keys_find(&self->keys, name);

	return key && key->settled_ticket != key->ticket ? key->ticket : 0;
}

const char *durable_fault(struct durable *self, brant_bytes name)
{
	const struct durable_key *key = durable_keys_find(&self->keys, name);

	return key && key->fault ? key->fault->text : NULL;
}

bool durable_is_behind(const struct durable *self)
{
	return self->is_loaded && !self->is_failing &&
	       (self->errand_count || !TAILQ_EMPTY(&self->ready));
}
