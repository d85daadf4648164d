/* A connection's life, and its actor. It is freed once both that and libmicrohttpd are done. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "state.h"

/* A client that only shut its sending side looks like one that left, so it gets this long. */
#define HANGUP_GRACE_NS BRANT_MS(200)
/* A streamed body may take any time, so the ticks time its handler instead. */
#define ENDLESS_NS BRANT_SECONDS(365 * 86400)

void connection_free(struct connection *connection)
{
	struct server *server = connection->server;

	exchange_reset(&connection->exchange);
	bytes_free(&connection->exchange.target);
	bytes_free(&connection->exchange.request);
	bytes_free(&connection->socket.early);
	bytes_free(&connection->socket.output);
	bytes_free(&connection->socket.inbox);
	LIST_REMOVE(connection, link);
	free(connection);
	server->connection_count--;
	server_check_finished(server);
}

void connection_set_aside(struct connection *connection, enum phase phase)
{
	epoll_ctl(connection->server->hangups, EPOLL_CTL_DEL, connection->descriptor, NULL);
	connection->descriptor = -1;
	connection->is_suspended = false;
	connection_advance(connection, phase);
	LIST_REMOVE(connection, link);
	LIST_INSERT_HEAD(&connection->server->others, connection, link);
}

void connection_suspend(struct connection *connection)
{
	if (!connection->is_suspended)
		MHD_suspend_connection(connection->mhd);
	connection->is_suspended = true;
}

void connection_resume(struct connection *connection)
{
	if (connection->is_suspended)
		MHD_resume_connection(connection->mhd);
	connection->is_suspended = false;
	connection->progress_ns = brant_now(connection->server->ctx);
	engine_wake(connection->server, connection->engine);
}

void connection_drop(struct connection *connection)
{
	if (connection->exchange.is_unframed)
		wire_reset(connection);
	else
		shutdown(connection->descriptor, SHUT_RDWR);
	connection->phase = PHASE_DOOMED;
	connection_resume(connection);
}

static void time_out(struct connection *connection, const char *text)
{
	answer_refuse(connection, MHD_HTTP_REQUEST_TIMEOUT, text, NULL);
}

static void check_request(struct connection *connection, uint64_t quiet_ns)
{
	const struct exchange *exchange = &connection->exchange;
	bool awaits_handler = connection->phase == PHASE_WAITING || connection->is_suspended;

	if (!awaits_handler && quiet_ns > connection->server->options.idle_timeout_ns)
		time_out(connection, "the request's body came too slowly");
	else if (awaits_handler && exchange->route && quiet_ns > exchange->route->timeout_ns &&
		 (exchange->route->streams_body || !exchange->was_asked))
		answer_failure(connection, BRANT_REASON_TIMEOUT);
}

static bool has_left(const struct connection *connection, uint64_t quiet_ns)
{
	/* It may still be reading an answer, or the rest of its body may be waiting for us. */
	bool is_busy = connection->phase == (connection->is_suspended ? PHASE_BODY : PHASE_SENDING);

	return connection->has_hung_up && quiet_ns > HANGUP_GRACE_NS && !is_busy;
}

void connection_check_time(struct connection *connection, uint64_t now_ns)
{
	const struct server *server = connection->server;
	uint64_t quiet_ns = now_ns - MIN(now_ns, connection->progress_ns);
	uint64_t idle_ns = server->listener < 0 ? 0 : server->options.idle_timeout_ns;
	uint64_t header_ns = server->options.header_timeout_ns;
	enum phase phase = connection->phase;

	if (has_left(connection, quiet_ns) || (phase == PHASE_IDLE && quiet_ns > idle_ns) ||
	    (quiet_ns > LINGER_NS &&
	     (phase == PHASE_DOOMED || (connection->is_surplus && phase == PHASE_HEADERS))))
		connection_drop(connection);
	else if (phase == PHASE_HEADERS && quiet_ns > (idle_ns ? header_ns : LINGER_NS / 2))
		time_out(connection, "the request's headers came too slowly");
	else if (phase == PHASE_BODY || phase == PHASE_WAITING)
		check_request(connection, quiet_ns);
}

static brant_reason reason_of(int rc)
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

static brant_reason ask(brant_ctx *ctx, struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	const brant_http_route *route = exchange->route;
	struct brant_http_request *request = (void *)bytes_data(&exchange->request);
	brant_letter letter = { .to = route->to,
				.path = exchange->entity_path ?: route->path,
				.type = BRANT_ID(brant_http_request),
				.data = request,
				.size = exchange->request.size,
				.timeout_ns = route->streams_body ? ENDLESS_NS : route->timeout_ns,
				.tag = connection->serial };
	int rc = 0;

	if (!route->ignores_congestion &&
	    !(letter.path ? brant_path_has_room(ctx, letter.path) : brant_has_room(ctx, letter.to)))
		return BRANT_REASON_CONGESTED;
	request->connection = brant_self(ctx);
	if (route->streams_body)
		rc = upload_start(connection, &request->stream);
	rc = rc ?: brant_ask(ctx, &letter);
	return rc < 0 ? reason_of(rc) : BRANT_REASON_NONE;
}

