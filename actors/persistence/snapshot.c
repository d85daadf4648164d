/* Taking, storing and loading snapshots. */
#include <errno.h>
#include <inttypes.h>

#include "actors/delivery/delivery.h"
#include "actors/life/spawn.h"
#include "actors/persistence/retention.h"

struct snapshot {
	struct job job;
	struct scroll record;
	brant_stored stored;
	brant_persistent_type type; /* A copy, since the job may outlast the actor. */
	char id[];
};

static struct draft_change *saving(const brant_ctx *ctx)
{
	const struct entity *entity = entity_of_caller(ctx);

	return entity && entity->hook == HOOK_SAVE ? entity->change : NULL;
}

int brant_save(brant_ctx *ctx, const void *data, size_t size)
{
	struct draft_change *change = saving(ctx);
	void *room;

	if (!change)
		return -EPERM;
	if (change->rc == 0 &&
	    size > sizeof(struct record) + BRANT_SNAPSHOT_MAX_BYTES - change->records.size)
		change->rc = -EMSGSIZE;
	if (change->rc < 0 || !size)
		return change->rc;
	room = scroll_extend(host_of(ctx), &change->records, size, 1, NEED_CONGESTED);
	if (room)
		memcpy(room, data, size);
	return change->rc = room ? 0 : -ENOBUFS;
}

int brant_snapshot(brant_ctx *ctx)
{
	struct entity *entity = entity_of_caller(ctx);

	if (!entity || (entity->hook != HOOK_DECIDE && entity->hook != HOOK_THEN &&
			entity->hook != HOOK_RECOVERED))
		return -EPERM;
	if (!type_can_save(entity->type))
		return -EINVAL;
	entity->wants_snapshot = true;
	return 0;
}

static int store_snapshot(struct job *job, const struct store *store, brant_error *error)
{
	const struct snapshot *snapshot = (const struct snapshot *)job;
	const brant_stored *stored = &snapshot->stored;

	record_seal((struct record *)snapshot->record.bytes, stored->id, stored->sequence);
	return store->backend->save_snapshot(store->self, stored, error)
		       ?: retention_enforce(store, &snapshot->type, stored, error);
}

void snapshot_free(struct host *host, struct job *job)
{
	struct snapshot *snapshot = (struct snapshot *)job;

	if (!snapshot)
		return;
	scroll_free(host, &snapshot->record);
	pool_free(host_pool(host), snapshot, sizeof(*snapshot) + snapshot->stored.id.size);
}

static void report(struct host *host, brant_bytes id, uint64_t sequence, const char *cause)
{
	char text[ID_TEXT_BYTES];

	log_write(host->system->config.log, BRANT_WARNING, "journal",
		  "the snapshot of %s at event %" PRIu64 " has failed, and its events stay: %s",
		  id_text(id, text), sequence, cause);
}

static void snapshot_done(struct host *host, struct job *job, bool is_discarded)
{
	const brant_stored *stored = &((struct snapshot *)job)->stored;

	if (job->rc < 0 && !is_discarded)
		report(host, stored->id, stored->sequence, job_cause(job));
	snapshot_free(host, job);
}

/* Then the user's part begins, aligned. */
static int save_own(struct host *host, struct entity *entity, struct draft_change *change)
{
	outbox_save(host, entity);
	inbox_save(host, entity);
	scroll_extend(host, &change->records, 0, 8, NEED_PROMISED);
	((struct record *)change->records.bytes)->type =
		change->records.size - sizeof(struct record);
	return change->rc;
}

static int save(struct host *host, struct entity *entity, struct draft_change *change)
{
	struct held_sends none = { .refuses = true };
	const void *token = held_begin(host, &none);
	const brant_persistent_type *type = entity->type;
	const void *state = entity_state(host, entity);
	struct record head = { .kind = RECORD_SNAPSHOT,
			       .version = type->snapshot_version,
			       .time_ns = entity_time_ns(host) };
	int rc;

	entity->hook = HOOK_SAVE;
	entity->change = change;
	rc = brant_save(&host->ctx, &head, sizeof(head)) ?: save_own(host, entity, change);
	if (rc == 0)
		rc = type->save ? type->save(&host->ctx, state)
				: brant_save(&host->ctx, state, type->actor.state_size);
	entity->change = NULL;
	entity->hook = HOOK_NONE;
	held_end(host, token);
	rc = none.has_failed ? -ECANCELED : change->rc ?: MIN(rc, 0);
	if (rc == 0)
		((struct record *)change->records.bytes)->size =
			change->records.size - sizeof(head);
	return rc;
}

