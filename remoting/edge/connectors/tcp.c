/* A TCP connection as a source, as a sink, or as both. */
#include <fcntl.h>
#include <limits.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <brant/tcp.h>

#include "bytes.h"
#include "dial.h"
#include "options.h"

#define POLL_MIN_NS BRANT_MS(1)
#define POLL_MAX_NS BRANT_MS(100)
#define LISTENER_IDLE_NS BRANT_SECONDS(300)

/* A source hands a copy of its descriptor to a sink, which may be on another thread. */
struct brant_tcp_duplex {
	brant_graph *graph;
	brant_tcp_options options;
	bool has_sink;

	pthread_mutex_t lock; /* Of the rest. */
	int socket;
	int doorbell; /* The sink's, while it waits. */
	bool is_over; /* One of them has closed. */
};

struct tcp {
	struct dial dial;
	brant_tcp_duplex *duplex;
	bool follows;
	uint64_t idle_timeout_ns;
	uint64_t waiting_since_ns; /* 0 while it has elements to give. */
	struct reader reader;
	uint64_t offset; /* Of the reader, in this connection. */
	struct writer writer;
	unsigned polls; /* Since the peer last acknowledged an element. */
};

/* With -1, tell the sink that no socket will come. */
static int hand_over(brant_tcp_duplex *duplex, int socket)
{
	int rc = 0;

	pthread_mutex_lock(&duplex->lock);
	if (socket >= 0 && duplex->has_sink && !duplex->is_over) {
		duplex->socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
		rc = duplex->socket < 0 ? -errno : 0;
	}
	duplex->is_over |= socket < 0;
	if (duplex->doorbell >= 0)
		eventfd_write(duplex->doorbell, 1);
	pthread_mutex_unlock(&duplex->lock);
	return rc;
}

static int take_over(brant_connection *connection, struct tcp *self)
{
	brant_tcp_duplex *duplex = self->duplex;
	int rc = -EAGAIN;

	pthread_mutex_lock(&duplex->lock);
	if (duplex->socket >= 0) {
		self->dial.socket = duplex->socket;
		duplex->socket = -1;
		rc = 0;
	} else if (duplex->is_over) {
		rc = brant_connection_fail(connection, -ENOTCONN, "its source never connected");
	} else {
		if (duplex->doorbell < 0)
			duplex->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		if (duplex->doorbell < 0)
			rc = -errno;
		else
			brant_connection_await(connection, duplex->doorbell, BRANT_READABLE);
	}
	pthread_mutex_unlock(&duplex->lock);
	return rc;
}

static void leave(brant_tcp_duplex *duplex)
{
	pthread_mutex_lock(&duplex->lock);
	if (duplex->socket >= 0)
		close(duplex->socket);
	if (duplex->doorbell >= 0)
		close(duplex->doorbell);
	duplex->socket = duplex->doorbell = -1;
	duplex->is_over = true;
	pthread_mutex_unlock(&duplex->lock);
}

static int source_connect(brant_connection *connection, void *state)
{
	struct tcp *self = state;
	int rc = dial_connect(connection, &self->dial);

	return rc == 0 && self->duplex ? hand_over(self->duplex, self->dial.socket) : rc;
}

/* Silence counts only while the stream waits, since backpressure silences a peer too. */
static int await_more(brant_connection *connection, struct tcp *self)
{
	uint64_t now_ns = brant_now(brant_connection_ctx(connection));
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);
	uint64_t idle_ns;

	brant_connection_await(connection, self->dial.socket, BRANT_READABLE);
	if (!self->idle_timeout_ns)
		return -EAGAIN;
	self->waiting_since_ns = self->waiting_since_ns ?: now_ns;
	getsockopt(self->dial.socket, IPPROTO_TCP, TCP_INFO, &info, &size);
	idle_ns = MIN(now_ns - self->waiting_since_ns, BRANT_MS(info.tcpi_last_data_recv));
	if (idle_ns >= self->idle_timeout_ns)
		return (self->follows ? brant_connection_lost : brant_connection_fail)(
			connection, -ETIMEDOUT, "the peer has been silent for too long");
	brant_connection_wake_in(connection, self->idle_timeout_ns - idle_ns);
	return -EAGAIN;
}

