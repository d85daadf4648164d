/* A crowd under full load: each actor passes the tokens that it gets to another, at random. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/actor.h>
#include <brant/module.h>

#define ACTORS_PER_TOKEN 10

struct token {
	uint64_t random;
};
BRANT_MESSAGE(token, 0x7b000201);

struct throng {
	uint64_t actors;
	bool has_names;
	brant_ref *refs;
};

struct member {
	const struct throng *throng;
};

static const brant_ref *pick(const struct throng *throng, uint64_t random)
{
	return &throng->refs[(random >> 32) * throng->actors >> 32];
}

static void member_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct token *token = BRANT_AS(msg, token);
	const struct member *self = state;

	if (token)
		BRANT_TELL(ctx, *pick(self->throng, token->random), token,
			   token->random * UINT64_C(6364136223846793005) + 1);
}

static void member_prefetch(const void *state, const brant_msg *msg)
{
	const struct token *token = BRANT_AS(msg, token);

	if (token)
		__builtin_prefetch(pick(((const struct member *)state)->throng, token->random));
}

static const brant_actor_type member = { .name = "member",
					 .state_size = sizeof(struct member),
					 .receive = member_receive,
					 .prefetch = member_prefetch };

static int throng_start(brant_ctx *ctx)
{
	struct throng *throng = brant_module_state(ctx, "throng");
	char name[32];
	brant_spawn_options options = { .name = throng->has_names ? name : NULL,
					.state = &(struct member){ throng },
					.placement = BRANT_PLACE_SPREAD };
	int rc = 0;

	throng->refs = calloc(throng->actors, sizeof(*throng->refs));
	if (!throng->refs)
		return -ENOMEM;
	for (unsigned i = 0; i < throng->actors && rc == 0; i++) {
		snprintf(name, sizeof(name), "member-%u", i);
		rc = brant_spawn(ctx, &member, &options, &throng->refs[i]);
	}
	for (unsigned i = 0; i < throng->actors && rc == 0; i += ACTORS_PER_TOKEN)
		rc = BRANT_TELL(ctx, throng->refs[i], token, brant_random(ctx));
	return rc;
}

static void throng_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	free(((struct throng *)state)->refs);
}

static const brant_setting throng_settings[] = {
	BRANT_SETTING(struct throng, actors, COUNT, "actors", .number = 1000000, .min = 1,
		      .max = UINT32_MAX),
	BRANT_SETTING(struct throng, has_names, SWITCH, "names"),
	{ 0 },
};

BRANT_MODULE(throng, throng_start, .stop = throng_stop, .state_size = sizeof(struct throng),
	     .settings = throng_settings);
