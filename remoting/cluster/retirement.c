/* An entity's last message, which packs its state, and its successor's first, which unpacks it. */
#include <errno.h>

#include "actors/delivery/outbox.h"
#include "actors/lifecycle.h"
#include "actors/mailbox.h"
#include "actors/persistence/entity.h"
#include "actors/traits.h"
#include "remoting/cluster/region.h"

#define TIMER_TAG (BRANT_FIRST_RESERVED_TAG + SHARDED_RETIRE_ID)
#define LOOK_AGAIN_NS BRANT_MS(1)

bool retirement_is_lost(const struct resident *resident)
{
	const struct cells *cells = &resident->region->host->cells;
	uint32_t slot = slot_of(cells, resident->actor);

	return cell_phase(cells, slot) == PHASE_RUNNING && !cell_mailbox(cells, slot);
}

/* Give it luggage, which starts it again wherever that ends up. @return NULL if it is too large. */
static struct luggage *add_luggage(struct host *host, struct resident *resident, size_t state_size,
				   bool has_state)
{
	struct luggage head = { state_size, resident->region->kind->type.state_version,
				resident->id_size, has_state };
	size_t room = host->system->config.message_max_bytes - sizeof(struct brant_shard_cargo);
	struct luggage *luggage;

	if (state_size > room || luggage_bytes(&head) > room)
		return NULL;
	/* It is about to free as much. */
	luggage = pool_alloc_zeroed(host_pool(host), luggage_bytes(&head), NEED_PROMISED);
	*luggage = head;
	memcpy(luggage_id(luggage), resident->id, resident->id_size);
	resident->region->shards[resident->shard].luggage_count++;
	return resident->luggage = luggage;
}

static void pack(struct host *host, struct resident *resident, const void *state)
{
	const brant_entity_type *type = &resident->region->kind->type;
	size_t size = type->save ? type->save(state, NULL, 0) : type->actor->state_size;
	struct luggage *luggage = add_luggage(host, resident, size, true);

	if (!luggage) {
		brant_log(
			&host->ctx, BRANT_ERROR,
			"its state of %zu bytes is over limits.message_size, so the move loses it",
			size);
		return;
	}
	if (type->save)
		type->save(state, luggage->bytes, size);
	else
		memcpy(luggage->bytes, state, size);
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

	if (resident->is_moving && entity->sequence && can_travel(resident, entity->type) &&
	    snapshot_bequeath(host, entity, &head, &record) &&
	    add_luggage(host, resident, sizeof(head) + record.size, true))
		memcpy(mempcpy(resident->luggage->bytes, &head, sizeof(head)), record.bytes,
		       record.size);
	else if (has_deliveries(entity))
		add_luggage(host, resident, 0, false);
	scroll_free(host, &record);
}

/* Replies that it awaits, and what it has set aside, would be lost with it. */
static bool is_busy(const struct host *host, uint32_t slot)
{
	const struct affairs *affairs = cell_affairs(&host->cells, slot);
	const struct mailbox *mailbox = cell_mailbox(&host->cells, slot);

	return (affairs && affairs->ask_count) ||
	       (mailbox && (mailbox->stashed_count || mailbox->count));
}

bool retirement_is_untimely(const struct resident *resident)
{
	const struct host *host = resident->region->host;
	uint32_t slot = slot_of(&host->cells, resident->actor);

	return is_busy(host, slot) || has_deliveries(entity_at(host, slot));
}

static void retire(struct host *host, uint32_t slot, struct resident *resident)
{
	struct entity *entity = entity_of_caller(&host->ctx);
	const struct kind *kind = resident->region->kind;
	bool is_patient = host->worker.now_ns - resident->closing_ns <
			  region_settings(resident->region)->retire_ns;

	/* This then waits in the mailbox until the write is durable. */
	if (entity && entity->write) {
		resident_retire(resident);
		return;
	}
	if (is_patient && is_busy(host, slot) &&
	    brant_schedule(&host->ctx, &(brant_letter){ .type = SHARDED_RETIRE_ID,
							.tag = TIMER_TAG,
							.delay_ns = LOOK_AGAIN_NS }) == 0)
		return;
	if (entity)
		pack_persistent(host, resident, entity);
	else if (resident->is_moving && (kind->type.is_flat || kind->type.save))
		pack(host, resident, cell_state(cell_at(&host->cells, slot)));
	resident->has_retired = true;
	actor_stop(host, slot);
}

static void resume(struct host *host, uint32_t slot, const struct resident *resident,
		   const struct luggage *luggage)
{
	const brant_entity_type *type = &resident->region->kind->type;
	void *state = cell_state(cell_at(&host->cells, slot));
	int rc = -EPROTO;

	if (type->load) {
		rc = type->load(&host->ctx, state, luggage->version, luggage->bytes,
				luggage->state_size);
	} else if (type->is_flat && luggage->version == type->state_version &&
		   luggage->state_size == type->actor->state_size) {
		memcpy(state, luggage->bytes, luggage->state_size);
		rc = 0;
	}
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

	if (resident && msg->type == SHARDED_RETIRE_ID && resident->closing_ns)
		retire(host, slot, resident);
	else if (resident && msg->type == SHARDED_RESUME_ID &&
		 brant_ref_equal(msg->sender, resident->region->actor))
		resume(host, slot, resident, brant_msg_data(msg));
	else
		brant_unhandled(&host->ctx);
}
