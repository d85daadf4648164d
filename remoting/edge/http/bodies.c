/* Streamed bodies. A pipe lies between libmicrohttpd and a stage, and either may go first. */
#include <errno.h>
#include <stdlib.h>

#include "state.h"

#define BLOCK_BYTES (32 << 10)

struct pipe {
	brant_ctx *ctx;
	struct connection *connection; /* NULL once the exchange is done with it. */
	struct poked stage;
	struct bytes bytes;
	uint64_t length;    /* Of a response, if it was stated. */
	size_t item_offset; /* How much of the stage's first item has been taken. */
	bool has_stage;
	bool has_ended; /* Its writer has written all. */
};

static void pipe_release(struct pipe *pipe)
{
	if (pipe->connection || pipe->has_stage)
		return;
	bytes_free(&pipe->bytes);
	free(pipe);
}

void pipe_abandon(struct pipe **slot)
{
	struct pipe *pipe = *slot;

	if (!pipe)
		return;
	*slot = NULL;
	pipe->connection = NULL;
	poke(pipe->ctx, &pipe->stage);
	pipe_release(pipe);
}

/* Only in @p phase is it this pipe that the connection waits for. */
static void wake(const struct pipe *pipe, enum phase phase)
{
	if (pipe->connection && pipe->connection->phase == phase && pipe->connection->is_suspended)
		connection_resume(pipe->connection);
}

static void pipe_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	(void)stage;
	(void)msg;
	(*(struct pipe **)state)->stage.is_due = false;
}

static void pipe_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct pipe *pipe = *(struct pipe **)state;
	bool is_upload = pipe->connection && pipe->connection->exchange.upload == pipe;

	(void)stage;
	(void)fault;
	pipe->has_stage = false;
	pipe->stage.actor = BRANT_NOBODY;
	wake(pipe, is_upload ? PHASE_BODY : PHASE_SENDING);
	pipe_release(pipe);
}

static brant_flow add_pipe(brant_graph *graph, const brant_stage_type *type,
			   const brant_flow *input, struct connection *connection,
			   struct pipe **slot)
{
	struct pipe *pipe = calloc(1, sizeof(*pipe));
	brant_flow flow;

	if (!pipe)
		return brant_graph_fail(graph, -ENOBUFS, "no memory for a body");
	pipe->ctx = connection->server->ctx;
	pipe->connection = connection;
	*slot = pipe;
	flow = brant_graph_add(graph, type,
			       &(brant_stage_options){ .inputs = input,
						       .input_count = input ? 1 : 0,
						       .size = BRANT_ITEMS,
						       .state = &pipe,
						       .actor = &pipe->stage.actor });
	pipe->has_stage = brant_flow_state(flow);
	return flow;
}

static void upload_step(brant_stage *stage, void *state)
{
	struct pipe *pipe = *(struct pipe **)state;
	brant_item item = { .data = bytes_data(&pipe->bytes), .size = pipe->bytes.size };

	if (pipe->bytes.has_failed) {
		brant_stage_fail(stage, -ENOBUFS, "no memory for the request's body");
		return;
	}
	if (!pipe->connection && !pipe->has_ended) {
		brant_stage_fail(stage, -ECONNRESET, "the request ended before its body did");
		return;
	}
	if (item.size && brant_stage_demand(stage, 0)) {
		brant_stage_emit(stage, 0, &item, 1);
		bytes_drop(&pipe->bytes, item.size);
		wake(pipe, PHASE_BODY);
	}
	if (pipe->has_ended && !pipe->bytes.size)
		brant_stage_complete(stage);
}

static const brant_stage_type upload_type = {
	.name = "http-request-body",
	.state_size = sizeof(struct pipe *),
	.step = upload_step,
	.stop = pipe_stop,
	.receive = pipe_receive,
};

/* Or streams that no handler took would pile up on a connection, until each had timed out. */
static void stop_earlier_streams(brant_ctx *ctx)
{
	brant_ref children[8];
	int count = brant_children(ctx, children, 8);

	for (int i = 0; i < MIN(count, 8); i++)
		brant_stop(ctx, children[i]);
}

