/* Keeping the journal's copy of each roll up to date: a claim, a read, and then writes. */
#include <errno.h>
#include <inttypes.h>

#include "actors/cluster/members.h"
#include "dataplane/table.h"
#include "remoting/cluster/roll.h"
#include "remoting/cluster/roll_format.h"

#define ERRANDS_MAX 64 /* So that the entities' own recoveries are not crowded out. */
#define SPARE_LINES 64 /* Beyond twice the entries, before a roll is written afresh. */
#define RETRY_NS BRANT_SECONDS(1)
#define QUIET_NS BRANT_SECONDS(60)

#define roll_log(self, level, ...) \
	log_write((self)->region->host->system->config.log, level, "sharding", __VA_ARGS__)

struct errand {
	struct job job;
	struct remembered *owner; /* Until that has no use for it. Always the worker's. */
	struct roll *roll;        /* NULL for a survey. */
	const struct kind *kind;
	size_t bytes;
	brant_history history;
	struct roll_draft draft;
	bool is_whole;
	struct roll_reading reading;
	char id[ROLL_ID_BYTES];
	bool is_reshaped;
	bool has_records[]; /* Of a survey, by shard. */
};

static struct errand *errand_create(struct remembered *self, struct roll *roll)
{
	const struct kind *kind = self->region->kind;
	size_t bytes = sizeof(struct errand) + (roll ? 0 : kind->type.shards);
	struct errand *errand =
		pool_alloc_zeroed(host_pool(self->region->host), bytes, NEED_PROMISED);

	errand->owner = self;
	errand->roll = roll;
	errand->kind = kind;
	errand->bytes = bytes;
	if (roll)
		errand->history.id = roll_id(kind, roll_shard(self, roll), errand->id);
	self->errand_count++;
	return *(roll ? &roll->errand : &self->survey) = errand;
}

static void errand_disown(struct errand *errand)
{
	struct remembered *self = errand ? errand->owner : NULL;

	if (!self)
		return;
	*(errand->roll ? &errand->roll->errand : &self->survey) = NULL;
	self->errand_count--;
	errand->owner = NULL;
	/* A late claim would fence the next owner. A late write does no harm. */
	if (errand->job.kind != JOB_APPEND)
		atomic_store(&errand->job.is_cancelled, true);
}

static void note_failure(struct remembered *self, const struct errand *errand)
{
	uint64_t now_ns = self->region->host->worker.now_ns;
	struct roll *roll = errand->roll;

	self->is_failing = true;
	if (roll) {
		roll->state = ROLL_UNREAD;
		roll->retry_ns = now_ns + RETRY_NS;
	}
	if (now_ns < self->quiet_until_ns || errand->job.rc == -ESTALE)
		return;
	self->quiet_until_ns = now_ns + QUIET_NS;
	roll_log(self, BRANT_WARNING,
		 "the record of remembered %s entities is out of date until this is mended: %s%s%s",
		 errand->kind->name, errand->id, roll ? ": " : "", job_cause(&errand->job));
}

static void errand_end(struct host *host, struct job *job, bool is_discarded)
{
	struct errand *errand = (struct errand *)job;
	struct remembered *self = errand->owner;

	errand_disown(errand);
	if (self && !is_discarded) {
		self->is_failing = false;
		if (job->rc < 0)
			note_failure(self, errand);
		if (errand->roll)
			roll_store_review(self, errand->roll);
		rolls_rouse(self);
	}
	scroll_free(host, &errand->draft.records);
	roll_reading_free(&errand->reading);
	pool_free(host_pool(host), errand, errand->bytes);
}

/* @return Its owner, if it has succeeded and that still has a use for it. */
static struct remembered *beneficiary(const struct host *host, const struct job *job,
				      bool is_discarded)
{
	return is_discarded || host->is_fenced || job->rc < 0 ? NULL
							      : ((const struct errand *)job)->owner;
}

static void file_all(struct remembered *self, struct roll_entries *from, struct roll_entries *to)
{
	struct roll_entry *entry, *next;

	TAILQ_FOREACH_SAFE(entry, from, in_list, next)
		roll_entry_file(self, entry, to);
}

static int run_survey(struct job *job, const struct store *store, brant_error *error)
{
	struct errand *errand = (struct errand *)job;

	return rolls_survey(store, errand->kind, errand->has_records, &errand->is_reshaped, error);
}

static void take_survey(struct remembered *self, const struct errand *errand)
{
	for (uint32_t i = 0; i < errand->kind->type.shards; i++) {
		struct roll *roll = &self->rolls[i];

		if (roll->state != ROLL_IN_SURVEY)
			continue;
		roll->state = errand->has_records[i] ? ROLL_UNREAD : ROLL_BLANK;
		roll_store_review(self, roll);
	}
	if (errand->is_reshaped && !self->has_told_of_reshaping)
		roll_log(self, BRANT_WARNING,
			 "%s now has %u shards, so entities that were remembered under another "
			 "number come back only with a message",
			 errand->kind->name, errand->kind->type.shards);
	self->has_told_of_reshaping |= errand->is_reshaped;
}

