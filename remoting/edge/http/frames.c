/*
 * Reading frames, with wslay. Its context has 8 KiB of buffers, so a socket borrows the server's
 * and keeps it only while a message is incomplete.
 */
#include <stdlib.h>

#include <wslay/wslay.h>

#include "state.h"

struct reader {
	wslay_event_context_ptr wslay;
	struct connection *connection;
	const uint8_t *input;
	size_t input_size;

	uint64_t unframed_bytes; /* Given to wslay, and not yet part of a whole frame. */
	uint64_t frame_bytes;
	bool is_control;
	bool is_in_message;
	struct bytes message; /* With its header. */
};

static ssize_t feed(wslay_event_context_ptr wslay, uint8_t *room, size_t size, int flags,
		    void *context)
{
	struct reader *reader = context;

	(void)flags;
	size = MIN(size, reader->input_size);
	if (!size || reader->connection->socket.is_deaf) {
		wslay_event_set_error(wslay, WSLAY_ERR_WOULDBLOCK);
		return -1;
	}
	memcpy(room, reader->input, size);
	reader->input += size;
	reader->input_size -= size;
	reader->unframed_bytes += size;
	return size;
}

/* The socket writes its own pongs and closes, in order with its messages. */
static ssize_t discard(wslay_event_context_ptr wslay, const uint8_t *data, size_t size, int flags,
		       void *context)
{
	(void)wslay;
	(void)data;
	(void)flags;
	(void)context;
	return size;
}

static void give_up(struct reader *reader, uint32_t code, const char *reason)
{
	socket_close(reader->connection, code, reason);
	reader->connection->socket.is_deaf = true;
}

static void frame_begins(wslay_event_context_ptr wslay,
			 const struct wslay_event_on_frame_recv_start_arg *frame, void *context)
{
	struct reader *reader = context;
	uint64_t length = frame->payload_length;

	(void)wslay;
	/* wslay has made sure that it is masked, and that its length is in the shortest form. */
	reader->frame_bytes = length + (length < 126 ? 6 : length <= UINT16_MAX ? 8 : 14);
	reader->is_control = wslay_is_ctrl_frame(frame->opcode);
	if (frame->opcode == WSLAY_CONNECTION_CLOSE && length == 1)
		give_up(reader, WSLAY_CODE_PROTOCOL_ERROR, "");
	if (reader->is_control)
		return;
	if (!reader->is_in_message)
		bytes_extend(&reader->message, sizeof(struct brant_ws_message));
	reader->is_in_message = true;
	if (reader->message.size + length >
	    reader->connection->server->options.message_max_bytes + sizeof(struct brant_ws_message))
		give_up(reader, WSLAY_CODE_MESSAGE_TOO_BIG, "the message is too large");
}

static void frame_continues(wslay_event_context_ptr wslay,
			    const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *context)
{
	struct reader *reader = context;

	(void)wslay;
	if (!reader->is_control)
		bytes_add(&reader->message, chunk->data, chunk->data_length);
}

static void frame_ends(wslay_event_context_ptr wslay, void *context)
{
	struct reader *reader = context;

	(void)wslay;
	reader->unframed_bytes -= reader->frame_bytes;
}

static void take_close(struct reader *reader, const struct wslay_event_on_msg_recv_arg *frame)
{
	char reason[sizeof(((struct brant_ws_close *)0)->reason)] = "";
	size_t size = frame->msg_length > 2 ? frame->msg_length - 2 : 0;

	if (size)
		memcpy(reason, frame->msg + 2, size);
	if (text_is_utf8(reason, size))
		give_up(reader, frame->status_code ?: WSLAY_CODE_NO_STATUS_RCVD, reason);
	else
		give_up(reader, WSLAY_CODE_INVALID_FRAME_PAYLOAD_DATA, "");
}

static void take_message(struct reader *reader, uint8_t opcode)
{
	struct brant_ws_message *message = (void *)bytes_data(&reader->message);

	if (reader->message.has_failed) {
		give_up(reader, WSLAY_CODE_INTERNAL_SERVER_ERROR, "no memory for the message");
		return;
	}
	*message = (struct brant_ws_message){
		.kind = opcode == WSLAY_TEXT_FRAME ? BRANT_WS_TEXT : BRANT_WS_BINARY,
	};
	socket_deliver(reader->connection, message, reader->message.size);
	bytes_clear(&reader->message);
	reader->is_in_message = false;
}

static void message_ends(wslay_event_context_ptr wslay,
			 const struct wslay_event_on_msg_recv_arg *frame, void *context)
{
	struct reader *reader = context;

	(void)wslay;
	if (reader->connection->socket.is_deaf || frame->opcode == WSLAY_PONG)
		return;
	if (frame->opcode == WSLAY_PING)
		socket_send(reader->connection, WSLAY_PONG, frame->msg, frame->msg_length);
	else if (frame->opcode == WSLAY_CONNECTION_CLOSE)
		take_close(reader, frame);
	else
		take_message(reader, frame->opcode);
}

static struct reader *reader_create(void)
{
	static const struct wslay_event_callbacks callbacks = {
		feed, discard, NULL, frame_begins, frame_continues, frame_ends, message_ends,
	};
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader || wslay_event_context_server_init(&reader->wslay, &callbacks, reader) < 0) {
		free(reader);
		return NULL;
	}
	/* Undocumented: wslay still checks that a text is UTF-8. */
	wslay_event_config_set_no_buffering(reader->wslay, 1);
	return reader;
}

void reader_free(struct reader **reader)
{
	if (!*reader)
		return;
	wslay_event_context_free((*reader)->wslay);
	bytes_free(&(*reader)->message);
	free(*reader);
	*reader = NULL;
}

void frames_read(struct connection *connection, const uint8_t *data, size_t size)
{
	struct reader **spare = &connection->server->spare_reader;
	struct socket *socket = &connection->socket;
	struct reader *reader = socket->reader ?: *spare ?: reader_create();
	int rc;

	if (!reader) {
		socket_close(connection, WSLAY_CODE_INTERNAL_SERVER_ERROR, "no memory");
		socket->is_deaf = true;
		return;
	}
	if (reader == *spare)
		*spare = NULL;
	socket->reader = NULL;
	reader->connection = connection;
	reader->input = data;
	reader->input_size = size;
	rc = wslay_event_recv(reader->wslay);
	if (wslay_event_want_write(reader->wslay))
		wslay_event_send(reader->wslay);
	if (rc == 0 && wslay_event_get_close_sent(reader->wslay))
		give_up(reader, wslay_event_get_status_code_sent(reader->wslay), "");
	else if (rc < 0 || !wslay_event_want_read(reader->wslay))
		give_up(reader, WSLAY_CODE_PROTOCOL_ERROR, "");

	if (!socket->is_deaf && (reader->unframed_bytes || reader->is_in_message))
		socket->reader = reader;
	else if (!socket->is_deaf && !*spare)
		*spare = reader;
	else
		reader_free(&reader);
}
