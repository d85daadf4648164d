/* Sends requests to another node by path, and checks that each comes back unchanged and in order.
 */
#include <errno.h>
#include <stdio.h>

#include "demo.h"

#define APP_PATH "brant://app/user/echo"

struct gateway {
	uint64_t asked;
	uint64_t last_answered;
};

/* Kept until the ask's outcome, whose tag points to it. */
struct request {
	brant_ref client;
	uint64_t number;
	size_t size;
	char text[];
};

static void answer(brant_ctx *ctx, brant_ref client, const char *verdict)
{
	char json[128];

	snprintf(json, sizeof(json), "\"%s\"", verdict);
	brant_tell(ctx, client, BRANT_JSON, json, strlen(json));
}

static int pass_on(brant_ctx *ctx, struct gateway *self, const brant_msg *msg)
{
	struct request *request = brant_alloc(ctx, sizeof(*request) + msg->size);
	int rc;

	if (!request)
		return -ENOBUFS;
	*request = (struct request){ msg->sender, ++self->asked, msg->size };
	memcpy(request->text, brant_msg_data(msg), msg->size);
	rc = brant_ask(ctx, &(brant_letter){ .path = APP_PATH,
					     .type = BRANT_JSON,
					     .data = request->text,
					     .size = request->size,
					     .timeout_ns = BRANT_SECONDS(20),
					     .tag = (uintptr_t)request });
	if (rc < 0)
		brant_free(ctx, request);
	return rc;
}

static const char *judge(struct gateway *self, const struct request *request, const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);

	if (failed)
		return brant_reason_text(failed->reason);
	if (msg->type != BRANT_JSON || msg->size != request->size ||
	    memcmp(brant_msg_data(msg), request->text, request->size) != 0)
		return "the reply differs from the request";
	if (request->number < self->last_answered)
		return "the reply came out of order";
	self->last_answered = request->number;
	return "ok";
}

static void gateway_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct request *request = (struct request *)(uintptr_t)brant_tag(ctx);

	if (request) {
		answer(ctx, request->client, judge(state, request, msg));
		brant_free(ctx, request);
	} else if (msg->type != BRANT_JSON) {
		brant_unhandled(ctx);
	} else if (pass_on(ctx, state, msg) < 0) {
		answer(ctx, msg->sender, "the node refused to send it");
	}
}

const brant_actor_type gateway_type = {
	.name = "gateway",
	.state_size = sizeof(struct gateway),
	.receive = gateway_receive,
};
