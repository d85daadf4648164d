/* The trial's sources and sinks. Each works in fits and starts, or to a timetable. */
#include "tests/actors/streams/trial.h"

struct end {
	void *record;
	uint64_t rests_until_ns;
	unsigned restlessness;
};

static size_t moment;

/* @return The present millisecond, with a step due at the next. */
static size_t tick(brant_stage *stage)
{
	size_t elapsed_ms = (brant_now(brant_stage_ctx(stage)) - trial.began_ns) / BRANT_MS(1);

	HOLDS(elapsed_ms < trial.timetable_ms);
	brant_stage_wake_at(stage, trial.began_ns + BRANT_MS(elapsed_ms + 1));
	return elapsed_ms;
}

/* @return How many of @p count to deal with now. A step will come for the rest. */
static size_t some_of(brant_stage *stage, struct end *self, size_t count)
{
	uint64_t now_ns = brant_now(brant_stage_ctx(stage));

	if (now_ns >= self->rests_until_ns && below(8) >= self->restlessness)
		return count;
	if (now_ns >= self->rests_until_ns && below(2))
		self->rests_until_ns = now_ns + BRANT_MS(1 + below(3));
	brant_stage_wake_at(stage, self->rests_until_ns);
	return now_ns < self->rests_until_ns ? 0 : below(count + 1);
}

static void source_step(brant_stage *stage, void *state)
{
	struct source *self = ((struct end *)state)->record;
	const struct sequence *sequence = &self->sequence;
	size_t count = MIN(sequence->count - self->emitted, brant_stage_demand(stage, 0));
	size_t allowed = self->offers ? self->offers[tick(stage)] - self->emitted
				      : some_of(stage, state, count + 1);

	HOLDS(brant_stage_confirmed(stage, 0) >= self->confirmed);
	HOLDS(brant_stage_confirmed(stage, 0) <= self->emitted);
	while (self->confirmed < brant_stage_confirmed(stage, 0))
		sequence->elements[self->confirmed++].moment = moment++;
	for (; count && allowed; count--, allowed--) {
		const brant_item *bytes = &sequence->elements[self->emitted++].bytes;

		brant_stage_emit(stage, 0, sequence->size == BRANT_ITEMS ? bytes : bytes->data, 1);
	}
	if (!self->has_closed && brant_stage_is_cancelled(stage, 0)) {
		self->was_cancelled = true;
		self->cause = brant_stage_cause(stage, 0) ? brant_stage_cause(stage, 0)->error : 0;
	} else if (self->emitted == sequence->count && allowed) {
		self->has_closed = true;
		brant_stage_close(stage, 0,
				  sequence->error
					  ? &(brant_stream_fault){ sequence->error, "planned" }
					  : NULL);
	}
	if (brant_stage_is_settled(stage, 0))
		brant_stage_complete(stage);
}

static void source_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	(void)stage, (void)fault;
	((struct source *)((struct end *)state)->record)->stops++;
}

static const brant_stage_type source_type = { .name = "test_source",
					      .state_size = sizeof(struct end),
					      .step = source_step,
					      .stop = source_stop,
					      .outlasts_cancel = true,
					      .wants_confirmation = true };

struct source *source_create(size_t size, size_t count, int error)
{
	struct source *source = scratch(sizeof(*source));

	source->sequence = (struct sequence){ .size = size, .error = error };
	for (size_t i = 0; i < count; i++)
		sequence_add(&source->sequence, bytes_for(size, below(SIZE_MAX)), i);
	return source;
}

brant_flow source_add(struct source *source)
{
	struct end end = { .record = source, .restlessness = below(7) };

	return brant_graph_add(
		trial.graph, &source_type,
		&(brant_stage_options){ .size = source->sequence.size, .state = &end });
}

static void sink_step(brant_stage *stage, void *state)
{
	struct sink *self = ((struct end *)state)->record;
	struct sequence *got = &self->got;
	const size_t stride = got->size == BRANT_ITEMS ? sizeof(brant_item) : got->size;
	const void *elements;
	size_t waiting = brant_stage_peek(stage, 0, &elements);
	size_t count = self->wants ? waiting : some_of(stage, state, waiting);
	size_t wanted;

	HOLDS(got->count + waiting <= self->asked);
	count = MIN(count, self->quits_at - got->count);
	for (size_t i = 0; i < count; i++) {
		sequence_add(got, bytes_of(got->size, (const char *)elements + i * stride), NEVER);
		got->elements[got->count - 1].moment = moment++;
	}
	brant_stage_consume(stage, 0, count);
	if (got->count == self->quits_at && self->quit_error)
		brant_stage_fail(stage, self->quit_error, "planned");
	if (got->count == self->quits_at || brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	if (self->wants)
		wanted = self->wants[tick(stage)] - got->count;
	else
		wanted = some_of(stage, state, 1 + below(below(4) ? 4 : 2000));
	self->asked = MAX(self->asked, got->count + wanted);
	brant_stage_pull(stage, 0, wanted);
}

static void sink_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct sink *self = ((struct end *)state)->record;

	(void)stage;
	self->got.error = fault ? fault->error : 0;
	self->stops++;
}

static const brant_stage_type sink_type = { .name = "test_sink",
					    .state_size = sizeof(struct end),
					    .step = sink_step,
					    .stop = sink_stop,
					    .is_sink = true };

struct sink *sink_create(void)
{
	struct sink *sink = scratch(sizeof(*sink));

	sink->quits_at = NEVER;
	return sink;
}

void sink_add(struct sink *sink, brant_flow flow)
{
	sink->got.size = brant_flow_size(flow);
	brant_flow_via(flow, &sink_type, 0,
		       &(struct end){ .record = sink, .restlessness = below(7) });
}
