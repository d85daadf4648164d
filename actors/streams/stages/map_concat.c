/* An element stays in the inlet until its last result is out, so it needs no copy and no hold. */
#include "actors/streams/stages/operator.h"

struct expansion {
	struct operation operation;
	uint64_t index; /* Of the first element's next result. */
};

static void map_concat_step(brant_stage *stage, void *state)
{
	struct expansion *self = state;
	const struct operation *operation = state;
	const size_t demand = brant_stage_demand(stage, 0);
	char *room = operation->emits_items ? NULL : brant_stage_reserve(stage, 0);
	const void *elements;
	const size_t count = brant_stage_peek(stage, 0, &elements);
	size_t done = 0;
	size_t made = 0;
	int rc = 0;

	while (done < count && rc >= 0 && (room ? made < demand : brant_stage_demand(stage, 0))) {
		const char *element = (const char *)elements + done * operation->input_stride;
		brant_item item = { 0 };

		rc = operation->given.expand(stage, operation->state, element, self->index++,
					     room ? room + made * operation->output_stride
						  : (void *)&item);
		if (rc == 0) {
			self->index = 0;
			done++;
		} else if (room) {
			made += rc > 0;
		} else {
			brant_stage_emit(stage, 0, &item, rc > 0);
		}
	}
	brant_stage_commit(stage, 0, made);
	brant_stage_consume(stage, 0, done);
	if (rc < 0)
		operation_fail(stage, operation, rc);
	operation_follow_demand(stage);
}

static const brant_stage_type map_concat_type = { .name = "map_concat",
						  .state_size = sizeof(struct expansion),
						  .step = map_concat_step };

brant_flow brant_flow_map_concat_sized(brant_flow flow, const brant_operator *expand, size_t size)
{
	return operation_add(flow, &map_concat_type, expand, size, TAKES_SIZE);
}
