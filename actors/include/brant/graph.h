/*
 * Building and running a stream. <brant/stream.h> has the stages.
 *
 *	brant_graph *graph = brant_graph_create(ctx);
 *	brant_flow flow = brant_source_array(graph, numbers, count, sizeof(*numbers));
 *
 *	flow = brant_flow_filter(flow, is_even);
 *	flow = brant_flow_boundary(flow, NULL);
 *	brant_sink_each(flow, print);
 *	return brant_graph_run(graph, NULL, &error);
 *
 * Thread: that of the graph's context, within one handler. Ownership: arguments are copied unless a
 * call says otherwise. Errors: the first mistake sticks, later calls do nothing, and the run
 * reports it. So nothing before the run needs checking, not even for a NULL graph.
 */
#ifndef BRANT_GRAPH_H
#define BRANT_GRAPH_H

#include <brant/actor.h>

#define BRANT_STAGES_MAX 1024        /* In a graph. A boundary takes two. */
#define BRANT_PORTS_MAX 256          /* Inlets, and outlets, of a stage. */
#define BRANT_ELEMENT_MAX (64 << 10) /* Bytes in an element of a fixed size. */

/** In the place of an element's size: the elements are `brant_item`s. */
#define BRANT_ITEMS ((size_t)-1)

/** An element of any size: a run of bytes, or a message. It is borrowed like any element. */
typedef struct brant_item {
	const void *data;
	uint32_t size;
	uint32_t type;        /* A message type's id, or 0 for plain bytes. */
	brant_buffer *buffer; /* Optional. If `data` lies in it, it is shared instead of copied. */
} brant_item;

/** The payload, if @p item has the id and a size of @p type; otherwise NULL. Thread: any. */
static inline const void *brant_item_as(const brant_item *item, const brant_message_type *type)
{
	return item->type == type->id && brant_type_fits(type, item->size) ? item->data : NULL;
}

#define BRANT_ITEM_AS(item, tag) ((const struct tag *)brant_item_as(item, &brant_type_##tag))

typedef struct brant_graph brant_graph;

/** An outlet of a stage. Each must lead to exactly one later stage. Its fields are private. */
typedef struct brant_flow {
	brant_graph *graph;
	uint32_t stage;
	uint32_t outlet;
} brant_flow;

/** Why a stream failed. */
typedef struct brant_stream_fault {
	int32_t error; /* A negative errno. */
	char text[252];
} brant_stream_fault;

/** Ownership: the caller's, until it runs or discards it. @return NULL past the budget. */
BRANT_API brant_graph *brant_graph_create(brant_ctx *ctx);
BRANT_API void brant_graph_discard(brant_graph *graph);

/** The size of the flow's elements, or BRANT_ITEMS; 0 after a mistake. */
BRANT_API size_t brant_flow_size(brant_flow flow);
static inline brant_graph *brant_flow_graph(brant_flow flow)
{
	return flow.graph;
}

/** Zero means the default. */
typedef struct brant_boundary_options {
	const char *dispatcher;    /* The default one, by default. */
	brant_placement placement; /* By default the lcore after that of the stages before. */
	unsigned worker;
	unsigned window; /* The most elements on their way: 4,096 by default, and about 1 MiB. */
} brant_boundary_options;

/** brant_flow_boundary(flow, options) has the stages after it run in another actor. */
#define brant_flow_boundary(flow, ...) \
	brant_flow_boundary_sized(flow, __VA_ARGS__, sizeof(brant_boundary_options))
BRANT_API brant_flow brant_flow_boundary_sized(brant_flow flow,
					       const brant_boundary_options *options, size_t size);

/*
 * Stream refs join two graphs, on one node or two. One graph offers an end, whose ref its run
 * writes to `*offer`. That goes in a message to whoever builds the other graph. It serves the first
 * that comes. Either fails with -ETIMEDOUT if they do not meet in time, with -ECONNRESET if the
 * other or its node is lost, and with -EPROTOTYPE if their elements differ in size.
 */

/** Zero means the default. */
typedef struct brant_stream_ref_options {
	uint64_t timeout_ns; /* For the two to meet: 30 s by default. */
	unsigned window;     /* Of a source, as for a boundary. */
} brant_stream_ref_options;

/** brant_sink_offer(flow, &offer, options) is for brant_source_ref(graph, offer, size, options). */
#define brant_sink_offer(flow, ...) \
	brant_sink_offer_sized(flow, __VA_ARGS__, sizeof(brant_stream_ref_options))
BRANT_API void brant_sink_offer_sized(brant_flow flow, brant_ref *offer,
				      const brant_stream_ref_options *options, size_t size);
#define brant_source_ref(graph, ...) \
	brant_source_ref_sized(graph, __VA_ARGS__, sizeof(brant_stream_ref_options))
BRANT_API brant_flow brant_source_ref_sized(brant_graph *graph, brant_ref offer,
					    size_t element_size,
					    const brant_stream_ref_options *options, size_t size);

/** brant_source_offer(graph, &offer, size, options) is for brant_sink_ref(flow, offer, options). */
#define brant_source_offer(graph, ...) \
	brant_source_offer_sized(graph, __VA_ARGS__, sizeof(brant_stream_ref_options))
BRANT_API brant_flow brant_source_offer_sized(brant_graph *graph, brant_ref *offer,
					      size_t element_size,
					      const brant_stream_ref_options *options, size_t size);
#define brant_sink_ref(flow, ...) \
	brant_sink_ref_sized(flow, __VA_ARGS__, sizeof(brant_stream_ref_options))
BRANT_API void brant_sink_ref_sized(brant_flow flow, brant_ref offer,
				    const brant_stream_ref_options *options, size_t size);

/** Every stage has stopped. Whatever the graph borrowed is free again. */
struct brant_stream_ended {
	uint64_t tag;
	int32_t error; /* 0, or the first failure at a sink or of an acknowledgement. */
	char text[252];
};
BRANT_MESSAGE(brant_stream_ended, 0x300,
	      BRANT_FIELDS(BRANT_FIELD(brant_stream_ended, tag),
			   BRANT_FIELD(brant_stream_ended, error),
			   BRANT_ARRAY_FIELD(brant_stream_ended, text)));

/** Zero means the default. */
typedef struct brant_run_options {
	/* Of the actor that runs the stages before any boundary, as for brant_spawn(). */
	const char *name;
	const char *dispatcher;
	brant_placement placement;
	unsigned worker;

	brant_ref notify; /* Who gets `brant_stream_ended`. With nobody, a failure is logged. */
	uint64_t tag;
	bool waits; /* Instead, an attached thread blocks until the end. */
} brant_run_options;

/**
 * brant_graph_run(graph, options, error) starts the stream. Its actors are children of the calling
 * actor, or of /user, and if one is stopped the stream fails with -ECANCELED. `options` and `error`
 * may be NULL. Ownership: it takes the graph, whatever it returns.
 * @return 0; the first mistake in building, such as -EINVAL; or as brant_spawn(). With `waits`,
 *         also the stream's failure. Nobody is notified of a run that did not start.
 */
#define brant_graph_run(graph, ...) \
	brant_graph_run_sized(graph, __VA_ARGS__, sizeof(brant_run_options))
BRANT_API int brant_graph_run_sized(brant_graph *graph, const brant_run_options *options,
				    brant_error *error, size_t size);

#endif
