#include "actors/diagnosis/portrait.h"

#include <brant/fsm.h>

#include "actors/asks/ask_record.h"
#include "actors/behaviour/schedule.h"
#include "actors/diagnosis/activity.h"
#include "actors/diagnosis/lane_sample.h"
#include "actors/life/family.h"
#include "actors/life/tie.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/naming/names.h"
#include "actors/persistence/entity.h"
#include "actors/supervision/recovery.h"
#include "actors/supervision/watch.h"

#define NAMES_PER_STEP 64
#define SLOTS_PER_STEP 16384
#define SMALL_FAMILY_MAX 1024

uint32_t slots_in_use(struct host *host)
{
	uint32_t count;

	pthread_mutex_lock(&host->cells.lock);
	count = host->cells.first_unused;
	pthread_mutex_unlock(&host->cells.lock);
	return count;
}

const char *outline_type(const struct host *host, uint32_t slot)
{
	return slot < SLOT_FIRST_FREE ? "guardian" : activity_actor_type(host, slot);
}

static const char *phase_name(const struct host *host, uint32_t slot)
{
	static const char *const names[] = { [PHASE_STARTING] = "starting",
					     [PHASE_RUNNING] = "running",
					     [PHASE_SUSPENDED] = "failed",
					     [PHASE_RESTARTING] = "restarting",
					     [PHASE_STOPPING] = "stopping" };
	const struct mailbox *mailbox = cell_mailbox(&host->cells, slot);
	const struct entity *entity = entity_at(host, slot);
	enum phase phase = cell_phase(&host->cells, slot);

	if (phase != PHASE_RUNNING || !entity || !mailbox || !mailbox->is_paused)
		return names[phase];
	return entity->replay ? "recovering" : "persisting";
}

static const char *state_name(struct cell *cell)
{
	const brant_fsm *fsm = cell_state(cell);

	if (cell->type->receive != brant_fsm_receive_ || !fsm->type_ ||
	    fsm->state >= fsm->type_->state_count)
		return NULL;
	return brant_fsm_state_name(fsm);
}

bool outline_draw(struct outline *outline, const struct host *host, uint64_t word)
{
	uint32_t slot = slot_of(&host->cells, word);
	struct cell *cell = cell_at(&host->cells, slot);
	const struct mailbox *mailbox;
	char path[BRANT_PATH_MAX];

	*outline = (struct outline){ .worker = host->index };
	if (!phase_is_actor(word_phase(&host->cells, word)))
		return false;
	mailbox = cell_mailbox(&host->cells, slot);
	names_local_path(host, slot, path);
	outline->path = strdup(path);
	outline->type = outline_type(host, slot);
	outline->phase = phase_name(host, slot);
	outline->state = state_name(cell);
	outline->restarts = cell->side && cell->side->recovery ? cell->side->recovery->restarts : 0;
	outline->mailbox = mailbox ? mailbox->count : 0;
	outline->stash = mailbox ? mailbox->stashed_count : 0;
	return outline->path != NULL;
}

uint64_t word_of_asker(const struct host *host, uint64_t word)
{
	const struct ask *ask;

	if (!(word & CELL_IS_ASK) || word_phase(&host->cells, word) != PHASE_ASK)
		return word;
	ask = cell_at(&host->cells, slot_of(&host->cells, word))->ask;
	return ask->asker ? cell_word(&host->cells, ask->asker->slot) : word;
}

enum lookup_progress naming_step(struct lookup *lookup)
{
	struct naming *naming = CONTAINER_OF(lookup, struct naming, lookup);

	for (size_t end = MIN(naming->count, naming->done + NAMES_PER_STEP); naming->done < end;
	     naming->done++)
		outline_draw(&naming->outlines[naming->done], lookup->host,
			     word_of_asker(lookup->host, naming->words[naming->done]));
	return naming->done < naming->count ? LOOKUP_GOES_ON : LOOKUP_DONE;
}

