#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

/* @return How many were looked at, before any failure. */
static size_t filter_in_place(brant_stage *stage, const struct operation *self,
			      const void *elements, size_t count, int *rc)
{
	struct brant_batch_ batch = batch_of(self, elements, count);

	*rc = OPERATION_LOOP(brant_filter_loop_, visit, stage, self, brant_stage_reserve(stage, 0),
			     &batch);
	brant_stage_commit(stage, 0, batch.kept);
	return batch.count;
}

static size_t filter_items(brant_stage *stage, const struct operation *self,
			   const brant_item *items, size_t count, int *rc)
{
	size_t done = 0;

	for (; done < count && brant_stage_demand(stage, 0); done++) {
		*rc = self->given.visit(stage, self->state, &items[done]);
		if (*rc < 0 || !brant_stage_emit(stage, 0, &items[done], *rc > 0))
			break;
	}
	return done;
}

static void filter_step(brant_stage *stage, void *state)
{
	const struct operation *self = state;
	const void *elements;
	size_t count;
	int rc = 0;

	while ((count = MIN(brant_stage_peek(stage, 0, &elements), brant_stage_demand(stage, 0)))) {
		count = self->emits_items ? filter_items(stage, self, elements, count, &rc)
					  : filter_in_place(stage, self, elements, count, &rc);
		brant_stage_consume(stage, 0, count);
		if (rc < 0)
			operation_fail(stage, self, rc);
	}
	operation_follow_demand(stage);
}

static const brant_stage_type filter_type = { .name = "filter",
					      .state_size = sizeof(struct operation),
					      .step = filter_step };

brant_flow brant_flow_filter_sized(brant_flow flow, const brant_operator *filter, size_t size)
{
	return operation_add(flow, &filter_type, filter, size, 0);
}
