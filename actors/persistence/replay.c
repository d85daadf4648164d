/* Recovery: a claim, the newest usable snapshot, and then the later records, a page at a time. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "actors/cluster/sharded.h"
#include "actors/delivery/delivery.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/naming/names.h"
#include "actors/supervision/recovery.h"
#include "dataplane/error.h"
#include "dataplane/grow.h"

/* One page is applied in one go, so it bounds how long the worker's other actors wait. */
#define PAGE_RECORDS_MAX 2048
#define PAGE_FULL_BYTES KIB(128)

/** The job goes back and forth, and whoever has it may use the rest. */
struct replay {
	struct job job;
	brant_ref actor;
	struct entity *entity; /* Until that ends. Always the worker's. */
	const brant_persistent_type *type;
	struct log *log;
	bool is_counted;           /* Among the journal's recoveries. */
	uint64_t snapshot_at_most; /* 0 once no other is to be tried. */
	struct record *snapshot;
	struct heirloom *heirloom; /* From the last instance, if the entity has moved. */
	uint64_t reached; /* The snapshot's sequence number, or the last before the page. */
	char *page;
	size_t page_size;
	size_t page_capacity;
	uint32_t page_count;
	int fault; /* What ended the page early. */
	char id[];
};

static bool take_snapshot(void *argument, const brant_stored *stored)
{
	struct replay *replay = argument;
	int rc = record_check(stored);
	char id[ID_TEXT_BYTES];

	replay->snapshot_at_most = MIN(replay->snapshot_at_most, stored->sequence - 1);
	replay->snapshot = rc == 0 ? malloc(stored->bytes.size) : NULL;
	if (replay->snapshot) {
		memcpy(replay->snapshot, stored->bytes.data, stored->bytes.size);
		replay->reached = stored->sequence;
	}
	if (replay->snapshot && snapshot_suits(replay->type, replay->snapshot))
		return false;
	log_write(replay->log, BRANT_WARNING, "journal",
		  "the snapshot of %s at event %" PRIu64 " %s, so it is passed over",
		  id_text(stored->id, id), stored->sequence,
		  rc < 0             ? record_fault(rc)
		  : replay->snapshot ? "has a version or a size that this module cannot load"
				     : "does not fit in memory");
	free(replay->snapshot);
	replay->snapshot = NULL;
	replay->reached = 0;
	return false;
}

static int find_snapshot(struct replay *replay, const struct store *store, brant_error *error)
{
	while (!replay->snapshot && replay->snapshot_at_most) {
		uint64_t at_most = replay->snapshot_at_most;
		int rc = store->backend->load_snapshot(store->self, replay->job.history.id, at_most,
						       take_snapshot, replay, error);

		if (rc == -EBADMSG)
			log_write(replay->log, BRANT_WARNING, "journal",
				  "a snapshot is passed over: %s", error->text);
		else if (rc < 0)
			return rc;
		if (replay->snapshot_at_most == at_most)
			replay->snapshot_at_most = 0;
	}
	return 0;
}

static bool take_record(void *argument, const brant_stored *stored)
{
	struct replay *replay = argument;
	size_t end = replay->page_size + align_up(stored->bytes.size, 8);

	replay->fault = stored->sequence == replay->reached + replay->page_count + 1
				? record_check(stored)
				: -ENOENT;
	if (replay->fault == 0)
		replay->fault =
			grow_block(&replay->page, &replay->page_capacity, replay->page_size, end);
	if (replay->fault < 0)
		return false;
	memcpy(replay->page + replay->page_size, stored->bytes.data, stored->bytes.size);
	replay->page_size = end;
	replay->page_count++;
	return end < PAGE_FULL_BYTES;
}

static bool take_trimmed(void *argument, const brant_history *history)
{
	*(uint64_t *)argument = history->trimmed;
	return false;
}

/* A snapshot of the last writer may have landed since the claim, and let events be deleted. */
static int explain_gap(const struct replay *replay, const struct store *store, uint64_t sequence,
		       brant_error *error)
{
	uint64_t trimmed = 0;
	int rc = store->backend->list(store->self, replay->job.history.id, 1, take_trimmed,
				      &trimmed, error);

	if (rc < 0)
		return rc;
	if (trimmed >= sequence)
		return error_set(error, -EAGAIN, "a newer snapshot has replaced event %" PRIu64,
				 sequence);
	return error_set(error, -EBADMSG, "event %" PRIu64 " is missing", sequence);
}

