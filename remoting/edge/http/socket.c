/* A connection's actor once it is a WebSocket. An idle one holds no buffer. */
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include <wslay/wslay.h>

#include "state.h"

#define TIMER_TAG 1
#define SMALL_FRAME_BYTES 2048

static bool is_writable(const struct connection *connection)
{
	return connection->socket.is_open && connection->descriptor >= 0;
}

static void set_timer(const struct connection *connection, uint64_t delay_ns)
{
	brant_ctx *ctx = connection->server->ctx;

	if (brant_schedule(ctx, &(brant_letter){ BRANT_BODY(http_tick, 0), .tag = TIMER_TAG,
						 .delay_ns = delay_ns }) < 0)
		brant_stop(ctx, brant_self(ctx));
}

static void report_closed(struct connection *connection, uint32_t code, const char *reason)
{
	struct socket *socket = &connection->socket;
	struct brant_ws_closed closed = { .tag = socket->tag, .code = code };
	brant_ctx *ctx = connection->server->ctx;

	socket->close_code = code;
	connection->progress_ns = brant_now(ctx);
	snprintf(closed.reason, sizeof(closed.reason), "%s", reason);
	if (socket->is_open && !brant_is_nobody(socket->handler))
		brant_tell(ctx, socket->handler, BRANT_ID(brant_ws_closed), &closed,
			   sizeof(closed));
	poke(ctx, &socket->source);
	poke(ctx, &socket->sink);
}

/* As in write_frame(), the watch reports a failure. */
static void uncork(struct connection *connection)
{
	struct bytes *output = &connection->socket.output;
	ssize_t written = 0;

	if (connection->socket.is_corked && output->size && connection->descriptor >= 0)
		written = wire_write(connection, bytes_data(output), output->size);
	connection->socket.is_corked = false;
	if (written > 0)
		bytes_drop(output, written);
	if (!output->size && !output->has_failed)
		bytes_free(output);
}

void socket_end(struct connection *connection)
{
	struct socket *socket = &connection->socket;
	struct server *server = connection->server;

	uncork(connection);
	if (!socket->close_code)
		report_closed(connection, WSLAY_CODE_ABNORMAL_CLOSURE, "");
	reader_free(&socket->reader);
	bytes_free(&socket->output);
	if (connection->descriptor < 0)
		return;
	brant_watch_io(server->ctx, connection->descriptor, 0);
	if (connection->tls) {
		MHD_resume_connection(connection->mhd);
		engine_wake(server, connection->engine);
	} else {
		close(connection->descriptor);
	}
	connection->descriptor = -1;
}

static size_t write_header(uint8_t *header, uint8_t opcode, size_t size)
{
	uint64_t length = htobe64(size);
	size_t extra = size < 126 ? 0 : size <= UINT16_MAX ? 2 : 8;

	header[0] = 0x80 | opcode;
	header[1] = !extra ? size : extra == 2 ? 126 : 127;
	memcpy(header + 2, (uint8_t *)&length + sizeof(length) - extra, extra);
	return 2 + extra;
}

/* In one call, or not at all. A failure counts as nothing written, and the watch reports it. */
static size_t write_frame(const struct connection *connection, uint8_t *frame, size_t header_size,
			  const void *data, size_t size)
{
	struct iovec parts[] = { { frame, header_size }, { (void *)data, size } };
	ssize_t written = 0;

	if (header_size + size <= SMALL_FRAME_BYTES) {
		memcpy(frame + header_size, data, size);
		written = wire_write(connection, frame, header_size + size);
	} else if (!connection->tls) {
		written = sendmsg(connection->descriptor,
				  &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
				  MSG_NOSIGNAL);
	}
	return MAX(written, 0);
}

