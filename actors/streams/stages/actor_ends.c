/* Actors as a source and as a sink. */
#include <brant/asking.h>

#include "actors/streams/core.h"
#include "actors/streams/stages/inbox.h"
#include "actors/streams/stages/mail.h"
#include "actors/streams/stages/outbox.h"

#define SINK_NAME "the actor sink"

struct actor_sink {
	struct outbox outbox;
	brant_actor_sink_options given;
	bool owes_end;
};

static void source_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);

	if (ended)
		inbox_close(state, ended->error, ended->text, sizeof(ended->text));
	else
		inbox_admit(stage, state, msg);
}

static const brant_stage_type source_type = { .name = "the actor source",
					      .state_size = sizeof(struct inbox),
					      .step = inbox_step,
					      .stop = inbox_stop,
					      .receive = source_receive };

brant_flow brant_source_actor_sized(brant_graph *graph, brant_ref *actor,
				    const brant_actor_source_options *options, size_t size)
{
	struct inbox self = { 0 };

	stage_options_read(graph, source_type.name, &self.given, sizeof(self.given), options, size);
	if (!actor)
		return brant_graph_fail(graph, -EINVAL, "%s needs a place for its ref",
					source_type.name);
	return inbox_add(graph, &source_type, &self, actor);
}

static brant_ref target_of(const struct outbox *outbox)
{
	return ((const struct actor_sink *)outbox)->given.to;
}

static bool has_room(brant_ctx *ctx, const struct outbox *outbox)
{
	return brant_has_room(ctx, target_of(outbox));
}

static int await_room(brant_ctx *ctx, const struct outbox *outbox)
{
	return brant_await_room(ctx, target_of(outbox));
}

static int send_letter(brant_ctx *ctx, const struct outbox *outbox, brant_letter *letter)
{
	letter->to = target_of(outbox);
	return brant_send(ctx, letter);
}

static void sink_start(brant_stage *stage, void *state)
{
	struct actor_sink *self = state;

	self->owes_end = true;
	if (brant_watch(brant_stage_ctx(stage), self->given.to) < 0)
		brant_stage_fail(stage, -ENOBUFS, "the memory budget has no room for the stream");
}

static void sink_step(brant_stage *stage, void *state)
{
	const struct actor_sink *self = state;

	/* With a window, an ask before it does the sending, and these are the acknowledgements. */
	if (self->given.window)
		brant_stage_consume(stage, 0, brant_stage_peek(stage, 0, NULL));
	outbox_step(stage, state);
}

static void sink_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	struct actor_sink *self = state;

	if (!terminated || !brant_ref_equal(terminated->actor, self->given.to)) {
		outbox_receive(stage, state, msg);
		return;
	}
	self->owes_end = false;
	brant_stage_fail(stage, -EPIPE, "the target of " SINK_NAME " is lost: %s",
			 brant_reason_text(terminated->reason) ?: "the actor has stopped");
}

static void sink_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	const struct actor_sink *self = state;
	struct brant_stream_ended ended = { .tag = self->given.tag };

	if (fault) {
		ended.error = fault->error;
		memcpy(ended.text, fault->text, sizeof(ended.text));
	}
	if (self->owes_end)
		stream_tell(host_of(brant_stage_ctx(stage)), stage->actor, self->given.to,
			    BRANT_ID(brant_stream_ended), &ended, sizeof(ended));
}

static const brant_stage_type sink_type = { .name = SINK_NAME,
					    .state_size = sizeof(struct actor_sink),
					    .step = sink_step,
					    .start = sink_start,
					    .stop = sink_stop,
					    .receive = sink_receive,
					    .is_sink = true };

void brant_sink_actor_sized(brant_flow flow, const brant_actor_sink_options *options, size_t size)
{
	static const struct outbox_way way = { SINK_NAME, has_room, await_room, send_letter };
	struct actor_sink self = { .outbox.way = &way };
	const brant_actor_sink_options *given = &self.given;

	stage_options_read(flow.graph, SINK_NAME, &self.given, sizeof(self.given), options, size);
	if (brant_is_nobody(given->to))
		brant_graph_fail(flow.graph, -EINVAL, SINK_NAME " needs a target");
	if (given->timeout_ns && !given->window)
		brant_graph_fail(flow.graph, -EINVAL,
				 SINK_NAME " takes a timeout only with a window");
	if (given->window)
		flow = brant_flow_ask(flow, .to = given->to, .type = given->type,
				      .limit = given->window, .timeout_ns = given->timeout_ns);
	self.outbox.type = given->type;
	outbox_add_sink(flow, &sink_type, &self.outbox);
}