static int read_page(struct job *job, const struct store *store, brant_error *error)
{
	struct replay *replay = (struct replay *)job;
	int rc = find_snapshot(replay, store, error);
	uint64_t next;

	replay->page_size = replay->page_count = 0;
	replay->fault = 0;
	if (rc < 0 || replay->reached == job->history.last)
		return rc;
	if (replay->reached < job->history.trimmed)
		return error_set(error, -EBADMSG,
				 "its events up to %" PRIu64
				 " have been deleted, and no usable snapshot covers them",
				 job->history.trimmed);
	rc = store->backend->replay(store->self, job->history.id, replay->reached + 1,
				    job->history.last, PAGE_RECORDS_MAX, take_record, replay,
				    error);
	next = replay->reached + replay->page_count + 1;
	if (rc < 0 || (replay->page_count && !replay->fault))
		return rc;
	if (replay->fault == -ENOMEM)
		return error_set(error, -ENOMEM, "event %" PRIu64 " does not fit in memory", next);
	if (!replay->fault || replay->fault == -ENOENT)
		return explain_gap(replay, store, next, error);
	return error_set(error, -EBADMSG, "event %" PRIu64 " %s", next,
			 record_fault(replay->fault));
}

static void replay_free(struct host *host, struct replay *replay)
{
	if (replay->is_counted)
		journal_end_recovery(host->system);
	free(replay->snapshot);
	free(replay->heirloom);
	free(replay->page);
	pool_free(host_pool(host), replay, sizeof(*replay) + replay->job.history.id.size);
}

static int apply_page(struct host *host, struct entity *entity, struct replay *replay,
		      brant_error *error)
{
	const struct record *record = (const struct record *)replay->page;

	replay->snapshot_at_most = 0;
	entity->sequence = replay->reached;
	for (uint32_t i = 0; i < replay->page_count; i++, record = record_after(record)) {
		int rc;

		/* So what the last event decoded is freed, as a handler's is. */
		host->batch_has_decoded = false;
		rc = entity_apply(host, entity, record);
		if (rc == -EPROTONOSUPPORT)
			return error_set(error, rc,
					 "event %" PRIu64
					 " is from a newer Brant, or has version %u, "
					 "which is newer than this module's",
					 entity->sequence, record->version);
		if (rc < 0)
			return error_set(error, rc,
					 "it cannot apply event %" PRIu64 ", of type %#x: %s",
					 entity->sequence, record->type, strerror(-rc));
	}
	replay->reached = entity->sequence;
	return 0;
}

/* As the actor. */
static int absorb(struct host *host, struct entity *entity, struct replay *replay,
		  brant_error *error)
{
	struct record *snapshot = replay->snapshot;
	int rc = snapshot ? snapshot_load(host, entity, snapshot) : 0;
	int own_rc = snapshot && rc == 0 ? snapshot_load_own(host, entity, snapshot) : 0;

	if (snapshot && rc == 0)
		entity->snapshot_sequence = replay->reached;
	replay->snapshot = NULL;
	free(snapshot);
	if (own_rc < 0)
		return error_set(error, own_rc, "it cannot load the deliveries in its snapshot: %s",
				 strerror(-own_rc));
	if (rc == 0)
		return apply_page(host, entity, replay, error);
	if (rc == -ENOBUFS || rc == -ENOMEM || rc == -ECANCELED)
		return error_set(error, rc, "it cannot load the snapshot at event %" PRIu64 ": %s",
				 replay->reached, strerror(-rc));
	names_log(host, entity->slot, BRANT_WARNING,
		  "it cannot load the snapshot at event %" PRIu64 ", so that is passed over: %s",
		  replay->reached, strerror(-rc));
	replay->reached = 0;
	return 0;
}

/* It holds only if nobody has claimed the history since, and so none has written to it. */
static int inherit(struct host *host, struct entity *entity, struct replay *replay,
		   brant_error *error)
{
	struct heirloom *heirloom = replay->heirloom;
	const struct record *record = (const void *)(heirloom + 1);
	struct heirloom head = *heirloom;
	int rc;

	if (head.epoch + 1 != entity->epoch || head.sequence != replay->job.history.last ||
	    !snapshot_suits(entity->type, record))
		return 0;
	replay->heirloom = NULL;
	replay->snapshot = memmove(heirloom, record, record_bytes(record));
	replay->reached = head.sequence;
	entity_enter(host, entity);
	rc = absorb(host, entity, replay, error);
	host_end_batch(host, 0);
	if (replay->reached)
		entity->snapshot_sequence = head.snapshot_sequence;
	return rc;
}

