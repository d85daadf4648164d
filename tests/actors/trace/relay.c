/* /user/relay answers a `job`, and sends a `json` to the path in it. It stashes anything else. */
#include <brant/actor.h>
#include <brant/behaviour.h>

struct job {
	char next[64];
};
BRANT_MESSAGE(job, 0x7100, BRANT_FIELDS(BRANT_ARRAY_FIELD(job, next)));
BRANT_EMPTY_MESSAGE(job_done, 0x7101);

static void relay_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct job *job = BRANT_AS(msg, job);

	(void)state;
	if (!job || job->next[sizeof(job->next) - 1]) {
		brant_stash(ctx);
		return;
	}
	BRANT_REPLY(ctx, job_done);
	brant_send(ctx, &(brant_letter){
				.path = job->next, .type = BRANT_JSON, .data = "[1]", .size = 3 });
}

static const brant_actor_type relay = { .name = "relay", .receive = relay_receive };

static int relay_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &relay, &(brant_spawn_options){ .name = "relay" }, NULL);
}

BRANT_MODULE(relay, relay_start);
