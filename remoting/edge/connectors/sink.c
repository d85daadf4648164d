/* The stage that writes to any connector, and holds each element until the far side has it. */
#include <errno.h>

#include "connection.h"

/* @return Whether any are left waiting for room. */
static bool take_elements(brant_connection *self)
{
	const void *elements;
	size_t count = brant_stage_peek(self->stage, 0, &elements), taken = 0;

	for (; taken < count && backlog_has_room(self); taken++) {
		brant_item item = { .size = self->element_size };

		if (self->element_size == BRANT_ITEMS)
			item = ((const brant_item *)elements)[taken];
		else
			item.data = (const char *)elements + taken * self->element_size;
		/* One that is too large fails the stream only after those before it are written. */
		if (item.size > self->limits.element_max_bytes && self->backlog.count)
			break;
		if (!connection_admits(self, &item) || !backlog_add(self, item))
			break;
	}
	brant_stage_consume(self->stage, 0, taken);
	return taken < count;
}

static void sink_step(brant_stage *stage, void *state)
{
	brant_connection *self = state;
	const brant_stream_fault *fault;
	bool has_more, is_drained, gives_up;

	connection_begin_step(self, stage);
	has_more = take_elements(self);
	if (self->verdict == FINE && !brant_stage_has_ended(stage) && connection_establish(self) &&
	    backlog_offer(self, self->connector->write, self->backlog.count) && has_more)
		brant_connection_wake_in(self, 0);
	brant_stage_hold(stage, 0, self->backlog.count);
	brant_stage_pull(stage, 0, self->limits.window);
	is_drained = !brant_stage_has_ended(stage) && brant_stage_is_drained(stage, 0);
	fault = is_drained ? brant_stage_fault(stage, 0) : NULL;
	gives_up = fault && (!self->backlog.count || connection_gives_up(self));
	connection_finish_step(self);

	if (!is_drained || brant_stage_has_ended(stage))
		return;
	/* A failure does not wait for a peer that is away or stalled. Nothing held is confirmed. */
	if (fault && (gives_up || self->phase == DOWN))
		brant_stage_fail(stage, fault->error, "%s", fault->text);
	else if (!self->backlog.count && self->has_connected)
		brant_stage_complete(stage);
}

static const brant_stage_type sink = {
	.name = "connector sink",
	.state_size = sizeof(brant_connection),
	.step = sink_step,
	.stop = connection_stop,
	.receive = connection_receive,
	.dispatcher = BRANT_BLOCKING,
	.is_sink = true,
	.handles_failure = true,
};

void brant_sink_connector_sized(brant_flow flow, const brant_connector *connector,
				const brant_connector_options *options, size_t size)
{
	brant_graph *graph = brant_flow_graph(flow);

	if (!connector || !connector->write)
		brant_graph_fail(graph, -EINVAL, "a sink's connector needs `write`");
	else
		connection_add(graph, &sink, &flow, connector, options, size);
}
