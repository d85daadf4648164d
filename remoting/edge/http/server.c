/* The server's actor. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "state.h"

#define TICK_NS BRANT_MS(100)
#define TICK_TAG 1
#define BATCH 64
/* So many past the limit are told why, and the rest are just closed. */
#define SURPLUS_MAX 64
/* Descriptors that clients leave for the rest of the node, unless that is over a quarter. */
#define RESERVE_MAX 256

static void warn(struct server *server, int cause)
{
	uint64_t now_ns = brant_now(server->ctx);

	if (server->warned_ns && now_ns - server->warned_ns < BRANT_SECONDS(60))
		return;
	server->warned_ns = now_ns;
	brant_log(server->ctx, BRANT_WARNING, "cannot accept HTTP connections: %s%s",
		  strerror(cause), cause == EMFILE ? "; raise `ulimit -n`" : "");
}

static void admit(struct server *server, int descriptor, const struct sockaddr *address,
		  socklen_t size)
{
	struct rlimit files = { .rlim_cur = RLIM_INFINITY };
	uint64_t count = server->connection_count, limit = server->options.connections_max;
	uint64_t reserve, left;

	getrlimit(RLIMIT_NOFILE, &files);
	reserve = MIN(files.rlim_cur / 4, RESERVE_MAX);
	/* A new descriptor is the lowest that was free. */
	left = files.rlim_cur - descriptor;
	if (left <= reserve)
		warn(server, EMFILE);
	if (left <= reserve - reserve / 4 || (count >= limit && count - limit >= SURPLUS_MAX))
		close(descriptor);
	else
		connection_open(server, descriptor, address, size,
				left <= reserve || count >= limit);
}

static void accept_some(struct server *server)
{
	for (unsigned i = 0; i < BATCH; i++) {
		struct sockaddr_storage address;
		socklen_t size = sizeof(address);
		int descriptor = accept4(server->listener, (struct sockaddr *)&address, &size,
					 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (descriptor >= 0) {
			admit(server, descriptor, (struct sockaddr *)&address, size);
			continue;
		}
		if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
			warn(server, errno);
			/* The listener would stay readable, so it rests until the next tick. */
			brant_watch_io(server->ctx, server->listener, BRANT_IO_FAILED);
		}
		return;
	}
}

static void note_readiness(struct server *server, int descriptor)
{
	struct engine *engine;

	LIST_FOREACH(engine, &server->engines, link)
		if (engine->descriptor == descriptor)
			break;
	/* Behind the answers that wait, so that one run serves them too. */
	if (engine && !engine_wake(server, engine))
		engines_run(server);
}

static void note_hangups(struct server *server)
{
	struct epoll_event events[BATCH];
	int count = epoll_wait(server->hangups, events, BATCH, 0);

	for (int i = 0; i < count; i++) {
		struct connection *connection = events[i].data.ptr;

		connection->has_hung_up = true;
		if (events[i].events & (EPOLLERR | EPOLLHUP))
			connection_drop(connection);
	}
}

static void tick(struct server *server)
{
	uint64_t now_ns = brant_now(server->ctx);
	struct connection *connection;

	if (server->listener >= 0)
		brant_watch_io(server->ctx, server->listener, BRANT_READABLE);
	LIST_FOREACH(connection, &server->speaking, link)
		connection_check_time(connection, now_ns);
	engines_tick(server);
}

static void stop_accepting(struct server *server)
{
	if (server->listener < 0)
		return;
	brant_watch_io(server->ctx, server->listener, 0);
	close(server->listener);
	server->listener = -1;
}

void server_check_finished(struct server *server)
{
	if (server->is_finishing && !server->connection_count)
		try_poke(server->ctx, &server->self);
}

