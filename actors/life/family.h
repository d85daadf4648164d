/* A parent's children: a ring of their cells, or of stubs for those on other workers. */
#ifndef ACTORS_LIFE_FAMILY_H
#define ACTORS_LIFE_FAMILY_H

#include "actors/messaging/signal.h"

#define CHILDREN_PER_STEP_MIN 8
#define CHILDREN_PER_STEP_MAX 256

/** The ref of the child that the cell or the stub in @p child stands for. */
static inline brant_ref family_child_ref(const struct host *host, uint32_t child)
{
	return cell_phase(&host->cells, child) == PHASE_STUB
		       ? cell_at(&host->cells, child)->far_child
		       : host_ref(host, child);
}

/** The child after @p child, or SLOT_NONE after the last. */
static inline uint32_t family_next(const struct host *host, uint32_t parent, uint32_t child)
{
	const struct kin *kin = host->cells.kin;

	return kin[child].next == kin[parent].first_child ? SLOT_NONE : kin[child].next;
}

#define FAMILY_FOREACH(child, host, parent)                                                \
	for (uint32_t child = (host)->cells.kin[parent].first_child; (child) != SLOT_NONE; \
	     (child) = family_next(host, parent, child))

/** Whether the child or the stub that @p word names is there, and is not being stopped. */
bool family_has(const struct host *host, uint64_t word);

/**
 * Whether a step that has signalled @p told children may go on to @p child. Past @p least it waits
 * for the lane to drain, or everyone else's mail would queue behind a large family's signals.
 */
bool family_step_allows(const struct host *host, uint32_t child, unsigned told, unsigned least);

void family_stop_child(struct host *host, uint32_t child);
/** Tell a bounded number of children to stop. @return Whether all have been told. */
bool family_stop_some(struct host *host, uint32_t parent);

/** Free the slot of a child that has stopped, or of its stub, and let its parent go on. */
void family_leave(struct host *host, uint32_t slot);

#endif
