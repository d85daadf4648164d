/* Sources of an array's elements, and of a callback's. */
#include <errno.h>

#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

struct array {
	const char *next;
	size_t left;
	size_t size;
};

static void array_step(brant_stage *stage, void *state)
{
	struct array *self = state;
	size_t count;

	while ((count = MIN(self->left, brant_stage_demand(stage, 0)))) {
		/* Each item is a copy, whose bytes may use the demand up. */
		count = self->size == BRANT_ITEMS ? 1 : count;
		brant_stage_emit(stage, 0, self->next, count);
		self->next += count * stride_of(self->size);
		self->left -= count;
	}
	if (!self->left)
		brant_stage_complete(stage);
}

static const brant_stage_type array_type = { .name = "array",
					     .state_size = sizeof(struct array),
					     .step = array_step };

brant_flow brant_source_array(brant_graph *graph, const void *elements, size_t count,
			      size_t element_size)
{
	struct array array = { elements, count, element_size };

	if (count && !elements)
		return brant_graph_fail(graph, -EINVAL, "an array of %zu elements is NULL", count);
	return brant_graph_add(graph, &array_type,
			       &(brant_stage_options){ .size = element_size, .state = &array });
}

brant_flow brant_source_copy(brant_graph *graph, const void *elements, size_t count,
			     size_t element_size)
{
	brant_flow flow = brant_source_array(graph, elements, count, element_size);
	struct array *self = brant_flow_state(flow);

	if (self)
		self->next = elements_copy(graph, elements, count, element_size);
	return flow;
}

/* @return What the callback returned last. */
static int generate_in_place(brant_stage *stage, const struct operation *self)
{
	struct brant_batch_ batch = batch_of(self, NULL, brant_stage_demand(stage, 0));
	int rc = OPERATION_LOOP(brant_produce_loop_, produce, stage, self,
				brant_stage_reserve(stage, 0), &batch);

	brant_stage_commit(stage, 0, batch.count);
	return rc;
}

static int generate_items(brant_stage *stage, const struct operation *self)
{
	int rc = 1;

	while (rc > 0 && brant_stage_demand(stage, 0)) {
		brant_item item = { 0 };

		rc = self->given.produce(stage, self->state, &item);
		brant_stage_emit(stage, 0, &item, rc > 0);
	}
	return rc;
}

static void generate_step(brant_stage *stage, void *state)
{
	const struct operation *self = state;
	int rc = (self->emits_items ? generate_items : generate_in_place)(stage, self);

	if (rc <= 0)
		operation_conclude(stage, self, rc);
}

static const brant_stage_type generate_type = { .name = "generate",
						.state_size = sizeof(struct operation),
						.step = generate_step };

brant_flow brant_source_generate_sized(brant_graph *graph, const brant_operator *generate,
				       size_t size)
{
	return operation_add_ports(graph, &generate_type, (brant_stage_options){ 0 }, generate,
				   size, TAKES_SIZE);
}
