/* Merge, concat and zip. */
#include <errno.h>

#include <brant/junctions.h>

#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

struct join {
	unsigned count;
	unsigned turn;
};

static void check_count(brant_graph *graph, const char *name, unsigned count)
{
	if (!count)
		brant_graph_fail(graph, -EINVAL, "%s needs an input", name);
}

static brant_flow add_join(brant_graph *graph, const brant_stage_type *type,
			   const brant_flow *inputs, unsigned count)
{
	brant_flow flow;

	check_count(graph, type->name, count);
	flow = brant_graph_add(graph, type,
			       &(brant_stage_options){ .inputs = inputs,
						       .input_count = count,
						       .state = &(struct join){ count, 0 } });
	for (unsigned i = 1; brant_flow_state(flow) && i < count; i++)
		if (brant_flow_size(inputs[i]) != brant_flow_size(inputs[0]))
			return brant_graph_fail(graph, -EINVAL,
						"inputs 0 and %u of %s have elements of different "
						"sizes",
						i, type->name);
	return flow;
}

static void merge_step(brant_stage *stage, void *state)
{
	struct join *self = state;
	unsigned drained = 0;

	while (brant_stage_demand(stage, 0)) {
		unsigned waiting = 0;
		size_t share;

		for (unsigned i = 0; i < self->count; i++)
			waiting += brant_stage_peek(stage, i, NULL) > 0;
		if (!waiting)
			break;
		share = MAX(1, brant_stage_demand(stage, 0) / waiting);
		for (; waiting && brant_stage_demand(stage, 0);
		     self->turn = (self->turn + 1) % self->count)
			waiting -= stage_pass(stage, self->turn, 0, share) > 0;
	}
	for (unsigned i = 0; i < self->count; i++) {
		drained += brant_stage_is_drained(stage, i);
		brant_stage_pull(stage, i, brant_stage_demand(stage, 0));
	}
	if (drained == self->count)
		brant_stage_complete(stage);
}

static const brant_stage_type merge_type = { .name = "merge",
					     .state_size = sizeof(struct join),
					     .step = merge_step };

brant_flow brant_flow_merge(brant_graph *graph, const brant_flow *inputs, unsigned count)
{
	return add_join(graph, &merge_type, inputs, count);
}

static void concat_step(brant_stage *stage, void *state)
{
	struct join *self = state;

	stage_pass(stage, self->turn, 0, SIZE_MAX);
	while (brant_stage_is_drained(stage, self->turn)) {
		if (self->turn + 1 == self->count || brant_stage_fault(stage, self->turn)) {
			stage_end_as(stage, self->turn);
			return;
		}
		self->turn++;
	}
	brant_stage_pull(stage, self->turn, brant_stage_demand(stage, 0));
}

static const brant_stage_type concat_type = { .name = "concat",
					      .state_size = sizeof(struct join),
					      .step = concat_step,
					      .handles_failure = true };

brant_flow brant_flow_concat(brant_graph *graph, const brant_flow *inputs, unsigned count)
{
	return add_join(graph, &concat_type, inputs, count);
}

struct zip {
	struct operation operation;
	unsigned count;
	size_t *strides;
	const void **elements;
};

/* @return How many were zipped, before any failure. */
static size_t zip_all(brant_stage *stage, const struct zip *self, size_t count)
{
	const struct operation *operation = &self->operation;
	char *room = operation->emits_items ? NULL : brant_stage_reserve(stage, 0);
	size_t done = 0;
	int rc = 0;

	for (; done < count && (room || brant_stage_demand(stage, 0)); done++) {
		brant_item item = { 0 };

		rc = operation->given.zip(stage, operation->state, self->elements,
					  room ? room + done * operation->output_stride
					       : (void *)&item);
		if (rc < 0 || (!room && !brant_stage_emit(stage, 0, &item, 1)))
			break;
		for (unsigned i = 0; i < self->count; i++)
			self->elements[i] = (const char *)self->elements[i] + self->strides[i];
	}
	brant_stage_commit(stage, 0, room ? done : 0);
	if (rc < 0)
		operation_fail(stage, operation, rc);
	return done;
}

static void zip_step(brant_stage *stage, void *state)
{
	const struct zip *self = state;
	size_t count = brant_stage_demand(stage, 0);

	for (unsigned i = 0; i < self->count; i++)
		count = MIN(count, brant_stage_peek(stage, i, &self->elements[i]));
	count = zip_all(stage, self, count);
	for (unsigned i = 0; i < self->count; i++) {
		brant_stage_consume(stage, i, count);
		if (brant_stage_is_drained(stage, i))
			brant_stage_complete(stage);
		brant_stage_pull(stage, i, brant_stage_demand(stage, 0));
	}
}

static const brant_stage_type zip_type = { .name = "zip",
					   .state_size = sizeof(struct zip),
					   .step = zip_step };

brant_flow brant_flow_zip_sized(brant_graph *graph, const brant_flow *inputs, unsigned count,
				const brant_operator *zip, size_t size)
{
	brant_stage_options ports = { .inputs = inputs, .input_count = count };
	struct zip *self;
	brant_flow flow;

	check_count(graph, zip_type.name, count);
	flow = operation_add_ports(graph, &zip_type, ports, zip, size, TAKES_SIZE);
	self = brant_flow_state(flow);
	if (!self)
		return flow;
	self->count = count;
	self->elements = brant_graph_copy(graph, NULL, count * sizeof(*self->elements));
	self->strides = brant_graph_copy(graph, NULL, count * sizeof(*self->strides));
	for (unsigned i = 0; self->strides && i < count; i++)
		self->strides[i] = stride_of(brant_flow_size(inputs[i]));
	return flow;
}
