/* What a device does with the orders of business logic, and with its client's answers. */
#include <errno.h>

#include "device.h"

/* A join is confirmed once no later post can pass the device by. It comes here again for that. */
static void take_join(brant_ctx *ctx, struct push_device *self, const struct push_order *order,
		      enum turn turn)
{
	const struct seat *seat = seat_find(self, order->data);
	bool is_refused = !seat && self->facts.seat_count > sessions_of(ctx)->rooms;
	bool is_new = turn == TURN_NOW && !seat && !is_refused;
	bool waits = is_new || (seat && seat->cursor == SEAT_UNPLACED);

	if (turn == TURN_NOW &&
	    !device_change(ctx, self, change_for(order, is_new ? CHANGE_JOINED : CHANGE_NOTED),
			   (brant_bytes){ order->data, is_new ? strlen(order->data) : 0 }))
		return;
	if (waits)
		device_wait(ctx, self);
	else
		confirm(ctx, order, is_refused ? -ENOSPC : 0);
}

static void carry_out(brant_ctx *ctx, struct push_device *self, const struct push_order *order,
		      brant_bytes bytes)
{
	const struct seat *seat = *order->data ? seat_find(self, order->data) : NULL;
	struct push_change change = change_for(order, CHANGE_NOTED);
	int error = 0;

	if (order->verb == PUSH_DISMISS) {
		device_end(ctx, self, PUSH_DISMISSED, "the logic has disconnected it");
		confirm(ctx, order, 0);
		return;
	}
	if (order->verb == PUSH_ASK && !self->facts.is_attached && self->is_durable) {
		error = -ENOTCONN;
		bytes.size = 0;
	} else if (order->verb == PUSH_ASK || order->verb == PUSH_EMIT) {
		change.kind = CHANGE_KEPT;
		change.detail = order->verb == PUSH_ASK ? PUSH_QUESTION : PUSH_EVENT;
	} else if (order->verb == PUSH_LEAVE && seat) {
		change.kind = CHANGE_LEFT;
		change.detail = seat - self->seats;
		seat_unsubscribe(ctx, self, seat);
		device_wake(ctx, self);
	}
	if (device_change(ctx, self, change, bytes))
		confirm(ctx, order, error);
}

void device_take_order(brant_ctx *ctx, struct push_device *self, const brant_msg *msg,
		       const struct push_order *order)
{
	enum turn turn = backlog_turn(&self->backlog, order);

	if (order->verb == PUSH_POST)
		brant_unhandled(ctx);
	else if (!self->facts.seat_count)
		confirm(ctx, order, -ENOENT);
	else if (turn != TURN_LATER && order->verb == PUSH_JOIN)
		take_join(ctx, self, order, turn);
	else if (turn == TURN_PAST)
		confirm(ctx, order, 0);
	else if (turn == TURN_NOW)
		carry_out(ctx, self, order, order_bytes(msg, order));
}

void device_take_answer(brant_ctx *ctx, const struct push_device *self,
			const struct push_answer *answer, size_t size)
{
	for (uint32_t i = 0; i < self->facts.question_count; i++) {
		const struct sender *asker = &self->questions[i].asker;

		if (self->questions[i].number == answer->number)
			brant_send(ctx,
				   &(brant_letter){ .to = asker->courier,
						    BRANT_BODY(push_answer, .number = asker->serial,
							       .body = answer->body),
						    .tail = answer->data,
						    .tail_size = size });
	}
}
