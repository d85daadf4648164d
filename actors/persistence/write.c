/* One atomic write: the events of one command or of several, and the sends that wait for them. */
#include <errno.h>

#include "actors/life/lifecycle.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/post.h"
#include "actors/messaging/signal.h"
#include "actors/persistence/entity.h"
#include "actors/supervision/recovery.h"

#define WRITE_COMMANDS_MAX 1024
#define WRITE_FULL_BYTES KIB(256)

struct write {
	struct job job;
	brant_ref actor;
	struct entity *entity; /* Until that ends. */
	struct scroll records;
	struct held_sends sends;
	struct job *snapshot;
	unsigned commands;
	unsigned commands_at_look;
	bool is_submitted;
	unsigned holders; /* The journal, and a look that is due. */
	char id[];
};

static void write_release(struct host *host, struct write *write)
{
	if (--write->holders)
		return;
	held_discard(host, &write->sends);
	snapshot_free(host, write->snapshot);
	scroll_free(host, &write->records);
	pool_free(host_pool(host), write, sizeof(*write) + write->job.append.id.size);
}

static struct entity *writer_of(struct host *host, const struct write *write)
{
	return host->is_fenced ? NULL : write->entity;
}

static brant_reason why_dropped(const struct host *host, const struct write *write)
{
	if (write->job.rc == -ESTALE)
		return BRANT_REASON_SUPERSEDED;
	if (write->job.rc == -ENOTCONN)
		return BRANT_REASON_JOURNAL_UNAVAILABLE;
	if (write->job.rc < 0)
		return BRANT_REASON_WRITE_FAILED;
	return host->is_fenced || write->actor.place != host->ctx.self.place ? BRANT_REASON_SHUTDOWN
									     : BRANT_REASON_NONE;
}

static void go_on(struct host *host, struct entity *entity, const struct job *job)
{
	struct recovery *recovery = cell_at(&host->cells, entity->slot)->side->recovery;

	if (job->rc == -ESTALE) {
		entity_abandon(host, entity, BRANT_REASON_SUPERSEDED, job->rc, "cannot write",
			       job_cause(job));
	} else if (job->rc < 0) {
		entity_restart(host, entity, job->rc, "cannot write", job_cause(job));
	} else {
		if (recovery && job->append.count)
			recovery->journal_failures = 0;
		mailbox_set_paused(host, entity->slot, false);
	}
}

static void write_done(struct host *host, struct job *job, bool is_discarded)
{
	struct write *write = (struct write *)job;
	struct entity *entity = is_discarded ? NULL : writer_of(host, write);

	if (!is_discarded)
		held_drop(host, &write->sends, why_dropped(host, write));
	if (!is_discarded && job->rc == 0 && write->snapshot) {
		journal_submit(host, write->snapshot);
		write->snapshot = NULL;
	}
	if (write->entity && !is_discarded) {
		write->entity->write = NULL;
		if (cell_phase(&host->cells, write->entity->slot) == PHASE_STOPPING)
			chore_add(host, write->entity->slot);
	}
	write->entity = NULL;
	if (entity)
		go_on(host, entity, job);
	write_release(host, write);
}

static void finish_at_once(struct host *host, void *write, bool is_discarded)
{
	write_done(host, write, is_discarded);
}

static void submit(struct host *host, struct write *write)
{
	write->is_submitted = true;
	write->holders++;
	write->job.append.records = (brant_bytes){ write->records.bytes, write->records.size };
	/* With no event it is only a snapshot's. */
	if (write->job.append.count)
		journal_submit(host, &write->job);
	else
		signal_call(host, host->index, finish_at_once, write);
}

/* As the actor. */
static void close_write(struct host *host, struct entity *entity)
{
	const struct recovery *recovery = cell_at(&host->cells, entity->slot)->side->recovery;

	if (!recovery || !recovery->must_restart)
		entity->write->snapshot = snapshot_take(host, entity);
	mailbox_set_paused(host, entity->slot, true);
	submit(host, entity->write);
}

/* The next mail may never reach `decide`, so a command cannot know that it is the last. */
static void look(struct host *host, void *argument, bool is_discarded)
{
	struct write *write = argument;
	struct entity *entity = is_discarded ? NULL : writer_of(host, write);

	if (is_discarded || write->is_submitted) {
		write_release(host, write);
	} else if (!entity) {
		submit(host, write);
		write_release(host, write);
	} else if (write->commands != write->commands_at_look &&
		   mailbox_is_ready(host, entity->slot)) {
		write->commands_at_look = write->commands;
		/* The next look may well come before the mailbox's own turn. */
		mailbox_serve_one(host, entity->slot);
		signal_call(host, host->index, look, write);
	} else {
		entity_enter(host, entity);
		close_write(host, entity);
		host_end_batch(host, 0);
		write_release(host, write);
	}
}

static struct write *open_write(struct host *host, struct entity *entity, uint64_t first)
{
	struct write *write =
		pool_alloc(host_pool(host), sizeof(*write) + entity->id.size, NEED_PROMISED);

	*write = (struct write){ .job = { .kind = JOB_APPEND, .done = write_done },
				 .actor = host_ref(host, entity->slot),
				 .entity = entity,
				 .holders = 1 };
	write->job.append.id = (brant_bytes){ memcpy(write->id, entity->id.data, entity->id.size),
					      entity->id.size };
	write->job.append.epoch = entity->epoch;
	write->job.append.first = first;
	signal_call(host, host->index, look, write);
	return write;
}

void write_add(struct host *host, struct entity *entity, struct draft_change *change)
{
	struct write *write =
		entity->write ?: open_write(host, entity, entity->sequence + 1 - change->count);

	entity->write = write;
	if (!write->records.bytes) {
		write->records = change->records;
	} else if (change->count) {
		/* The change has paid for this. */
		memcpy(scroll_extend(host, &write->records, change->records.size, 8, NEED_PROMISED),
		       change->records.bytes, change->records.size);
		scroll_free(host, &change->records);
	}
	write->job.append.count += change->count;
	held_join(&write->sends, &change->sends);
	if (++write->commands == WRITE_COMMANDS_MAX || write->records.size >= WRITE_FULL_BYTES)
		close_write(host, entity);
}

int write_post_behind(struct host *host, uint32_t slot, const struct parcel *parcel)
{
	const struct entity *entity = entity_at(host, slot);
	const void *token;
	int rc;

	if (!entity || !entity->write || host->held)
		return post_new(host, parcel);
	token = held_begin(host, &entity->write->sends);
	rc = post_new(host, parcel);
	held_end(host, token);
	return rc;
}

bool write_delays_stop(const struct host *host, uint32_t slot)
{
	const struct entity *entity = entity_at(host, slot);

	return entity && entity->write && !host->is_fenced;
}

void write_let_go(struct host *host, struct entity *entity)
{
	struct write *write = entity->write;

	if (!write)
		return;
	write->entity = NULL;
	if (!write->is_submitted)
		submit(host, write);
}
