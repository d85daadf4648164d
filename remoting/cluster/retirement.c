/* An entity's last message, which packs its state, and its successor's first, which unpacks it. */
#include <errno.h>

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

static void pack(struct host *host, struct resident *resident, const void *state)
{
	const brant_entity_type *type = &resident->region->kind->type;
	size_t size = type->save ? type->save(state, NULL, 0) : type->actor->state_size;
	struct luggage head = { size, type->state_version, resident->id_size, true };
	size_t room = host->system->config.message_max_bytes - sizeof(struct brant_shard_cargo);
	struct luggage *luggage;

	if (size > room || luggage_bytes(&head) > room) {
		brant_log(
			&host->ctx, BRANT_ERROR,
			"its state of %zu bytes is over limits.message_size, so the move loses it",
			size);
		return;
	}
	/* It is about to free as much. */
	luggage = pool_alloc_zeroed(host_pool(host), luggage_bytes(&head), NEED_PROMISED);
	*luggage = head;
	if (type->save)
		type->save(state, luggage->bytes, size);
	else
		memcpy(luggage->bytes, state, size);
	memcpy(luggage_id(luggage), resident->id, resident->id_size);
	resident->luggage = luggage;
	resident->region->shards[resident->shard].luggage_count++;
}

/* Replies that it awaits, and what it has set aside, would be lost with it. */
static bool is_busy(const struct host *host, uint32_t slot)
{
	const struct affairs *affairs = cell_affairs(&host->cells, slot);
	const struct mailbox *mailbox = cell_mailbox(&host->cells, slot);

	return (affairs && affairs->ask_count) ||
	       (mailbox && (mailbox->stashed_count || mailbox->count));
}

static void retire(struct host *host, uint32_t slot, struct resident *resident)
{
	const struct entity *entity = entity_of_caller(&host->ctx);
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
	if (resident->is_moving && !entity && (kind->type.is_flat || kind->type.save))
		pack(host, resident, cell_state(cell_at(&host->cells, slot)));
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
