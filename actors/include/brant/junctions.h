/*
 * Stages that join flows, or fan one out, with 1 to BRANT_PORTS_MAX on that side. Thread,
 * ownership, errors and callbacks: as <brant/flows.h>.
 */
#ifndef BRANT_JUNCTIONS_H
#define BRANT_JUNCTIONS_H

#include <brant/flows.h>

/** For `inputs` and `count`: brant_flow_merge(graph, BRANT_FLOWS(left, right)). */
#define BRANT_FLOWS(...)                       \
	((const brant_flow[]){ __VA_ARGS__ }), \
		sizeof((brant_flow[]){ __VA_ARGS__ }) / sizeof(brant_flow)

/**
 * Pass elements as they come, with equal shares of the demand for the inputs that have some. It
 * completes when all have, and fails when one does. Their elements must be of one size.
 */
BRANT_API brant_flow brant_flow_merge(brant_graph *graph, const brant_flow *inputs, unsigned count);

/** Pass all of one input, then all of the next, which is asked for nothing before its turn. */
BRANT_API brant_flow brant_flow_concat(brant_graph *graph, const brant_flow *inputs,
				       unsigned count);

/**
 * brant_flow_zip(graph, inputs, count, combine, .size = ...) makes a result of one element from
 * each input, and ends with the shortest. The inputs may differ in size; the first is the default.
 */
#define brant_flow_zip(graph, ...) BRANT_ZIP_(graph, __VA_ARGS__)
#define BRANT_ZIP_(graph, inputs, count, ...) \
	brant_flow_zip_sized(graph, inputs, count, BRANT_OPERATOR_(.zip = __VA_ARGS__))
BRANT_API brant_flow brant_flow_zip_sized(brant_graph *graph, const brant_flow *inputs,
					  unsigned count, const brant_operator *zip, size_t size);

/*
 * These fill in `count` outputs. One that cancels is left out, until all have. One that fails
 * fails the input and the others.
 */

/** Give every element to all, at the pace of the slowest. */
BRANT_API void brant_flow_broadcast(brant_flow flow, brant_flow *outputs, unsigned count);

/** Give each element to one that has demand, in equal shares. */
BRANT_API void brant_flow_balance(brant_flow flow, brant_flow *outputs, unsigned count);

/**
 * brant_flow_partition(flow, outputs, count, choose) gives each element to the output whose number
 * the callback returns, and waits for its demand. A number past the last fails with -ERANGE. An
 * element for one that has cancelled is dropped, and neither it nor any later one is confirmed.
 */
#define brant_flow_partition(flow, outputs, count, ...) \
	brant_flow_partition_sized(flow, outputs, count, BRANT_OPERATOR_(.visit = __VA_ARGS__))
BRANT_API void brant_flow_partition_sized(brant_flow flow, brant_flow *outputs, unsigned count,
					  const brant_operator *choose, size_t size);

#endif
