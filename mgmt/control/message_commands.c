/*
 * tell, ask and pub. Each client gets an actor on the management thread, which sends its items
 * while the target has room and the window is open. Their answers go back in the order of the
 * items.
 */
#include <errno.h>
#include <stdlib.h>

#include "actors/life/spawn.h"
#include "actors/naming/path.h"
#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "mgmt/control/answer.h"
#include "mgmt/control/topic_names.h"

#define WINDOW_ITEMS 256
#define WINDOW_BYTES MIB(4)
#define TYPE_NAME_MAX 128
#define TYPE_NUDGE 0x200 /* From the management thread to a client's actor: items wait. */

struct stream {
	struct connection *connection;
	brant_ref actor; /* Nobody, once it has stopped. */
	bool asks;
	bool publishes;
	brant_reach reach;
	char target[BRANT_PATH_MAX]; /* A path, or a topic. */
	char type_name[TYPE_NAME_MAX];
	const brant_message_type *type;
	uint64_t timeout_ns;

	bool is_nudged;
	bool awaits_room;
	uint64_t blocked_since_ns; /* When the first waiting item found no room, or 0. */
	size_t largest_bytes;      /* Of the recent items and replies; it narrows the window. */
	uint64_t taken;            /* Items, counted from the first. */
	uint64_t answered;
	struct answer answers[WINDOW_ITEMS];
};

/* A client that does not read keeps its window shut, and so sends no more. */
static void put_answers(struct stream *stream)
{
	struct connection *connection = stream->connection;

	while (stream->answered < stream->taken &&
	       bytes_size(&connection->out) < WIRE_BUFFER_BYTES) {
		struct answer *answer = &stream->answers[stream->answered % WINDOW_ITEMS];

		if (!answer->is_known)
			return;
		answer_put(answer, connection);
		answer_forget(answer, connection);
		stream->answered++;
	}
}

static void note_size(struct stream *stream, size_t size)
{
	stream->largest_bytes = MAX(size, stream->largest_bytes - stream->largest_bytes / 16);
}

static brant_reason reason_for_refusal(int rc)
{
	switch (rc) {
	case -EMSGSIZE:
		return BRANT_REASON_TOO_LARGE;
	case -EINVAL:
		return BRANT_REASON_BAD_PATH;
	case -EAGAIN:
		return BRANT_REASON_TOO_MANY_ASKS;
	case -ESHUTDOWN:
		return BRANT_REASON_SHUTDOWN;
	default:
		return BRANT_REASON_OVER_BUDGET;
	}
}

static int send_payload(struct stream *stream, brant_ctx *ctx, const void *payload, size_t size)
{
	uint64_t waited_ns =
		stream->blocked_since_ns ? clock_now_ns(NULL) - stream->blocked_since_ns : 0;
	brant_letter letter = {
		.path = stream->publishes ? NULL : stream->target,
		.type = stream->type->id,
		.data = payload,
		.size = size,
	};

	note_size(stream, size);
	if (!stream->asks) {
		letter.sender = &BRANT_NOBODY;
		return stream->publishes
			       ? brant_topic_send(ctx, stream->reach, stream->target, &letter)
			       : brant_send(ctx, &letter);
	}
	letter.timeout_ns = stream->timeout_ns - MIN(waited_ns, stream->timeout_ns - 1);
	letter.tag = stream->taken + 1;
	return brant_ask(ctx, &letter);
}

static void send_item(struct stream *stream, brant_ctx *ctx, const struct frame *item)
{
	struct answer *answer = &stream->answers[stream->taken % WINDOW_ITEMS];
	brant_error error;
	void *payload;
	size_t size;
	int rc;

	if (item->kind != FRAME_ITEM) {
		answer_with_reason(answer, BRANT_REASON_TOO_LARGE);
	} else if (!stream->type) {
		error_format(&error,
			     "this node knows no message type '%s'; load the module that "
			     "declares it, or use json",
			     stream->type_name);
		answer_with_failure(answer, stream->connection, "unknown_type", error.text);
	} else if (payload_from_json(stream->type, item->data, item->size, &payload, &size,
				     &error) < 0) {
		answer_with_failure(answer, stream->connection, "bad_json", error.text);
	} else {
		rc = send_payload(stream, ctx, payload, size);
		free(payload);
		if (rc == -EINVAL && stream->publishes)
			answer_with_failure(answer, stream->connection, "bad_type",
					    "Brant's own messages cannot be published; use json or "
					    "a module's type");
		else if (rc == -EINVAL && strstr(stream->target, SHARDED_PREFIX))
			answer_with_failure(answer, stream->connection, "bad_path",
					    "write /sharded/TYPE/ID, with an id of 1 to 512 bytes");
		else if (rc < 0)
			answer_with_reason(answer, reason_for_refusal(rc));
		else if (!stream->asks)
			answer->is_known = true;
	}
}