static void finish(struct host *host, struct entity *entity)
{
	bool had_failed = recovery_has_failed(host, entity->slot);

	mailbox_set_paused(host, entity->slot, false);
	entity_enter(host, entity);
	courier_resume(host, entity);
	entity->hook = HOOK_RECOVERED;
	if (entity->type->recovered)
		entity->type->recovered(&host->ctx, entity_state(host, entity));
	entity->hook = HOOK_NONE;
	/* By default that stops it. A restart would only fail again, without a pause. */
	if (!had_failed && recovery_has_failed(host, entity->slot))
		recovery_ensure(host, entity->slot)->cause.kind = BRANT_FAILURE_START;
	if (entity->wants_snapshot)
		write_add(host, entity, &(struct draft_change){ 0 });
	host_end_batch(host, 0);
}

/* What is stored wrongly stays so, but a store that has failed may come back. */
static void give_up(struct host *host, struct entity *entity, int rc, bool is_final,
		    const char *cause)
{
	if (is_final) {
		entity_abandon(host, entity, BRANT_REASON_RECOVERY_FAILED, rc, "cannot recover",
			       cause);
		return;
	}
	if (rc != -EAGAIN)
		mailbox_fail_asks(host, entity->slot, BRANT_REASON_JOURNAL_UNAVAILABLE);
	entity_restart(host, entity, rc, "cannot recover", cause);
}

/* @return Whether there is more to read. */
static bool advance(struct host *host, struct entity *entity, struct replay *replay)
{
	struct job *job = &replay->job;
	brant_error error;
	int rc = job->rc;

	if (rc == 0 && job->kind == JOB_CLAIM) {
		entity->epoch = job->history.epoch;
		replay->snapshot_at_most = job->history.last;
		job->kind = JOB_TASK;
		rc = replay->heirloom ? inherit(host, entity, replay, &error) : 0;
	} else if (rc == 0) {
		entity_enter(host, entity);
		rc = absorb(host, entity, replay, &error);
		host_end_batch(host, 0);
	}
	if (rc == 0 && replay->reached < job->history.last)
		return true;
	entity->replay = NULL;
	replay->entity = NULL;
	if (rc == 0)
		finish(host, entity);
	else if (job->rc < 0)
		give_up(host, entity, rc, rc == -EBADMSG, job_cause(job));
	else
		give_up(host, entity, rc, rc != -ENOBUFS && rc != -ENOMEM, error.text);
	return false;
}

static void replay_done(struct host *host, struct job *job, bool is_discarded)
{
	struct replay *replay = (struct replay *)job;
	struct entity *entity =
		is_discarded || !replay->entity ? NULL : entity_find(host, replay->actor);

	replay->is_counted |= job->kind == JOB_CLAIM && job->rc == 0;
	if (entity && advance(host, entity, replay)) {
		journal_submit(host, job);
		return;
	}
	if (replay->entity && !is_discarded)
		replay->entity->replay = NULL;
	replay_free(host, replay);
}

bool replay_begin(struct host *host, struct entity *entity)
{
	struct replay *replay =
		pool_alloc(host_pool(host), sizeof(*replay) + entity->id.size, NEED_ORDINARY);
	const struct traits *traits = cell_traits(&host->cells, entity->slot);

	if (!replay)
		return false;
	*replay = (struct replay){
		.job = { .kind = JOB_CLAIM, .run = read_page, .done = replay_done },
		.actor = host_ref(host, entity->slot),
		.entity = entity,
		.type = entity->type,
		.log = host->system->config.log
	};
	replay->job.history.id =
		(brant_bytes){ memcpy(replay->id, entity->id.data, entity->id.size),
			       entity->id.size };
	if (traits && traits->resident)
		replay->heirloom = host->system->sharded->inherit(traits->resident);
	entity->replay = &replay->job;
	journal_submit(host, &replay->job);
	return true;
}

void replay_let_go(struct entity *entity)
{
	struct replay *replay = (struct replay *)entity->replay;

	if (!replay)
		return;
	replay->entity = NULL;
	atomic_store(&replay->job.is_cancelled, true);
}
