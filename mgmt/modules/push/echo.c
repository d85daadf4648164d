/* Business logic that lets everybody in, and gives back what it is sent. */
#include "echo.h"

#include <brant/io.h>
#include <brant/push.h>

static void echo_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	brant_push_event event;

	(void)state;
	if (!brant_push_event_of(msg, &event))
		brant_unhandled(ctx);
	else if (event.kind == BRANT_PUSH_KNOCK)
		brant_push_accept(ctx, &event);
	else if (event.kind == BRANT_PUSH_CONNECT)
		brant_push_reply(ctx, &event, .name = "auth", .arguments = event.arguments);
	else if (brant_push_is(&event, "message"))
		brant_push_reply(ctx, &event, .name = "message-back",
				 BRANT_PUSH_ARGUMENTS_OF(&event));
	else if (brant_push_is(&event, "message-with-ack") && event.wants_ack)
		brant_push_ack(ctx, &event, BRANT_PUSH_ARGUMENTS_OF(&event));
}

static int echo_begin(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_push_handle(ctx, "/") ?: brant_push_handle(ctx, "/custom");
}

static const brant_actor_type echo_type = { .name = "push-echo",
					    .receive = echo_receive,
					    .pre_start = echo_begin };

int echo_start(brant_ctx *ctx)
{
	/* It never blocks, so it may share the connections' thread, and an echo wakes no other. */
	return brant_spawn(ctx, &echo_type,
			   &(brant_spawn_options){ .name = "push-echo",
						   .dispatcher = BRANT_IO,
						   .placement = BRANT_PLACE_WORKER },
			   NULL);
}