/* Whether an item waits and the window has a place for it. */
static bool next_item(const struct stream *stream, struct frame *item)
{
	const struct connection *connection = stream->connection;
	uint64_t window = MIN(WINDOW_BYTES / (stream->largest_bytes + 1) + 1, WINDOW_ITEMS);

	if (stream->asks)
		window = MIN(window, connection->node->config->limits.asks);
	return stream->taken - stream->answered < window &&
	       frame_peek(&connection->in, connection->frame_max_bytes, item) > 0;
}

static void pass_item(struct stream *stream, const struct frame *item)
{
	frame_consume(&stream->connection->in, item);
	stream->taken++;
	stream->blocked_since_ns = 0;
}

static void refuse_waiting_items(struct stream *stream, brant_reason reason)
{
	struct frame item;

	while (next_item(stream, &item)) {
		answer_with_reason(&stream->answers[stream->taken % WINDOW_ITEMS], reason);
		pass_item(stream, &item);
		connection_wake(stream->connection);
	}
}

/* If it cannot wait, the send is refused or queued, and says which. */
static bool must_await_room(const struct stream *stream, brant_ctx *ctx)
{
	if (stream->publishes)
		return !brant_topic_has_room(ctx, stream->reach, stream->target) &&
		       brant_topic_await_room(ctx, stream->reach, stream->target) == 0;
	return !brant_path_has_room(ctx, stream->target) &&
	       brant_path_await_room(ctx, stream->target) == 0;
}

static void send_items(struct stream *stream, brant_ctx *ctx)
{
	struct frame item;

	while (next_item(stream, &item)) {
		if (must_await_room(stream, ctx)) {
			stream->awaits_room = true;
			return;
		}
		send_item(stream, ctx, &item);
		pass_item(stream, &item);
	}
}

/* The actor's state is its connection, which may have a later client by now. */
static struct stream *stream_of_actor(brant_ctx *ctx, void *state)
{
	const struct connection *connection = *(struct connection **)state;
	const struct command *command = connection->command;
	struct stream *stream = connection->state;

	if (!stream || command->end != message_commands[0].end)
		return NULL;
	return brant_ref_equal(stream->actor, brant_self(ctx)) ? stream : NULL;
}

static void client_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct stream *stream = stream_of_actor(ctx, state);
	uint64_t tag = brant_tag(ctx);

	if (!stream) {
		brant_stop(ctx, brant_self(ctx));
		return;
	}
	if (tag) {
		note_size(stream, msg->size);
		answer_with_outcome(&stream->answers[(tag - 1) % WINDOW_ITEMS], stream->connection,
				    msg);
	} else if (msg->type == TYPE_NUDGE || msg->type == BRANT_ID(brant_room)) {
		stream->is_nudged = false;
		stream->awaits_room = false;
		send_items(stream, ctx);
	} else {
		brant_unhandled(ctx);
	}
	connection_wake(stream->connection);
}

/* Nothing more can be sent, and no more replies can come. */
static void interrupt_stream(struct connection *connection)
{
	struct stream *stream = connection->state;

	brant_stop(connection->ctx, stream->actor);
	stream->actor = BRANT_NOBODY;
	for (uint64_t i = stream->answered; i < stream->taken; i++)
		if (!stream->answers[i % WINDOW_ITEMS].is_known)
			answer_with_reason(&stream->answers[i % WINDOW_ITEMS],
					   BRANT_REASON_SHUTDOWN);
	connection_wake(connection);
}

static void client_post_stop(brant_ctx *ctx, void *state)
{
	struct stream *stream = stream_of_actor(ctx, state);

	if (stream)
		interrupt_stream(stream->connection);
}

static const brant_actor_type client_actor = {
	.name = "control_client",
	.state_size = sizeof(struct connection *),
	.receive = client_receive,
	.post_stop = client_post_stop,
};

