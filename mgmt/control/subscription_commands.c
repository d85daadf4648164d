/*
 * sub. Each client gets an actor on the management thread, whose mail waits while the client is
 * behind. So a reader slows publishers, and becomes a laggard, as any subscriber does.
 */
#include <errno.h>
#include <stdlib.h>

#include "actors/life/spawn.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "mgmt/control/topic_names.h"
#include "remoting/cluster/topics/listing.h"

#define UNSENT_MAX_BYTES WIRE_BUFFER_BYTES
#define TYPE_SUBSCRIBE 0x290 /* From the management thread to a client's actor. */

struct sub_client {
	struct connection *connection;
	brant_ref actor;
	char topic[BRANT_TOPIC_NAME_MAX + 1];
	char group[BRANT_TOPIC_NAME_MAX + 1];
	uint64_t wanted_count; /* Of messages still to come, received or missed. */
	bool is_paused;
	bool is_last_turn;
	const char *ending; /* NULL while the subscription lasts. */
};

static void end_subscription(struct connection *connection)
{
	struct sub_client *subscriber = connection->state;

	brant_stop(connection->ctx, subscriber->actor);
	free(subscriber);
}

/* The actor's state is its connection, which may have a later client by now. */
static struct sub_client *subscriber_of(brant_ctx *ctx, void *state)
{
	const struct connection *connection = *(struct connection **)state;
	struct sub_client *subscriber = connection->state;

	if (!subscriber || connection->command->end != end_subscription || subscriber->ending)
		return NULL;
	return brant_ref_equal(subscriber->actor, brant_self(ctx)) ? subscriber : NULL;
}

static void stop_listening(struct sub_client *subscriber, const char *ending)
{
	if (subscriber->ending)
		return;
	subscriber->ending = ending;
	brant_stop(subscriber->connection->ctx, subscriber->actor);
	connection_wake(subscriber->connection);
}

static void set_paused(struct sub_client *subscriber, bool is_paused)
{
	struct host *host = host_of(subscriber->connection->ctx);
	uint64_t word = subscriber->actor.cell;

	if (subscriber->ending || subscriber->is_paused == is_paused ||
	    word_phase(&host->cells, word) != PHASE_RUNNING)
		return;
	subscriber->is_paused = is_paused;
	mailbox_set_paused(host, slot_of(&host->cells, word), is_paused);
}

static void subscribe(struct sub_client *subscriber, brant_ctx *ctx)
{
	brant_subscription subscription = { .topic = subscriber->topic,
					    .group = *subscriber->group ? subscriber->group : NULL,
					    .hears_of_loss = true };
	int rc = brant_topic_subscribe(ctx, &subscription);

	if (rc == -ENOSPC)
		connection_fail(subscriber->connection, "too_many",
				"the node is at topics.limit or topics.subscriptions, or the topic "
				"has %d groups",
				BRANT_TOPIC_GROUPS_MAX);
	else if (rc < 0)
		connection_fail(subscriber->connection, "over_budget", "cannot subscribe: %s",
				strerror(-rc));
	else
		connection_answer(subscriber->connection, json_object());
}

static void put_unreadable(struct connection *connection, const char *format, ...)
	PRINTF_LIKE(2, 3);
static void put_unreadable(struct connection *connection, const char *format, ...)
{
	char text[sizeof(brant_error)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	connection_put(connection, FRAME_FAILURE, text, strlen(text));
}

static void put_message(struct connection *connection, const brant_msg *msg)
{
	const brant_message_type *type =
		type_by_id(system_types(connection->node->system), msg->type);
	brant_error error;
	size_t size;
	char *text;

	if (!type) {
		put_unreadable(connection,
			       "unknown_type a message has the type 0x%x, which this node does not "
			       "know; load its module here too",
			       msg->type);
	} else if (payload_to_json(type, brant_msg_data(msg), msg->size, &text, &size, &error) <
		   0) {
		put_unreadable(connection, "bad_message %s", error.text);
	} else {
		connection_put(connection, FRAME_ITEM, text, size);
		free(text);
	}
}

static void count_off(struct sub_client *subscriber, uint64_t count)
{
	subscriber->wanted_count -= count;
	if (!subscriber->wanted_count)
		stop_listening(subscriber, "count");
	else if (bytes_size(&subscriber->connection->out) >= UNSENT_MAX_BYTES)
		set_paused(subscriber, true);
}

static void subscriber_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_subscribed *subscribed = BRANT_AS(msg, brant_subscribed);
	const struct brant_topic_missed *missed = BRANT_AS(msg, brant_topic_missed);
	struct sub_client *subscriber = subscriber_of(ctx, state);

	if (!subscriber) {
		brant_unhandled(ctx);
		brant_stop(ctx, brant_self(ctx));
		return;
	}
	/* Whatever its type, a publication is only printed. */
	if (brant_topic_of(ctx)) {
		put_message(subscriber->connection, msg);
		count_off(subscriber, 1);
	} else if (missed) {
		uint64_t count = MIN(missed->count, subscriber->wanted_count);

		connection_put(subscriber->connection, FRAME_MISSED, &count, sizeof(count));
		count_off(subscriber, count);
	} else if (subscribed) {
		uint64_t unaware = subscribed->unaware;

		connection_put(subscriber->connection, FRAME_IN_FORCE, &unaware, sizeof(unaware));
	} else if (msg->type == TYPE_SUBSCRIBE && brant_is_nobody(msg->sender)) {
		subscribe(subscriber, ctx);
	} else {
		brant_unhandled(ctx);
	}
	connection_wake(subscriber->connection);
}