static void survey_done(struct host *host, struct job *job, bool is_discarded)
{
	struct remembered *self = beneficiary(host, job, is_discarded);

	if (self)
		take_survey(self, (struct errand *)job);
	errand_end(host, job, is_discarded);
}

/* One listing spares every empty shard a claim and a read. */
static void begin_survey(struct remembered *self)
{
	struct errand *errand = errand_create(self, NULL);

	self->wants_survey = false;
	for (uint32_t i = 0; i < errand->kind->type.shards; i++)
		if (self->rolls[i].state == ROLL_UNSEEN)
			self->rolls[i].state = ROLL_IN_SURVEY;
	errand->job = (struct job){ .run = run_survey, .done = survey_done };
	journal_submit(self->region->host, &errand->job);
}

static int run_trim(struct job *job, const struct store *store, brant_error *error)
{
	const brant_history *history = &((struct errand *)job)->history;

	return store->backend->trim(store->self, history->id, history->last, error);
}

static int run_read(struct job *job, const struct store *store, brant_error *error)
{
	struct errand *errand = (struct errand *)job;
	struct roll_reading *reading = &errand->reading;
	int rc = roll_read(store, &errand->history, reading, error);

	if (rc < 0 || reading->id_count || reading->damaged)
		return rc;
	/* The next survey then finds it blank. */
	reading->line_count = 0;
	return run_trim(job, store, error);
}

/* @return false if it belongs to another shard. */
static bool take_stored_id(struct remembered *self, struct roll *roll, const char *id)
{
	size_t size = strlen(id);
	struct roll_entry *entry = roll_find(self, id, size);

	if (kind_shard_of(self->region->kind, id, size) != roll_shard(self, roll))
		return false;
	if (!entry) {
		entry = roll_enter(self, roll, id, size);
		roll_entry_queue(entry, &self->waking);
	}
	entry->may_be_stored = true;
	return true;
}

/* Where memory and the journal differ, memory is the newer. */
static void take_reading(struct remembered *self, const struct errand *errand)
{
	const struct roll_reading *reading = &errand->reading;
	struct roll *roll = errand->roll;
	struct roll_entry *entry, *next;
	size_t strays = 0;

	file_all(self, &roll->writing, &roll->changed);
	TAILQ_FOREACH_SAFE(entry, &roll->settled, in_list, next)
		roll_entry_file(self, entry, &roll->changed);
	TAILQ_FOREACH(entry, &roll->changed, in_list)
		entry->may_be_stored = false;
	for (size_t i = 0; i < reading->id_count; i++)
		strays += !take_stored_id(self, roll, reading->ids[i]);
	TAILQ_FOREACH_SAFE(entry, &roll->changed, in_list, next)
		if (entry->may_be_stored != entry->is_forgotten)
			roll_entry_file(self, entry, &roll->settled);
	roll->state = ROLL_CLAIMED;
	roll->is_known = true;
	roll->epoch = errand->history.epoch;
	roll->last = errand->history.last;
	roll->stored_lines = reading->line_count;
	if (reading->damaged)
		roll_log(self, BRANT_ERROR,
			 "record %" PRIu64 " of %s is damaged or missing, so the entities that it "
			 "started come back only with a message",
			 reading->damaged, errand->id);
	if (strays)
		roll_log(self, BRANT_WARNING,
			 "`shard_of` has changed for %zu entities of %s, which come back only with "
			 "a message",
			 strays, errand->id);
}

static void read_done(struct host *host, struct job *job, bool is_discarded)
{
	struct remembered *self = beneficiary(host, job, is_discarded);

	if (self)
		take_reading(self, (struct errand *)job);
	errand_end(host, job, is_discarded);
}

static void claim_done(struct host *host, struct job *job, bool is_discarded)
{
	struct errand *errand = (struct errand *)job;

	if (job->rc == 0 && !is_discarded)
		journal_end_recovery(host->system);
	errand->history = job->history;
	if (!beneficiary(host, job, is_discarded) || job->history.last == job->history.trimmed) {
		read_done(host, job, is_discarded);
		return;
	}
	*job = (struct job){ .run = run_read, .done = read_done };
	journal_submit(host, job);
}

static void begin_claim(struct remembered *self, struct roll *roll)
{
	struct errand *errand = errand_create(self, roll);

	roll->state = ROLL_UNREAD;
	errand->job =
		(struct job){ .kind = JOB_CLAIM, .done = claim_done, .history = errand->history };
	journal_submit(self->region->host, &errand->job);
}

static void write_done(struct host *host, struct job *job, bool is_discarded)
{
	struct remembered *self = beneficiary(host, job, is_discarded);
	struct errand *errand = (struct errand *)job;

	if (self) {
		file_all(self, &errand->roll->writing, &errand->roll->settled);
		errand->roll->last += errand->draft.count;
	}
	if (!self || !errand->is_whole) {
		errand_end(host, job, is_discarded);
		return;
	}
	*job = (struct job){ .run = run_trim, .done = errand_end };
	journal_submit(host, job);
}

