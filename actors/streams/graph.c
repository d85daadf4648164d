/* Building a graph. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "actors/streams/core.h"
#include "dataplane/error.h"

struct graph_block {
	struct graph_block *next;
	size_t bytes;
	char data[];
};

void *graph_alloc(brant_graph *graph, struct host *host, size_t bytes, enum need need)
{
	struct graph_block *block =
		bytes > SIZE_MAX / 2
			? NULL
			: pool_alloc_zeroed(host_pool(host), sizeof(*block) + bytes, need);

	if (!block)
		return NULL;
	block->bytes = sizeof(*block) + bytes;
	/* Only the last holder reads the list. */
	block->next = atomic_exchange_explicit(&graph->blocks, block, memory_order_relaxed);
	return block->data;
}

void graph_free(brant_graph *graph, struct host *host)
{
	struct graph_block *next;

	for (struct graph_block *block = graph->blocks; block; block = next) {
		next = block->next;
		pool_free(host_pool(host), block, block->bytes);
	}
	pool_free(host_pool(host), graph, sizeof(*graph));
}

brant_flow brant_graph_fail(brant_graph *graph, int error, const char *format, ...)
{
	va_list arguments;

	if (graph && !graph->mistake.error) {
		graph->mistake.error = error < 0 ? error : -EINVAL;
		va_start(arguments, format);
		vsnprintf(graph->mistake.text, sizeof(graph->mistake.text), format, arguments);
		va_end(arguments);
	}
	return (brant_flow){ graph, UINT32_MAX, 0 };
}

static bool is_sound(const brant_graph *graph)
{
	return graph && !graph->mistake.error;
}

void *brant_graph_copy(brant_graph *graph, const void *data, size_t size)
{
	void *copy =
		is_sound(graph) ? graph_alloc(graph, graph->builder, size, NEED_ORDINARY) : NULL;

	if (!copy)
		brant_graph_fail(graph, -ENOBUFS, "the memory budget has no room for the stream");
	return copy && data ? memcpy(copy, data, size) : copy;
}

static struct island *graph_add_island(brant_graph *graph, brant_spawn_options place)
{
	struct island *island = brant_graph_copy(graph, NULL, sizeof(*island));

	if (place.dispatcher)
		place.dispatcher =
			brant_graph_copy(graph, place.dispatcher, strlen(place.dispatcher) + 1);
	if (!is_sound(graph))
		return NULL;
	island->graph = graph;
	island->place = place;
	STAILQ_INIT(&island->stages);
	STAILQ_INIT(&island->ready);
	STAILQ_INSERT_TAIL(&graph->islands, island, in_graph);
	return island;
}

brant_graph *brant_graph_create(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);
	brant_graph *graph = host_is_mine(host)
				     ? pool_alloc(host_pool(host), sizeof(*graph), NEED_ORDINARY)
				     : NULL;

	if (!graph)
		return NULL;
	*graph = (brant_graph){ .builder = host, .holders = 1 };
	STAILQ_INIT(&graph->islands);
	graph_add_island(graph, (brant_spawn_options){ 0 });
	return graph;
}

brant_ctx *brant_graph_ctx(const brant_graph *graph)
{
	return graph ? &graph->builder->ctx : NULL;
}

static brant_stage *stage_of(brant_flow flow)
{
	return flow.graph && flow.stage < flow.graph->stage_count ? flow.graph->stages[flow.stage]
								  : NULL;
}

void *brant_flow_state(brant_flow flow)
{
	return stage_of(flow) ? stage_of(flow)->state : NULL;
}

static size_t size_of(const struct conduit *conduit)
{
	return conduit->has_items ? BRANT_ITEMS : conduit->stride;
}

size_t brant_flow_size(brant_flow flow)
{
	const brant_stage *stage = stage_of(flow);

	return stage && flow.outlet < stage->outlet_count ? size_of(&stage->outlets[flow.outlet])
							  : 0;
}

struct conduit *graph_open_outlet(brant_flow flow)
{
	brant_stage *stage = stage_of(flow);

