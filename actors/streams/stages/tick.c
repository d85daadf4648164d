#include <errno.h>

#include <brant/timing.h>

#include "dataplane/timer.h"

struct ticker {
	uint64_t delay_ns;
	uint64_t period_ns;
	uint64_t due_ns;
	uint64_t number; /* Of the tick that is due then. */
};

static void ticker_start(brant_stage *stage, void *state)
{
	struct ticker *self = state;

	self->due_ns = time_after(brant_now(brant_stage_ctx(stage)), self->delay_ns);
}

static void ticker_step(brant_stage *stage, void *state)
{
	struct ticker *self = state;
	uint64_t now_ns = brant_now(brant_stage_ctx(stage));

	if (now_ns >= self->due_ns && brant_stage_demand(stage, 0)) {
		uint64_t missed = (now_ns - self->due_ns) / self->period_ns;

		self->number += missed;
		brant_stage_emit(stage, 0, &self->number, 1);
		self->number++;
		self->due_ns = time_after(self->due_ns + missed * self->period_ns, self->period_ns);
	}
	if (now_ns < self->due_ns)
		brant_stage_wake_at(stage, self->due_ns);
}

static const brant_stage_type tick_type = { .name = "tick",
					    .state_size = sizeof(struct ticker),
					    .step = ticker_step,
					    .start = ticker_start };

brant_flow brant_source_tick(brant_graph *graph, uint64_t delay_ns, uint64_t period_ns)
{
	struct ticker self = { .delay_ns = delay_ns, .period_ns = period_ns };

	if (!period_ns)
		return brant_graph_fail(graph, -EINVAL, "tick needs a period");
	return brant_graph_add(graph, &tick_type,
			       &(brant_stage_options){ .size = sizeof(uint64_t), .state = &self });
}