static int source_read(brant_connection *connection, void *state, brant_item *element,
		       brant_item *receipt)
{
	struct tcp *self = state;
	int rc = reader_next(connection, &self->reader, self->dial.socket, element, &self->offset);

	(void)receipt;
	if (rc == -EAGAIN)
		return await_more(connection, self);
	self->waiting_since_ns = 0;
	if (rc < 0 && self->follows)
		return brant_connection_lost(connection, rc, "%s", strerror(-rc));
	if (rc == 0 && self->follows)
		return brant_connection_lost(connection, -ECONNRESET, "the peer has closed");
	return rc ?: reader_take_rest(&self->reader, element, &self->offset);
}

static void source_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct tcp *self = state;

	if (self->duplex && reason != BRANT_CLOSING_TO_RETRY)
		hand_over(self->duplex, -1);
	dial_close(&self->dial, reason);
	reader_clear(connection, &self->reader);
	self->offset = self->waiting_since_ns = 0;
}

static int sink_connect(brant_connection *connection, void *state)
{
	struct tcp *self = state;

	return self->duplex ? take_over(connection, self) : dial_connect(connection, &self->dial);
}

/* @return 0 if all that can go has gone, or a negative errno. */
static int send_more(brant_connection *connection, struct tcp *self, const brant_item *elements,
		     size_t count)
{
	struct iovec pieces[WRITER_PIECES_MAX];
	int used;

	while ((used = writer_gather(connection, &self->writer, elements, count, pieces)) > 0) {
		struct msghdr message = { .msg_iov = pieces, .msg_iovlen = used };
		ssize_t size = sendmsg(self->dial.socket, &message, MSG_NOSIGNAL);

		if (size < 0)
			return -errno;
		writer_advance(&self->writer, elements, count, size);
	}
	return used;
}

/* How many of the elements lie wholly before the bytes that the peer has not acknowledged. */
static size_t count_arrived(const struct tcp *self, const brant_item *elements)
{
	size_t arrived = self->writer.whole, doubtful_bytes = self->writer.part_bytes;
	int queued_bytes;

	if (!arrived || ioctl(self->dial.socket, SIOCOUTQ, &queued_bytes) < 0)
		return 0;
	while (arrived && doubtful_bytes < (size_t)queued_bytes)
		doubtful_bytes += elements[--arrived].size + self->writer.lines;
	return arrived;
}

/* A peer that answers would stop reading, once nobody took its answers. */
static void discard_answers(const struct tcp *self)
{
	if (!self->duplex)
		(void)!recv(self->dial.socket, NULL, INT_MAX, MSG_TRUNC);
}

static int sink_write(brant_connection *connection, void *state, const brant_item *elements,
		      size_t count)
{
	struct tcp *self = state;
	size_t arrived;
	int rc;

	if (!count)
		return 0;
	rc = dial_error(&self->dial) ?: send_more(connection, self, elements, count);
	arrived = count_arrived(self, elements);
	discard_answers(self);
	self->writer.whole -= arrived;
	self->polls = arrived ? 0 : self->polls + 1;
	if (rc == -EAGAIN)
		brant_connection_await(connection, self->dial.socket, BRANT_WRITABLE);
	else if (rc < 0 && self->duplex)
		brant_connection_fail(connection, rc, "%s", strerror(-rc));
	else if (rc < 0)
		brant_connection_lost(connection, rc, "%s", strerror(-rc));
	/* The kernel tells nobody of an acknowledgement. */
	if (arrived < count)
		brant_connection_wake_in(connection,
					 brant_backoff_ns(self->polls, POLL_MIN_NS, POLL_MAX_NS));
	return (int)arrived;
}

