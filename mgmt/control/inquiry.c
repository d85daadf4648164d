#include "mgmt/control/inquiry.h"

#include <stdlib.h>

#include "actors/life/spawn.h"
#include "dataplane/clock.h"
#include "dataplane/error.h"

#define PAUSE_NS BRANT_MS(20)
#define ATTEMPT_MAX_NS BRANT_SECONDS(5)
#define TYPE_RESUME 0x201 /* From an inquirer to itself. */
#define TAG_ASK 1
#define TAG_PAUSE 2

/* The actor's state is its connection, which may have a later client by now. */
static struct inquiry *inquiry_of(brant_ctx *ctx, void *state)
{
	const struct connection *connection = *(struct connection **)state;
	struct inquiry *inquiry = connection->state;

	if (!inquiry || connection->command->end != inquiry_end || connection->is_finished)
		return NULL;
	return brant_ref_equal(inquiry->actor, brant_self(ctx)) ? inquiry : NULL;
}

static void fail_with(struct inquiry *inquiry, brant_reason reason)
{
	connection_fail(inquiry->connection, brant_reason_name(reason) ?: "unknown_reason", "%s",
			brant_reason_text(reason) ?: "a newer node gave a reason of its own");
}

static void ask(brant_ctx *ctx, struct inquiry *inquiry)
{
	uint64_t now_ns = clock_now_ns(NULL);
	brant_letter letter = { .path = inquiry->path,
				.type = inquiry->type,
				.data = inquiry->body,
				.size = inquiry->size,
				.timeout_ns = MIN(inquiry->deadline_ns - now_ns, ATTEMPT_MAX_NS),
				.tag = TAG_ASK };

	if (now_ns >= inquiry->deadline_ns)
		connection_fail(inquiry->connection, "timeout", "%s", inquiry->why_late.text);
	else if (brant_ask(ctx, &letter) < 0)
		fail_with(inquiry, BRANT_REASON_OVER_BUDGET);
}

static void pause_for(brant_ctx *ctx, struct inquiry *inquiry, uint64_t delay_ns)
{
	if (brant_schedule(ctx, &(brant_letter){ .type = TYPE_RESUME,
						 .tag = TAG_PAUSE,
						 .delay_ns = delay_ns }) < 0)
		fail_with(inquiry, BRANT_REASON_OVER_BUDGET);
}

static void inquirer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	struct inquiry *inquiry = inquiry_of(ctx, state);

	if (!inquiry) {
		brant_stop(ctx, brant_self(ctx));
		return;
	}
	if (!brant_tag(ctx)) {
		brant_unhandled(ctx);
	} else if (brant_tag(ctx) == TAG_PAUSE) {
		ask(ctx, inquiry);
	} else if (failed && failed->reason != BRANT_REASON_TIMEOUT) {
		fail_with(inquiry, failed->reason);
	} else if (failed || !inquiry->read(inquiry, msg)) {
		inquiry->repeats++;
		pause_for(ctx, inquiry, PAUSE_NS);
	}
	connection_wake(inquiry->connection);
}

/* It may run before the connection has its state. */
static int inquirer_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_schedule(ctx, &(brant_letter){ .type = TYPE_RESUME, .tag = TAG_PAUSE });
}

static const brant_actor_type inquirer = { .name = "control_inquiry",
					   .state_size = sizeof(struct connection *),
					   .receive = inquirer_receive,
					   .pre_start = inquirer_start };

void inquiry_start(const struct inquiry *plan, const json_t *request)
{
	json_int_t timeout_ns = integer_at(request, "timeout_ns");
	struct connection *connection = plan->connection;
	struct inquiry *inquiry = malloc(sizeof(*inquiry));

	if (!inquiry) {
		connection_answer(connection, NULL);
		return;
	}
	*inquiry = *plan;
	inquiry->deadline_ns = time_after(clock_now_ns(NULL), MAX(timeout_ns, 0));
	error_format(&inquiry->why_late, "no answer came in time; try a longer --timeout");
	if (spawn_actor(host_of(connection->ctx), &inquirer,
			&(brant_spawn_options){ .state = &connection,
						.placement = BRANT_PLACE_HERE,
						.is_system = true },
			NULL, &inquiry->actor) < 0) {
		free(inquiry);
		connection_fail(connection, "not_ready", "the node cannot start an actor just now");
		return;
	}
	connection->state = inquiry;
}

bool inquiry_answer(struct inquiry *inquiry, json_t *result)
{
	connection_answer(inquiry->connection, result);
	connection_finish(inquiry->connection);
	return true;
}

/* Its actor stops without a word if the node starts again. */
void inquiry_advance(struct connection *connection)
{
	struct inquiry *inquiry = connection->state;

	if (place_incarnation(inquiry->actor.place) != system_incarnation(connection->node->system))
		inquiry_interrupt(connection);
}

void inquiry_interrupt(struct connection *connection)
{
	if (!connection->is_finished)
		fail_with(connection->state, BRANT_REASON_SHUTDOWN);
}

void inquiry_end(struct connection *connection)
{
	struct inquiry *inquiry = connection->state;

	brant_stop(connection->ctx, inquiry->actor);
	free(inquiry);
}
