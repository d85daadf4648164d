#include "actors/supervision/decree.h"

#include "actors/life/family.h"

void decree_begin(struct host *host, uint32_t parent, const struct order *order)
{
	struct kin *kin = host->cells.kin;
	uint32_t first = kin[parent].first_child;

	if (first == SLOT_NONE)
		return;
	recovery_ensure(host, parent)->decree =
		(struct decree){ *order, first, kin[first].previous };
	kin[parent].flags |= KIN_IS_ORDERING;
}

void decree_skip(struct host *host, uint32_t parent, uint32_t child)
{
	struct decree *decree = &recovery_ensure(host, parent)->decree;
	struct kin *kin = host->cells.kin;

	if (child == decree->next && child == decree->last)
		kin[parent].flags &= ~KIN_IS_ORDERING;
	else if (child == decree->next)
		decree->next = kin[child].next;
	else if (child == decree->last)
		decree->last = kin[child].previous;
}

bool decree_send_some(struct host *host, uint32_t parent, unsigned least)
{
	for (unsigned told = 0; decree_is_pending(host, parent); told++) {
		const struct decree *decree = &recovery_ensure(host, parent)->decree;
		brant_ref child = family_child_ref(host, decree->next);

		if (!family_step_allows(host, decree->next, told, least))
			return false;
		/* A child that is restarting would ignore an order, but not a stop. */
		if (decree->order.directive == BRANT_STOP)
			signal_send(host, child, SIGNAL_STOP, NULL, 0, NEED_PROMISED);
		else
			signal_send(host, child, SIGNAL_ORDER, &decree->order,
				    sizeof(decree->order), NEED_PROMISED);
		decree_skip(host, parent, decree->next);
	}
	return true;
}