static bool is_due(const struct entity *entity)
{
	uint64_t since = entity->sequence - entity->snapshot_sequence;
	uint32_t every = entity->type->snapshot_every;

	return since && (entity->wants_snapshot || (every && since >= every));
}

struct job *snapshot_take(struct host *host, struct entity *entity)
{
	struct draft_change change = { 0 };
	bool was_due = is_due(entity);
	struct snapshot *snapshot;
	int rc;

	entity->wants_snapshot = false;
	if (!was_due)
		return NULL;
	entity->snapshot_sequence = entity->sequence;
	rc = save(host, entity, &change);
	if (rc < 0) {
		report(host, entity->id, entity->sequence, strerror(-rc));
		scroll_free(host, &change.records);
		return NULL;
	}
	snapshot = pool_alloc(host_pool(host), sizeof(*snapshot) + entity->id.size, NEED_PROMISED);
	*snapshot = (struct snapshot){
		.job = { .run = store_snapshot, .done = snapshot_done },
		.record = change.records,
		.stored = { .id = { snapshot->id, entity->id.size },
			    .sequence = entity->sequence,
			    .bytes = { change.records.bytes, change.records.size } },
		.type = *entity->type,
	};
	memcpy(snapshot->id, entity->id.data, entity->id.size);
	return &snapshot->job;
}

bool snapshot_bequeath(struct host *host, struct entity *entity, struct heirloom *heirloom,
		       struct scroll *record)
{
	struct draft_change change = { 0 };
	int rc = save(host, entity, &change);

	*heirloom = (struct heirloom){ entity->epoch, entity->sequence, entity->snapshot_sequence };
	*record = change.records;
	return rc == 0;
}

bool heirloom_is_sound(const struct heirloom *heirloom, size_t size)
{
	const struct record *record = (const void *)(heirloom + 1);

	return size >= sizeof(*heirloom) + sizeof(*record) &&
	       size == sizeof(*heirloom) + record_bytes(record) && record->type <= record->size &&
	       record->type % 8 == 0 && heirloom->snapshot_sequence <= heirloom->sequence;
}

bool snapshot_suits(const brant_persistent_type *type, const struct record *snapshot)
{
	if (snapshot->kind != RECORD_SNAPSHOT || snapshot->version > type->snapshot_version)
		return false;
	return type->load || (type_can_save(type) && snapshot->version == type->snapshot_version &&
			      snapshot->size - snapshot->type == type->actor.state_size);
}

int snapshot_load(struct host *host, struct entity *entity, const struct record *snapshot)
{
	const brant_persistent_type *type = entity->type;
	const uint8_t *data = snapshot->payload + snapshot->type;
	size_t size = snapshot->size - snapshot->type;
	void *state = entity_state(host, entity);
	struct held_sends none = { .refuses = true };
	const void *token;
	int rc;

	if (!type->load) {
		memcpy(state, data, size);
		return 0;
	}
	token = held_begin(host, &none);
	entity->hook = HOOK_APPLY;
	rc = type->load(&host->ctx, state, snapshot->version, data, size);
	entity->hook = HOOK_NONE;
	held_end(host, token);
	if (rc >= 0 && !none.has_failed)
		return 0;
	entity_free_state(host, entity);
	spawn_reset_state(host, entity->slot);
	return none.has_failed ? -ECANCELED : rc;
}

int snapshot_load_own(struct host *host, struct entity *entity, const struct record *snapshot)
{
	const uint8_t *end = snapshot->payload + snapshot->type;
	const struct record *record = (const void *)snapshot->payload;
	int rc = 0;

	for (; rc == 0 && (const uint8_t *)record < end; record = record_after(record)) {
		size_t left = end - (const uint8_t *)record;

		if (left < sizeof(*record) || left < record_bytes(record))
			return -EBADMSG;
		rc = entity_apply_own(host, entity, record);
	}
	return rc;
}
