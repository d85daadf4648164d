#include "actors/life/lifecycle.h"

#include <errno.h>

#include "actors/asks/ask.h"
#include "actors/behaviour/become.h"
#include "actors/cluster/sharded.h"
#include "actors/diagnosis/epitaphs.h"
#include "actors/life/family.h"
#include "actors/life/spawn.h"
#include "actors/life/tie.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/memory/allocator.h"
#include "actors/messaging/events.h"
#include "actors/naming/alias.h"
#include "actors/naming/names.h"
#include "actors/persistence/entity.h"
#include "actors/spawning/dismissal.h"
#include "actors/supervision/recovery.h"
#include "actors/supervision/supervisor.h"
#include "actors/threads/dispatcher.h"

void chore_add(struct host *host, uint32_t slot)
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

void actor_born(struct host *host, uint32_t slot, uint32_t parent)
{
	bool has_hook = cell_at(&host->cells, slot)->type->pre_start != NULL;

	cell_set_phase(&host->cells, slot, has_hook ? PHASE_STARTING : PHASE_RUNNING);
	if (parent != SLOT_NONE)
		kin_adopt(&host->cells, parent, slot);
	if (has_hook)
		chore_add(host, slot);
	else
		events_life_step(host, slot, BRANT_STARTED);
	/* Only a guardian can have begun to stop while the birth was on its way. */
	if (parent != SLOT_NONE && parent < SLOT_FIRST_FREE &&
	    cell_phase(&host->cells, parent) == PHASE_STOPPING) {
		atomic_store(&host->guardian_is_done[parent], false);
		family_stop_child(host, slot);
	}
}

void actor_start(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);
	int rc;

	cell_set_phase(&host->cells, slot, PHASE_RUNNING);
	host_set_running(host, cell_word(&host->cells, slot), &host->no_msg);
	rc = cell->type->pre_start(&host->ctx, cell_state(cell));
	host_end_batch(host, 0);
	if (recovery_check_start(host, slot, rc))
		events_life_step(host, slot, BRANT_STARTED);
	/* An entity may have inherited mail. */
	mailbox_follow_phase(host, slot);
}

void actor_stop(struct host *host, uint32_t slot)
{
	if (!phase_takes_mail(cell_phase(&host->cells, slot)))
		return;
	if (cell_phase(&host->cells, slot) == PHASE_SUSPENDED)
		recovery_announce(host, slot);
	cell_set_phase(&host->cells, slot, PHASE_STOPPING);
	chore_add(host, slot);
}

/* Free what an actor has gathered, but for its ties, its asks and its mail. */
static void free_remains(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);

	if (cell->side) {
		behaviours_reset(host, slot);
		recovery_free(host, cell->side->recovery);
	}
	birth_free_cell(host, cell);
}

/* @return Whether the actor has given up all that it had. */
static bool wind_up_some(struct host *host, struct side *side)
{
	struct affairs *affairs = side->affairs;

	return allocations_free_some(host, side) &&
	       (!affairs ||
		(ties_end_some(host, &affairs->passing_ties) && asks_end_some(host, affairs) &&
		 ties_end_some(host, &affairs->lasting_ties)));
}

static void continue_leaving(struct host *host, uint32_t slot)
{
	struct side *side = cell_at(&host->cells, slot)->side;

	if (side && !wind_up_some(host, side)) {
		chore_add(host, slot);
		return;
	}
	free_remains(host, slot);
	counter_subtract(&host->actors, 1);
	family_leave(host, slot);
}

