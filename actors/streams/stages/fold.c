/* Fold, scan and conflate, which each keep a result that a callback updates. */
#include <errno.h>

#include "actors/streams/stages/operator.h"
#include "actors/streams/stages/patience.h"
#include "dataplane/util.h"

struct fold {
	struct operation operation;
	uint64_t held;    /* The elements in a result that has not been emitted. */
	bool has_emitted; /* Of a scan. */
	unsigned waited;  /* Of a conflate. */
};

static bool replace_item(brant_stage *stage, brant_item *result, brant_item next)
{
	if (!brant_item_keep(stage, &next))
		return false;
	brant_item_release(stage, result);
	*result = next;
	return true;
}

static void fold_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	const struct operation *self = state;

	(void)fault;
	if (self->emits_items && self->result)
		brant_item_release(stage, self->result);
}

static void fold_start(brant_stage *stage, void *state)
{
	const struct operation *self = state;

	fold_stop(stage, state, NULL);
	if (self->given.initial)
		memcpy(self->result, self->given.initial, self->output_stride);
}

static int update(brant_stage *stage, const struct operation *self, const void *element)
{
	brant_item next;
	int rc;

	if (!self->emits_items)
		return self->given.map(stage, self->state, element, self->result);
	next = *(brant_item *)self->result;
	rc = self->given.map(stage, self->state, element, &next);
	return rc < 0 || replace_item(stage, self->result, next) ? rc : -ENOBUFS;
}

/* @return How many went into the result, before any failure. */
static size_t update_with_all(brant_stage *stage, const struct operation *self, const char *element,
			      size_t count)
{
	struct brant_batch_ batch = batch_of(self, element, count);
	int rc = 0;

	batch.result_stride = 0;
	if (self->emits_items)
		for (batch.count = 0;
		     batch.count < count && (rc = update(stage, self, element)) >= 0; batch.count++)
			element += self->input_stride;
	else
		rc = OPERATION_LOOP(brant_map_loop_, map, stage, self, self->result, &batch);
	if (rc < 0)
		operation_fail(stage, self, rc);
	return batch.count;
}

static void absorb(brant_stage *stage, struct fold *self, const void *elements, size_t count)
{
	count = update_with_all(stage, &self->operation, elements, count);
	brant_stage_consume(stage, 0, count);
	brant_stage_hold(stage, 0, self->held += count);
}

static void emit_result(brant_stage *stage, struct fold *self)
{
	if (brant_stage_emit(stage, 0, self->operation.result, 1))
		brant_stage_hold(stage, 0, self->held = 0);
}

static void fold_step(brant_stage *stage, void *state)
{
	const void *elements;
	size_t count = brant_stage_peek(stage, 0, &elements);

	absorb(stage, state, elements, count);
	if (!brant_stage_demand(stage, 0))
		return;
	if (brant_stage_is_drained(stage, 0)) {
		emit_result(stage, state);
		brant_stage_complete(stage);
	}
	brant_stage_pull(stage, 0, SIZE_MAX);
}

static const brant_stage_type fold_type = { .name = "fold",
					    .state_size = sizeof(struct fold),
					    .step = fold_step,
					    .start = fold_start,
					    .stop = fold_stop };

brant_flow brant_flow_fold_sized(brant_flow flow, const brant_operator *fold, size_t size)
{
	return operation_add(flow, &fold_type, fold, size, TAKES_SIZE | TAKES_INITIAL);
}

static size_t scan(brant_stage *stage, const struct operation *self, const char *element,
		   size_t count)
{
	char *room = self->emits_items ? NULL : brant_stage_reserve(stage, 0);
	size_t done = 0;
	int rc = 0;

	for (; done < count && (room || brant_stage_demand(stage, 0)); done++) {
		rc = update(stage, self, element + done * self->input_stride);
		if (rc < 0 || (!room && !brant_stage_emit(stage, 0, self->result, 1)))
			break;
		if (room)
			memcpy(room + done * self->output_stride, self->result,
			       self->output_stride);
	}
	brant_stage_commit(stage, 0, room ? done : 0);
	if (rc < 0)
		operation_fail(stage, self, rc);
	return done;
}

static void scan_step(brant_stage *stage, void *state)
{
	struct fold *self = state;
	const void *elements;
	size_t count;

	if (!self->has_emitted && !brant_stage_demand(stage, 0))
		return;
	if (!self->has_emitted)
		emit_result(stage, self);
	self->has_emitted = true;
	count = MIN(brant_stage_peek(stage, 0, &elements), brant_stage_demand(stage, 0));
	brant_stage_consume(stage, 0, scan(stage, &self->operation, elements, count));
	if (brant_stage_is_drained(stage, 0))
		stage_end_as(stage, 0);
	brant_stage_pull(stage, 0, brant_stage_demand(stage, 0));
}

static const brant_stage_type scan_type = { .name = "scan",
					    .state_size = sizeof(struct fold),
					    .step = scan_step,
					    .start = fold_start,
					    .stop = fold_stop,
					    .handles_failure = true };

brant_flow brant_flow_scan_sized(brant_flow flow, const brant_operator *scan, size_t size)
{
	return operation_add(flow, &scan_type, scan, size, TAKES_SIZE | TAKES_INITIAL);
}

static void begin_summary(brant_stage *stage, struct fold *self, const void *element)
{
	const struct operation *operation = &self->operation;

	if (operation->given.initial) {
		fold_start(stage, self);
		absorb(stage, self, element, 1);
		return;
	}
	if (!operation->emits_items)
		memcpy(operation->result, element, operation->output_stride);
	else if (!replace_item(stage, operation->result, *(const brant_item *)element))
		return;
	brant_stage_consume(stage, 0, 1);
	brant_stage_hold(stage, 0, self->held = 1);
}

static void conflate_step(brant_stage *stage, void *state)
{
	struct fold *self = state;
	const void *elements;
	size_t count;

	for (;;) {
		if (self->held && brant_stage_demand(stage, 0)) {
			emit_result(stage, self);
			self->waited = 0;
		}
		count = brant_stage_peek(stage, 0, &elements);
		if (!count || self->held)
			break;
		begin_summary(stage, self, elements);
	}
	if (count && is_patient(stage, &self->waited))
		return;
	absorb(stage, self, elements, count);
	if (!self->held && brant_stage_is_drained(stage, 0))
		stage_end_as(stage, 0);
	brant_stage_pull(stage, 0, SIZE_MAX);
}

static const brant_stage_type conflate_type = { .name = "conflate",
						.state_size = sizeof(struct fold),
						.step = conflate_step,
						.stop = fold_stop,
						.handles_failure = true };

brant_flow brant_flow_conflate_sized(brant_flow flow, const brant_operator *conflate, size_t size)
{
	brant_flow result =
		operation_add(flow, &conflate_type, conflate, size, TAKES_SIZE | TAKES_INITIAL);
	const struct operation *self = brant_flow_state(result);

	if (self && !self->given.initial && self->given.size != brant_flow_size(flow))
		return brant_graph_fail(flow.graph, -EINVAL,
					"conflate needs .initial for a result of another size");
	return result;
}
