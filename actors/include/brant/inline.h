/*
 * When a callback does little, the call is most of an element's cost. This compiles a stage's loop
 * beside the callback, where it can be inlined. Nothing else changes.
 *
 *	static int triple(brant_stage *stage, void *state, const void *in, void *out) { ... }
 *	BRANT_INLINE(triple)
 *
 *	flow = brant_flow_map(flow, BRANT_INLINED(triple));
 *
 * Generate, map, filter and fold use it, for results of a fixed size. Other stages ignore it.
 */
#ifndef BRANT_INLINE_H
#define BRANT_INLINE_H

#include <string.h>

#include <brant/flows.h>

#define BRANT_INLINE(callback)                                                                 \
	static int callback##_loop_(brant_stage *stage, void *state, char *__restrict results, \
				    struct brant_batch_ *batch)                                \
	{                                                                                      \
		return _Generic(&callback, brant_produce_fn *                                  \
				: brant_produce_loop_, brant_map_fn *                          \
				: brant_map_loop_, brant_element_fn *                          \
				: brant_filter_loop_)(callback, stage, state, results, batch); \
	}

#define BRANT_INLINED(callback) callback, .loop_ = callback##_loop_

/*
 * The rest is not for direct use. Modules compile it in, so the layout and the loops' contract are
 * fixed. A loop returns what the callback returned last.
 */

struct brant_batch_ {
	const char *elements;
	size_t element_stride;
	size_t result_stride; /* 0 for a fold. */
	size_t count;         /* To do; and afterwards, done. */
	size_t kept;          /* By a filter. */
};

#define BRANT_LOOP_ __attribute__((always_inline)) static inline int

BRANT_LOOP_ brant_produce_loop_(brant_produce_fn *produce, brant_stage *stage, void *state,
				char *result, struct brant_batch_ *batch)
{
	const size_t stride = batch->result_stride;
	size_t left = batch->count;
	int rc = 1;

	for (; left && __builtin_expect((rc = produce(stage, state, result)) > 0, 1); left--)
		result += stride;
	batch->count -= left;
	return rc;
}

BRANT_LOOP_ brant_map_by_(size_t result_stride, brant_map_fn *map, brant_stage *stage, void *state,
			  char *result, struct brant_batch_ *batch)
{
	const size_t stride = batch->element_stride;
	const char *element = batch->elements;
	size_t left = batch->count;
	int rc = 0;

	for (; left && __builtin_expect((rc = map(stage, state, element, result)) >= 0, 1);
	     left--) {
		element += stride;
		result += result_stride;
	}
	batch->count -= left;
	return rc;
}

/* A result that is known to stay in its place can be kept in a register. */
BRANT_LOOP_ brant_map_loop_(brant_map_fn *map, brant_stage *stage, void *state, char *results,
			    struct brant_batch_ *batch)
{
	if (!batch->result_stride)
		return brant_map_by_(0, map, stage, state, results, batch);
	return brant_map_by_(batch->result_stride, map, stage, state, results, batch);
}

/* With a small stride that is known, a copy is cheaper than a branch that cannot be predicted. */
BRANT_LOOP_ brant_filter_by_(size_t stride, brant_element_fn *keeps, brant_stage *stage,
			     void *state, char *results, struct brant_batch_ *batch)
{
	const char *element = batch->elements;
	size_t left = batch->count;
	size_t kept = 0;
	int rc = 0;

	for (; left && __builtin_expect((rc = keeps(stage, state, element)) >= 0, 1); left--) {
		if (__builtin_constant_p(stride) || rc)
			memcpy(results + kept * stride, element, stride);
		kept += rc != 0;
		element += stride;
	}
	batch->count -= left;
	batch->kept = kept;
	return rc;
}

BRANT_LOOP_ brant_filter_loop_(brant_element_fn *keeps, brant_stage *stage, void *state,
			       char *results, struct brant_batch_ *batch)
{
	switch (batch->element_stride) {
	case 4:
		return brant_filter_by_(4, keeps, stage, state, results, batch);
	case 8:
		return brant_filter_by_(8, keeps, stage, state, results, batch);
	case 16:
		return brant_filter_by_(16, keeps, stage, state, results, batch);
	default:
		return brant_filter_by_(batch->element_stride, keeps, stage, state, results, batch);
	}
}

#endif