static void draft_entries(struct remembered *self, struct errand *errand)
{
	struct host *host = self->region->host;
	struct roll *roll = errand->roll;
	struct roll_entry *entry;

	errand->is_whole = roll->stored_lines > 2 * roll->entry_count + SPARE_LINES;
	file_all(self, &roll->changed, &roll->writing);
	if (errand->is_whole) {
		file_all(self, &roll->settled, &roll->writing);
		roll->stored_lines = 0;
	}
	roll_draft_begin(host, &errand->draft, errand->is_whole ? ROLL_WHOLE : ROLL_CHANGES);
	TAILQ_FOREACH(entry, &roll->writing, in_list) {
		entry->may_be_stored = true;
		if (entry->is_forgotten && errand->is_whole)
			continue;
		roll_draft_add(host, &errand->draft,
			       entry->is_forgotten ? SIGN_STOPPED : SIGN_STARTED, entry->id,
			       entry->id_size);
		roll->stored_lines++;
	}
}

static void begin_write(struct remembered *self, struct roll *roll)
{
	struct errand *errand = errand_create(self, roll);
	struct roll_draft *draft = &errand->draft;

	draft_entries(self, errand);
	roll_draft_seal(draft, errand->history.id, roll->last + 1);
	errand->history.last = roll->last;
	errand->job = (struct job){ .kind = JOB_APPEND,
				    .done = write_done,
				    .append = { errand->history.id,
						roll->epoch,
						roll->last + 1,
						draft->count,
						{ draft->records.bytes, draft->records.size } } };
	journal_submit(self->region->host, &errand->job);
}

static bool has_business(const struct roll *roll)
{
	return roll->state == ROLL_UNREAD || !TAILQ_EMPTY(&roll->changed);
}

void roll_store_review(struct remembered *self, struct roll *roll)
{
	if (self->keeping != KEEPING_STORED || roll->is_queued || roll->errand ||
	    self->region->host->worker.now_ns < roll->retry_ns)
		return;
	roll->is_queued = has_business(roll);
	self->wants_survey |= roll->state == ROLL_UNSEEN;
	if (roll->is_queued)
		TAILQ_INSERT_TAIL(&self->queue, roll, in_queue);
	if (roll->is_queued || self->wants_survey)
		rolls_rouse(self);
}

static void dequeue(struct remembered *self, struct roll *roll)
{
	if (roll->is_queued)
		TAILQ_REMOVE(&self->queue, roll, in_queue);
	roll->is_queued = false;
}

void roll_store_leave(struct remembered *self, struct roll *roll)
{
	errand_disown(roll->errand);
	dequeue(self, roll);
	file_all(self, &roll->writing, &roll->changed);
	roll->state = ROLL_UNSEEN;
}

void roll_store_tick(struct remembered *self)
{
	if (self->keeping != KEEPING_STORED)
		return;
	if (self->wants_survey && !self->survey)
		begin_survey(self);
	while (!TAILQ_EMPTY(&self->queue) && self->errand_count < ERRANDS_MAX) {
		struct roll *roll = TAILQ_FIRST(&self->queue);

		dequeue(self, roll);
		if (has_business(roll))
			(roll->state == ROLL_CLAIMED ? begin_write : begin_claim)(self, roll);
	}
}

static enum keeping find_keeping(const struct region *region)
{
	brant_system *system = region->host->system;
	const struct store *store = journal_store(system);
	bool entered = rcu_enter();
	bool is_alone = members_view(system)->count <= 1;

	rcu_leave(entered);
	if (region->kind->is_singleton)
		return KEEPING_NEEDLESS;
	if (!store)
		return KEEPING_NO_JOURNAL;
	return store->backend->is_shared || is_alone ? KEEPING_STORED : KEEPING_LOCAL_JOURNAL;
}

void roll_store_sweep(struct remembered *self)
{
	const struct kind *kind = self->region->kind;
	enum keeping before = self->keeping;

	self->keeping = find_keeping(self->region);
	if (self->keeping != before &&
	    (self->keeping == KEEPING_NO_JOURNAL || self->keeping == KEEPING_LOCAL_JOURNAL))
		roll_log(
			self, BRANT_WARNING,
			"remembered %s entities come back after a move, but not after a crash or a "
			"restart, since %s; give every node one --journal postgresql:// URL",
			kind->name,
			self->keeping == KEEPING_NO_JOURNAL
				? "this node has no journal"
				: "no other member could read this node's journal");
	for (struct roll *roll = self->rolls; roll < self->rolls + kind->type.shards; roll++) {
		if (roll->state == ROLL_AWAY)
			continue;
		if (self->keeping != before || (roll->state == ROLL_IN_SURVEY && !self->survey))
			roll_store_leave(self, roll);
		roll_store_review(self, roll);
	}
}

bool roll_store_is_behind(const struct remembered *self)
{
	return self->keeping == KEEPING_STORED && !self->is_failing &&
	       (self->errand_count || !TAILQ_EMPTY(&self->queue));
}

void roll_store_close(struct remembered *self)
{
	errand_disown(self->survey);
}
