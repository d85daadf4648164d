/* /user/bungler, which causes dead letters and failures on request. */
#include <brant/actor.h>
#include <brant/supervision.h>

struct bungle {
	char how[16];
	uint32_t times;
};
BRANT_MESSAGE(bungle, 0x1900,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(bungle, how), BRANT_FIELD(bungle, times)));

struct errand {
	uint32_t number;
};
BRANT_MESSAGE(errand, 0x1901, BRANT_FIELDS(BRANT_FIELD(errand, number)));

struct bungler {
	brant_ref gone;
	brant_ref narrow;
};

static void idler_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)state;
	(void)msg;
}

/* It fails with the text that it is sent, amid bytes that neither a terminal nor JSON likes. */
static void frail_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	char bells[128] = "";

	(void)state;
	memset(bells, '\a', sizeof(bells) - 1);
	brant_fail(ctx, 1, "\033[2J\xff\n%.*s%s", (int)msg->size, (const char *)brant_msg_data(msg),
		   bells);
}

static const brant_actor_type idler = { .name = "idler", .receive = idler_receive };
static const brant_actor_type frail = { .name = "frail", .receive = frail_receive };

static int bungler_start(brant_ctx *ctx, void *state)
{
	struct bungler *self = state;
	brant_spawn_options narrow = { .name = "narrow",
				       .mailbox = BRANT_MAILBOX_BOUNDED,
				       .mailbox_capacity = 2 };

	return brant_spawn(ctx, &idler, &narrow, &self->narrow)
		       ?: brant_spawn(ctx, &idler, &(brant_spawn_options){ .name = "gone" },
				      &self->gone)
		       ?: brant_stop(ctx, self->gone);
}

static void bungler_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct bungle *bungle = BRANT_AS(msg, bungle);
	struct bungler *self = state;

	for (uint32_t i = 0; bungle && i < bungle->times; i++) {
		if (!strncmp(bungle->how, "stale", sizeof(bungle->how)))
			BRANT_TELL(ctx, self->gone, errand, .number = i);
		else if (!strncmp(bungle->how, "overfill", sizeof(bungle->how)))
			BRANT_TELL(ctx, self->narrow, errand, .number = i);
		else if (!strncmp(bungle->how, "ask", sizeof(bungle->how)))
			brant_ask(ctx, &(brant_letter){ .to = self->narrow,
							.type = BRANT_JSON,
							.timeout_ns = BRANT_MS(1) });
		else
			brant_send(ctx,
				   &(brant_letter){ .path = "/user/no good", .type = BRANT_JSON });
	}
	if (bungle)
		BRANT_REPLY(ctx, errand, .number = 0);
}

static const brant_actor_type bungler = { .name = "bungler",
					  .state_size = sizeof(struct bungler),
					  .pre_start = bungler_start,
					  .receive = bungler_receive };

static int mishaps_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &bungler, &(brant_spawn_options){ .name = "bungler" }, NULL)
		       ?: brant_spawn(ctx, &frail, &(brant_spawn_options){ .name = "frail" }, NULL);
}

BRANT_MODULE(mishaps, mishaps_start);