static void count_ties(struct portrait *portrait, const struct tie_list *ties)
{
	const struct tie *tie = LIST_FIRST(ties);

	for (unsigned i = 0; tie && i < PORTRAIT_TIES_MAX; i++, tie = LIST_NEXT(tie, in_actor)) {
		portrait->timers += tie_is_timer(tie);
		portrait->watchers += tie_is_watched(tie);
		portrait->watching += tie_is_watching(tie);
	}
}

static void draw_side(struct portrait *portrait, const struct host *host, uint32_t slot)
{
	const struct side *side = cell_at(&host->cells, slot)->side;
	const struct entity *entity = entity_at(host, slot);

	portrait->mailbox_bytes = side->mailbox ? side->mailbox->bytes : 0;
	portrait->mailbox_capacity = side->traits ? side->traits->mailbox_capacity : 0;
	if (side->affairs) {
		portrait->asks = side->affairs->ask_count;
		count_ties(portrait, &side->affairs->passing_ties);
		count_ties(portrait, &side->affairs->lasting_ties);
	}
	if (entity) {
		portrait->is_persistent = true;
		portrait->sequence = entity->sequence;
		portrait->snapshot_sequence = entity->snapshot_sequence;
	}
	if (side->recovery && side->recovery->cause.kind) {
		portrait->has_failure = true;
		portrait->failure = side->recovery->cause;
		if (brant_ref_equal(portrait->failure.actor, host_ref(host, slot)))
			portrait->failed_ns = side->recovery->failed_ns;
	}
}

static void count_if_its_own(void *argument, const struct parcel *parcel, uint64_t weight)
{
	struct portrait *portrait = argument;

	if (!parcel->path && parcel->to.cell == portrait->word)
		portrait->in_lanes += weight;
}

static bool is_child(const struct host *host, uint32_t slot, uint32_t parent)
{
	enum phase phase = cell_phase(&host->cells, slot);

	return (phase_is_actor(phase) || phase == PHASE_STUB) &&
	       host->cells.kin[slot].parent == parent;
}

/* @return false if there are too many for one step. */
static bool count_small_family(struct portrait *portrait, const struct host *host, uint32_t parent)
{
	unsigned seen = 0, count = 0;

	FAMILY_FOREACH(child, host, parent) {
		if (++seen > SMALL_FAMILY_MAX)
			return false;
		count += is_child(host, child, parent);
	}
	portrait->children = count;
	return true;
}

/* A ring of siblings may change between steps, and the array of slots cannot. */
static enum lookup_progress count_large_family(struct portrait *portrait, struct host *host)
{
	uint32_t parent = slot_of(&host->cells, portrait->word);
	uint32_t used = slots_in_use(host);

	for (uint32_t end = MIN(used, portrait->next_slot + SLOTS_PER_STEP);
	     portrait->next_slot < end; portrait->next_slot++)
		portrait->children += is_child(host, portrait->next_slot, parent);
	return portrait->next_slot < used ? LOOKUP_GOES_ON : LOOKUP_DONE;
}

enum lookup_progress portrait_step(struct lookup *lookup)
{
	struct portrait *portrait = CONTAINER_OF(lookup, struct portrait, lookup);
	struct host *host = lookup->host;
	uint32_t slot = slot_of(&host->cells, portrait->word);
	const struct cell *cell = cell_at(&host->cells, slot);

	if (portrait->next_slot)
		return count_large_family(portrait, host);
	if (!outline_draw(&portrait->outline, host, portrait->word))
		return LOOKUP_DONE;
	portrait->has_become =
		cell->type->receive !=
		(type_has_outer_state(cell->type) ? cell->outer.receive : cell->receive);
	if (cell->side)
		draw_side(portrait, host, slot);
	lanes_sample(host, count_if_its_own, portrait);
	if (count_small_family(portrait, host, slot))
		return LOOKUP_DONE;
	portrait->next_slot = SLOT_FIRST_FREE;
	return LOOKUP_GOES_ON;
}