void socket_send(struct connection *connection, uint8_t opcode, const void *data, size_t size)
{
	struct bytes *output = &connection->socket.output;
	uint8_t frame[SMALL_FRAME_BYTES];
	size_t header_size = write_header(frame, opcode, size), written = 0;

	if (connection->socket.close_code)
		return;
	data = data ?: "";
	if (!output->size && !connection->socket.is_corked && is_writable(connection))
		written = write_frame(connection, frame, header_size, data, size);
	if (written < header_size)
		bytes_add(output, frame + written, header_size - written);
	written -= MIN(written, header_size);
	bytes_add(output, (const char *)data + written, size - written);
}

void socket_close(struct connection *connection, uint32_t code, const char *reason)
{
	uint8_t payload[125] = { code >> 8, code & 0xff };
	size_t size = strnlen(reason, sizeof(payload) - 2);

	if (connection->socket.close_code)
		return;
	memcpy(payload + 2, reason, size);
	socket_send(connection, WSLAY_CONNECTION_CLOSE, payload,
		    code == WSLAY_CODE_NO_STATUS_RCVD ? 0 : 2 + size);
	report_closed(connection, code, reason);
}

/*
 * Small messages that are in the actor's mail together share one write, at a poke behind them. The
 * answer to a lone message is likely to be alone too, and is spared that.
 */
static void cork(struct connection *connection, size_t size)
{
	struct socket *socket = &connection->socket;

	if (socket->unanswered != 1 && size < SMALL_FRAME_BYTES && !socket->output.size &&
	    is_writable(connection))
		socket->is_corked = try_poke(connection->server->ctx, &connection->self);
	socket->unanswered = 0;
}

bool socket_send_message(struct connection *connection, uint32_t kind, const void *data,
			 size_t size)
{
	size_t backlog = connection->socket.output.size;

	if (kind == BRANT_WS_TEXT && !text_is_utf8(data, size))
		return false;
	if (backlog >= WINDOW_BYTES &&
	    backlog + size > connection->server->options.backlog_max_bytes)
		socket_close(connection, WSLAY_CODE_POLICY_VIOLATION,
			     "the client reads too slowly");
	cork(connection, size);
	socket_send(connection, kind == BRANT_WS_TEXT ? WSLAY_TEXT_FRAME : WSLAY_BINARY_FRAME, data,
		    size);
	return true;
}

void socket_deliver(struct connection *connection, struct brant_ws_message *message, size_t size)
{
	struct socket *socket = &connection->socket;
	brant_ctx *ctx = connection->server->ctx;
	int rc;

	if (socket->close_code)
		return;
	socket->unanswered++;
	if (brant_is_nobody(socket->handler)) {
		if (brant_is_nobody(socket->source.actor))
			return;
		message->tag = size;
		bytes_add(&socket->inbox, message, size);
		rc = socket->inbox.has_failed || !try_poke(ctx, &socket->source) ? -ENOBUFS : 0;
	} else {
		message->tag = socket->tag;
		rc = brant_tell(ctx, socket->handler, BRANT_ID(brant_ws_message), message, size);
	}
	if (rc == -EMSGSIZE)
		socket_close(connection, WSLAY_CODE_MESSAGE_TOO_BIG, "the message is too large");
	else if (rc < 0)
		socket_close(connection, CODE_TRY_AGAIN_LATER, "the server is overloaded");
}

static void note_progress(struct connection *connection)
{
	connection->progress_ns = brant_now(connection->server->ctx);
	connection->socket.was_pinged = false;
}

static void flush(struct connection *connection)
{
	struct bytes *output = &connection->socket.output;
	ssize_t written = wire_write(connection, bytes_data(output), output->size);

	if (written < 0)
		socket_end(connection);
	if (written <= 0)
		return;
	note_progress(connection);
	bytes_drop(output, written);
	if (!output->size)
		bytes_free(output);
}

static void read_once(struct connection *connection)
{
	struct server *server = connection->server;
	struct socket *socket = &connection->socket;
	ssize_t size = wire_read(connection, server->input, sizeof(server->input));

	if (size < 0) {
		socket_end(connection);
	} else if (size > 0 && !socket->is_deaf) {
		socket->unanswered = 0;
		if (!socket->close_code)
			note_progress(connection);
		frames_read(connection, server->input, size);
	}
}

