#include "actors/life/family.h"

#include <errno.h>

#include "actors/life/lifecycle.h"
#include "actors/supervision/decree.h"
#include "actors/supervision/watch.h"

#define SHORT_LANE_PAGES 2

bool family_has(const struct host *host, uint64_t word)
{
	enum phase phase = word_phase(&host->cells, word);

	return (phase == PHASE_STUB || phase_takes_mail(phase)) &&
	       !(host->cells.kin[slot_of(&host->cells, word)].flags & KIN_TOLD_TO_STOP);
}

bool family_step_allows(const struct host *host, uint32_t child, unsigned told, unsigned least)
{
	const struct route *route;

	if (told < least)
		return true;
	route = host->routes[place_worker(family_child_ref(host, child).place)];
	return told < CHILDREN_PER_STEP_MAX && lane_backlog_pages(&route->lane) <= SHORT_LANE_PAGES;
}

void family_stop_child(struct host *host, uint32_t child)
{
	struct kin *kin = &host->cells.kin[child];
	brant_ref ref = family_child_ref(host, child);

	kin->flags |= KIN_TOLD_TO_STOP;
	/* A parent that restarts must not hear of the deaths that it ordered. */
	watch_stop(host, kin->parent, ref);
	/* Through the lane, behind whatever the parent has already sent to it. */
	signal_send(host, ref, SIGNAL_STOP, NULL, 0, NEED_PROMISED);
}

/* Those who have been told move to the back of the ring. */
bool family_stop_some(struct host *host, uint32_t parent)
{
	struct kin *kin = host->cells.kin;

	for (unsigned told = 0;; told++) {
		uint32_t child = kin[parent].first_child;

		if (child == SLOT_NONE || (kin[child].flags & KIN_TOLD_TO_STOP))
			return true;
		if (!family_step_allows(host, child, told, CHILDREN_PER_STEP_MIN))
			return false;
		family_stop_child(host, child);
		kin[parent].first_child = kin[child].next;
	}
}

void family_leave(struct host *host, uint32_t slot)
{
	uint32_t parent = host->cells.kin[slot].parent;

	if (cell_phase(&host->cells, slot) == PHASE_STUB)
		pool_refund(host_pool(host), CELL_CHARGE_BYTES);
	if (parent != SLOT_NONE) {
		enum phase phase = cell_phase(&host->cells, parent);

		if (decree_is_pending(host, parent))
			decree_skip(host, parent, slot);
		kin_disown(&host->cells, slot);
		if (host->cells.kin[parent].first_child == SLOT_NONE &&
		    (phase == PHASE_STOPPING || phase == PHASE_RESTARTING))
			chore_add(host, parent);
	}
	cells_release(&host->cells, slot);
}

int brant_children(const brant_ctx *ctx, brant_ref *children, unsigned max)
{
	const struct host *host = host_of(ctx);
	uint32_t parent = host_caller(host);
	unsigned count = 0;

	if (parent == SLOT_NONE)
		return -EPERM;
	FAMILY_FOREACH(child, host, parent) {
		if (cell_phase(&host->cells, child) == PHASE_LEAVING)
			continue;
		if (count < max)
			children[count] = family_child_ref(host, child);
		count++;
	}
	return (int)count;
}