/* Its name is free, and its parent knows, before any watcher hears. */
static void begin_leaving(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);

	if (cell->type->post_stop && !(host->cells.kin[slot].flags & KIN_NOT_STARTED)) {
		host_set_running(host, cell_word(&host->cells, slot), &host->no_msg);
		cell->type->post_stop(&host->ctx, cell_state(cell));
		host_end_batch(host, 0);
	}
	cell_set_phase(&host->cells, slot, PHASE_LEAVING);
	dispatcher_leave(host);
	if (cell->side && cell->side->name)
		name_release(host->system, cell->side->name);
	epitaph_for_actor(host, slot);
	events_life_step(host, slot, BRANT_STOPPED);
	if (cell->side && cell->side->traits && cell->side->traits->resident)
		host->system->sharded->stopped(host, cell->side->traits->resident);
	if (cell->side && cell->side->origin)
		signal_send(host, cell->side->origin->stub, SIGNAL_CHILD_GONE, NULL, 0,
			    NEED_PROMISED);
	continue_leaving(host, slot);
}

static void continue_stopping(struct host *host, uint32_t slot)
{
	struct mailbox *mailbox = cell_mailbox(&host->cells, slot);
	const struct kin *kin = &host->cells.kin[slot];

	if ((kin->first_child != SLOT_NONE && !family_stop_some(host, slot)) ||
	    (mailbox && !mailbox_close(host, mailbox)))
		chore_add(host, slot);
	else if (kin->first_child != SLOT_NONE ||
		 (cell_affairs(&host->cells, slot) && write_delays_stop(host, slot)))
		return; /* The last child to leave, or the end of the write, brings it back. */
	else if (slot >= SLOT_FIRST_FREE)
		begin_leaving(host, slot);
	else
		atomic_store(&host->guardian_is_done[slot], true);
}

static void do_chore(struct host *host, uint32_t slot)
{
	switch (cell_phase(&host->cells, slot)) {
	case PHASE_STARTING:
		actor_start(host, slot);
		break;
	case PHASE_RUNNING:
		supervisor_catch_up(host, slot);
		break;
	case PHASE_STOPPING:
		continue_stopping(host, slot);
		break;
	case PHASE_LEAVING:
		continue_leaving(host, slot);
		break;
	default:
		recovery_continue(host, slot);
	}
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
		do_chore(host, slot);
	}
	host->lane_pace.was_spent |= left == 0;
	return 1;
}

static void discard_side(struct host *host, struct side *side)
{
	if (side->mailbox)
		mailbox_discard(host, side->mailbox);
	while (!allocations_free_some(host, side))
		;
	if (side->affairs) {
		ties_discard(host, &side->affairs->passing_ties);
		ties_discard(host, &side->affairs->lasting_ties);
		asks_discard(host, side->affairs);
	}
}

void cell_discard(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);

	switch (cell_phase(&host->cells, slot)) {
	case PHASE_FREE:
	case PHASE_STUB:
		break;
	case PHASE_RESERVED:
		while (cell->last_early) {
			struct letter *letter = letters_take(&cell->last_early);
			struct parcel parcel = letter_parcel(letter, BRANT_NOBODY);

			if (parcel.is_signal)
				signal_discard(host, &parcel);
			letter_free(host_pool(host), letter);
		}
		break;
	case PHASE_ASK:
		ask_discard(host, slot);
		break;
	case PHASE_ALIAS:
		alias_free(host, slot);
		break;
	default:
		if (cell->side)
			discard_side(host, cell->side);
		free_remains(host, slot);
	}
}

int brant_stop(brant_ctx *ctx, brant_ref actor)
{
	struct host *host = host_of(ctx);

	if (!host_is_mine(host))
		return -EPERM;
	if (brant_is_nobody(actor))
		return 0;
	if (brant_ref_equal(actor, ctx->self)) {
		actor_stop(host, host_caller(host));
		return 0;
	}
	if (!(host_is_local(host, actor.place)
		      ? signal_send(host, actor, SIGNAL_STOP, NULL, 0, NEED_RELIEF)
		      : dismissal_send(host, host_caller(host), actor, (struct dismissal){ 0 },
				       NEED_RELIEF)))
		return -ENOBUFS;
	host_publish_outside(host);
	return 0;
}
