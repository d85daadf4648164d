/* A module whose actor watches the refs that it is given, and logs what happens to peers. */
#include <brant/actor.h>
#include <brant/peers.h>
#include <brant/supervision.h>

struct look {
	brant_ref actor;
};
BRANT_MESSAGE(look, 0x1100, BRANT_FIELDS(BRANT_FIELD(look, actor)));

static void lookout_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_peer_changed *change = BRANT_AS(msg, brant_peer_changed);
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	const struct look *look = BRANT_AS(msg, look);

	(void)state;
	if (change)
		brant_log(ctx, BRANT_INFO, "%s entered state %u", change->name, change->state);
	else if (terminated)
		brant_log(ctx, BRANT_INFO, "terminated: %s",
			  brant_reason_name(terminated->reason) ?: "stopped");
	else if (look && brant_watch(ctx, look->actor) == 0 &&
		 brant_subscribe(ctx, BRANT_ID(brant_peer_changed)) == 0)
		BRANT_REPLY(ctx, look, look->actor);
	else
		brant_unhandled(ctx);
}

static int lookout_start(brant_ctx *ctx)
{
	static const brant_actor_type type = { .name = "lookout", .receive = lookout_receive };
	brant_ref lookout;

	return brant_spawn(ctx, &type, &(brant_spawn_options){ .name = "lookout" }, &lookout);
}
BRANT_MODULE(lookout, lookout_start);