	if (!is_sound(flow.graph))
		return NULL;
	if (!stage || flow.outlet >= stage->outlet_count)
		brant_graph_fail(flow.graph, -EINVAL, "%s has no outlet %u",
				 stage ? stage->type->name : "a flow", flow.outlet);
	else if (stage->outlets[flow.outlet].consumer)
		brant_graph_fail(flow.graph, -EINVAL,
				 "outlet %u of %s is used twice; a broadcast makes copies",
				 flow.outlet, stage->type->name);
	else
		return &stage->outlets[flow.outlet];
	return NULL;
}

static bool make_room(brant_graph *graph)
{
	unsigned capacity = MAX(8, 2 * graph->stage_count);
	brant_stage **stages;

	if (graph->stage_count == BRANT_STAGES_MAX)
		brant_graph_fail(graph, -E2BIG, "a graph has at most %d stages", BRANT_STAGES_MAX);
	if (graph->stage_count < graph->stage_capacity)
		return is_sound(graph);
	stages = brant_graph_copy(graph, NULL, capacity * sizeof(*stages));
	if (!stages)
		return false;
	if (graph->stage_count)
		memcpy(stages, graph->stages, graph->stage_count * sizeof(*stages));
	graph->stages = stages;
	graph->stage_capacity = capacity;
	return true;
}

static brant_stage *stage_create(brant_graph *graph, const brant_stage_type *type,
				 const brant_stage_options *options)
{
	unsigned outlets = type->is_sink ? 0 : options->outlets ?: 1;
	brant_stage *stage =
		brant_graph_copy(graph, NULL,
				 sizeof(*stage) + outlets * sizeof(struct conduit) +
					 options->input_count * sizeof(struct conduit *));

	if (!stage)
		return NULL;
	*stage = (brant_stage){ .type = type,
				.state = brant_graph_copy(graph, options->state, type->state_size),
				.outlets = (struct conduit *)(stage + 1),
				.outlet_count = outlets,
				.inlet_count = options->input_count,
				.is_tracked = type->wants_confirmation,
				.actor_out = options->actor,
				.mailbox_capacity = options->mailbox_capacity };
	stage->inlets = (struct conduit **)(stage->outlets + outlets);
	return stage;
}

static bool connect_inlets(brant_graph *graph, brant_stage *stage, const brant_flow *inputs)
{
	unsigned ports = stage->inlet_count + stage->outlet_count;

	for (unsigned i = 0; i < stage->inlet_count; i++) {
		stage->inlets[i] = graph_open_outlet(inputs[i]);
		if (!stage->inlets[i])
			return false;
		stage->inlets[i]->consumer = stage;
		stage->is_tracked |= stage->inlets[i]->producer->is_tracked;
	}
	if (stage->is_tracked && stage->inlet_count)
		stage->checkpoints = brant_graph_copy(graph, NULL, checkpoints_bytes(ports));
	return is_sound(graph);
}

brant_flow graph_add_to(struct island *island, const brant_stage_type *type,
			const brant_stage_options *options)
{
	brant_graph *graph = island->graph;
	size_t size = options->size
			      ?: options->input_count ? brant_flow_size(options->inputs[0])
						      : 0;
	brant_stage *stage;

	if (!type->is_sink && (!size || (size > BRANT_ELEMENT_MAX && size != BRANT_ITEMS)))
		return brant_graph_fail(graph, -EINVAL,
					"the elements of %s need a size of 1 to %d bytes, or "
					"BRANT_ITEMS",
					type->name, BRANT_ELEMENT_MAX);
	stage = make_room(graph) ? stage_create(graph, type, options) : NULL;
	if (!stage || !connect_inlets(graph, stage, options->inputs))
		return brant_graph_fail(graph, -EINVAL, "%s was not added", type->name);
	for (unsigned i = 0; i < stage->outlet_count; i++)
		stage->outlets[i] =
			(struct conduit){ .producer = stage,
					  .has_items = size == BRANT_ITEMS,
					  .stride =
						  size == BRANT_ITEMS ? sizeof(brant_item) : size };
	stage->island = stage->onward = island;
	STAILQ_INSERT_TAIL(&island->stages, stage, in_island);
	graph->stages[graph->stage_count] = stage;
	return (brant_flow){ graph, graph->stage_count++, 0 };
}

static bool runs_on(const struct island *island, const char *dispatcher)
{
	return island->place.dispatcher && strcmp(island->place.dispatcher, dispatcher) == 0;
}

