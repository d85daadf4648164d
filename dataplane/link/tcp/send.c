/*
 * Datagrams gather in their connection's outbox, and go in one system call. A connection that the
 * kernel has pushed back on takes no more, so a backlog stays with the channel, which knows what
 * is worth sending.
 */
#include <stdlib.h>

#include "dataplane/link/tcp/queue.h"

bool tcp_greet(struct tcp_queue *queue, struct connection *connection,
	       const struct greeting *greeting)
{
	/* Nothing is ahead of a greeting, so it always fits. */
	ssize_t sent = send(connection->fd, greeting, sizeof(*greeting), MSG_NOSIGNAL);

	if (sent != sizeof(*greeting))
		tcp_fail(queue, connection, sent < 0 ? errno : ENOBUFS);
	return sent == sizeof(*greeting);
}

static void call(struct tcp_queue *queue, struct connection *connection)
{
	struct greeting greeting;

	framing_call(&connection->framing, connection->address.port, &greeting);
	if (tcp_greet(queue, connection, &greeting))
		tcp_set_blocked(queue, connection, false);
}

static __attribute__((noinline)) void tap_outbox(struct tap *tap,
						 const struct connection *connection)
{
	tap_begin(tap);
	for (size_t at = 0; at < connection->filled_bytes;) {
		size_t size = framing_read_length(connection->outbox + at);

		at += FRAMING_LENGTH_BYTES;
		tap_add_sent(tap, &connection->address, connection->outbox + at, size);
		at += size;
	}
	tap_end(tap);
}

static void write_outbox(struct tcp_queue *queue, struct connection *connection)
{
	ssize_t sent = send(connection->fd, connection->outbox + connection->written_bytes,
			    connection->filled_bytes - connection->written_bytes, MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN) {
		tcp_fail(queue, connection, errno);
		return;
	}
	connection->written_bytes += MAX(sent, 0);
	tcp_set_blocked(queue, connection, connection->written_bytes < connection->filled_bytes);
	if (connection->is_blocked)
		return;
	if (tap_is_on(&queue->base.tap))
		tap_outbox(&queue->base.tap, connection);
	link_count(&queue->base, LINK_SENT, connection->waiting_datagrams);
	connection->waiting_datagrams = 0;
	connection->filled_bytes = connection->written_bytes = 0;
}

void tcp_write(struct tcp_queue *queue, struct connection *connection)
{
	if (connection->is_dialled && connection->framing.awaited == STEP_CALL)
		call(queue, connection);
	else if (connection->framing.awaited == STEP_DATAGRAMS && connection->filled_bytes)
		write_outbox(queue, connection);
}

void tcp_flush(struct link_queue *base)
{
	struct tcp_queue *queue = CONTAINER_OF(base, struct tcp_queue, base);
	struct connection *connection;

	while ((connection = TAILQ_FIRST(&queue->unflushed))) {
		TAILQ_REMOVE(&queue->unflushed, connection, in_unflushed);
		connection->is_unflushed = false;
		if (!connection->is_blocked)
			tcp_write(queue, connection);
	}
}

/* If both ends have dialled, the later connection is the likelier to be alive. */
static struct connection *newest_open(struct tcp_queue *queue, struct net_address to)
{
	struct connection *accepted = tcp_find(queue, to, false);
	struct connection *dialled = tcp_find(queue, to, true);

	if (!dialled || dialled->state != CONNECTION_OPEN)
		return accepted;
	return accepted && accepted->opened_ns > dialled->opened_ns ? accepted : dialled;
}

/* @return The connection that takes datagrams for @p to now, or NULL. */
static struct connection *choose(struct tcp_queue *queue, struct net_address to)
{
	struct connection *connection = queue->last_used;

	if (UNLIKELY(!connection || !same_address(connection->address, to)))
		connection = queue->last_used = newest_open(queue, to);
	if (LIKELY(connection))
		return connection->is_blocked ? NULL : connection;
	if (queue->is_control && queue->stranger_was_heard && same_address(queue->stranger, to))
		return queue->reading;
	connection = tcp_dial(queue, to);
	return queue->is_control ? connection : NULL;
}

static bool make_room(struct tcp_queue *queue, struct connection *connection, size_t frame_bytes)
{
	if (connection->filled_bytes + frame_bytes > OUTBOX_BYTES) {
		if (!connection->is_blocked)
			tcp_write(queue, connection);
		if (connection->filled_bytes || connection->fd < 0)
			return false;
	}
	if (UNLIKELY(!connection->outbox))
		connection->outbox = malloc(OUTBOX_BYTES);
	return connection->outbox;
}

uint8_t *tcp_reserve(struct link_queue *base, struct net_address to, size_t size)
{
	struct tcp_queue *queue = CONTAINER_OF(base, struct tcp_queue, base);
	size_t frame_bytes = FRAMING_LENGTH_BYTES + size;
	struct connection *connection;
	uint8_t *frame;

	if (!link_accepts_size(base, size, TCP_DATAGRAM_MAX_BYTES))
		return NULL;
	connection = choose(queue, to);
	if (!connection || !make_room(queue, connection, frame_bytes))
		return NULL;
	if (!connection->is_unflushed)
		TAILQ_INSERT_TAIL(&queue->unflushed, connection, in_unflushed);
	connection->is_unflushed = true;
	connection->waiting_datagrams++;
	frame = connection->outbox + connection->filled_bytes;
	connection->filled_bytes += frame_bytes;
	return framing_write_length(frame, size);
}