static void advance_stream(struct connection *connection)
{
	struct stream *stream = connection->state;
	struct frame item;

	put_answers(stream);
	if (!next_item(stream, &item))
		return;
	if (brant_is_nobody(stream->actor)) {
		refuse_waiting_items(stream, BRANT_REASON_SHUTDOWN);
	} else if (stream->awaits_room) {
		uint64_t now_ns = clock_now_ns(NULL);

		if (!stream->blocked_since_ns)
			stream->blocked_since_ns = now_ns;
		if (now_ns - stream->blocked_since_ns >= stream->timeout_ns)
			refuse_waiting_items(stream, BRANT_REASON_CONGESTED);
	} else if (!stream->is_nudged) {
		stream->is_nudged = true;
		if (brant_tell(connection->ctx, stream->actor, TYPE_NUDGE, NULL, 0) < 0) {
			stream->is_nudged = false;
			refuse_waiting_items(stream, BRANT_REASON_OVER_BUDGET);
		}
	}
}

static void end_stream(struct connection *connection)
{
	struct stream *stream = connection->state;

	brant_stop(connection->ctx, stream->actor);
	for (size_t i = 0; i < WINDOW_ITEMS; i++)
		answer_forget(&stream->answers[i], connection);
	free(stream);
}

static int open_stream(struct stream *stream, const json_t *request)
{
	struct connection *connection = stream->connection;
	const char *command, *target, *type;
	json_int_t timeout_ns;

	if (json_unpack((json_t *)request, "{s:s, s:s, s:s, s:I}", "command", &command, "target",
			&target, "type", &type, "timeout_ns", &timeout_ns) < 0 ||
	    timeout_ns <= 0)
		return -EPROTO;
	stream->asks = !strcmp(command, "ask");
	stream->publishes = !strcmp(command, "pub");
	stream->reach = flag_at(request, "each_group") ? BRANT_TO_EACH_GROUP : BRANT_TO_TOPIC;
	stream->timeout_ns = timeout_ns;
	stream->type = type_by_name(system_types(connection->node->system), type);
	snprintf(stream->type_name, sizeof(stream->type_name), "%s", type);
	/* One that is too long stays empty, which is a bad path too. */
	if (strlen(target) < sizeof(stream->target))
		memcpy(stream->target, target, strlen(target));
	/* Out of the reach of "/user/" with a wildcard, and of the config, which could move it. */
	return spawn_actor(host_of(connection->ctx), &client_actor,
			   &(brant_spawn_options){ .state = &connection,
						   .placement = BRANT_PLACE_HERE,
						   .is_system = true },
			   NULL, &stream->actor);
}

static void start_stream(struct connection *connection, const json_t *request)
{
	struct stream *stream = calloc(1, sizeof(*stream));
	int rc = -ENOMEM;

	if (stream) {
		stream->connection = connection;
		rc = open_stream(stream, request);
	}
	if (rc < 0) {
		free(stream);
		connection_fail(connection,
				rc == -EPROTO ? "bad_request"
					      : brant_reason_name(reason_for_refusal(rc)),
				"the node cannot start sending: %s", strerror(-rc));
		return;
	}
	connection->state = stream;
	/* Field names make a message's text longer than its payload. */
	connection->frame_max_bytes =
		system_message_max_bytes(connection->node->system) + WIRE_BUFFER_BYTES;
	connection_answer(connection, json_pack("{s:I}", "item_max_bytes",
						(json_int_t)connection->frame_max_bytes));
}

static void start_to_path(struct connection *connection, const json_t *request)
{
	const char *target = json_string_value(json_object_get(request, "target"));

	/* It would be read from the path of the client's own actor. */
	if (target && path_is_relative(target))
		connection_fail(connection, brant_reason_name(BRANT_REASON_BAD_PATH),
				"a relative path has nowhere to start from here; write /user/NAME "
				"or brant://NODE/user/NAME");
	else
		start_stream(connection, request);
}

static void start_to_topic(struct connection *connection, const json_t *request)
{
	if (need_topic_name(connection, "topic", text_at(request, "target")))
		start_stream(connection, request);
}

const struct command message_commands[] = {
	{ "tell", start_to_path, advance_stream, interrupt_stream, end_stream },
	{ "ask", start_to_path, advance_stream, interrupt_stream, end_stream },
	{ "pub", start_to_topic, advance_stream, interrupt_stream, end_stream },
	{ 0 },
};
