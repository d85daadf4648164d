/* A persistent actor's beginning and end, and how a record reaches its state. */
#include "actors/persistence/entity.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "actors/delivery/delivery.h"
#include "actors/diagnosis/faults.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/events.h"
#include "actors/naming/names.h"
#include "actors/supervision/recovery.h"

#define DEFAULT_BACKOFF_MIN_NS BRANT_MS(100)
#define DEFAULT_BACKOFF_MAX_NS BRANT_SECONDS(10)
#define JITTER_DIVISOR 5

struct entity *entity_at(const struct host *host, uint32_t slot)
{
	const struct affairs *affairs = slot == SLOT_NONE ? NULL : cell_affairs(&host->cells, slot);

	return affairs && affairs->is_persistent ? affairs->entity : NULL;
}

struct entity *entity_of_caller(const brant_ctx *ctx)
{
	return entity_at(host_of(ctx), host_caller(host_of(ctx)));
}

struct entity *entity_find(struct host *host, brant_ref actor)
{
	if (host->is_fenced || actor.place != host->ctx.self.place ||
	    !phase_takes_mail(word_phase(&host->cells, actor.cell)))
		return NULL;
	return entity_at(host, slot_of(&host->cells, actor.cell));
}

void *entity_state(struct host *host, const struct entity *entity)
{
	return cell_state(cell_at(&host->cells, entity->slot));
}

void entity_enter(struct host *host, const struct entity *entity)
{
	host_set_running(host, cell_word(&host->cells, entity->slot), &host->no_msg);
}

uint64_t entity_time_ns(const struct host *host)
{
	if (host->worker.clock)
		return host_clock_ns(host);
	return clock_date_ns();
}

static int call_hook(struct host *host, struct entity *entity, enum hook hook,
		     const struct record *record)
{
	struct msg_copy event;
	int rc;

	msg_write(&event.msg, &(struct parcel){ .type = record->type,
						.size = record->size,
						.sender = BRANT_NOBODY,
						.data = record->payload });
	entity->hook = hook;
	if (hook == HOOK_UPGRADE)
		rc = entity->type->upgrade(&host->ctx, record->version, &event.msg);
	else
		rc = entity->type->apply(&host->ctx, entity_state(host, entity), &event.msg);
	entity->hook = HOOK_NONE;
	return MIN(rc, 0);
}

static int apply_upgraded(struct host *host, struct entity *entity, const struct record *old)
{
	struct draft_change change = { 0 };
	const struct record *record;
	int rc;

	entity->change = &change;
	rc = call_hook(host, entity, HOOK_UPGRADE, old) ?: change.rc;
	entity->change = NULL;
	record = (const struct record *)change.records.bytes;
	for (uint32_t i = 0; i < change.count && rc == 0; i++, record = record_after(record))
		rc = call_hook(host, entity, HOOK_APPLY, record);
	scroll_free(host, &change.records);
	return rc;
}

int entity_apply_own(struct host *host, struct entity *entity, const struct record *record)
{
	if (record->kind == RECORD_SEEN)
		return inbox_apply(host, entity, record);
	if (record->kind >= RECORD_OUTGOING && record->kind <= RECORD_STREAM)
		return outbox_apply(host, entity, record);
	return -EPROTONOSUPPORT;
}

int entity_apply(struct host *host, struct entity *entity, const struct record *record)
{
	struct held_sends none = { .refuses = true };
	const void *token = held_begin(host, &none);
	const brant_persistent_type *type = entity->type;
	int rc;

	entity->sequence++;
	if (record->kind != RECORD_EVENT)
		rc = entity_apply_own(host, entity, record);
	else if (record->version > type->event_version)
		rc = -EPROTONOSUPPORT;
	else if (record->version < type->event_version && type->upgrade)
		rc = apply_upgraded(host, entity, record);
	else
		rc = call_hook(host, entity, HOOK_APPLY, record);
	held_end(host, token);
	return none.has_failed ? -ECANCELED : rc;
}

static void fail(struct host *host, struct entity *entity, int rc, const char *what,
		 const char *cause, struct order *order)
{
	char id[ID_TEXT_BYTES];

	order->cause =
		(brant_failure){ host_ref(host, entity->slot), BRANT_FAILURE_ERROR, rc, 0, "" };
	snprintf(order->cause.text, sizeof(order->cause.text), "%s: %s", what, cause);
	fault_actor(host, INCIDENT_FAILURE, order->cause.actor, &order->cause);
	names_log(host, entity->slot, BRANT_ERROR, "%s %s: %s; it %s", id_text(entity->id, id),
		  what, cause,
		  order->directive == BRANT_STOP || !entity_find(host, order->cause.actor)
			  ? "stops"
			  : "starts again after a pause");
	recovery_ensure(host, entity->slot)->must_restart = true;
	/* One that had failed already is its supervisor's, who may want it stopped. */
	if (!phase_takes_mail(cell_phase(&host->cells, entity->slot)) ||
	    (recovery_has_failed(host, entity->slot) && order->directive == BRANT_RESTART))
		return;
	events_life_step(host, entity->slot, BRANT_FAILED);
	recovery_obey(host, entity->slot, order);
}

