/* From a command to its events. */
#include <errno.h>

#include "actors/delivery/delivery.h"
#include "actors/messaging/dead_letter.h"
#include "actors/supervision/recovery.h"
#include "dataplane/error.h"

static int spoil(struct draft_change *change, int rc)
{
	change->rc = change->rc ?: rc;
	return rc;
}

struct record *change_add(struct host *host, struct entity *entity, struct record head)
{
	struct draft_change *change = entity->change;
	struct record *record;

	if (change->records.size + record_bytes(&head) >
	    (entity->hook == HOOK_SAVE ? BRANT_SNAPSHOT_MAX_BYTES
				       : BRANT_COMMAND_EVENTS_MAX_BYTES)) {
		spoil(change, -EMSGSIZE);
		return NULL;
	}
	record = scroll_extend(host, &change->records, record_bytes(&head), 8, NEED_ORDINARY);
	if (!record) {
		spoil(change, -ENOBUFS);
		return NULL;
	}
	*record = head;
	record->time_ns = entity_time_ns(host);
	change->count++;
	return record;
}

static bool is_repeat(const char *const *tags, unsigned index)
{
	for (unsigned i = 0; i < index; i++)
		if (strcmp(tags[i], tags[index]) == 0)
			return true;
	return false;
}

/* Write the tags, if @p to is not NULL. @return Their size, or -EINVAL. */
static int pack_tags(const char *const *tags, uint8_t *to)
{
	int size = 0;

	for (unsigned i = 0; tags && tags[i]; i++) {
		size_t length = strnlen(tags[i], BRANT_TAG_MAX + 1);

		if (i == BRANT_TAGS_MAX || !length || length > BRANT_TAG_MAX)
			return -EINVAL;
		if (is_repeat(tags, i))
			continue;
		if (to)
			memcpy(to + size, tags[i], length + 1);
		size += (int)length + 1;
	}
	return size;
}

static bool may_persist(const struct entity *entity)
{
	return entity && (entity->hook == HOOK_DECIDE || entity->hook == HOOK_UPGRADE);
}

int brant_persist_sized(brant_ctx *ctx, const brant_event *given, size_t event_size)
{
	struct entity *entity = entity_of_caller(ctx);
	struct record *record;
	brant_event event;
	int rc;

	if (!may_persist(entity))
		return -EPERM;
	if (options_read(&event, sizeof(event), given, event_size) < 0)
		return spoil(entity->change, -ENOTSUP);
	rc = pack_tags(event.tags, NULL);
	if (rc < 0 || !event.type || (event.size && !event.data) ||
	    (event.tail_size && !event.tail))
		return spoil(entity->change, -EINVAL);
	if (event.size > BRANT_COMMAND_EVENTS_MAX_BYTES ||
	    event.tail_size > BRANT_COMMAND_EVENTS_MAX_BYTES)
		return spoil(entity->change, -EMSGSIZE);
	record = change_add(host_of(ctx), entity,
			    (struct record){ .kind = RECORD_EVENT,
					     .tags_size = rc,
					     .type = event.type,
					     .version = entity->type->event_version,
					     .size = event.size + event.tail_size });
	if (!record)
		return entity->change->rc;
	if (event.size)
		memcpy(record->payload, event.data, event.size);
	if (event.tail_size)
		memcpy(record->payload + event.size, event.tail, event.tail_size);
	pack_tags(event.tags, record->payload + record->size);
	return 0;
}

int brant_persist_object(brant_ctx *ctx, const brant_message_type *type, const void *object,
			 const char *const *tags)
{
	struct entity *entity = entity_of_caller(ctx);
	brant_letter body = { 0 };
	int rc;

	if (!may_persist(entity))
		return -EPERM;
	rc = brant_encode(ctx, &body, type, object);
	if (rc < 0)
		return spoil(entity->change, rc);
	return brant_persist(ctx, &(brant_event){ body.type, body.data, body.size, .tags = tags });
}

int brant_then(brant_ctx *ctx, brant_decide_fn *then)
{
	struct entity *entity = entity_of_caller(ctx);

	if (!entity || entity->hook != HOOK_DECIDE)
		return -EPERM;
	entity->change->then = then;
	return 0;
}

static void call(struct host *host, struct entity *entity, struct draft_change *change,
		 enum hook hook, brant_decide_fn *function, const brant_msg *command)
{
	const void *token = held_begin(host, &change->sends);

	entity->hook = hook;
	entity->change = change;
	function(&host->ctx, entity_state(host, entity), command);
	entity->change = NULL;
	entity->hook = HOOK_NONE;
	held_end(host, token);
}

/* @return false if the state is spoilt. */
static bool apply_change(struct host *host, struct entity *entity, struct draft_change *change)
{
	struct record *record = (struct record *)change->records.bytes;

	for (uint32_t i = 0; i < change->count; i++, record = record_after(record)) {
		int rc = entity_apply(host, entity, record);

		if (rc < 0) {
			if (!recovery_has_failed(host, entity->slot))
				brant_fail(&host->ctx, rc,
					   "it cannot apply an event of type %#x: %s", record->type,
					   strerror(-rc));
			recovery_ensure(host, entity->slot)->must_restart = true;
			return false;
		}
		record_seal(record, entity->id, entity->sequence);
	}
	return true;
}

static void reject(struct host *host, struct draft_change *change)
{
	held_drop(host, &change->sends, BRANT_REASON_REJECTED);
	scroll_free(host, &change->records);
	dead_letter_being_handled(host, change->rc == -EMSGSIZE  ? BRANT_REASON_TOO_LARGE
					: change->rc == -ENOBUFS ? BRANT_REASON_OVER_BUDGET
					: change->rc == -EAGAIN  ? BRANT_REASON_OUTBOX_FULL
								 : BRANT_REASON_REJECTED);
}

void command_run(struct host *host, struct entity *entity, brant_decide_fn *decide,
		 const brant_msg *command)
{
	struct draft_change change = { 0 };

	call(host, entity, &change, HOOK_DECIDE, decide, command);
	if (change.rc < 0 || change.sends.has_failed || !apply_change(host, entity, &change)) {
		reject(host, &change);
		return;
	}
	if (entity->outbox)
		call(host, entity, &change, HOOK_THEN, courier_send_new, command);
	if (change.then)
		call(host, entity, &change, HOOK_THEN, change.then, command);
	if (!change.count && !entity->write && !entity->wants_snapshot) {
		held_release(host, &change.sends);
		return;
	}
	if (host_has_msg(host))
		held_add_asker(host, &change.sends, command->sender);
	write_add(host, entity, &change);
}
