/* Stages that keep time. Thread, ownership and errors: as <brant/flows.h>. */
#ifndef BRANT_TIMING_H
#define BRANT_TIMING_H

#include <brant/flows.h>

/**
 * Ticks after @p delay_ns and then every @p period_ns. A tick is its number from 0, a uint64_t.
 * One that finds no demand waits, and the next takes its place.
 */
BRANT_API brant_flow brant_source_tick(brant_graph *graph, uint64_t delay_ns, uint64_t period_ns);

/** As brant_flow_grouped(), but a group goes once its first element has waited @p within_ns. */
BRANT_API brant_flow brant_flow_grouped_within(brant_flow flow, size_t count, uint64_t within_ns);

/** Zero means the default. */
typedef struct brant_throttle_options {
	uint64_t rate;   /* Elements, or their cost, in each `per_ns`. */
	uint64_t per_ns; /* A second by default. */
	uint64_t burst;  /* What may pass at once after a rest. By default 10 ms' worth, or 1. */
	/** Called once for each element. One that costs more than the burst waits for the rest. */
	uint64_t (*cost)(void *context, const void *element);
	void *context;
} brant_throttle_options;

/** brant_flow_throttle(flow, 100, .burst = 10) holds a flow to 100 elements a second. */
#define brant_flow_throttle(flow, ...)                                                    \
	brant_flow_throttle_sized(flow, &(brant_throttle_options){ .rate = __VA_ARGS__ }, \
				  sizeof(brant_throttle_options))
BRANT_API brant_flow brant_flow_throttle_sized(brant_flow flow,
					       const brant_throttle_options *options, size_t size);

#endif
