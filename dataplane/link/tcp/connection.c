/* The life of a connection: dialled or accepted, proved, broken, and dialled again. */
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/link/tcp/queue.h"

#define SWEEP_PERIOD_NS BRANT_MS(100)
#define BACKOFF_FIRST_NS BRANT_MS(8)
#define BACKOFF_DOUBLINGS_MAX 6U
#define RESTING_LIFE_NS BRANT_SECONDS(10)
/* A peer that starts a moment later is no cause for a warning. */
#define QUIET_FAILURES 5
#define OPEN_MAX 8192

static uint64_t sort_key(const struct connection *connection)
{
	return (uint64_t)connection->address.ip << 17 | connection->address.port << 1 |
	       connection->is_dialled;
}

static int compare(const struct connection *a, const struct connection *b)
{
	return (sort_key(a) > sort_key(b)) - (sort_key(a) < sort_key(b));
}

/* NOLINTNEXTLINE: the library's own code. */
RB_GENERATE_INTERNAL(connection_tree, connection, by_address, compare,
		     __attribute__((unused)) static)

struct connection *tcp_find(struct tcp_queue *queue, struct net_address address, bool is_dialled)
{
	struct connection wanted;

	wanted.address = address;
	wanted.is_dialled = is_dialled;
	return RB_FIND(connection_tree, &queue->tree, &wanted);
}

static void add_to_tree(struct tcp_queue *queue, struct connection *connection)
{
	RB_INSERT(connection_tree, &queue->tree, connection);
	connection->is_listed = true;
}

static void set_sweeping(struct tcp_queue *queue, bool is_sweeping)
{
	struct timespec period = timespec_of(is_sweeping ? SWEEP_PERIOD_NS : 0);

	if (is_sweeping != queue->is_sweeping)
		timerfd_settime(queue->sweep_timer, 0, &(struct itimerspec){ period, period },
				NULL);
	queue->is_sweeping = is_sweeping;
}

void tcp_enter(struct tcp_queue *queue, struct connection *connection, enum connection_state state)
{
	bool is_unproved = state == CONNECTION_STRANGER || state == CONNECTION_VOUCHED;

	if (is_unproved && queue->counts[state] == queue->strangers_max)
		tcp_fail(queue, TAILQ_FIRST(&queue->lists[state]), EUSERS);
	TAILQ_REMOVE(&queue->lists[connection->state], connection, in_state);
	queue->counts[connection->state]--;
	TAILQ_INSERT_TAIL(&queue->lists[state], connection, in_state);
	queue->counts[state]++;
	connection->state = state;
	connection->since_ns = clock_now_ns(NULL);
	if (state == CONNECTION_ENDED && connection->is_listed)
		RB_REMOVE(connection_tree, &queue->tree, connection);
	if (state == CONNECTION_OPEN || connection == queue->last_used)
		queue->last_used = NULL;
	set_sweeping(queue, true);
}

/* It starts as ended, so that it is freed unless it enters another state. */
static struct connection *create(struct tcp_queue *queue, struct net_address address)
{
	struct connection *connection = malloc(sizeof(*connection) + FRAMING_FRAME_MAX_BYTES);

	if (!connection)
		return NULL;
	*connection =
		(struct connection){ .address = address, .state = CONNECTION_ENDED, .fd = -1 };
	framing_await(&connection->framing, &queue->keys, queue->address.port);
	TAILQ_INSERT_TAIL(&queue->lists[CONNECTION_ENDED], connection, in_state);
	queue->counts[CONNECTION_ENDED]++;
	return connection;
}

static void hang_up(struct tcp_queue *queue, struct connection *connection)
{
	if (connection->fd >= 0) {
		/* Closing is not enough while a forked child has a copy. */
		tcp_watch(queue, EPOLL_CTL_DEL, connection->fd, 0, NULL);
		close(connection->fd);
	}
	if (connection->is_unflushed)
		TAILQ_REMOVE(&queue->unflushed, connection, in_unflushed);
	if (connection == queue->reading)
		queue->reading = NULL;
	link_count(&queue->base, LINK_SEND_FAILED, connection->waiting_datagrams);
	free(connection->outbox);
	connection->outbox = NULL;
	connection->fd = -1;
	connection->is_unflushed = connection->is_blocked = false;
	connection->filled_bytes = connection->written_bytes = connection->kept_bytes = 0;
	connection->waiting_datagrams = connection->unproved_datagrams = 0;
	framing_await(&connection->framing, &queue->keys, queue->address.port);
}

