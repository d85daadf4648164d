/* The entry and the exit of a restart stage's attempt. */
#include <errno.h>

#include "actors/streams/link.h"
#include "actors/streams/stages/restart.h"

#define STALL_NS BRANT_SECONDS(10)

static struct restart *restart_of(void *state)
{
	return *(struct restart **)state;
}

/* The outer island has work now. The restart stage itself must not step, or it would poke back. */
static void wake_outside(const struct restart *self)
{
	if (self->stage->has_ended)
		stage_rouse(self->stage);
	stage_queue(self->stage);
	island_wake(self->stage->island);
}

static void feed_directly(brant_stage *entry, struct restart *self)
{
	const void *elements;
	size_t count =
		MIN(brant_stage_peek(self->stage, 0, &elements), brant_stage_demand(entry, 0));

	brant_stage_emit(entry, 0, elements, count);
	brant_stage_consume(self->stage, 0, count);
	self->attempt.unconfirmed += count;
	brant_stage_pull(self->stage, 0, brant_stage_demand(entry, 0));
}

static size_t appetite(const brant_stage *entry, const struct ring *kept)
{
	return MIN(brant_stage_demand(entry, 0), kept->capacity - kept->count);
}

static void feed_and_keep(brant_stage *entry, struct restart *self)
{
	struct ring *kept = &self->kept;
	const void *elements;
	size_t count = brant_stage_peek(self->stage, 0, &elements);
	size_t taken = 0;

	self->attempt.unconfirmed += ring_emit(kept, entry, self->attempt.unconfirmed);
	for (count = MIN(count, appetite(entry, kept)); taken < count; taken++) {
		ring_push(kept, (const char *)elements + taken * stride_of(kept->size));
		if (kept->size == BRANT_ITEMS &&
		    !brant_item_keep(self->stage, ring_at(kept, kept->count - 1)))
			break;
	}
	brant_stage_consume(self->stage, 0, taken);
	self->attempt.unconfirmed += ring_emit(kept, entry, self->attempt.unconfirmed);
	brant_stage_pull(self->stage, 0, appetite(entry, kept));
}

/* Inner stages that ask for more and confirm nothing may be waiting for more than the window. */
static void watch_for_stall(brant_stage *entry, struct restart *self, bool has_moved)
{
	brant_ctx *ctx = brant_stage_ctx(entry);
	uint64_t *stall_ns = &self->attempt.stall_ns;

	if (*stall_ns == TIME_NEVER)
		return;
	if (has_moved)
		*stall_ns = 0;
	if (self->kept.count < self->kept.capacity || !brant_stage_demand(entry, 0))
		return;
	*stall_ns = *stall_ns ?: brant_now(ctx) + STALL_NS;
	if (brant_now(ctx) >= *stall_ns) {
		brant_log(ctx, BRANT_WARNING,
			  "the stages in a restart have confirmed none of its window of %zu for 10 "
			  "s; "
			  "if they hold more before they emit, raise .window or set .drops",
			  self->kept.capacity);
		*stall_ns = TIME_NEVER;
	}
	brant_stage_wake_at(entry, *stall_ns);
}

static void entry_start(brant_stage *entry, void *state)
{
	restart_of(state)->attempt.entry = entry;
}

static void entry_step(brant_stage *entry, void *state)
{
	struct restart *self = restart_of(state);
	struct attempt *attempt = &self->attempt;
	size_t confirmed = brant_stage_confirmed(entry, 0) - attempt->confirmed;

	if (self->stage->has_ended)
		return;
	attempt->confirmed += confirmed;
	attempt->unconfirmed -= confirmed;
	if (self->given.drops) {
		feed_directly(entry, self);
	} else {
		ring_drop(&self->kept, brant_stage_ctx(entry), confirmed);
		feed_and_keep(entry, self);
		watch_for_stall(entry, self, confirmed);
	}
	brant_stage_hold(self->stage, 0, MAX(attempt->unconfirmed, self->kept.count));
	if (attempt->has_exit_stopped) {
		brant_stage_close(entry, 0, attempt->fault);
	} else if (brant_stage_is_drained(self->stage, 0) &&
		   attempt->unconfirmed >= self->kept.count &&
		   !brant_stage_is_cancelled(entry, 0)) {
		brant_stage_close(entry, 0, brant_stage_fault(self->stage, 0));
		attempt->has_had_all = true;
	}
	if (!attempt->fault && brant_stage_cause(entry, 0)) {
		attempt->fault = brant_stage_cause(entry, 0);
		stage_poke(attempt->exit);
	}
	if (brant_stage_is_settled(entry, 0))
		brant_stage_complete(entry);
	wake_outside(self);
}

static void entry_stop(brant_stage *entry, void *state, const brant_stream_fault *fault)
{
	(void)fault;
	if (entry->has_stopped)
		restart_of(state)->attempt.entry = NULL;
}

static const brant_stage_type entry_type = { .name = "restart's input",
					     .state_size = sizeof(struct restart *),
					     .step = entry_step,
					     .start = entry_start,
					     .stop = entry_stop,
					     .outlasts_cancel = true,
					     .wants_confirmation = true };

static void exit_start(brant_stage *exit, void *state)
{
	restart_of(state)->attempt.exit = exit;
}