int upload_start(struct connection *connection, brant_ref *offer)
{
	struct exchange *exchange = &connection->exchange;
	brant_graph *graph = brant_graph_create(connection->server->ctx);

	stop_earlier_streams(connection->server->ctx);
	brant_sink_offer(add_pipe(graph, &upload_type, NULL, connection, &exchange->upload), offer,
			 &(brant_stream_ref_options){ .timeout_ns = exchange->route->timeout_ns });
	connection_resume(connection);
	return run_here(graph, connection->self.actor, 0);
}

void upload_add(struct connection *connection, const char *data, size_t size)
{
	struct pipe *pipe = connection->exchange.upload;

	if (!pipe || !pipe->has_stage)
		return;
	bytes_add(&pipe->bytes, data, size);
	pipe->has_ended = !data;
	if (data && pipe->bytes.size >= WINDOW_BYTES)
		connection_suspend(connection);
	poke(pipe->ctx, &pipe->stage);
}

static void download_step(brant_stage *stage, void *state)
{
	struct pipe *pipe = *(struct pipe **)state;
	const brant_item *item;

	while (pipe->bytes.size < WINDOW_BYTES &&
	       brant_stage_peek(stage, 0, (const void **)&item)) {
		size_t size = MIN(item->size - pipe->item_offset, WINDOW_BYTES - pipe->bytes.size);

		if (size)
			bytes_add(&pipe->bytes, (const char *)item->data + pipe->item_offset, size);
		pipe->item_offset += size;
		if (pipe->item_offset == item->size) {
			pipe->item_offset = 0;
			brant_stage_consume(stage, 0, 1);
		}
	}
	pipe->has_ended = brant_stage_is_drained(stage, 0) && !pipe->bytes.has_failed;
	if (pipe->bytes.has_failed)
		brant_stage_fail(stage, -ENOBUFS, "no memory for the response's body");
	else if (pipe->has_ended || !pipe->connection)
		brant_stage_complete(stage);
	else
		brant_stage_pull(stage, 0, WINDOW_ITEMS / 4);
	if (pipe->bytes.size)
		wake(pipe, PHASE_SENDING);
}

static const brant_stage_type download_type = {
	.name = "http-response-body",
	.state_size = sizeof(struct pipe *),
	.step = download_step,
	.stop = pipe_stop,
	.receive = pipe_receive,
	.is_sink = true,
};

static ssize_t download_read(void *context, uint64_t position, char *room, size_t size)
{
	struct connection *connection = context;
	struct pipe *pipe = connection->exchange.download;

	if (!pipe || connection->phase != PHASE_SENDING)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	if (pipe->length && position + pipe->bytes.size > pipe->length)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	/* The last byte waits for the stream's end, since it tells the client that all went well.
	 */
	if (pipe->length && position + pipe->bytes.size == pipe->length && !pipe->has_ended)
		size = MIN(size, pipe->bytes.size - 1);
	size = MIN(size, pipe->bytes.size);
	if (size) {
		memcpy(room, bytes_data(&pipe->bytes), size);
		bytes_drop(&pipe->bytes, size);
		connection_advance(connection, PHASE_SENDING);
		poke(pipe->ctx, &pipe->stage);
		return size;
	}
	if (pipe->has_ended)
		return MHD_CONTENT_READER_END_OF_STREAM;
	if (!pipe->has_stage)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	connection_suspend(connection);
	return 0;
}

struct MHD_Response *download_start(struct connection *connection, brant_ref offer, uint64_t length)
{
	brant_graph *graph = brant_graph_create(connection->server->ctx);
	brant_flow flow = source_of(graph, offer);
	struct exchange *exchange = &connection->exchange;

	add_pipe(graph, &download_type, &flow, connection, &exchange->download);
	if (run_here(graph, connection->self.actor, 0) < 0)
		return NULL;
	exchange->download->length = length;
	exchange->is_unframed = exchange->is_http_1_0 && !length;
	return MHD_create_response_from_callback(length ?: MHD_SIZE_UNKNOWN, BLOCK_BYTES,
						 download_read, connection, NULL);
}