static const char *advice(const struct tcp_queue *queue, int cause)
{
	switch (cause) {
	case EMFILE:
	case ENFILE:
		return "raise the limit on open files";
	case EPROTONOSUPPORT:
		return WRONG_VERSION_ADVICE;
	case EKEYREJECTED:
		return "wrong_key; give both nodes the same key file";
	case EPROTO:
	case ECONNRESET:
		return "check that a Brant node listens there, and that nothing changes the port";
	default:
		return queue->is_control
			       ? "no node runs there, a firewall is in the way, or that "
				 "node has link = udp, which cannot meet link = tcp"
			       : "that node has gone or its lcore is stuck, or a firewall "
				 "blocks the ports above the one that it listens on";
	}
}

static void rest(struct tcp_queue *queue, struct connection *connection, int cause)
{
	uint32_t backoff_ns = BACKOFF_FIRST_NS << MIN(connection->failures, BACKOFF_DOUBLINGS_MAX);
	bool is_lasting = ++connection->failures > QUIET_FAILURES || cause == ETIMEDOUT;
	char address[NET_ADDRESS_TEXT_BYTES];

	if (connection->state == CONNECTION_DIALLING && is_lasting && !connection->has_complained) {
		log_write(queue->config->log, BRANT_WARNING, LOG_SOURCE,
			  "cannot connect to %s: %s; %s",
			  net_address_format(connection->address, address), strerror(cause),
			  advice(queue, cause));
		connection->has_complained = true;
	}
	tcp_enter(queue, connection, CONNECTION_RESTING);
	connection->redial_ns =
		connection->since_ns + backoff_ns / 2 + arc4random_uniform(backoff_ns / 2);
}

void tcp_fail(struct tcp_queue *queue, struct connection *connection, int cause)
{
	bool was_open = connection->state == CONNECTION_OPEN;
	struct connection *twin;

	if (!was_open && !connection->is_dialled)
		link_count(&queue->base, LINK_NOT_OURS, 1);
	hang_up(queue, connection);
	if (connection->is_dialled)
		rest(queue, connection, cause);
	else
		tcp_enter(queue, connection, CONNECTION_ENDED);
	if (!was_open || (cause != ETIMEDOUT && cause != EHOSTUNREACH && cause != ENETUNREACH))
		return;
	/* One that was dialled the other way took the same path, and would cost a second wait. */
	twin = tcp_find(queue, connection->address, !connection->is_dialled);
	if (twin && twin->state == CONNECTION_OPEN && twin->opened_ns < connection->opened_ns)
		tcp_fail(queue, twin, ECONNABORTED);
}

void tcp_set_blocked(struct tcp_queue *queue, struct connection *connection, bool is_blocked)
{
	if (is_blocked != connection->is_blocked)
		tcp_watch(queue, EPOLL_CTL_MOD, connection->fd,
			  is_blocked ? EPOLLIN | EPOLLOUT : EPOLLIN, connection);
	connection->is_blocked = is_blocked;
}

/* From the IP that we listen on, since that is half of the address by which the peer knows us. */
static int start_connecting(struct tcp_queue *queue, struct connection *connection)
{
	struct sockaddr_in from = to_socket_address((struct net_address){ queue->address.ip, 0 });
	struct sockaddr_in to = to_socket_address(connection->address);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	connection->fd = fd;
	connection->is_blocked = true;
	if (fd < 0 || tcp_tune_socket(queue, fd) < 0 ||
	    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&from, sizeof(from)) < 0 ||
	    (connect(fd, (struct sockaddr *)&to, sizeof(to)) < 0 && errno != EINPROGRESS))
		return -1;
	return tcp_watch(queue, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLOUT, connection);
}

struct connection *tcp_dial(struct tcp_queue *queue, struct net_address to)
{
	struct connection *connection = tcp_find(queue, to, true);

