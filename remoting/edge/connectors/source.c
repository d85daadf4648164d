/* The stage that reads from any connector, and acknowledges what the stream has confirmed. */
#include <errno.h>

#include "connection.h"

/* How many of the receipts are of elements that the stream has handled. */
static size_t count_due(const brant_connection *self)
{
	if (!self->connector->acknowledge)
		return 0;
	return brant_stage_confirmed(self->stage, 0) - self->acknowledged;
}

/* @return Whether an element was emitted. */
static bool read_one(brant_connection *self)
{
	brant_item element = { 0 }, receipt = { 0 };
	int rc = self->connector->read(self, self->state, &element, &receipt);

	if (!connection_check(self, rc) || rc < 0)
		return false;
	if (rc == 0) {
		self->is_read_out = true;
		brant_stage_close(self->stage, 0, NULL);
		return false;
	}
	if (!connection_admits(self, &element))
		return false;
	if (!self->connector->acknowledge)
		self->has_progressed = true;
	else if (!backlog_add(self, receipt))
		return false;
	return brant_stage_emit(self->stage, 0, &element, 1);
}

static void read_all(brant_connection *self)
{
	while (!self->is_read_out && brant_stage_demand(self->stage, 0) && backlog_has_room(self) &&
	       read_one(self))
		;
	/* What came before a bad element is still handled, and should not have to come again. */
	if (self->verdict == FAILED) {
		brant_stage_close(self->stage, 0, &self->fault);
		self->is_read_out = self->has_failed = true;
		self->verdict = FINE;
	}
}

static bool is_cut_short(const brant_connection *self)
{
	return self->has_failed || brant_stage_is_cancelled(self->stage, 0);
}

static bool is_finished(const brant_connection *self)
{
	if (!self->is_read_out && !is_cut_short(self))
		return false;
	if (!self->connector->acknowledge || (is_cut_short(self) && self->phase != UP))
		return true;
	return brant_stage_is_settled(self->stage, 0) && count_due(self) == 0;
}

static void source_step(brant_stage *stage, void *state)
{
	brant_connection *self = state;
	bool gives_up;

	connection_begin_step(self, stage);
	if (!is_finished(self) && connection_establish(self)) {
		if (self->connector->acknowledge)
			self->acknowledged +=
				backlog_offer(self, self->connector->acknowledge, count_due(self));
		if (self->verdict == FINE)
			read_all(self);
	}
	gives_up = is_cut_short(self) && count_due(self) && connection_gives_up(self);
	connection_finish_step(self);
	if (!brant_stage_has_ended(stage) && (gives_up || is_finished(self)))
		brant_stage_complete(stage);
}

static const brant_stage_type source = {
	.name = "connector source",
	.state_size = sizeof(brant_connection),
	.step = source_step,
	.stop = connection_stop,
	.receive = connection_receive,
	.dispatcher = BRANT_BLOCKING,
	.outlasts_cancel = true,
	.wants_confirmation = true,
};

brant_flow brant_source_connector_sized(brant_graph *graph, const brant_connector *connector,
					const brant_connector_options *options, size_t size)
{
	if (!connector || !connector->read)
		return brant_graph_fail(graph, -EINVAL, "a source's connector needs `read`");
	return connection_add(graph, &source, NULL, connector, options, size);
}
