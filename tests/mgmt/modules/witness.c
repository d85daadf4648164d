/* A module whose actor says which incarnation of its node answers, and can keep an lcore busy. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <brant/actor.h>
#include <brant/cluster.h>

#define CHORE_NS BRANT_US(200)
#define CHORES_QUEUED 100
#define MEMBERS_MAX 8

/* The answer, which is also logged, is the incarnation as `brantctl status` gives it. */
struct who {
	char incarnation[17];
};
BRANT_MESSAGE(who, 0x1200, BRANT_FIELDS(BRANT_ARRAY_FIELD(who, incarnation)));

/* Block in one handler, and then answer. */
struct block {
	uint32_t ms;
};
BRANT_MESSAGE(block, 0x1201, BRANT_FIELDS(BRANT_FIELD(block, ms)));

/* Keep a backlog of chores until the node stops. */
BRANT_EMPTY_MESSAGE(toil, 0x1202);
BRANT_EMPTY_MESSAGE(chore, 0x1203);

/* It keeps the first that it learns, so that it could still give it after the node's removal. */
static void say_who(brant_ctx *ctx, struct who *who)
{
	brant_member members[MEMBERS_MAX] = { 0 };

	brant_members(ctx, members, MEMBERS_MAX);
	for (unsigned i = 0; i < MEMBERS_MAX && !*who->incarnation; i++)
		if (members[i].is_self)
			snprintf(who->incarnation, sizeof(who->incarnation), "%" PRIx64,
				 members[i].incarnation);
	brant_log(ctx, BRANT_INFO, "answering as %s", who->incarnation);
	brant_reply(ctx, BRANT_ID(who), who, sizeof(*who));
}

static void do_chore(brant_ctx *ctx)
{
	uint64_t until_ns = brant_now(ctx) + CHORE_NS;

	while (brant_now(ctx) < until_ns)
		continue;
	BRANT_TELL(ctx, brant_self(ctx), chore);
}

static void witness_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	if (BRANT_AS(msg, who)) {
		say_who(ctx, state);
	} else if (BRANT_AS(msg, block)) {
		usleep(BRANT_AS(msg, block)->ms * 1000);
		BRANT_REPLY(ctx, block, .ms = 0);
	} else if (BRANT_AS(msg, toil)) {
		for (int i = 0; i < CHORES_QUEUED; i++)
			BRANT_TELL(ctx, brant_self(ctx), chore);
	} else if (BRANT_AS(msg, chore)) {
		do_chore(ctx);
	} else {
		brant_unhandled(ctx);
	}
}

static int witness_start(brant_ctx *ctx)
{
	static const brant_actor_type type = { .name = "witness",
					       .state_size = sizeof(struct who),
					       .receive = witness_receive };

	return brant_spawn(ctx, &type, &(brant_spawn_options){ .name = "witness" }, NULL);
}
BRANT_MODULE(witness, witness_start);
