#include "actors/lifecycle.h"

#include <errno.h>

#include "actors/allocator.h"
#include "actors/ask.h"
#include "actors/mailbox.h"
#include "actors/names.h"
#include "actors/signal.h"
#include "actors/spawn.h"

#define CHILDREN_PER_STEP_MAX 256

static void chore_add(struct host *host, uint32_t slot)
{
	struct kin *kin = host->cells.kin;

	if (kin[slot].flags & KIN_HAS_CHORE)
		return;
	kin[slot].flags |= KIN_HAS_CHORE;
	kin[slot].next_chore = SLOT_NONE;
	if (host->first_chore == SLOT_NONE)
		host->first_chore = slot;
	else
		kin[host->last_chore].next_chore = slot;
	host->last_chore = slot;
}

static void tell_child_to_stop(struct host *host, uint32_t child)
{
	brant_ref ref = cell_phase(&host->cells, child) == PHASE_STUB
				? cell_at(&host->cells, child)->far_child
				: host_ref(host, child);

	host->cells.kin[child].flags |= KIN_TOLD_TO_STOP;
	/* Through the lane, behind whatever the parent has already sent to it. */
	signal_send(host, ref, SIGNAL_STOP, NULL, 0, NEED_PROMISED);
}

void actor_born(struct host *host, uint32_t slot, uint32_t parent)
{
	bool has_hook = cell_at(&host->cells, slot)->type->pre_start != NULL;

	cell_set_phase(&host->cells, slot, has_hook ? PHASE_STARTING : PHASE_RUNNING);
	if (has_hook)
		chore_add(host, slot);
	if (parent == SLOT_NONE)
		return;
	kin_adopt(&host->cells, parent, slot);
	/* Only a guardian can have begun to stop while the birth was on its way. */
	if (parent < SLOT_FIRST_FREE && cell_phase(&host->cells, parent) == PHASE_STOPPING) {
		atomic_store(&host->has_no_actors, false);
		tell_child_to_stop(host, slot);
	}
}

void actor_start(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);
	int rc;

	cell_set_phase(&host->cells, slot, PHASE_RUNNING);
	host_set_running(host, cell_word(&host->cells, slot), &host->no_msg);
	rc = cell->type->pre_start(&host->ctx, cell_state(cell));
	if (rc < 0) {
		brant_log(&host->ctx, BRANT_ERROR, "failed to start: %s", strerror(-rc));
		host->cells.kin[slot].flags |= KIN_NEVER_STARTED;
		actor_stop(host, slot);
	}
	host_end_batch(host, 0);
}

void actor_stop(struct host *host, uint32_t slot)
{
	cell_set_phase(&host->cells, slot, PHASE_STOPPING);
	chore_add(host, slot);
}

void actor_leave_parent(struct host *host, uint32_t slot)
{
	uint32_t parent = host->cells.kin[slot].parent;

	if (cell_phase(&host->cells, slot) == PHASE_STUB)
		pool_refund(host_pool(host), CELL_CHARGE_BYTES);
	if (parent != SLOT_NONE) {
		kin_disown(&host->cells, slot);
		if (host->cells.kin[parent].first_child == SLOT_NONE &&
		    cell_phase(&host->cells, parent) == PHASE_STOPPING)
			chore_add(host, parent);
	}
	cells_release(&host->cells, slot);
}

/* Those who have been told move to the back of the ring. @return Whether all have been. */
static bool tell_children_to_stop(struct host *host, uint32_t slot)
{
	struct kin *kin = host->cells.kin;

	for (unsigned i = 0; i < CHILDREN_PER_STEP_MAX; i++) {
		uint32_t child = kin[slot].first_child;

		if (child == SLOT_NONE || (kin[child].flags & KIN_TOLD_TO_STOP))
			return true;
		tell_child_to_stop(host, child);
		kin[slot].first_child = kin[child].next;
	}
	return false;
}