static void serve(struct connection *connection, unsigned events)
{
	struct socket *socket = &connection->socket;
	brant_ctx *ctx = connection->server->ctx;

	if (events & BRANT_WRITABLE && socket->output.size)
		flush(connection);
	if (connection->descriptor < 0 || events == BRANT_WRITABLE)
		return;
	/* Before the read, so that none of a congested handler's sockets sends it more. */
	if (events == BRANT_READABLE && !socket->close_code && !brant_is_nobody(socket->handler) &&
	    !brant_has_room(ctx, socket->handler) && brant_await_room(ctx, socket->handler) == 0)
		socket->is_paused = true;
	else
		read_once(connection);
}

static void open_socket(struct connection *connection)
{
	struct socket *socket = &connection->socket;
	brant_ctx *ctx = connection->server->ctx;
	int rc;

	socket->is_open = true;
	set_timer(connection, connection->server->options.idle_timeout_ns / 2);
	if (brant_is_nobody(socket->handler))
		rc = bridge_start(connection);
	else
		rc = BRANT_TELL(ctx, socket->handler, brant_ws_opened, socket->tag)
			     ?: brant_watch(ctx, socket->handler);
	if (socket->close_code)
		report_closed(connection, socket->close_code, "");
	if (rc < 0 || socket->early.has_failed)
		socket_close(connection, CODE_TRY_AGAIN_LATER, "the server is overloaded");
	if (socket->early.size)
		frames_read(connection, (uint8_t *)bytes_data(&socket->early), socket->early.size);
	bytes_free(&socket->early);
}

static void watch(struct connection *connection)
{
	struct socket *socket = &connection->socket;
	bool is_held = socket->is_paused || socket->is_held ||
		       socket->output.size >= WINDOW_BYTES || socket->inbox.size >= WINDOW_BYTES;
	/* Failures are reported whatever is asked for, and asking for them keeps the watch. */
	unsigned events = BRANT_IO_FAILED |
			  (socket->output.size && !socket->is_corked ? BRANT_WRITABLE : 0) |
			  (is_held && !socket->close_code ? 0 : BRANT_READABLE);

	if (events != socket->events &&
	    brant_watch_io(connection->server->ctx, connection->descriptor, events) < 0)
		socket_end(connection);
	socket->events = events;
}

/* The client's end of file, or the timer, then ends it. An early close could lose our last frame.
 */
static void wind_down(struct connection *connection)
{
	struct socket *socket = &connection->socket;

	if (!socket->is_lingering)
		set_timer(connection, LINGER_NS);
	socket->is_lingering = true;
	if (connection->descriptor < 0 || socket->output.size || socket->has_shut_down ||
	    !socket->is_deaf)
		return;
	socket->has_shut_down = true;
	wire_shut(connection);
}

void socket_attend(struct connection *connection)
{
	struct socket *socket = &connection->socket;
	brant_ctx *ctx = connection->server->ctx;

	if (!socket->is_open)
		open_socket(connection);
	if (connection->server->is_finishing)
		socket_close(connection, WSLAY_CODE_GOING_AWAY, "the server is stopping");
	if (socket->is_corked &&
	    (!connection->self.is_due || socket->close_code || socket->output.size >= WINDOW_BYTES))
		uncork(connection);
	if (socket->output.has_failed || connection->descriptor < 0)
		socket_end(connection);
	if (socket->wants_drained && socket->output.size < WINDOW_BYTES && !socket->close_code) {
		socket->wants_drained = false;
		if (brant_is_nobody(socket->handler))
			poke(ctx, &socket->sink);
		else if (BRANT_TELL(ctx, socket->handler, brant_ws_drained, socket->tag) < 0)
			socket_close(connection, CODE_TRY_AGAIN_LATER, "the server is overloaded");
	}
	if (socket->close_code)
		wind_down(connection);
	if (connection->descriptor >= 0)
		watch(connection);
	if (connection->descriptor < 0 && !socket->streams)
		brant_stop(ctx, brant_self(ctx));
}

