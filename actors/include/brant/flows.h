/*
 * Stages that transform one flow into another. Thread, ownership and errors: as <brant/graph.h>.
 *
 * A callback runs where its stage does, and on an lcore must not block. Its `state` is the stage's
 * own copy of `.state` if there is a `.state_size`, and otherwise `.context`, which is borrowed
 * until the stream has ended. A negative errno fails the stream; brant_stage_fail() gives it words.
 * Elements are borrowed for the call. A `result` that is an item is copied before the next call, so
 * its bytes must outlast this one: take them from the element, the state or brant_stage_item().
 */
#ifndef BRANT_FLOWS_H
#define BRANT_FLOWS_H

#include <brant/stage.h>

typedef int brant_map_fn(brant_stage *stage, void *state, const void *element, void *result);
/** @return Positive to keep it. */
typedef int brant_element_fn(brant_stage *stage, void *state, const void *element);

/** What a stage with a callback takes, after the callback. Zero means the default. */
typedef struct brant_operator {
	union {
		brant_map_fn *map;
		brant_element_fn *visit;
	};
	size_t size; /* Of a result, or BRANT_ITEMS. By default, that of the elements. */
	void *context;
	const void *state; /* To start from. By default, zeros. */
	size_t state_size;
} brant_operator;

#define BRANT_OPERATOR_(...) &(brant_operator){ __VA_ARGS__ }, sizeof(brant_operator)

/** brant_flow_map(flow, square, .size = sizeof(uint64_t)) emits one result for each element. */
#define brant_flow_map(flow, ...) brant_flow_map_sized(flow, BRANT_OPERATOR_(.map = __VA_ARGS__))
BRANT_API brant_flow brant_flow_map_sized(brant_flow flow, const brant_operator *map, size_t size);

#endif