void entity_restart(struct host *host, struct entity *entity, int rc, const char *what,
		    const char *cause)
{
	const brant_persistent_type *type = entity->type;
	struct recovery *recovery = recovery_ensure(host, entity->slot);
	uint64_t min_ns = type->backoff_min_ns ?: DEFAULT_BACKOFF_MIN_NS;
	uint64_t max_ns = type->backoff_max_ns ?: MAX(min_ns, DEFAULT_BACKOFF_MAX_NS);
	uint64_t delay_ns = brant_backoff_ns(recovery->journal_failures, min_ns, max_ns);

	recovery->journal_failures = MIN(recovery->journal_failures + 1, 64);
	delay_ns = time_after(delay_ns, host_random(host) % (delay_ns / JITTER_DIVISOR + 1));
	fail(host, entity, rc, what, cause,
	     &(struct order){ .directive = BRANT_RESTART, .delay_ns = delay_ns });
}

void entity_abandon(struct host *host, struct entity *entity, brant_reason reason, int rc,
		    const char *what, const char *cause)
{
	mailbox_ensure(host, entity->slot)->end_reason = reason;
	fail(host, entity, rc, what, cause, &(struct order){ .directive = BRANT_STOP });
}

static int refuse_start(brant_ctx *ctx, int rc, const char *why)
{
	brant_fail(ctx, rc, "%s", why);
	return rc;
}

/* @return What is wrong with it, or NULL. */
static const char *type_fault(const brant_persistent_type *type)
{
	if (!type->decide || !type->apply)
		return "its type needs `decide` and `apply`";
	if (type->actor.pre_restart || type->actor.post_restart)
		return "its type has a restart hook; use `free` and `recovered` instead";
	if (type->save && !type->load)
		return "its type has `save` and no `load`, so no snapshot could be used";
	if (type->snapshot_every && !type_can_save(type))
		return "its type has `free`, so its snapshots need `save` and `load`";
	return NULL;
}

int brant_persistent_start_(brant_ctx *ctx, void *state)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	const brant_persistent_type *type = (const void *)cell_at(&host->cells, slot)->type;
	size_t name_size = strlen(type->actor.name);
	brant_bytes own = traits_id(cell_traits(&host->cells, slot));
	struct affairs *affairs;
	char path[BRANT_PATH_MAX];
	struct entity *entity;

	(void)state;
	if (!host->system->journal)
		return refuse_start(ctx, -EINVAL, "it needs a journal");
	if (type_fault(type))
		return refuse_start(ctx, -EINVAL, type_fault(type));
	if (!own.size)
		own = (brant_bytes){ path, names_local_path(host, slot, path) };
	if (own.data == path && strstr(path, "/$"))
		return refuse_start(ctx, -EINVAL,
				    "it needs an id, or a name for itself and each parent");
	if (name_size + 1 + own.size > BRANT_JOURNAL_ID_MAX)
		return refuse_start(ctx, -ENAMETOOLONG,
				    "its id, with its type, is over 1,024 bytes");
	affairs = affairs_ensure(&host->cells, slot, host_pool(host), NEED_ORDINARY);
	entity = affairs ? brant_alloc(ctx, sizeof(*entity) + name_size + 1 + own.size) : NULL;
	if (!entity)
		return -ENOBUFS;
	*entity =
		(struct entity){ type, slot, .id = { entity->id_bytes, name_size + 1 + own.size } };
	memcpy(mempcpy(mempcpy(entity->id_bytes, type->actor.name, name_size), "/", 1), own.data,
	       own.size);
	if (!replay_begin(host, entity))
		return -ENOBUFS;
	affairs->entity = entity;
	affairs->is_persistent = true;
	mailbox_set_paused(host, slot, true);
	return 0;
}

void brant_persistent_receive_(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct entity *entity = entity_of_caller(ctx);

	(void)state;
	command_run(host_of(ctx), entity, entity->type->decide, msg);
}

/* The state may be ahead of the journal, so nothing of it may get out. */
void entity_free_state(struct host *host, struct entity *entity)
{
	struct held_sends none = { .refuses = true };
	const void *token = held_begin(host, &none);

	if (entity->type->free)
		entity->type->free(&host->ctx, entity_state(host, entity));
	held_end(host, token);
}

void brant_persistent_end_(brant_ctx *ctx, void *state)
{
	struct host *host = host_of(ctx);
	struct entity *entity = entity_of_caller(ctx);

	(void)state;
	replay_let_go(entity);
	write_let_go(host, entity);
	entity_free_state(host, entity);
	cell_affairs(&host->cells, entity->slot)->entity = NULL;
	cell_affairs(&host->cells, entity->slot)->is_persistent = false;
}

uint64_t brant_sequence(const brant_ctx *ctx)
{
	const struct entity *entity = entity_of_caller(ctx);

	return entity ? entity->sequence : 0;
}

bool brant_journal_is_shared(const brant_ctx *ctx)
{
	struct journal_status status;

	journal_read_status(brant_system_of(ctx), &status);
	return status.backend && status.backend->is_shared;
}

brant_bytes brant_persistence_id(const brant_ctx *ctx)
{
	const struct entity *entity = entity_of_caller(ctx);

	return entity ? entity->id : (brant_bytes){ 0 };
}