static void check_time(struct connection *connection)
{
	struct socket *socket = &connection->socket;
	brant_ctx *ctx = connection->server->ctx;
	uint64_t idle_ns = connection->server->options.idle_timeout_ns, quiet_ns;

	/* While it is we who do not read, silence says nothing of the client. */
	if (!socket->close_code &&
	    (socket->is_paused || socket->is_held || socket->inbox.size >= WINDOW_BYTES))
		note_progress(connection);
	quiet_ns = brant_now(ctx) - connection->progress_ns;
	if (socket->close_code) {
		if (quiet_ns >= LINGER_NS)
			socket_end(connection);
		if (quiet_ns >= MAX(idle_ns, LINGER_NS))
			brant_stop(ctx, brant_self(ctx));
		set_timer(connection, LINGER_NS / 4);
	} else if (quiet_ns < idle_ns / 2) {
		set_timer(connection, idle_ns / 2 - quiet_ns);
	} else if (!socket->was_pinged) {
		socket->was_pinged = true;
		socket_send(connection, WSLAY_PING, NULL, 0);
		set_timer(connection, idle_ns / 2);
	} else {
		socket_close(connection, WSLAY_CODE_GOING_AWAY,
			     "the client was silent for too long");
	}
}

static void close_as_told(struct connection *connection, const struct brant_ws_close *order)
{
	uint32_t code = order->code ?: WSLAY_CODE_NORMAL_CLOSURE;
	size_t size = strnlen(order->reason, sizeof(order->reason));
	bool may_be_sent = (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
			   (code >= 3000 && code <= 4999);

	socket_close(connection, may_be_sent ? code : WSLAY_CODE_INTERNAL_SERVER_ERROR,
		     size < sizeof(order->reason) && text_is_utf8(order->reason, size)
			     ? order->reason
			     : "");
}

/* These may come right behind the acceptance, before the socket is open. */
static bool obey(struct connection *connection, const brant_msg *msg)
{
	const struct brant_ws_message *message = BRANT_AS(msg, brant_ws_message);
	const struct brant_ws_close *order = BRANT_AS(msg, brant_ws_close);
	const struct brant_ws_hold *hold = BRANT_AS(msg, brant_ws_hold);

	if (message)
		return !connection->socket.close_code &&
		       socket_send_message(connection, message->kind, message->data,
					   BRANT_TAIL_COUNT(msg, brant_ws_message));
	if (order)
		close_as_told(connection, order);
	else if (hold)
		connection->socket.is_held = hold->is_held;
	else if (msg->type == BRANT_ID(brant_ws_drain))
		connection->socket.wants_drained = true;
	else
		return false;
	return true;
}

bool socket_receive(struct connection *connection, const brant_msg *msg)
{
	const struct brant_io_ready *ready = BRANT_AS(msg, brant_io_ready);
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);
	struct socket *socket = &connection->socket;
	bool is_handled = true;

	if (ended) {
		socket->streams -= ended->tag == SOCKET_STREAM_TAG && socket->streams;
		poke(connection->server->ctx, &socket->sink);
	} else if (!socket->is_open) {
		return socket->is_accepted && obey(connection, msg);
	} else if (ready) {
		serve(connection, ready->events);
	} else if (msg->type == BRANT_ID(brant_room)) {
		/* What waits is read now, or a socket could lose every race for the room. */
		socket->is_paused = false;
		if (connection->descriptor >= 0)
			read_once(connection);
	} else if (msg->type == BRANT_ID(http_tick)) {
		check_time(connection);
	} else if (msg->type == BRANT_ID(brant_terminated)) {
		socket->handler = BRANT_NOBODY;
		socket_close(connection, WSLAY_CODE_INTERNAL_SERVER_ERROR,
			     "the handler has stopped");
	} else {
		is_handled = obey(connection, msg);
	}
	if (socket->is_open)
		socket_attend(connection);
	return is_handled;
}