static struct island *island_reserved_for(brant_graph *graph, const char *dispatcher,
					  struct island *onward)
{
	struct island *island;

	if (runs_on(onward, dispatcher))
		return onward;
	/* Stages that block would hold each other up. */
	STAILQ_FOREACH(island, &graph->islands, in_graph)
		if (island->is_reserved && runs_on(island, dispatcher) &&
		    strcmp(dispatcher, BRANT_BLOCKING) != 0 &&
		    strcmp(dispatcher, BRANT_PINNED) != 0)
			return island;
	island = graph_add_island(graph, (brant_spawn_options){ .dispatcher = dispatcher });
	if (island)
		island->is_reserved = true;
	return island;
}

static bool has_later_hooks(const brant_stage_type *type)
{
	for (unsigned i = 0; i < ARRAY_COUNT(type->reserved); i++)
		if (type->reserved[i])
			return true;
	return false;
}

static bool check(brant_graph *graph, const brant_stage_type *type,
		  const brant_stage_options *options)
{
	if (!type || !type->name || !type->step)
		brant_graph_fail(graph, -EINVAL, "a stage's type needs a name and a step");
	else if (has_later_hooks(type))
		brant_graph_fail(graph, -ENOTSUP, "%s has hooks that this Brant lacks", type->name);
	else if (options->input_count > BRANT_PORTS_MAX || options->outlets > BRANT_PORTS_MAX)
		brant_graph_fail(graph, -E2BIG, "%s may have at most %d inlets and outlets",
				 type->name, BRANT_PORTS_MAX);
	else if ((options->input_count && !options->inputs) ||
		 (type->is_sink && options->outlets) || (options->actor && !type->receive))
		brant_graph_fail(graph, -EINVAL, "the options do not suit %s", type->name);
	for (unsigned i = 0; is_sound(graph) && i < options->input_count; i++)
		if (options->inputs[i].graph != graph)
			brant_graph_fail(graph, -EINVAL, "input %u of %s is of another graph", i,
					 type->name);
		else
			graph_open_outlet(options->inputs[i]);
	return is_sound(graph);
}

static brant_flow add(brant_graph *graph, const brant_stage_type *type, brant_stage_options options)
{
	struct island *onward = options.input_count ? stage_of(options.inputs[0])->onward
						    : STAILQ_FIRST(&graph->islands);
	struct island *island =
		type->dispatcher ? island_reserved_for(graph, type->dispatcher, onward) : onward;
	brant_flow inputs[BRANT_PORTS_MAX];
	brant_flow flow;

	if (!island)
		return brant_graph_fail(graph, -ENOBUFS, "%s was not added", type->name);
	for (unsigned i = 0; i < options.input_count; i++)
		inputs[i] = stage_of(options.inputs[i])->island == island
				    ? options.inputs[i]
				    : link_islands(options.inputs[i], island, 0);
	options.inputs = inputs;
	flow = graph_add_to(island, type, &options);
	if (stage_of(flow))
		stage_of(flow)->onward = onward;
	return flow;
}

brant_flow brant_graph_add_sized(brant_graph *graph, const brant_stage_type *type,
				 const brant_stage_options *given, size_t size)
{
	brant_stage_options options;
	int rc = options_read(&options, sizeof(options), given, size);

	if (rc < 0 || !is_sound(graph) || !check(graph, type, &options))
		return brant_graph_fail(graph, rc, "a stage has options that this Brant lacks");
	return add(graph, type, options);
}

brant_flow brant_flow_boundary_sized(brant_flow flow, const brant_boundary_options *given,
				     size_t size)
{
	brant_boundary_options options;
	int rc = options_read(&options, sizeof(options), given, size);
	struct island *island = NULL;

	if (rc == 0 && graph_open_outlet(flow))
		island = graph_add_island(
			flow.graph,
			(brant_spawn_options){ .dispatcher = options.dispatcher
								     ?: BRANT_DEFAULT_DISPATCHER,
					       .placement = options.placement,
					       .worker = options.worker });
	if (!island)
		return brant_graph_fail(flow.graph, rc,
					"a boundary has options that this Brant lacks");
	island->before = stage_of(flow)->onward;
	return link_islands(flow, island, options.window);
}
