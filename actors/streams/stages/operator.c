#include "actors/streams/stages/operator.h"

#include <errno.h>

#include "dataplane/error.h"
#include "dataplane/util.h"

void *elements_copy(brant_graph *graph, const void *elements, size_t count, size_t size)
{
	brant_item *items;
	size_t bytes;

	if (__builtin_mul_overflow(count, stride_of(size), &bytes))
		bytes = SIZE_MAX;
	items = brant_graph_copy(graph, elements, bytes);
	for (size_t i = 0; size == BRANT_ITEMS && items && i < count; i++) {
		items[i].data = brant_graph_copy(graph, items[i].data, items[i].size);
		items[i].buffer = NULL;
		if (!items[i].data)
			return NULL;
	}
	return items;
}

static const char *find_mistake(const brant_operator *options, unsigned takes)
{
	if (!options->map)
		return "needs a callback";
	if (options->state_size ? options->context != NULL : options->state != NULL)
		return "takes either a context, or a state with its size";
	if (options->size && !(takes & TAKES_SIZE))
		return "takes no .size";
	if (options->initial && !(takes & TAKES_INITIAL))
		return "takes no .initial";
	if (options->last && !(takes & TAKES_LAST))
		return "takes no .last";
	return NULL;
}

brant_flow operation_add_ports(brant_graph *graph, const brant_stage_type *type,
			       brant_stage_options ports, const brant_operator *given, size_t size,
			       unsigned takes)
{
	size_t input_size =
		ports.input_count && ports.inputs ? brant_flow_size(ports.inputs[0]) : 0;
	struct operation *self;
	brant_operator options;
	int rc = options_read(&options, sizeof(options), given, size);
	const char *mistake =
		rc < 0 ? "has options that this Brant lacks" : find_mistake(&options, takes);
	brant_flow flow;

	if (mistake)
		return brant_graph_fail(graph, rc, "%s %s", type->name, mistake);
	ports.size = options.size = options.size ?: input_size;
	flow = brant_graph_add(graph, type, &ports);
	self = brant_flow_state(flow);
	if (!self)
		return flow;
	if (options.initial)
		options.initial = elements_copy(graph, options.initial, 1, options.size);
	*self = (struct operation){
		.given = options,
		.name = type->name,
		.state = options.state_size
				 ? brant_graph_copy(graph, options.state, options.state_size)
				 : options.context,
		.result = brant_graph_copy(graph, NULL, stride_of(options.size)),
		.input_stride = stride_of(input_size),
		.output_stride = stride_of(options.size),
		.emits_items = options.size == BRANT_ITEMS
	};
	return flow;
}

brant_flow operation_add(brant_flow flow, const brant_stage_type *type, const brant_operator *given,
			 size_t size, unsigned takes)
{
	return operation_add_ports(flow.graph, type,
				   (brant_stage_options){ .inputs = &flow, .input_count = 1 },
				   given, size, takes);
}

void operation_fail(brant_stage *stage, const struct operation *self, int rc)
{
	brant_stage_fail(stage, rc, "the callback of %s failed: %s", self->name, strerror(-rc));
}

void operation_follow_demand(brant_stage *stage)
{
	if (brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	else
		brant_stage_pull(stage, 0, brant_stage_demand(stage, 0));
}

void *operation_blank(const struct operation *self)
{
	return memset(self->result, 0, self->output_stride);
}

void operation_conclude(brant_stage *stage, const struct operation *self, int rc)
{
	if (rc < 0)
		operation_fail(stage, self, rc);
	brant_stage_emit(stage, 0, self->result, rc > 0);
	brant_stage_complete(stage);
}

void stage_end_as(brant_stage *stage, unsigned inlet)
{
	const brant_stream_fault *fault = brant_stage_fault(stage, inlet);

	if (fault)
		brant_stage_fail(stage, fault->error, "%s", fault->text);
	brant_stage_complete(stage);
}

size_t stage_pass(brant_stage *stage, unsigned inlet, unsigned outlet, size_t most)
{
	const void *elements;
	size_t count = brant_stage_peek(stage, inlet, &elements);

	count = MIN(MIN(count, most), brant_stage_demand(stage, outlet));
	if (!brant_stage_emit(stage, outlet, elements, count))
		return 0;
	brant_stage_consume(stage, inlet, count);
	return count;
}
