/*
 * A WebSocket as a source and a sink. They run below the connection's actor, which outlives them,
 * and in two graphs, since a handler that joins their other ends would close a ring.
 */
#include <errno.h>

#include <wslay/wslay.h>

#include "state.h"

static uint32_t code_of(const brant_stream_fault *fault)
{
	if (!fault)
		return WSLAY_CODE_NORMAL_CLOSURE;
	return fault->error == -ENOBUFS ? CODE_TRY_AGAIN_LATER : WSLAY_CODE_INTERNAL_SERVER_ERROR;
}

static void incoming_step(brant_stage *stage, void *state)
{
	struct connection *connection = *(struct connection **)state;
	struct socket *socket = &connection->socket;
	uint32_t code = socket->close_code;

	if (socket->inbox.size >= WINDOW_BYTES)
		poke(brant_stage_ctx(stage), &connection->self);
	while (socket->inbox.size && brant_stage_demand(stage, 0)) {
		const char *at = bytes_data(&socket->inbox);
		struct brant_ws_message head;

		memcpy(&head, at, sizeof(head));
		brant_stage_emit(stage, 0,
				 &(brant_item){ .data = at + sizeof(head),
						.size = head.tag - sizeof(head),
						.type = head.kind },
				 1);
		bytes_drop(&socket->inbox, head.tag);
	}
	if (socket->inbox.size)
		return;
	bytes_free(&socket->inbox);
	if (code == WSLAY_CODE_NORMAL_CLOSURE || code == WSLAY_CODE_GOING_AWAY ||
	    code == WSLAY_CODE_NO_STATUS_RCVD)
		brant_stage_complete(stage);
	else if (code)
		brant_stage_fail(stage, -ECONNRESET, "the WebSocket closed with code %u", code);
}

static void incoming_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	(void)stage;
	(void)msg;
	(*(struct connection **)state)->socket.source.is_due = false;
}

static void incoming_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct connection *connection = *(struct connection **)state;

	(void)stage;
	connection->socket.source.actor = BRANT_NOBODY;
	bytes_free(&connection->socket.inbox);
	if (fault)
		socket_close(connection, code_of(fault), "");
	poke(connection->server->ctx, &connection->self);
}

/* A cancellation could travel up the handler's graph, and cut off what the client had sent. */
static void discard(brant_stage *stage, const struct connection *connection)
{
	uint64_t due_ns = connection->progress_ns + LINGER_NS;
	const void *items;

	brant_stage_consume(stage, 0, brant_stage_peek(stage, 0, &items));
	brant_stage_wake_at(stage, due_ns);
	if (connection->socket.streams < 2 || brant_now(brant_stage_ctx(stage)) >= due_ns)
		brant_stage_complete(stage);
}

static void outgoing_step(brant_stage *stage, void *state)
{
	struct connection *connection = *(struct connection **)state;
	struct socket *socket = &connection->socket;
	const brant_item *item;

	while (!socket->close_code && socket->output.size < WINDOW_BYTES &&
	       brant_stage_peek(stage, 0, (const void **)&item)) {
		if (!socket_send_message(connection, item->type, item->data, item->size)) {
			brant_stage_fail(stage, -EILSEQ, "text for a WebSocket must be UTF-8");
			return;
		}
		brant_stage_consume(stage, 0, 1);
	}
	socket->wants_drained = socket->output.size >= WINDOW_BYTES;
	if (socket->output.size || socket->output.has_failed)
		poke(brant_stage_ctx(stage), &connection->self);
	if (socket->close_code)
		discard(stage, connection);
	if (brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	brant_stage_pull(stage, 0, WINDOW_ITEMS);
}

static void outgoing_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	(void)stage;
	(void)msg;
	(*(struct connection **)state)->socket.sink.is_due = false;
}

static void outgoing_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct connection *connection = *(struct connection **)state;

	(void)stage;
	connection->socket.sink.actor = BRANT_NOBODY;
	socket_close(connection, code_of(fault), "");
	poke(connection->server->ctx, &connection->self);
}

static const brant_stage_type incoming_type = {
	.name = "websocket-source",
	.state_size = sizeof(struct connection *),
	.step = incoming_step,
	.stop = incoming_stop,
	.receive = incoming_receive,
};

static const brant_stage_type outgoing_type = {
	.name = "websocket-sink",
	.state_size = sizeof(struct connection *),
	.step = outgoing_step,
	.stop = outgoing_stop,
	.receive = outgoing_receive,
	.is_sink = true,
};

static int run(struct connection *connection, brant_graph *graph)
{
	int rc = run_here(graph, connection->self.actor, SOCKET_STREAM_TAG);

	connection->socket.streams += rc == 0;
	return rc;
}

int bridge_start(struct connection *connection)
{
	struct socket *socket = &connection->socket;
	brant_graph *graph = brant_graph_create(connection->server->ctx);
	brant_stage_options options = { .size = BRANT_ITEMS,
					.state = &connection,
					.actor = &socket->source.actor };
	brant_flow flow = brant_graph_add(graph, &incoming_type, &options);
	int rc;

	brant_sink_ref(flow, socket->incoming, NULL);
	rc = run(connection, graph);
	if (rc < 0)
		return rc;
	graph = brant_graph_create(connection->server->ctx);
	flow = source_of(graph, socket->outgoing);
	options.inputs = &flow;
	options.input_count = 1;
	options.actor = &socket->sink.actor;
	brant_graph_add(graph, &outgoing_type, &options);
	return run(connection, graph);
}