	if (!connection) {
		connection = create(queue, to);
		if (!connection)
			return NULL;
		connection->is_dialled = true;
		add_to_tree(queue, connection);
	} else if (connection->state != CONNECTION_RESTING) {
		return connection;
	} else if (clock_now_ns(NULL) < connection->redial_ns) {
		return NULL;
	}
	tcp_enter(queue, connection, CONNECTION_DIALLING);
	if (start_connecting(queue, connection) == 0)
		return connection;
	tcp_fail(queue, connection, errno);
	return NULL;
}

/* The listener stays readable, so a stranger must give way or the listener must wait. */
static void relieve_shortage(struct tcp_queue *queue, int cause)
{
	struct connection *stranger = TAILQ_FIRST(&queue->lists[CONNECTION_STRANGER]);

	if (stranger) {
		tcp_fail(queue, stranger, cause);
		return;
	}
	tcp_complain(queue, "cannot accept a connection on", queue->address,
		     "out of descriptors or memory; raise the limit on open files");
	tcp_watch(queue, EPOLL_CTL_MOD, queue->listener, 0, &queue->listener);
	set_sweeping(queue, true);
}

struct connection *tcp_accept(struct tcp_queue *queue)
{
	struct sockaddr_in from = { 0 };
	int fd = accept4(queue->listener, (struct sockaddr *)&from, &(socklen_t){ sizeof(from) },
			 SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct connection *connection;

	if (fd < 0) {
		if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
			relieve_shortage(queue, errno);
		return NULL;
	}
	connection = create(queue, from_socket_address(&from));
	if (!connection || tcp_watch(queue, EPOLL_CTL_ADD, fd, EPOLLIN, connection) < 0) {
		close(fd);
		return NULL;
	}
	connection->fd = fd;
	tcp_enter(queue, connection, CONNECTION_STRANGER);
	return connection;
}

void tcp_establish(struct tcp_queue *queue, struct connection *connection)
{
	if (!connection->is_dialled) {
		struct connection *former;

		connection->address.port = connection->framing.peer_port;
		former = tcp_find(queue, connection->address, false);
		if (former) /* The peer would not dial while it had a use for that one. */
			tcp_fail(queue, former, ECONNABORTED);
		if (queue->counts[CONNECTION_OPEN] >= OPEN_MAX) {
			tcp_fail(queue, connection, EUSERS);
			return;
		}
		add_to_tree(queue, connection);
	}
	connection->failures = 0;
	connection->has_complained = false;
	tcp_enter(queue, connection, CONNECTION_OPEN);
	connection->opened_ns = connection->since_ns;
}

static struct connection *older_than(struct tcp_queue *queue, enum connection_state state,
				     uint64_t age_ns)
{
	struct connection *oldest = TAILQ_FIRST(&queue->lists[state]);

	return oldest && clock_now_ns(NULL) - oldest->since_ns >= age_ns ? oldest : NULL;
}

void tcp_sweep(struct tcp_queue *queue)
{
	static const enum connection_state unproved[] = { CONNECTION_DIALLING, CONNECTION_STRANGER,
							  CONNECTION_VOUCHED };
	struct connection *late;
	unsigned pending = 0;
	uint64_t expiries;

	if (read(queue->sweep_timer, &expiries, sizeof(expiries)) < 0)
		return;
	for (size_t i = 0; i < ARRAY_COUNT(unproved); i++) {
		while ((late = older_than(queue, unproved[i], queue->config->patience_ns)))
			tcp_fail(queue, late,
				 late->framing.has_wrong_key ? EKEYREJECTED : ETIMEDOUT);
		pending += queue->counts[unproved[i]];
	}
	while ((late = older_than(queue, CONNECTION_RESTING, RESTING_LIFE_NS)))
		tcp_enter(queue, late, CONNECTION_ENDED);
	tcp_watch(queue, EPOLL_CTL_MOD, queue->listener, EPOLLIN, &queue->listener);
	set_sweeping(queue, pending + queue->counts[CONNECTION_RESTING]);
}

void tcp_free_connections(struct tcp_queue *queue, enum connection_state state)
{
	struct connection *connection;
	struct connection *next;

	TAILQ_FOREACH_SAFE(connection, &queue->lists[state], in_state, next) {
		hang_up(queue, connection);
		free(connection);
	}
	TAILQ_INIT(&queue->lists[state]);
	queue->counts[state] = 0;
}
