/* The module `echo`: /user/echo answers any message with the same message. */
#include <brant/actor.h>

static void echo_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	brant_reply(ctx, msg->type, brant_msg_data(msg), msg->size);
}

static const brant_actor_type echo = { .name = "echo", .receive = echo_receive };

static int echo_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &echo, &(brant_spawn_options){ .name = "echo" }, NULL);
}

BRANT_MODULE(echo, echo_start);
