/* A module whose actor, at any message, publishes two that have no JSON form and one that has. */
#include <brant/actor.h>
#include <brant/topics.h>

#define UNDECLARED_TYPE 0x7fff

static void babble(brant_ctx *ctx, uint32_t type, const char *text)
{
	brant_topic_publish(ctx, "babble",
			    &(brant_letter){ .type = type, .data = text, .size = strlen(text) });
}

static void babbler_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	(void)msg;
	babble(ctx, UNDECLARED_TYPE, "1");
	babble(ctx, BRANT_JSON, "{");
	babble(ctx, BRANT_JSON, "3");
}

static int babbler_start(brant_ctx *ctx)
{
	static const brant_actor_type type = { .name = "babbler", .receive = babbler_receive };

	return brant_spawn(ctx, &type, &(brant_spawn_options){ .name = "babbler" }, NULL);
}
BRANT_MODULE(babbler, babbler_start);
