/* Business logic for the tests of the protocol, in the namespaces /door, /a and /b. */
#include <semaphore.h>
#include <stdio.h>

#include <brant/push.h>

#define QUESTION_TAG 1

struct doorman {
	uint64_t counted;
	brant_push_event asker;
	char reason[64]; /* Of the last device that left /a. */
};

BRANT_EMPTY_MESSAGE(go_on, 0x1000);

static sem_t gate;

static void answer_knock(brant_ctx *ctx, const brant_push_event *event)
{
	brant_json wish = brant_json_get(event->auth, "wish");

	if (brant_json_equals(wish, "refuse"))
		brant_push_refuse(ctx, event, "no \"entry\"");
	else if (!brant_json_equals(wish, "ignore"))
		brant_push_accept(ctx, event);
}

static void obey(brant_ctx *ctx, struct doorman *doorman, const brant_push_event *event)
{
	char text[32];

	if (brant_push_is(event, "count")) {
		snprintf(text, sizeof(text), "[%llu]", (unsigned long long)++doorman->counted);
		if (event->wants_ack)
			brant_push_ack(ctx, event, .json = text);
	} else if (brant_push_is(event, "stall")) {
		doorman->counted = 0;
		sem_wait(&gate);
	} else if (brant_push_is(event, "ask")) {
		doorman->asker = *event;
		brant_push_emit(ctx, .device = event->device, .name = "question",
				BRANT_PUSH_ARGUMENTS_OF(event), .tag = QUESTION_TAG,
				.ack_timeout_ns = BRANT_SECONDS(60));
	} else if (brant_push_is(event, "dismiss")) {
		brant_push_disconnect(ctx, event->device, 0);
	} else if (brant_push_is(event, "reason")) {
		brant_push_ack(ctx, event, .text = doorman->reason);
	} else if (brant_push_is(event, "quit")) {
		brant_stop(ctx, brant_self(ctx));
	}
}

static void doorman_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct doorman *doorman = state;
	brant_push_event event;

	if (!brant_push_event_of(msg, &event))
		brant_unhandled(ctx);
	else if (event.kind == BRANT_PUSH_KNOCK)
		answer_knock(ctx, &event);
	else if (event.kind == BRANT_PUSH_OUTCOME)
		brant_push_ack(ctx, &doorman->asker, BRANT_PUSH_ARGUMENTS_OF(&event));
	else if (event.kind == BRANT_PUSH_DISCONNECT && strcmp(event.nsp, "/a") == 0)
		snprintf(doorman->reason, sizeof(doorman->reason), "%s", event.name);
	else
		obey(ctx, doorman, &event);
}

static int doorman_begin(brant_ctx *ctx, void *state)
{
	const char *nsp = brant_arguments(ctx, NULL);

	(void)state;
	return nsp ? brant_push_handle(ctx, nsp)
		   : brant_push_handle(ctx, "/door") ?: brant_push_handle(ctx, "/a");
}

static void gate_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)state;
	(void)msg;
	sem_post(&gate);
}

static const brant_actor_type doorman_type = { .name = "doorman",
					       .state_size = sizeof(struct doorman),
					       .receive = doorman_receive,
					       .pre_start = doorman_begin };
static const brant_actor_type gate_type = { .name = "gate", .receive = gate_receive };

static int doorman_start(brant_ctx *ctx)
{
	const brant_spawn_options pinned = { .dispatcher = BRANT_PINNED };
	const brant_spawn_options other = { .arguments = "/b", .arguments_size = sizeof("/b") };

	sem_init(&gate, 0, 0);
	return brant_spawn(ctx, &doorman_type, &pinned, NULL)
		?: brant_spawn(ctx, &doorman_type, &other, NULL)
		?: brant_spawn(ctx, &gate_type, &(brant_spawn_options){ .name = "gate" }, NULL);
}

BRANT_MODULE(doorman, doorman_start);
