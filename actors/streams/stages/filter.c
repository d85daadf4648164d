#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

/*
 * It is inlined for the common strides, where a copy is cheaper than a branch that cannot be
 * predicted. @return How many were looked at, before any failure.
 */
__attribute__((always_inline)) static inline size_t filter_in_place(brant_stage *stage,
								    const struct operation *self,
								    const char *first, size_t count,
								    size_t stride, int *rc)
{
	brant_element_fn *visit = self->given.visit;
	char *const room = brant_stage_reserve(stage, 0);
	const char *const end = first + count * stride;
	const char *element = first;
	void *state = self->state;
	size_t kept = 0;
	int last = 0;

	for (; element != end && LIKELY((last = visit(stage, state, element)) >= 0);
	     element += stride) {
		if (__builtin_constant_p(stride) || last)
			memcpy(room + kept * stride, element, stride);
		kept += last != 0;
	}
	brant_stage_commit(stage, 0, kept);
	*rc = last;
	return (element - first) / stride;
}

static size_t filter_items(brant_stage *stage, const struct operation *self,
			   const brant_item *items, size_t count, int *rc)
{
	size_t done = 0;

	for (; done < count && brant_stage_demand(stage, 0); done++) {
		*rc = self->given.visit(stage, self->state, &items[done]);
		if (*rc < 0 || !brant_stage_emit(stage, 0, &items[done], *rc > 0))
			break;
	}
	return done;
}

static size_t filter(brant_stage *stage, const struct operation *self, const void *elements,
		     size_t count, int *rc)
{
	switch (self->given.size) {
	case BRANT_ITEMS:
		return filter_items(stage, self, elements, count, rc);
	case 4:
		return filter_in_place(stage, self, elements, count, 4, rc);
	case 8:
		return filter_in_place(stage, self, elements, count, 8, rc);
	case 16:
		return filter_in_place(stage, self, elements, count, 16, rc);
	default:
		return filter_in_place(stage, self, elements, count, self->input_stride, rc);
	}
}

static void filter_step(brant_stage *stage, void *state)
{
	const void *elements;
	size_t count;
	int rc = 0;

	while ((count = MIN(brant_stage_peek(stage, 0, &elements), brant_stage_demand(stage, 0)))) {
		brant_stage_consume(stage, 0, filter(stage, state, elements, count, &rc));
		if (rc < 0)
			operation_fail(stage, state, rc);
	}
	operation_follow_demand(stage);
}

static const brant_stage_type filter_type = { .name = "filter",
					      .state_size = sizeof(struct operation),
					      .step = filter_step };

brant_flow brant_flow_filter_sized(brant_flow flow, const brant_operator *filter, size_t size)
{
	return operation_add(flow, &filter_type, filter, size, 0);
}
