#include <errno.h>

#include "actors/streams/stages/operator.h"
#include "actors/streams/stages/patience.h"
#include "dataplane/util.h"

struct ring {
	char *elements;
	uint64_t *numbers; /* Of each in the input. Dropping the tail leaves gaps. */
	size_t size;
	size_t capacity;
	size_t first;
	size_t count;
	uint64_t consumed;
	brant_overflow overflow;
	unsigned waited;
};

static size_t slot_of(const struct ring *self, size_t index)
{
	index += self->first;
	return index < self->capacity ? index : index - self->capacity;
}

static void *element_at(const struct ring *self, size_t index)
{
	return self->elements + slot_of(self, index) * stride_of(self->size);
}

static void drop_head(brant_stage *stage, struct ring *self, size_t count)
{
	for (size_t i = 0; self->size == BRANT_ITEMS && i < count; i++)
		brant_item_release(stage, element_at(self, i));
	self->first = slot_of(self, count);
	self->count -= count;
}

/* @return How many it has room for now. */
static size_t overflow(brant_stage *stage, struct ring *self)
{
	switch (self->overflow) {
	case BRANT_OVERFLOW_DROP_HEAD:
		drop_head(stage, self, 1);
		break;
	case BRANT_OVERFLOW_DROP_TAIL:
		self->count--;
		if (self->size == BRANT_ITEMS)
			brant_item_release(stage, element_at(self, self->count));
		break;
	case BRANT_OVERFLOW_DROP_BUFFER:
		drop_head(stage, self, self->count);
		break;
	case BRANT_OVERFLOW_FAIL:
		brant_stage_fail(stage, -EOVERFLOW, "a buffer of %zu elements overflowed",
				 self->capacity);
		break;
	case BRANT_OVERFLOW_BACKPRESSURE:
		break;
	}
	return self->capacity - self->count;
}

static void fill(brant_stage *stage, struct ring *self, bool overflows)
{
	const size_t stride = stride_of(self->size);
	const void *elements;
	size_t count = brant_stage_peek(stage, 0, &elements);
	size_t done = 0;

	for (; done < count; done++) {
		void *slot;

		if (self->count == self->capacity && (!overflows || !overflow(stage, self)))
			break;
		slot = memcpy(element_at(self, self->count), (const char *)elements + done * stride,
			      stride);
		if (self->size == BRANT_ITEMS && !brant_item_keep(stage, slot))
			break;
		self->numbers[slot_of(self, self->count++)] = self->consumed++;
	}
	brant_stage_consume(stage, 0, done);
}

static bool emit_some(brant_stage *stage, struct ring *self)
{
	size_t count = MIN(self->count, self->capacity - self->first);

	count = MIN(count, brant_stage_demand(stage, 0));
	if (!count || !brant_stage_emit(stage, 0, element_at(self, 0), count))
		return false;
	drop_head(stage, self, count);
	self->waited = 0;
	return true;
}

static void buffer_step(brant_stage *stage, void *state)
{
	struct ring *self = state;
	bool pushes_back = self->overflow == BRANT_OVERFLOW_BACKPRESSURE;

	do
		fill(stage, self, false);
	while (emit_some(stage, self));
	if (!pushes_back && brant_stage_peek(stage, 0, NULL) && !is_patient(stage, &self->waited))
		fill(stage, self, true);
	brant_stage_hold(stage, 0, self->count ? self->consumed - self->numbers[self->first] : 0);
	if (!self->count && brant_stage_is_drained(stage, 0))
		stage_end_as(stage, 0);
	brant_stage_pull(stage, 0,
			 pushes_back ? self->capacity - self->count + brant_stage_demand(stage, 0)
				     : SIZE_MAX);
}

static void buffer_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	(void)fault;
	drop_head(stage, state, ((struct ring *)state)->count);
}

static const brant_stage_type buffer_type = { .name = "buffer",
					      .state_size = sizeof(struct ring),
					      .step = buffer_step,
					      .stop = buffer_stop,
					      .handles_failure = true };

brant_flow brant_flow_buffer(brant_flow flow, size_t capacity, brant_overflow overflow)
{
	struct ring ring = { .size = brant_flow_size(flow),
			     .capacity = capacity,
			     .overflow = overflow };

	if (!capacity || capacity > UINT32_MAX)
		return brant_graph_fail(flow.graph, -EINVAL,
					"a buffer holds 1 to %u elements, not %zu", UINT32_MAX,
					capacity);
	if ((unsigned)overflow > BRANT_OVERFLOW_FAIL)
		return brant_graph_fail(flow.graph, -EINVAL, "a buffer has no overflow strategy %d",
					(int)overflow);
	ring.elements = brant_graph_copy(flow.graph, NULL, capacity * stride_of(ring.size));
	ring.numbers = brant_graph_copy(flow.graph, NULL, capacity * sizeof(*ring.numbers));
	return brant_flow_via(flow, &buffer_type, 0, &ring);
}