static void sink_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct tcp *self = state;

	(void)connection;
	/* A reset keeps the peer from taking a stream that was cut short for a whole one. */
	if (self->dial.socket >= 0 && reason == BRANT_CLOSING_DONE)
		shutdown(self->dial.socket, SHUT_WR);
	else if (self->dial.socket >= 0)
		(void)!connect(self->dial.socket, &(struct sockaddr){ .sa_family = AF_UNSPEC },
			       sizeof(struct sockaddr));
	if (self->duplex)
		leave(self->duplex);
	dial_close(&self->dial, reason);
	self->writer = (struct writer){ .lines = self->writer.lines };
}

static const brant_connector source = { .state_size = sizeof(struct tcp),
					.connect = source_connect,
					.read = source_read,
					.close = source_close };

static const brant_connector sink = { .state_size = sizeof(struct tcp),
				      .connect = sink_connect,
				      .write = sink_write,
				      .close = sink_close };

static bool take_options(brant_graph *graph, brant_tcp_options *options,
			 const brant_tcp_options *given, size_t size)
{
	if (!options_take(graph, options, sizeof(*options), given, size) || !options->host ||
	    !options->port || options->port > UINT16_MAX) {
		brant_graph_fail(graph, -EINVAL, "TCP needs a host, and a port from 1 to 65535");
		return false;
	}
	if (options->listens && !options->limits.connect_timeout_ns)
		options->limits.connect_timeout_ns = UINT64_MAX;
	options->host = options_copy_text(graph, options->host);
	return options->host;
}

/* Add a sink after @p input, or without one a source. */
static brant_flow add(brant_graph *graph, const brant_flow *input, const brant_tcp_options *options,
		      brant_tcp_duplex *duplex)
{
	struct tcp self = { .duplex = duplex, .follows = options->follows };
	char label[LABEL_MAX];
	brant_connector_options common = { .label = label, .state = &self };

	self.dial = (struct dial){
		.host = options->host, .listens = options->listens, .socket = -1, .listener = -1
	};
	self.idle_timeout_ns = options->idle_timeout_ns
				       ?: options->listens && options->follows ? LISTENER_IDLE_NS
									       : 0;
	self.reader.lines = self.writer.lines = options->lines;
	snprintf(self.dial.port, sizeof(self.dial.port), "%u", options->port);
	snprintf(label, sizeof(label), "TCP at %s:%u", options->host, options->port);
	common.limits = options->limits;
	if (!input)
		return brant_source_connector(graph, &source, &common);
	if (duplex)
		common.limits.connect_timeout_ns = UINT64_MAX;
	brant_sink_connector(*input, &sink, &common);
	return *input;
}

brant_flow brant_source_tcp_sized(brant_graph *graph, const brant_tcp_options *given, size_t size)
{
	brant_tcp_options options;

	if (!take_options(graph, &options, given, size))
		return (brant_flow){ .graph = graph };
	return add(graph, NULL, &options, NULL);
}

void brant_sink_tcp_sized(brant_flow flow, const brant_tcp_options *given, size_t size)
{
	brant_tcp_options options;

	if (take_options(brant_flow_graph(flow), &options, given, size))
		add(brant_flow_graph(flow), &flow, &options, NULL);
}

brant_flow brant_source_tcp_duplex_sized(brant_graph *graph, brant_tcp_duplex **duplex,
					 const brant_tcp_options *given, size_t size)
{
	brant_tcp_duplex self = {
		.graph = graph, .lock = PTHREAD_MUTEX_INITIALIZER, .socket = -1, .doorbell = -1
	};

	*duplex = NULL;
	if (!take_options(graph, &self.options, given, size))
		return (brant_flow){ .graph = graph };
	if (self.options.follows)
		return brant_graph_fail(graph, -EINVAL, "a TCP duplex cannot follow");
	*duplex = brant_graph_copy(graph, &self, sizeof(self));
	return add(graph, NULL, &self.options, *duplex);
}

void brant_sink_tcp_duplex(brant_flow flow, brant_tcp_duplex *duplex)
{
	brant_graph *graph = brant_flow_graph(flow);

	if (!duplex || duplex->graph != graph || duplex->has_sink) {
		brant_graph_fail(graph, -EINVAL, "a TCP duplex is for one sink, in its own graph");
		return;
	}
	duplex->has_sink = true;
	add(graph, &flow, &duplex->options, duplex);
}