/* @return Whether it has now waited as long as the first backoff. */
static bool has_lingered(brant_stage *exit, struct restart *self)
{
	uint64_t now_ns = brant_now(brant_stage_ctx(exit));

	if (!self->attempt.give_up_ns)
		self->attempt.give_up_ns = time_after(now_ns, self->given.backoff_min_ns);
	brant_stage_wake_at(exit, self->attempt.give_up_ns);
	return now_ns >= self->attempt.give_up_ns;
}

static void pass_results_on(brant_stage *exit, struct restart *self)
{
	const brant_stream_fault *fault = self->attempt.fault;
	const void *elements;
	size_t count =
		MIN(brant_stage_peek(exit, 0, &elements), brant_stage_demand(self->stage, 0));

	brant_stage_emit(self->stage, 0, elements, count);
	brant_stage_consume(exit, 0, count);
	brant_stage_pull(exit, 0, brant_stage_demand(self->stage, 0));
	/* A failure that has reached the entry usually comes here too, behind its results. */
	if (fault && brant_stage_demand(self->stage, 0) && !brant_stage_fault(exit, 0) &&
	    !brant_stage_is_drained(exit, 0) && has_lingered(exit, self))
		brant_stage_fail(exit, fault->error, "%s", fault->text);
}

static void exit_step(brant_stage *exit, void *state)
{
	struct restart *self = restart_of(state);
	brant_stage *outer = self->stage;
	uint64_t held = 0;

	if (outer->has_ended)
		return;
	if (brant_stage_is_cancelled(outer, 0))
		brant_stage_cancel(exit, 0, brant_stage_cause(outer, 0));
	else
		pass_results_on(exit, self);
	if (self->attempt.exit_confirms)
		held = outer->outlets->emitted -
		       MAX(brant_stage_confirmed(outer, 0), self->attempt.first_result);
	brant_stage_hold(exit, 0, held);
	if (brant_stage_is_drained(exit, 0)) {
		bool is_last = attempt_is_last(self, false);

		/* Stages further down may confirm nothing until they hear of the end. */
		if (held && is_last)
			brant_stage_close(outer, 0, NULL);
		if (!held ||
		    (is_last ? brant_stage_is_settled(outer, 0) : has_lingered(exit, self)))
			brant_stage_complete(exit);
	}
	wake_outside(self);
}

static void exit_stop(brant_stage *exit, void *state, const brant_stream_fault *fault)
{
	struct attempt *attempt = &restart_of(state)->attempt;

	/* One that never began may be stopped on any thread. */
	if (!exit->has_stopped)
		return;
	attempt->exit = NULL;
	attempt->has_exit_stopped = true;
	attempt->fault = fault;
	stage_poke(attempt->entry);
}

static const brant_stage_type exit_type = { .name = "restart's output",
					    .state_size = sizeof(struct restart *),
					    .step = exit_step,
					    .start = exit_start,
					    .stop = exit_stop,
					    .is_sink = true };

static bool has_confirming_source(const brant_graph *graph)
{
	for (unsigned i = 0; i < graph->stage_count; i++) {
		const brant_stage *stage = graph->stages[i];

		if (stage->type->wants_confirmation && !stage->inlet_count &&
		    stage->type != &entry_type &&
		    !(stage->type == &link_receiver_type &&
		      ((const struct link_end *)stage->state)->partner))
			return true;
	}
	return false;
}

static void add_exit(brant_graph *graph, brant_flow flow, struct restart *self)
{
	const struct conduit *outlet = flow.graph == graph ? graph_open_outlet(flow) : NULL;
	struct island *home = STAILQ_FIRST(&graph->islands);

	if (!outlet || brant_flow_size(flow) != self->given.size) {
		brant_graph_fail(graph, -EINVAL,
				 "the inner stages must give a flow of the restart's size");
		return;
	}
	if (outlet->producer->island != home)
		flow = link_islands(flow, home, 0);
	graph_add_to(home, &exit_type, &(brant_stage_options){ &flow, 1, .state = &self });
	self->attempt.exit_confirms = has_confirming_source(graph);
	self->attempt.first_result = self->stage->outlets->emitted;
}

static void build(brant_graph *graph, struct restart *self)
{
	const brant_restart_options *given = &self->given;
	brant_flow input;

	if (!self->stage->inlet_count) {
		add_exit(graph, given->source(graph, given->context), self);
		return;
	}
	input = brant_graph_add(graph, &entry_type,
				&(brant_stage_options){ .size = self->kept.size, .state = &self });
	if (self->stage->outlet_count)
		add_exit(graph, given->flow(input, given->context), self);
	else
		given->sink(input, given->context);
}

int attempt_begin(struct restart *restart, brant_error *error)
{
	brant_ctx *ctx = brant_stage_ctx(restart->stage);
	brant_graph *graph = brant_graph_create(ctx);
	int rc;

	restart->attempt = (struct attempt){ .began_ns = brant_now(ctx) };
	if (graph)
		build(graph, restart);
	rc = brant_graph_run(
		graph, &(brant_run_options){ .placement = BRANT_PLACE_HERE, .notify = ctx->self },
		error);
	restart->attempt.is_running = rc == 0;
	return rc;
}
