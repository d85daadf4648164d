/* A module with a described message type, and with actors that are awkward in several ways. */
#include <unistd.h>

#include <brant/actor.h>

struct add {
	int32_t amount;
};
BRANT_MESSAGE(add, 0x1000, BRANT_FIELDS(BRANT_FIELD(add, amount)));

struct total {
	int64_t value;
};
BRANT_MESSAGE(total, 0x1001, BRANT_FIELDS(BRANT_FIELD(total, value)));

#define UNDECLARED_ID 0x1002
#define SLOW_NS BRANT_US(100)

static void sum_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct add *add = BRANT_AS(msg, add);
	struct total *total = state;

	if (add)
		BRANT_REPLY(ctx, total, .value = total->value += add->amount);
	else
		brant_unhandled(ctx);
}

static void sum_post_stop(brant_ctx *ctx, void *state)
{
	(void)state;
	brant_log(ctx, BRANT_INFO, "closing the desk");
}

/* Echoes, but holds every other request back until it has answered the next. */
struct swap {
	brant_ref waiting;
	uint32_t size;
	char text[64];
};

static void swap_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct swap *self = state;

	if (brant_is_nobody(self->waiting) && msg->size <= sizeof(self->text)) {
		self->waiting = msg->sender;
		self->size = msg->size;
		memcpy(self->text, brant_msg_data(msg), msg->size);
		return;
	}
	brant_reply(ctx, BRANT_JSON, brant_msg_data(msg), msg->size);
	brant_tell(ctx, self->waiting, BRANT_JSON, self->text, self->size);
	self->waiting = BRANT_NOBODY;
}

static void mute_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)state;
	(void)msg;
}

static void slow_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	uint64_t until_ns = brant_now(ctx) + SLOW_NS;

	while (brant_now(ctx) < until_ns)
		mute_receive(ctx, state, msg);
}

/* Holds its lcore up until the file `go` exists. */
static void stall_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)state;
	(void)msg;
	while (access("go", F_OK) < 0)
		usleep(1000);
}

static void stranger_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	(void)msg;
	brant_reply(ctx, UNDECLARED_ID, NULL, 0);
}

static const brant_actor_type actors[] = {
	{ .name = "sum",
	  .state_size = sizeof(struct total),
	  .receive = sum_receive,
	  .post_stop = sum_post_stop },
	{ .name = "swap", .state_size = sizeof(struct swap), .receive = swap_receive },
	{ .name = "mute", .receive = mute_receive },
	{ .name = "slow", .receive = slow_receive },
	{ .name = "stall", .receive = stall_receive },
	{ .name = "stranger", .receive = stranger_receive },
};

static int desk_start(brant_ctx *ctx)
{
	int rc = 0;

	for (size_t i = 0; i < sizeof(actors) / sizeof(actors[0]) && rc == 0; i++)
		rc = brant_spawn(ctx, &actors[i], &(brant_spawn_options){ .name = actors[i].name },
				 NULL);
	return rc;
}

BRANT_MODULE(desk, desk_start);
