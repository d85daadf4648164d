/* The restart stage: when to begin an attempt, and when to give up. */
#include "actors/streams/stages/restart.h"

#include "actors/streams/stages/mail.h"

#define DEFAULT_BACKOFF_NS BRANT_MS(100)
#define DEFAULT_BACKOFF_DOUBLINGS 6

static bool is_cancelled(const brant_stage *stage)
{
	return stage->outlet_count && brant_stage_is_cancelled(stage, 0);
}

/* What has failed outside, on either side. */
static const brant_stream_fault *outer_fault(const brant_stage *stage)
{
	return (stage->inlet_count ? brant_stage_fault(stage, 0) : NULL)
		       ?: (stage->outlet_count ? brant_stage_cause(stage, 0) : NULL);
}

static unsigned restarts_in_a_row(const struct restart *self)
{
	uint64_t lasted_ns = brant_now(brant_stage_ctx(self->stage)) - self->attempt.began_ns;

	return lasted_ns >= self->given.backoff_reset_ns ? 0 : self->restarts;
}

bool attempt_is_last(const struct restart *restart, bool has_failed)
{
	const brant_restart_options *given = &restart->given;
	const brant_stage *stage = restart->stage;

	if (is_cancelled(stage) || outer_fault(stage) ||
	    (stage->outlet_count && stage->outlets->is_closed))
		return true;
	if (!has_failed && (!given->restarts_on_completion || restart->attempt.has_had_all))
		return true;
	if (stage->inlet_count && brant_stage_is_drained(stage, 0) && !restart->kept.count)
		return true;
	return given->max_restarts && restarts_in_a_row(restart) >= given->max_restarts;
}

static void end_for_good(brant_stage *stage, int error, const char *text)
{
	const brant_stream_fault *fault = outer_fault(stage);

	/* A failure that a restart would have absorbed is no cause to give the stages before. */
	if (stage->inlet_count && is_cancelled(stage))
		error = 0;
	if (fault || error)
		brant_stage_fail(stage, fault ? fault->error : error, "%s",
				 fault ? fault->text : text);
	brant_stage_complete(stage);
}

static uint64_t backoff_ns(brant_ctx *ctx, const struct restart *self)
{
	const brant_restart_options *given = &self->given;
	uint64_t wait_ns =
		brant_backoff_ns(self->restarts, given->backoff_min_ns, given->backoff_max_ns);
	double share = given->jitter * (double)(brant_random(ctx) >> 12) * 0x1p-52;

	return time_after(wait_ns, (uint64_t)(share * (double)wait_ns));
}

static void follow_attempt(brant_stage *stage, struct restart *self, int error, const char *text)
{
	brant_ctx *ctx = brant_stage_ctx(stage);
	uint64_t wait_ns;

	self->attempt.is_running = false;
	if (attempt_is_last(self, error != 0)) {
		end_for_good(stage, error, text);
		return;
	}
	self->restarts = restarts_in_a_row(self);
	wait_ns = backoff_ns(ctx, self);
	self->restarts += self->restarts < UINT_MAX;
	self->due_ns = time_after(brant_now(ctx), wait_ns);
	if (error)
		brant_log(ctx, BRANT_WARNING, "a part of a stream restarts in %.3f s: %s",
			  (double)wait_ns / BRANT_SECONDS(1), text);
	if (self->given.drops && self->attempt.unconfirmed) {
		brant_log(ctx, BRANT_WARNING, "the restart drops %zu unconfirmed elements",
			  self->attempt.unconfirmed);
		brant_stage_hold(stage, 0, 0);
	}
}

static void restart_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);
	struct restart *self = state;

	if (ended && brant_is_nobody(msg->sender) && self->attempt.is_running &&
	    !self->attempt.entry && !self->attempt.exit)
		follow_attempt(stage, self, ended->error, ended->text);
	else
		brant_unhandled(brant_stage_ctx(stage));
}

