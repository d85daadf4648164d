/* An entity's last message, which packs its state, and its successor's first, which unpacks it. */
#include <errno.h>

#include "actors/delivery/outbox.h"
#include "actors/life/lifecycle.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/persistence/entity.h"
#include "remoting/cluster/region.h"

#define TIMER_TAG (BRANT_FIRST_RESERVED_TAG + SHARDED_RETIRE_ID)
#define LOOK_AGAIN_NS BRANT_MS(1)

bool retirement_is_lost(const struct resident *resident)
{
	const struct cells *cells = &resident->region->host->cells;
	uint32_t slot = slot_of(cells, resident->actor);

	return cell_phase(cells, slot) == PHASE_RUNNING && !cell_mailbox(cells, slot);
}

static void pack(struct host *host, struct resident *resident, const void *state)
{
	const brant_entity_type *type = &resident->region->kind->type;
	size_t size = type->save ? type->save(state, NULL, 0) : type->actor->state_size;

	if (size > BRANT_ENTITY_STATE_MAX)
		brant_log(&host->ctx, BRANT_ERROR,
			  "its state of %zu bytes is over 256 MiB, so the move loses it", size);
	else if (type->save)
		type->save(state, luggage_pack(resident, size, true)->bytes, size);
	else
		memcpy(luggage_pack(resident, size, true)->bytes, state, size);
}

static bool has_deliveries(const struct entity *entity)
{
	return entity && entity->outbox && entity->outbox->count;
}

/* A type that has never asked for snapshots may keep pointers in its state. */
static bool can_travel(const struct resident *resident, const brant_persistent_type *type)
{
	return type_can_save(type) &&
	       (type->save || type->snapshot_every || resident->region->kind->type.is_flat);
}

static void pack_persistent(struct host *host, struct resident *resident, struct entity *entity)
{
	struct scroll record = { 0 };
	struct heirloom head;

	if (entity->sequence && can_travel(resident, entity->type) &&
	    snapshot_bequeath(host, entity, &head, &record) &&
	    sizeof(head) + record.size <= BRANT_ENTITY_STATE_MAX)
		memcpy(mempcpy(luggage_pack(resident, sizeof(head) + record.size, true)->bytes,
			       &head, sizeof(head)),
		       record.bytes, record.size);
	scroll_free(host, &record);
}

bool retirement_is_untimely(const struct resident *resident)
{
	const struct host *host = resident->region->host;
	uint32_t slot = slot_of(&host->cells, resident->actor);
	const struct mailbox *mailbox = cell_mailbox(&host->cells, slot);

	return asks_of(host, slot) || (mailbox && (mailbox->stashed_count || mailbox->count)) ||
	       has_deliveries(entity_at(host, slot));
}

static void pack_all(struct host *host, uint32_t slot, struct resident *resident)
{
	const brant_entity_type *type = &resident->region->kind->type;
	struct entity *entity = entity_at(host, slot);

	if (resident->is_moving && entity)
		pack_persistent(host, resident, entity);
	else if (resident->is_moving && (type->is_flat || type->save))
		pack(host, resident, cell_state(cell_at(&host->cells, slot)));
	if (!resident->luggage && retirement_is_untimely(resident))
		luggage_pack(resident, 0, false);
}

/* Where a shard closes there will be no next instance, so this one awaits its outcomes itself. */
static bool lingers(struct host *host, uint32_t slot, const struct resident *resident)
{
	const struct mailbox *mailbox = cell_mailbox(&host->cells, slot);

	return resident->region->shards[resident->shard].is_closing &&
	       (asks_of(host, slot) || (mailbox && mailbox->count)) &&
	       brant_schedule(&host->ctx, &(brant_letter){ .type = SHARDED_RETIRE_ID,
							   .data = &resident->closing_ns,
							   .size = sizeof(resident->closing_ns),
							   .tag = TIMER_TAG,
							   .delay_ns = LOOK_AGAIN_NS }) == 0;
}

static void retire(struct host *host, uint32_t slot, struct resident *resident)
{
	enum shard_role role = resident->region->shards[resident->shard].role;
	const struct entity *entity = entity_at(host, slot);

	/* This then waits in the mailbox until the write is durable. */
	if (entity && entity->write) {
		resident_retire(resident);
		return;
	}
	if (lingers(host, slot, resident))
		return;
	/* With no shard there is no next instance. */
	if (role == ROLE_HOST || role == ROLE_SOURCE) {
		/* It was picked as idle, and its last mail has given it work. */
		if (!resident->is_moving && !resident->wants_rest &&
		    retirement_is_untimely(resident)) {
			resident_stay(resident);
			return;
		}
		pack_all(host, slot, resident);
	}
	resident->has_retired = true;
	actor_stop(host, slot);
}

/* Once, and not for each of a million entities. */
static void log_loss(struct region *region, const struct luggage *luggage)
{
	const brant_entity_type *type = &region->kind->type;

	if (region->lost_version == luggage->version + UINT64_C(1))
		return;
	region->lost_version = luggage->version + UINT64_C(1);
	brant_log(
		&region->host->ctx, BRANT_ERROR,
		"entities of %s lose their state of version %u (%u bytes) as they move here, where "
		"it has version %u (%zu bytes); give the type a `load` that reads it",
		region->kind->name, luggage->version, luggage->state_size, type->state_version,
		type->actor->state_size);
}

static void resume(struct host *host, uint32_t slot, const struct resident *resident,
		   const struct luggage *luggage)
{
	const brant_entity_type *type = &resident->region->kind->type;
	void *state = cell_state(cell_at(&host->cells, slot));
	int rc = 0;

	if (type->is_flat && luggage->version == type->state_version &&
	    luggage->state_size == type->actor->state_size)
		memcpy(state, luggage->bytes, luggage->state_size);
	else if (type->load)
		rc = type->load(&host->ctx, state, luggage->version, luggage->bytes,
				luggage->state_size);
	else
		log_loss(resident->region, luggage);
	if (rc < 0)
		brant_fail(&host->ctx, rc,
			   "it cannot load its state of version %u after a move: %s",
			   luggage->version, strerror(-rc));
}

void retirement_control(struct host *host, const brant_msg *msg)
{
	uint32_t slot = host_caller(host);
	const struct traits *traits = cell_traits(&host->cells, slot);
	struct resident *resident = traits ? traits->resident : NULL;

	if (resident && msg->type == SHARDED_RESUME_ID &&
	    brant_ref_equal(msg->sender, resident->region->actor))
		resume(host, slot, resident, brant_msg_data(msg));
	else if (!resident || msg->type != SHARDED_RETIRE_ID || msg->size != sizeof(uint64_t))
		brant_unhandled(&host->ctx);
	/* A request may have been repeated, and then called off. */
	else if (resident->closing_ns &&
		 *(const uint64_t *)brant_msg_data(msg) == resident->closing_ns)
		retire(host, slot, resident);
}