static void attend(brant_ctx *ctx, struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	brant_reason reason;

	if (connection->phase == PHASE_SOCKET) {
		socket_attend(connection);
	} else if (connection->phase == PHASE_CLOSED) {
		brant_stop(ctx, brant_self(ctx));
	} else if (exchange->is_ready && !exchange->was_asked &&
		   connection->phase != PHASE_DOOMED) {
		exchange->was_asked = true;
		reason = ask(ctx, connection);
		bytes_clear(&exchange->request);
		if (reason)
			answer_failure(connection, reason);
	}
}

static void connection_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct connection *connection = *(struct connection **)state;

	if (msg->type == BRANT_ID(http_poke)) {
		connection->self.is_due = false;
		attend(ctx, connection);
	} else if (brant_tag(ctx) && connection->phase != PHASE_SOCKET) {
		if (brant_tag(ctx) == connection->serial && !connection->exchange.response &&
		    (connection->phase == PHASE_BODY || connection->phase == PHASE_WAITING))
			answer_take(connection, msg);
	} else if (!socket_receive(connection, msg)) {
		brant_unhandled(ctx);
	}
}

static void connection_stop(brant_ctx *ctx, void *state)
{
	struct connection *connection = *(struct connection **)state;

	(void)ctx;
	connection->self.actor = BRANT_NOBODY;
	if (connection->phase < PHASE_SOCKET)
		connection_drop(connection);
	else
		socket_end(connection);
	if (!connection->mhd)
		connection_free(connection);
}

static brant_directive always_stop(brant_ctx *ctx, void *state, const brant_failure *failure)
{
	(void)ctx;
	(void)state;
	(void)failure;
	return BRANT_STOP;
}

static const brant_supervision no_restarts = { .decide = always_stop };
static const brant_actor_type connection_type = {
	.name = "http-connection",
	.state_size = sizeof(struct connection *),
	.receive = connection_receive,
	.post_stop = connection_stop,
};

void connection_notice(void *context, struct MHD_Connection *mhd, void **slot,
		       enum MHD_ConnectionNotificationCode code)
{
	struct server *server = context;
	struct connection *connection = *slot;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		server->arriving->mhd = mhd;
		server->arriving->engine->connection_count++;
		if (server->key)
			server->arriving->tls =
				MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)
					->tls_session;
		*slot = server->arriving;
		return;
	}
	connection->mhd = NULL;
	connection->engine->connection_count--;
	connection->engine = NULL;
	exchange_reset(&connection->exchange);
	bytes_free(&connection->exchange.target);
	bytes_free(&connection->exchange.request);
	if (connection->phase < PHASE_SOCKET)
		connection_set_aside(connection, PHASE_CLOSED);
	if (connection == server->arriving)
		return;
	if (brant_is_nobody(connection->self.actor))
		connection_free(connection);
	else if (connection->phase == PHASE_CLOSED)
		brant_stop(server->ctx, connection->self.actor);
}

static void name_peer(struct connection *connection, const struct sockaddr *address, socklen_t size)
{
	char host[INET6_ADDRSTRLEN], port[sizeof("65535")];

	if (getnameinfo(address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) == 0)
		snprintf(connection->peer, sizeof(connection->peer),
			 strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

void connection_open(struct server *server, int descriptor, const struct sockaddr *address,
		     socklen_t size, bool is_surplus)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	struct epoll_event hangup = { .events = EPOLLRDHUP | EPOLLET };
	brant_spawn_options options = { .state = &connection,
					.placement = BRANT_PLACE_HERE,
					.supervision = &no_restarts };

	if (!connection) {
		close(descriptor);
		return;
	}
	connection->server = server;
	connection->engine = engine_choose(server);
	connection->descriptor = descriptor;
	connection->is_surplus = is_surplus;
	connection_advance(connection, PHASE_HEADERS);
	name_peer(connection, address, size);
	LIST_INSERT_HEAD(&server->speaking, connection, link);
	server->connection_count++;

	/* Beyond its manual: it announces the connection at once, and lets us use the socket. */
	server->arriving = hangup.data.ptr = connection;
	MHD_add_connection(connection->engine->daemon, descriptor, address, size);
	server->arriving = NULL;
	if (!connection->mhd)
		connection_free(connection);
	else if (epoll_ctl(server->hangups, EPOLL_CTL_ADD, descriptor, &hangup) < 0)
		connection_drop(connection);
	else if (!is_surplus)
		/* One that has no actor refuses its request. */
		brant_spawn(server->ctx, &connection_type, &options, &connection->self.actor);
}
