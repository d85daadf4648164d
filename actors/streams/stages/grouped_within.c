#include <errno.h>

#include <brant/timing.h>

#include "actors/streams/stages/group.h"
#include "dataplane/timer.h"

struct timed_group {
	struct group group;
	uint64_t within_ns;
	uint64_t due_ns; /* Unless the group is empty. */
};

static void timed_group_step(brant_stage *stage, void *state)
{
	uint64_t now_ns = brant_now(brant_stage_ctx(stage));
	struct timed_group *self = state;
	struct group *group = &self->group;

	/* Nothing is taken without demand, so that no failure finds a full group here. */
	while (brant_stage_demand(stage, 0)) {
		if (!group->count)
			self->due_ns = time_after(now_ns, self->within_ns);
		group_take(stage, group);
		if (group->count < group->capacity && now_ns < self->due_ns &&
		    !brant_stage_is_drained(stage, 0))
			break;
		if (!group_emit(stage, group))
			break;
	}
	if (brant_stage_is_drained(stage, 0) && !group->count)
		brant_stage_complete(stage);
	if (group->count && now_ns < self->due_ns)
		brant_stage_wake_at(stage, self->due_ns);
	if (brant_stage_demand(stage, 0))
		brant_stage_pull(stage, 0, group->capacity - group->count);
}

static void timed_group_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	(void)fault;
	group_free(stage, &((struct timed_group *)state)->group);
}

static const brant_stage_type grouped_within_type = { .name = "grouped within",
						      .state_size = sizeof(struct timed_group),
						      .step = timed_group_step,
						      .stop = timed_group_stop };

brant_flow brant_flow_grouped_within(brant_flow flow, size_t count, uint64_t within_ns)
{
	struct timed_group self = { { .element_size = brant_flow_size(flow), .capacity = count },
				    .within_ns = within_ns };

	if (!count || count > UINT32_MAX || !within_ns)
		return brant_graph_fail(flow.graph, -EINVAL,
					"grouped within needs a time, and a count of 1 to %u",
					UINT32_MAX);
	return brant_flow_via(flow, &grouped_within_type, BRANT_ITEMS, &self);
}