static void subscriber_post_stop(brant_ctx *ctx, void *state)
{
	struct sub_client *subscriber = subscriber_of(ctx, state);

	if (subscriber) {
		enum node_phase phase = atomic_load(&subscriber->connection->node->phase);

		stop_listening(subscriber, phase == NODE_STOPPING ? "shutdown" : "stopped");
	}
}

static const brant_actor_type subscriber_actor = {
	.name = "control_subscriber",
	.state_size = sizeof(struct connection *),
	.receive = subscriber_receive,
	.post_stop = subscriber_post_stop,
};

/* Its name tells an operator which process a laggard is. */
static int spawn_subscriber(struct sub_client *subscriber, json_int_t pid)
{
	char name[64];
	brant_spawn_options options = { .name = name,
					.state = &subscriber->connection,
					.placement = BRANT_PLACE_HERE,
					.is_system = true };
	struct host *host = host_of(subscriber->connection->ctx);
	int size = snprintf(name, sizeof(name), "sub-%" JSON_INTEGER_FORMAT, pid);
	int rc;

	/* Clients in several containers can have one process id. */
	for (unsigned twin = 2; (rc = spawn_actor(host, &subscriber_actor, &options, NULL,
						  &subscriber->actor)) == -EEXIST;
	     twin++)
		snprintf(name + size, sizeof(name) - size, "-%u", twin);
	return rc;
}

static void start_subscription(struct connection *connection, const json_t *request)
{
	const char *topic = text_at(request, "topic"), *group = text_at(request, "group");
	struct sub_client *subscriber;

	if (!need_topic_name(connection, "topic", topic) ||
	    (*group && !need_topic_name(connection, "group", group)))
		return;
	subscriber = connection->state = calloc(1, sizeof(*subscriber));
	if (!subscriber) {
		connection_answer(connection, NULL);
		return;
	}
	subscriber->connection = connection;
	subscriber->wanted_count = (uint64_t)integer_at(request, "count") ?: UINT64_MAX;
	snprintf(subscriber->topic, sizeof(subscriber->topic), "%s", topic);
	snprintf(subscriber->group, sizeof(subscriber->group), "%s", group);
	if (spawn_subscriber(subscriber, integer_at(request, "pid")) < 0 ||
	    brant_tell(connection->ctx, subscriber->actor, TYPE_SUBSCRIBE, NULL, 0) < 0)
		connection_fail(connection, "not_ready", "the node cannot start an actor just now");
}

static void hear_client(struct sub_client *subscriber)
{
	struct connection *connection = subscriber->connection;
	struct frame frame;
	int rc;

	while ((rc = frame_peek(&connection->in, 0, &frame)) > 0 && frame.kind == FRAME_PROGRESS) {
		topics_note_progress(connection->ctx, subscriber->actor);
		frame_consume(&connection->in, &frame);
	}
	if (rc != 0)
		stop_listening(subscriber, "asked");
}

static void advance_subscription(struct connection *connection)
{
	struct sub_client *subscriber = connection->state;
	size_t unsent_bytes = bytes_size(&connection->out);

	/* Its actor stops without a word if the node starts again. */
	if (place_incarnation(subscriber->actor.place) !=
	    system_incarnation(connection->node->system))
		stop_listening(subscriber, "stopped");
	hear_client(subscriber);
	if (unsent_bytes < UNSENT_MAX_BYTES / 2)
		set_paused(subscriber, false);
	/* A finished connection has only seconds to take its bytes, and a reader may be slower. */
	if (subscriber->ending && (!unsent_bytes || subscriber->is_last_turn)) {
		connection_answer(connection, json_pack("{s:s, s:b}", "ending", subscriber->ending,
							"was_behind", subscriber->is_paused));
		connection_finish(connection);
	}
}

static void interrupt_subscription(struct connection *connection)
{
	struct sub_client *subscriber = connection->state;

	subscriber->is_last_turn = true;
	stop_listening(subscriber, "shutdown");
	connection_wake(connection);
}

const struct command subscription_commands[] = {
	{ "sub", start_subscription, advance_subscription, interrupt_subscription,
	  end_subscription },
	{ 0 },
};
