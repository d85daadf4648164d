#include "tests/remoting/data/clerk.h"

struct chore {
	data_call *call;
	const brant_data_request *request;
	unsigned times;
	int *result;
};
BRANT_MESSAGE(chore, 0x7500);

static void take_note(brant_ctx *ctx, struct clerk *clerk, const brant_msg *msg)
{
	const struct brant_data_reply *reply = BRANT_AS(msg, brant_data_reply);
	const struct brant_ask_failed *failure = BRANT_AS(msg, brant_ask_failed);
	struct note note = { .tag = brant_tag(ctx), .at_ns = brant_now(ctx) };

	if (reply) {
		note.reply_tag = reply->tag;
		note.reason = reply->reason;
		note.type = reply->type;
		note.is_applied = reply->is_applied;
		note.is_notice = reply->is_notice;
		note.number = number_of(brant_data_value(reply));
	} else if (failure) {
		note.is_failed_ask = true;
		note.reason = failure->reason;
	} else {
		fleet_condemn("a clerk received a message of type %#x", msg->type);
	}
	clerk->notes[MIN(clerk->count, CLERK_NOTES_MAX - 1U)] = clerk->last = note;
	clerk->count++;
}

static void clerk_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct chore *chore = BRANT_AS(msg, chore);

	if (!chore) {
		take_note(ctx, *(struct clerk **)state, msg);
		return;
	}
	for (unsigned i = 0; i < chore->times; i++)
		*chore->result = chore->call(ctx, chore->request, sizeof(*chore->request));
}

void clerk_hire_with(struct clerk *clerk, unsigned node, brant_spawn_options options)
{
	static const brant_actor_type type = { .name = "clerk",
					       .state_size = sizeof(struct clerk *),
					       .receive = clerk_receive };

	*clerk = (struct clerk){ .node = node };
	options.state = &clerk;
	REQUIRE(brant_spawn(on(node), &type, &options, &clerk->ref) == 0);
}

void clerk_hire(struct clerk *clerk, unsigned node)
{
	clerk_hire_with(clerk, node, (brant_spawn_options){ 0 });
}

int clerk_call(struct clerk *clerk, data_call *call, const brant_data_request *request,
	       unsigned times)
{
	int result = 1;

	REQUIRE(BRANT_TELL(on(clerk->node), clerk->ref, chore, call, request, times, &result) == 0);
	fleet_run(0);
	REQUIRE(result <= 0);
	return result;
}

int brant_data_unsubscribe_sized(brant_ctx *ctx, const brant_data_request *request, size_t size)
{
	(void)size;
	return brant_data_unsubscribe(ctx, request->key);
}
