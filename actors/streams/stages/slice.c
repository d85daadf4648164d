/* Take, drop and recover, which pass a part of the stream unchanged. */
#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

static void take_step(brant_stage *stage, void *state)
{
	uint64_t *left = state;

	*left -= stage_pass(stage, 0, 0, *left);
	if (!*left)
		brant_stage_complete(stage);
	else if (brant_stage_is_drained(stage, 0))
		stage_end_as(stage, 0);
	brant_stage_pull(stage, 0, MIN(brant_stage_demand(stage, 0), *left));
}

static const brant_stage_type take_type = {
	.name = "take", .state_size = sizeof(uint64_t), .step = take_step, .handles_failure = true
};

brant_flow brant_flow_take(brant_flow flow, uint64_t count)
{
	return brant_flow_via(flow, &take_type, 0, &count);
}

static void drop_step(brant_stage *stage, void *state)
{
	uint64_t *left = state;
	size_t count = MIN(brant_stage_peek(stage, 0, NULL), *left);

	brant_stage_consume(stage, 0, count);
	*left -= count;
	stage_pass(stage, 0, 0, SIZE_MAX);
	operation_follow_demand(stage);
	if (brant_stage_demand(stage, 0))
		brant_stage_pull(stage, 0, *left);
}

static const brant_stage_type drop_type = { .name = "drop",
					    .state_size = sizeof(uint64_t),
					    .step = drop_step };

brant_flow brant_flow_drop(brant_flow flow, uint64_t count)
{
	return brant_flow_via(flow, &drop_type, 0, &count);
}

static void recover_step(brant_stage *stage, void *state)
{
	const struct operation *self = state;
	const brant_stream_fault *fault;
	int rc;

	stage_pass(stage, 0, 0, SIZE_MAX);
	fault = brant_stage_fault(stage, 0);
	if (!fault) {
		operation_follow_demand(stage);
	} else if (brant_stage_demand(stage, 0)) {
		rc = self->given.recover(stage, self->state, fault, operation_blank(self));
		if (rc == fault->error)
			stage_end_as(stage, 0);
		operation_conclude(stage, self, rc);
	}
}

static const brant_stage_type recover_type = { .name = "recover",
					       .state_size = sizeof(struct operation),
					       .step = recover_step,
					       .handles_failure = true };

brant_flow brant_flow_recover_sized(brant_flow flow, const brant_operator *recover, size_t size)
{
	return operation_add(flow, &recover_type, recover, size, 0);
}
