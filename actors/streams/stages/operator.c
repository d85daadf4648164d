#include "actors/streams/stages/operator.h"

#include <errno.h>

#include "dataplane/error.h"

brant_flow operation_add(brant_flow flow, const brant_stage_type *type, const brant_operator *given,
			 size_t size)
{
	struct operation operation = { .input_stride = stride_of(brant_flow_size(flow)) };
	brant_operator *options = &operation.given;
	int rc = options_read(options, sizeof(*options), given, size);
	brant_flow result;

	if (rc < 0)
		return brant_graph_fail(flow.graph, rc, "%s has options that this Brant lacks",
					type->name);
	if (!options->map)
		return brant_graph_fail(flow.graph, -EINVAL, "%s needs a callback", type->name);
	if (options->state_size ? options->context != NULL : options->state != NULL)
		return brant_graph_fail(flow.graph, -EINVAL,
					"%s takes either a context, or a state with its size",
					type->name);
	operation.state = options->state_size ? brant_graph_copy(flow.graph, options->state,
								 options->state_size)
					      : options->context;
	options->size = options->size ?: brant_flow_size(flow);
	operation.output_stride = stride_of(options->size);
	operation.emits_items = options->size == BRANT_ITEMS;
	result = brant_flow_via(flow, type, options->size, NULL);
	if (brant_flow_state(result))
		*(struct operation *)brant_flow_state(result) = operation;
	return result;
}

void operation_fail(brant_stage *stage, const char *name, int rc)
{
	brant_stage_fail(stage, rc, "the callback of %s failed: %s", name, strerror(-rc));
}

void operation_follow_demand(brant_stage *stage)
{
	if (brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	else
		brant_stage_pull(stage, 0, brant_stage_demand(stage, 0));
}
