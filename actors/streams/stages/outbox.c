#include "actors/streams/stages/outbox.h"

#include "actors/streams/stages/mail.h"

/* @return false if it must wait, or has failed. */
static bool send_one(brant_stage *stage, struct outbox *self, const void *element)
{
	brant_letter letter = letter_of_element(element, self->size, self->type);
	brant_ctx *ctx = brant_stage_ctx(stage);
	int rc;

	if (!check_letter(stage, self->way->name, &letter))
		return false;
	if (self->way->has_room(ctx, self)) {
		rc = self->way->send(ctx, self, &letter);
	} else {
		rc = self->way->await_room(ctx, self);
		self->awaits_room = rc == 0;
	}
	if (rc == -ENOBUFS)
		brant_stage_wake_at(stage, brant_now(ctx) + MAIL_RETRY_NS);
	else if (rc < 0)
		brant_stage_fail(stage, rc, "%s cannot send an element of type %#x: %s",
				 self->way->name, letter.type, strerror(-rc));
	return rc == 0 && !self->awaits_room;
}

void outbox_step(brant_stage *stage, void *state)
{
	struct outbox *self = state;
	const void *element;

	while (!self->awaits_room && brant_stage_peek(stage, 0, &element) &&
	       send_one(stage, self, element))
		brant_stage_consume(stage, 0, 1);
	if (brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	else if (!brant_stage_peek(stage, 0, NULL))
		brant_stage_pull(stage, 0, SIZE_MAX);
}

void outbox_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	if (BRANT_AS(msg, brant_room))
		((struct outbox *)state)->awaits_room = false;
	else
		brant_unhandled(brant_stage_ctx(stage));
}

void outbox_add_sink(brant_flow flow, const brant_stage_type *type, struct outbox *state)
{
	state->size = brant_flow_size(flow);
	if (!state->type && state->size != BRANT_ITEMS)
		brant_graph_fail(flow.graph, -EINVAL,
				 "%s needs a message type for elements of a fixed size",
				 type->name);
	brant_flow_via(flow, type, 0, state);
}
