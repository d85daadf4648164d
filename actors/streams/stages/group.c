#include "actors/streams/stages/group.h"

#include <errno.h>

#include <brant/flows.h>

#include "dataplane/util.h"

/* Before each item's bytes, which are padded to its size. So a group can go to another node. */
struct member {
	uint32_t size;
	uint32_t type;
};

static size_t padding_after(size_t size)
{
	return -size % sizeof(struct member);
}

bool brant_group_next(const brant_item *group, size_t *cursor, brant_item *member)
{
	struct member head;
	size_t start = *cursor + sizeof(head);

	if (*cursor > group->size || start > group->size)
		return false;
	memcpy(&head, (const char *)group->data + *cursor, sizeof(head));
	if (head.size > group->size - start)
		return false;
	*member = (brant_item){ (const char *)group->data + start, head.size, head.type,
				group->buffer };
	*cursor = start + head.size + padding_after(head.size);
	return true;
}

static bool add_items(brant_stage *stage, struct pile *pile, const brant_item *item, size_t count)
{
	static const struct member zeros;

	for (; count; count--, item++)
		if (!pile_add(stage, pile, &(struct member){ item->size, item->type },
			      sizeof(zeros)) ||
		    !pile_add(stage, pile, item->data, item->size) ||
		    !pile_add(stage, pile, &zeros, padding_after(item->size)))
			return false;
	return true;
}

void group_take(brant_stage *stage, struct group *group)
{
	const void *elements;
	size_t count = MIN(brant_stage_peek(stage, 0, &elements), group->capacity - group->count);

	if (group->element_size == BRANT_ITEMS
		    ? !add_items(stage, &group->pile, elements, count)
		    : !pile_add(stage, &group->pile, elements, count * group->element_size))
		return;
	brant_stage_consume(stage, 0, count);
	brant_stage_hold(stage, 0, group->count += count);
}

bool group_emit(brant_stage *stage, struct group *group)
{
	brant_item item = pile_item(&group->pile);

	if (!group->count || !brant_stage_demand(stage, 0) || !brant_stage_emit(stage, 0, &item, 1))
		return false;
	group_free(stage, group);
	brant_stage_hold(stage, 0, 0);
	return true;
}

void group_free(brant_stage *stage, struct group *group)
{
	pile_clear(stage, &group->pile);
	group->count = 0;
}

static void grouped_step(brant_stage *stage, void *state)
{
	struct group *self = state;

	/* Nothing is taken without demand, so that no failure finds a full group here. */
	while (brant_stage_demand(stage, 0)) {
		group_take(stage, self);
		if (self->count < self->capacity && !brant_stage_is_drained(stage, 0))
			break;
		if (!group_emit(stage, self))
			break;
	}
	if (brant_stage_is_drained(stage, 0) && !self->count)
		brant_stage_complete(stage);
	if (brant_stage_demand(stage, 0))
		brant_stage_pull(stage, 0,
				 brant_stage_demand(stage, 0) * self->capacity - self->count);
}

static void grouped_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	(void)fault;
	group_free(stage, state);
}

static const brant_stage_type grouped_type = { .name = "grouped",
					       .state_size = sizeof(struct group),
					       .step = grouped_step,
					       .stop = grouped_stop };

brant_flow brant_flow_grouped(brant_flow flow, size_t count)
{
	if (!count || count > UINT32_MAX)
		return brant_graph_fail(flow.graph, -EINVAL,
					"a group has 1 to %u elements, not %zu", UINT32_MAX, count);
	return brant_flow_via(
		flow, &grouped_type, BRANT_ITEMS,
		&(struct group){ .element_size = brant_flow_size(flow), .capacity = count });
}
