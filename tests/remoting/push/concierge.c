/* Logic for the stock client's tests, in /desk. It acknowledges each order with its outcome. */
#include <errno.h>
#include <stdio.h>

#include <brant/module.h>
#include <brant/push.h>

#define ORDERS_MAX 512

struct concierge {
	brant_push_event orders[ORDERS_MAX];
	uint64_t count;
};

/* An order's first argument is a room or a device. What it emits is `news`, with its arguments. */
static int obey(brant_ctx *ctx, const brant_push_event *order, uint64_t tag)
{
	brant_push_packet news = { .name = "news", BRANT_PUSH_ARGUMENTS_OF(order), .tag = tag };
	char target[BRANT_PUSH_ROOM_MAX + 1];

	brant_json_string(brant_json_at(order->arguments, 0), target, sizeof(target));
	if (brant_push_is(order, "join"))
		return brant_push_join(ctx, order->device, target, tag);
	if (brant_push_is(order, "leave"))
		return brant_push_leave(ctx, order->device, target, tag);
	if (brant_push_is(order, "dismiss"))
		return brant_push_disconnect(ctx, target, tag);
	if (brant_push_is(order, "to-room")) {
		news.nsp = order->nsp;
		news.room = target;
	} else {
		news.device = target;
		news.ack_timeout_ns = brant_push_is(order, "question") ? BRANT_SECONDS(30) : 0;
	}
	return brant_push_emit_sized(ctx, &news, sizeof(news));
}

static void conclude(brant_ctx *ctx, const brant_push_event *order, int error)
{
	char text[16];

	snprintf(text, sizeof(text), "[%d]", error);
	brant_push_ack(ctx, order, .json = text);
}

static void concierge_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct concierge *self = state;
	brant_push_event event;
	int rc;

	if (!brant_push_event_of(msg, &event)) {
		brant_unhandled(ctx);
	} else if (event.kind == BRANT_PUSH_KNOCK) {
		if (brant_json_equals(brant_json_get(event.auth, "token"), "sesame"))
			brant_push_accept(ctx, &event);
		else
			brant_push_refuse(ctx, &event, "wrong \"token\"");
	} else if (event.kind == BRANT_PUSH_EVENT) {
		self->orders[++self->count % ORDERS_MAX] = event;
		rc = obey(ctx, &event, self->count);
		if (rc < 0)
			conclude(ctx, &event, rc);
	} else if (event.kind == BRANT_PUSH_OUTCOME) {
		const brant_push_event *order = &self->orders[event.tag % ORDERS_MAX];

		if (brant_json_at(event.arguments, 0).text)
			brant_push_ack(ctx, order, BRANT_PUSH_ARGUMENTS_OF(&event));
		else
			conclude(ctx, order, event.error);
	}
}

static int concierge_pre_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_push_handle(ctx, "/desk");
}

static int concierge_start(brant_ctx *ctx)
{
	static const brant_actor_type type = { .name = "concierge",
					       .state_size = sizeof(struct concierge),
					       .receive = concierge_receive,
					       .pre_start = concierge_pre_start };

	return brant_spawn(ctx, &type, &(brant_spawn_options){ .name = "concierge" }, NULL);
}

BRANT_MODULE(concierge, concierge_start);
