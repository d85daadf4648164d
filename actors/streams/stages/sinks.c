/* Sinks into a callback, into an array, and into nothing. */
#include <errno.h>

#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

static void consume_and_pull(brant_stage *stage, size_t consumed, size_t wanted)
{
	brant_stage_consume(stage, 0, consumed);
	if (brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	brant_stage_pull(stage, 0, wanted);
}

static void each_step(brant_stage *stage, void *state)
{
	const struct operation self = *(struct operation *)state;
	const void *elements;
	const size_t count = brant_stage_peek(stage, 0, &elements);
	const char *element = elements;
	size_t done = 0;
	int rc = 0;

	for (; done < count && LIKELY((rc = self.given.visit(stage, self.state, element)) >= 0);
	     done++)
		element += self.input_stride;
	if (rc < 0)
		operation_fail(stage, state, rc);
	consume_and_pull(stage, done, SIZE_MAX);
}

static const brant_stage_type each_type = {
	.name = "each", .state_size = sizeof(struct operation), .step = each_step, .is_sink = true
};

void brant_sink_each_sized(brant_flow flow, const brant_operator *each, size_t size)
{
	operation_add(flow, &each_type, each, size, 0);
}

struct store {
	char *elements;
	size_t capacity;
	size_t size;
	size_t count;
	size_t *count_out;
};

static size_t store_items(brant_stage *stage, brant_item *room, const brant_item *items,
			  size_t count)
{
	for (size_t i = 0; i < count; i++) {
		room[i] = items[i];
		if (!brant_item_keep(stage, &room[i]))
			return i;
	}
	return count;
}

static void store_step(brant_stage *stage, void *state)
{
	struct store *self = state;
	const void *elements;
	size_t waiting = brant_stage_peek(stage, 0, &elements);
	size_t count = MIN(waiting, self->capacity - self->count);

	if (count && self->size == BRANT_ITEMS)
		count = store_items(stage, (brant_item *)self->elements + self->count, elements,
				    count);
	else if (count)
		memcpy(self->elements + self->count * self->size, elements, count * self->size);
	self->count += count;
	if (self->count_out)
		*self->count_out = self->count;
	if (count < waiting)
		brant_stage_fail(stage, -ENOSPC, "the array has room for only %zu elements",
				 self->capacity);
	/* A full array asks for one more, to learn whether that was all. */
	consume_and_pull(stage, count, MAX(1, self->capacity - self->count));
}

static const brant_stage_type store_type = {
	.name = "array", .state_size = sizeof(struct store), .step = store_step, .is_sink = true
};

void brant_sink_array(brant_flow flow, void *elements, size_t capacity, size_t *count)
{
	if (count)
		*count = 0;
	if (capacity && !elements)
		brant_graph_fail(flow.graph, -EINVAL, "an array for %zu elements is NULL",
				 capacity);
	brant_flow_via(flow, &store_type, 0,
		       &(struct store){ elements, capacity, brant_flow_size(flow), 0, count });
}

static void ignore_step(brant_stage *stage, void *state)
{
	(void)state;
	consume_and_pull(stage, brant_stage_peek(stage, 0, NULL), SIZE_MAX);
}

static const brant_stage_type ignore_type = { .name = "ignore",
					      .step = ignore_step,
					      .is_sink = true };

void brant_sink_ignore(brant_flow flow)
{
	brant_flow_via(flow, &ignore_type, 0, NULL);
}