static void actor_finish(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);
	struct side *side;

	if (cell->type->post_stop && !(host->cells.kin[slot].flags & KIN_NEVER_STARTED)) {
		host_set_running(host, cell_word(&host->cells, slot), &host->no_msg);
		cell->type->post_stop(&host->ctx, cell_state(cell));
		host_end_batch(host, 0);
	}
	side = cell->side;
	if (side) {
		allocations_free(host, side);
		if (side->name)
			name_release(host->system, side->name);
		if (side->origin)
			signal_send(host, side->origin->stub, SIGNAL_CHILD_GONE, NULL, 0,
				    NEED_PROMISED);
	}
	birth_free_cell(host, cell);
	counter_subtract(&host->actors, 1);
	actor_leave_parent(host, slot);
}

static void continue_stopping(struct host *host, uint32_t slot)
{
	struct side *side = cell_at(&host->cells, slot)->side;

	if (!tell_children_to_stop(host, slot) ||
	    (side && side->mailbox && !mailbox_close(host, side->mailbox)))
		chore_add(host, slot);
	else if (host->cells.kin[slot].first_child != SLOT_NONE)
		return; /* The last child to leave brings it back. */
	else if (slot >= SLOT_FIRST_FREE)
		actor_finish(host, slot);
	else
		atomic_store(&host->has_no_actors, true);
}

unsigned chores_run(struct host *host)
{
	/* Enough to keep up with the messages of a batch. */
	unsigned left = 4 * host->lane_pace.batch;
	uint32_t last = host->last_chore;
	uint32_t slot = SLOT_NONE;

	for (; left && slot != last; left--) {
		slot = host->first_chore;
		host->first_chore = host->cells.kin[slot].next_chore;
		host->cells.kin[slot].flags &= ~KIN_HAS_CHORE;
		if (cell_phase(&host->cells, slot) == PHASE_STARTING)
			actor_start(host, slot);
		else if (cell_phase(&host->cells, slot) == PHASE_STOPPING)
			continue_stopping(host, slot);
	}
	host->lane_pace.was_spent |= left == 0;
	return 1;
}

static void guardian_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	(void)msg;
	brant_unhandled(ctx);
}

void guardian_start(struct host *host)
{
	static const brant_actor_type guardian = { .name = "user", .receive = guardian_receive };
	struct cell *cell = cell_at(&host->cells, SLOT_USER_GUARDIAN);

	cell->type = &guardian;
	cell->receive = guardian.receive;
	host->cells.kin[SLOT_USER_GUARDIAN].path_size = 1 + strlen(guardian.name);
	cell_set_phase(&host->cells, SLOT_USER_GUARDIAN, PHASE_RUNNING);
	atomic_store(&host->has_no_actors, false);
}

void guardian_stop(struct host *host)
{
	actor_stop(host, SLOT_USER_GUARDIAN);
}

void cell_discard(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);

	switch (cell_phase(&host->cells, slot)) {
	case PHASE_FREE:
	case PHASE_STUB:
		break;
	case PHASE_RESERVED:
		while (cell->last_early)
			letter_free(host_pool(host), letters_take(&cell->last_early));
		break;
	case PHASE_ASK:
		ask_discard(host, slot);
		break;
	default:
		if (cell->side && cell->side->mailbox)
			mailbox_discard(host, cell->side->mailbox);
		if (cell->side)
			allocations_free(host, cell->side);
		birth_free_cell(host, cell);
	}
}

int brant_stop(brant_ctx *ctx, brant_ref actor)
{
	struct host *host = host_of(ctx);

	if (!host_is_mine(host))
		return -EPERM;
	if (brant_is_nobody(actor))
		return 0;
	if (!host_is_local(host, actor.place))
		return -EREMOTE;
	if (!brant_ref_equal(actor, ctx->self)) {
		if (!signal_send(host, actor, SIGNAL_STOP, NULL, 0, NEED_RELIEF))
			return -ENOBUFS;
		host_publish_outside(host);
	} else if (cell_phase(&host->cells, host_caller(host)) != PHASE_STOPPING) {
		actor_stop(host, host_caller(host));
	}
	return 0;
}