static void begin(brant_stage *stage, struct restart *self)
{
	brant_error error;
	int rc = attempt_begin(self, &error);

	if (rc == -ENOBUFS || rc == -ENOSPC || rc == -EMFILE)
		follow_attempt(stage, self, rc, error.text);
	else if (rc < 0)
		brant_stage_fail(stage, rc, "restart cannot build its stages: %s", error.text);
}

static void restart_step(brant_stage *stage, void *state)
{
	struct restart *self = state;

	self->stage = stage;
	if (self->attempt.is_running) {
		stage_poke(self->attempt.entry);
		stage_poke(self->attempt.exit);
		return;
	}
	if (is_cancelled(stage) || (self->restarts && outer_fault(stage)))
		end_for_good(stage, 0, "");
	else if (brant_now(brant_stage_ctx(stage)) >= self->due_ns)
		begin(stage, self);
	if (!self->attempt.is_running)
		brant_stage_wake_at(stage, self->due_ns);
}

static void restart_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct restart *self = state;

	(void)fault;
	ring_release(&self->kept, brant_stage_ctx(stage), 0, self->kept.count);
}

#define RESTART_HOOKS                                                                  \
	.name = "restart", .state_size = sizeof(struct restart), .step = restart_step, \
	.stop = restart_stop, .receive = restart_receive, .handles_failure = true

static const brant_stage_type restart_type = { RESTART_HOOKS, .outlasts_cancel = true,
					       .wants_confirmation = true };
static const brant_stage_type restart_sink_type = { RESTART_HOOKS, .is_sink = true };

/* @return What is wrong, or NULL. */
static const char *find_mistake(const brant_restart_options *given, bool has_input)
{
	if (!given->source)
		return "needs a function that builds its stages";
	if (given->backoff_max_ns < given->backoff_min_ns)
		return "needs a longest backoff that is no shorter than its first";
	if (!(given->jitter >= 0 && given->jitter <= 1))
		return "needs a jitter of 0 to 1";
	if (given->window > BRANT_RESTART_WINDOW_MAX)
		return "has a window of at most 65536";
	if (given->window && given->drops)
		return "takes no window when it drops";
	if (!has_input && (given->window || given->drops))
		return "has no input to keep or drop";
	return NULL;
}

static brant_flow add(brant_graph *graph, const brant_flow *input, const brant_stage_type *type,
		      const brant_restart_options *options, size_t size)
{
	struct restart self = { 0 };
	brant_restart_options *given = &self.given;
	const char *mistake;

	stage_options_read(graph, "restart", given, sizeof(*given), options, size);
	given->backoff_min_ns = given->backoff_min_ns ?: DEFAULT_BACKOFF_NS;
	given->backoff_max_ns = given->backoff_max_ns
					?: brant_backoff_ns(DEFAULT_BACKOFF_DOUBLINGS,
							    given->backoff_min_ns, UINT64_MAX);
	given->backoff_reset_ns = given->backoff_reset_ns ?: given->backoff_max_ns;
	mistake = find_mistake(given, input);
	if (mistake)
		return brant_graph_fail(graph, -EINVAL, "restart %s", mistake);
	if (input) {
		given->size = given->size ?: brant_flow_size(*input);
		self.kept = ring_plan(brant_flow_size(*input), given->window);
	}
	if (input && !given->drops)
		self.kept.elements = brant_graph_copy(graph, NULL, ring_bytes(&self.kept));
	return brant_graph_add(graph, type,
			       &(brant_stage_options){ input, input != NULL, .size = given->size,
						       .state = &self });
}

brant_flow brant_source_restart_sized(brant_graph *graph, const brant_restart_options *options,
				      size_t size)
{
	return add(graph, NULL, &restart_type, options, size);
}

brant_flow brant_flow_restart_sized(brant_flow flow, const brant_restart_options *options,
				    size_t size)
{
	return add(flow.graph, &flow, &restart_type, options, size);
}

void brant_sink_restart_sized(brant_flow flow, const brant_restart_options *options, size_t size)
{
	add(flow.graph, &flow, &restart_sink_type, options, size);
}
