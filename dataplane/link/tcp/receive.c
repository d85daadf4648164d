/* Ready connections take turns at the queue's one inbox, and keep only a frame that is cut off. */
#include "dataplane/link/tcp/queue.h"

#define UNPROVED_DATAGRAMS_MAX 8

static void fill_inbox(struct tcp_queue *queue, struct connection *connection)
{
	size_t kept_bytes = connection->kept_bytes;
	ssize_t size = recv(connection->fd, queue->inbox + kept_bytes, INBOX_BYTES - kept_bytes, 0);

	if (size > 0) {
		memcpy(queue->inbox, connection->kept, kept_bytes);
		queue->input.next = queue->inbox;
		queue->input.end = queue->inbox + kept_bytes + size;
		queue->reading = connection;
	} else if (size == 0 || errno != EAGAIN) {
		int cause = size ? errno : ECONNRESET;

		link_count(&queue->base, LINK_MALFORMED, size == 0 && kept_bytes);
		tcp_fail(queue, connection,
			 connection->framing.has_wrong_key ? EKEYREJECTED : cause);
	}
}

static void handle_event(struct tcp_queue *queue, const struct epoll_event *event)
{
	struct connection *connection = event->data.ptr;

	if (event->data.ptr == &queue->sweep_timer) {
		tcp_sweep(queue);
		return;
	}
	/* It is read at once, so that a peer's call is seen before a crowd can push it out. */
	if (event->data.ptr == &queue->listener)
		connection = tcp_accept(queue);
	else if (connection->is_blocked && event->events & EPOLLOUT)
		tcp_write(queue, connection);
	if (connection && connection->fd >= 0 && event->events != EPOLLOUT)
		fill_inbox(queue, connection);
}

static void take_greeting(struct tcp_queue *queue, struct connection *connection,
			  enum framing_event event)
{
	if (connection->framing.has_wrong_key && !queue->is_control) {
		tcp_fail(queue, connection, EKEYREJECTED);
		return;
	}
	if (event != FRAMING_CONFIRMED && !tcp_greet(queue, connection, &queue->input.reply))
		return;
	if (!connection->framing.has_wrong_key) {
		if (event == FRAMING_CALLED)
			tcp_enter(queue, connection, CONNECTION_VOUCHED);
		else
			tcp_establish(queue, connection);
	}
	if (event == FRAMING_ANSWERED)
		tcp_write(queue, connection);
}

static void refuse(struct tcp_queue *queue, struct connection *connection, enum framing_event event)
{
	const char *refused = "refused a connection from";

	link_count(&queue->base, event == FRAMING_OVERSIZED ? LINK_OVERSIZED : LINK_MALFORMED, 1);
	if (event == FRAMING_WRONG_VERSION && !connection->is_dialled) {
		send(connection->fd, FRAMING_MAGIC, FRAMING_MAGIC_BYTES, MSG_NOSIGNAL);
		tcp_complain(queue, refused, connection->address, WRONG_VERSION_ADVICE);
	} else if (event == FRAMING_WRONG_PORT && !connection->is_dialled) {
		tcp_complain(queue, refused, connection->address,
			     "it dialled another port; forward each port to the same number");
	}
	tcp_fail(queue, connection, event == FRAMING_WRONG_VERSION ? EPROTONOSUPPORT : EPROTO);
}

/* @return Whether the datagram may be passed up. */
static bool admit(struct tcp_queue *queue, struct connection *connection)
{
	if (LIKELY(connection->state == CONNECTION_OPEN))
		return true;
	if (++connection->unproved_datagrams > UNPROVED_DATAGRAMS_MAX) {
		tcp_fail(queue, connection, EKEYREJECTED);
		return false;
	}
	queue->stranger_was_heard = !connection->is_dialled;
	queue->stranger = connection->address;
	return true;
}

/* After datagrams `reading` stays set until the next call, so that an answer finds its way. */
static unsigned read_inbox(struct tcp_queue *queue, struct datagram *datagrams, unsigned max)
{
	struct connection *connection = queue->reading;
	struct framing_input *input = &queue->input;
	unsigned count = 0;

	while (queue->reading && count < max) {
		enum framing_event event = framing_read(&connection->framing, input);

		if (LIKELY(event == FRAMING_DATAGRAM)) {
			input->datagram.from = connection->address;
			if (admit(queue, connection))
				datagrams[count++] = input->datagram;
		} else if (event == FRAMING_INCOMPLETE) {
			if (count)
				break;
			connection->kept_bytes = input->end - input->next;
			memcpy(connection->kept, input->next, connection->kept_bytes);
			queue->reading = NULL;
		} else if (event < FRAMING_GARBAGE) {
			take_greeting(queue, connection, event);
		} else {
			refuse(queue, connection, event);
		}
	}
	return count;
}

static void fetch_events(struct tcp_queue *queue, uint64_t now_ns)
{
	int count;

	tcp_free_connections(queue, CONNECTION_ENDED);
	tcp_fetch_keys(queue);
	count = epoll_wait(queue->base.wake_fd, queue->events, EVENTS_MAX, 0);
	queue->event_count = MAX(count, 0);
	queue->next_event = 0;
	queue->poll_due_ns = count > 0 ? 0 : now_ns + QUIET_POLL_NS;
}

unsigned tcp_receive(struct link_queue *base, struct datagram *datagrams, unsigned max,
		     uint64_t now_ns, bool idle)
{
	struct tcp_queue *queue = CONTAINER_OF(base, struct tcp_queue, base);
	bool may_fetch = idle || now_ns >= queue->poll_due_ns;
	unsigned count;

	queue->stranger_was_heard = false;
	while (!(count = read_inbox(queue, datagrams, max)) && max) {
		if (queue->next_event < queue->event_count) {
			handle_event(queue, &queue->events[queue->next_event++]);
		} else if (may_fetch) {
			may_fetch = false;
			fetch_events(queue, now_ns);
		} else {
			break;
		}
	}
	link_count(base, LINK_RECEIVED, count);
	if (count && tap_is_on(&base->tap))
		tap_received(&base->tap, datagrams, count);
	return count;
}