static void leave(struct server *server, brant_leave_phase phase)
{
	struct connection *connection;

	stop_accepting(server);
	if (phase == BRANT_LEAVE_STOP_ACCEPTING) {
		brant_leave_done(server->ctx, phase);
		return;
	}
	server->is_finishing = true;
	LIST_FOREACH(connection, &server->others, link)
		poke(server->ctx, &connection->self);
}

static void server_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_io_ready *ready = BRANT_AS(msg, brant_io_ready);
	const struct brant_leave *leaving = BRANT_AS(msg, brant_leave);
	struct server *server = *(struct server **)state;

	if (ready && ready->descriptor == server->listener) {
		accept_some(server);
	} else if (ready && ready->descriptor == server->hangups) {
		note_hangups(server);
	} else if (ready) {
		note_readiness(server, ready->descriptor);
	} else if (msg->type == BRANT_ID(http_poke)) {
		server->self.is_due = false;
		engines_run(server);
	} else if (msg->type == BRANT_ID(http_tick)) {
		tick(server);
	} else if (leaving) {
		leave(server, leaving->phase);
	} else {
		brant_unhandled(ctx);
	}
	if (server->is_finishing && !server->connection_count)
		brant_leave_done(ctx, BRANT_LEAVE_FINISH_REQUESTS);
}

static void server_stop(brant_ctx *ctx, void *state)
{
	struct server *server = *(struct server **)state;
	struct connection *connection, *next;
	struct engine *engine;

	server->self.actor = BRANT_NOBODY;
	stop_accepting(server);
	brant_watch_io(ctx, server->hangups, 0);
	/* These are left by actors that never started. A daemon may not stop while any waits. */
	LIST_FOREACH(connection, &server->speaking, link)
		connection_drop(connection);
	LIST_FOREACH(connection, &server->others, link)
		socket_end(connection);
	LIST_FOREACH(engine, &server->engines, link) {
		brant_watch_io(ctx, engine->descriptor, 0);
		MHD_run(engine->daemon);
	}
	engines_free(server);
	for (connection = LIST_FIRST(&server->others); connection; connection = next) {
		next = LIST_NEXT(connection, link);
		connection_free(connection);
	}
	server_free(server);
}

static int server_start(brant_ctx *ctx, void *state)
{
	struct server *server = *(struct server **)state;
	/* It ticks even with no client, since a spent budget would refuse a new timer. */
	int rc = brant_schedule(ctx, &(brant_letter){ BRANT_BODY(http_tick, 0), .tag = TICK_TAG,
						      .delay_ns = TICK_NS, .period_ns = TICK_NS });
	struct engine *engine;

	server->ctx = ctx;
	server->self = (struct poked){ brant_self(ctx), false };
	LIST_FOREACH(engine, &server->engines, link)
		rc = rc ?: brant_watch_io(ctx, engine->descriptor, BRANT_READABLE);
	rc = rc ?: brant_watch_io(ctx, server->hangups, BRANT_READABLE);
	rc = rc ?: brant_on_leave(ctx, BRANT_LEAVE_STOP_ACCEPTING);
	rc = rc ?: brant_on_leave(ctx, BRANT_LEAVE_FINISH_REQUESTS);
	if (rc == 0 && server->listener >= 0)
		rc = brant_watch_io(ctx, server->listener, BRANT_READABLE);
	if (rc < 0) {
		/* A failed start would skip post_stop, and leave the port taken. */
		brant_log(ctx, BRANT_ERROR, "the HTTP server cannot run: %s", strerror(-rc));
		brant_stop(ctx, brant_self(ctx));
	}
	return 0;
}

/* A restart ends the connections, and goes on with the same listener. */
static void server_keep(brant_ctx *ctx, void *state, const brant_failure *cause)
{
	(void)ctx;
	(void)state;
	(void)cause;
}

const brant_actor_type server_type = {
	.name = "http-server",
	.state_size = sizeof(struct server *),
	.receive = server_receive,
	.pre_start = server_start,
	.post_stop = server_stop,
	.pre_restart = server_keep,
};
