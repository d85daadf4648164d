/* What stages with a `brant_operator` share. */
#ifndef ACTORS_STREAMS_STAGES_OPERATOR_H
#define ACTORS_STREAMS_STAGES_OPERATOR_H

#include <brant/inline.h>

/** The start of such a stage's state. */
struct operation {
	brant_operator given; /* Its `initial` is the stream's own copy, or NULL. */
	const char *name;
	void *state;  /* For the callback. */
	void *result; /* Room for one. */
	size_t input_stride;
	size_t output_stride;
	bool emits_items;
};

/** The options that a stage has a use for, beside its callback and state. */
enum {
	TAKES_SIZE = 1,
	TAKES_INITIAL = 2,
	TAKES_LAST = 4
};

static inline size_t stride_of(size_t size)
{
	return size == BRANT_ITEMS ? sizeof(brant_item) : size;
}

/** A batch of @p count, with the operation's strides. */
static inline struct brant_batch_ batch_of(const struct operation *self, const void *elements,
					   size_t count)
{
	return (struct brant_batch_){ elements, self->input_stride, self->output_stride, count, 0 };
}

/** Run the user's own copy of @p loop if there is one, and otherwise the library's. */
#define OPERATION_LOOP(loop, callback, stage, self, results, batch)                      \
	((self)->given.loop_ ? (self)->given.loop_(stage, (self)->state, results, batch) \
			     : loop((self)->given.callback, stage, (self)->state, results, batch))

/** Add a stage of @p type, and fill in its operation. The operator gives the size. */
brant_flow operation_add_ports(brant_graph *graph, const brant_stage_type *type,
			       brant_stage_options ports, const brant_operator *given, size_t size,
			       unsigned takes);
/** The same behind one flow. */
brant_flow operation_add(brant_flow flow, const brant_stage_type *type, const brant_operator *given,
			 size_t size, unsigned takes);

/** Fail the stage for a callback's negative errno, unless the callback has ended it itself. */
void operation_fail(brant_stage *stage, const struct operation *self, int rc);
/** End a step of a stage that emits at most one element for each: complete, or pull the demand. */
void operation_follow_demand(brant_stage *stage);
/** The room for one result, cleared. */
void *operation_blank(const struct operation *self);
/** End the stage by what a callback returned: behind its result, without one, or by failing. */
void operation_conclude(brant_stage *stage, const struct operation *self, int rc);

/** Elements that last as long as the stream, with the bytes of items. NULL after a mistake. */
void *elements_copy(brant_graph *graph, const void *elements, size_t count, size_t size);
/** Emit up to @p most of those that wait, as they are. @return How many. */
size_t stage_pass(brant_stage *stage, unsigned inlet, unsigned outlet, size_t most);
/** End the stage as its drained @p inlet ended. */
void stage_end_as(brant_stage *stage, unsigned inlet);

#endif
