#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

/* @return How many were mapped, before any failure. */
static size_t map_in_place(brant_stage *stage, const struct operation *self, const char *element,
			   size_t count, int *rc)
{
	struct brant_batch_ batch = batch_of(self, element, count);

	*rc = OPERATION_LOOP(brant_map_loop_, map, stage, self, brant_stage_reserve(stage, 0),
			     &batch);
	brant_stage_commit(stage, 0, batch.count);
	return batch.count;
}

static size_t map_to_items(brant_stage *stage, const struct operation *self, const char *element,
			   size_t count, int *rc)
{
	size_t done = 0;

	for (; done < count && brant_stage_demand(stage, 0);
	     done++, element += self->input_stride) {
		brant_item item = { 0 };

		*rc = self->given.map(stage, self->state, element, &item);
		if (*rc < 0 || !brant_stage_emit(stage, 0, &item, 1))
			break;
	}
	return done;
}

static void map_step(brant_stage *stage, void *state)
{
	const struct operation *self = state;
	const void *elements;
	size_t count = MIN(brant_stage_peek(stage, 0, &elements), brant_stage_demand(stage, 0));
	int rc = 0;

	if (count)
		count = (self->emits_items ? map_to_items : map_in_place)(stage, self, elements,
									  count, &rc);
	brant_stage_consume(stage, 0, count);
	if (rc < 0)
		operation_fail(stage, self, rc);
	else if (!self->given.last || !brant_stage_is_drained(stage, 0))
		operation_follow_demand(stage);
	else if (brant_stage_demand(stage, 0))
		operation_conclude(stage, self,
				   self->given.last(stage, self->state, operation_blank(self)));
}

static const brant_stage_type map_type = { .name = "map",
					   .state_size = sizeof(struct operation),
					   .step = map_step };

brant_flow brant_flow_map_sized(brant_flow flow, const brant_operator *map, size_t size)
{
	return operation_add(flow, &map_type, map, size, TAKES_SIZE | TAKES_LAST);
}
