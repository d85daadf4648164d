/* What stages with a `brant_operator` share. */
#ifndef ACTORS_STREAMS_STAGES_OPERATOR_H
#define ACTORS_STREAMS_STAGES_OPERATOR_H

#include <brant/flows.h>

/** The start of such a stage's state. */
struct operation {
	brant_operator given;
	void *state; /* For the callback. */
	size_t input_stride;
	size_t output_stride;
	bool emits_items;
};

static inline size_t stride_of(size_t size)
{
	return size == BRANT_ITEMS ? sizeof(brant_item) : size;
}

/** Add a stage of @p type behind @p flow, and fill in its operation. */
brant_flow operation_add(brant_flow flow, const brant_stage_type *type, const brant_operator *given,
			 size_t size);
/** Fail the stage for a callback's negative errno, unless the callback has ended it itself. */
void operation_fail(brant_stage *stage, const char *name, int rc);
/** End a step of a stage that emits at most one element for each: complete, or pull the demand. */
void operation_follow_demand(brant_stage *stage);

#endif
