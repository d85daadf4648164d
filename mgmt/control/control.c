/* Accepts clients and moves their bytes. Every buffer and every wait here has a bound. */
#include "mgmt/control/control.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "mgmt/control/command.h"
#include "mgmt/control/socket.h"

#define CONNECTIONS_MAX 256
#define ACCEPTS_MAX 32 /* In one turn of the loop. */
#define PATIENCE_NS BRANT_SECONDS(10)
#define UNCHARGED_INPUT_BYTES (4 * WIRE_BUFFER_BYTES)

TAILQ_HEAD(connection_list, connection);

struct control {
	brant_node *node;
	brant_ctx *ctx;
	struct listener listener;
	uv_poll_t poll;
	struct connection_list open; /* The oldest first. */
	struct connection_list spare;
	unsigned open_count;
	/* A closed connection is spare only a turn later, once libuv has let go of it. */
	struct connection connections[CONNECTIONS_MAX + ACCEPTS_MAX];
};

bool connection_charge(struct connection *connection, size_t bytes)
{
	return pool_charge(&ctx_worker(connection->ctx)->pool, bytes, NEED_CONGESTED);
}

void connection_refund(struct connection *connection, size_t bytes)
{
	pool_refund(&ctx_worker(connection->ctx)->pool, bytes);
}

void connection_wake(struct connection *connection)
{
	connection->is_awake = true;
}

void connection_put(struct connection *connection, enum frame_kind kind, const void *data,
		    size_t size)
{
	connection->is_broken |= frame_put(&connection->out, kind, data, size) < 0;
}

void connection_put_json(struct connection *connection, enum frame_kind kind, json_t *value)
{
	connection->is_broken |= frame_put_json(&connection->out, kind, value) < 0;
}

void connection_free_state(struct connection *connection)
{
	free(connection->state);
}

struct connection *connection_next_running(struct control *control, const struct command *command,
					   struct connection *after)
{
	struct connection *at = after ? TAILQ_NEXT(after, in_list) : TAILQ_FIRST(&control->open);

	while (at && (at->command != command || at->is_finished))
		at = TAILQ_NEXT(at, in_list);
	return at;
}

void connection_answer(struct connection *connection, json_t *result)
{
	if (frame_put_json(&connection->out, FRAME_RESULT, result) < 0)
		connection_fail(connection, "no_memory", "the daemon is out of memory");
}

void connection_finish(struct connection *connection)
{
	connection->is_finished = true;
	connection->deadline_ns = clock_now_ns(NULL) + PATIENCE_NS;
}

void connection_fail(struct connection *connection, const char *reason, const char *format, ...)
{
	char text[sizeof(brant_error)];
	size_t used = snprintf(text, sizeof(text), "%s ", reason);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + used, sizeof(text) - used, format, arguments);
	va_end(arguments);
	connection_put(connection, FRAME_FAILURE, text, strlen(text));
	connection_finish(connection);
}

static void on_closed(uv_handle_t *handle)
{
	struct connection *connection = handle->data;

	TAILQ_INSERT_HEAD(&connection->control->spare, connection, in_list);
}

static void drop(struct connection *connection)
{
	struct control *control = connection->control;

	if (connection->state)
		connection->command->end(connection);
	connection->state = NULL;
	connection_refund(connection, connection->charged_bytes);
	bytes_free(&connection->in);
	bytes_free(&connection->out);
	TAILQ_REMOVE(&control->open, connection, in_list);
	control->open_count--;
	uv_close((uv_handle_t *)&connection->poll, on_closed);
	close(connection->fd);
}

static void on_io(uv_poll_t *poll, int status, int events)
{
	struct connection *connection = poll->data;

	/* A client that has only shut down its writing end still gets what can be sent at once. */
	if (events & UV_READABLE) {
		ssize_t size = bytes_read(&connection->in, connection->fd);

		connection->is_broken |= size <= 0 && size != -EAGAIN;
	} else {
		connection->is_broken |= status < 0 || (events & UV_DISCONNECT);
	}
	connection_wake(connection);
}

/* Only a frame in progress makes the input large. */
static void settle_input(struct connection *connection)
{
	size_t capacity = connection->in.capacity;
	size_t due = capacity > UNCHARGED_INPUT_BYTES ? capacity - UNCHARGED_INPUT_BYTES : 0;

	if (due < connection->charged_bytes)
		connection_refund(connection, connection->charged_bytes - due);
	if (due <= connection->charged_bytes ||
	    connection_charge(connection, due - connection->charged_bytes))
		connection->charged_bytes = due;
	else
		connection_fail(connection, "over_budget",
				"the node's memory budget has no room for a line that long; raise "
				"memory.budget");
}

static void take_input(struct connection *connection)
{
	struct frame frame;

	if (!connection->command &&
	    frame_peek(&connection->in, connection->frame_max_bytes, &frame) > 0) {
		connection->command = command_dispatch(connection, &frame);
		frame_consume(&connection->in, &frame);
		connection->deadline_ns = TIME_NEVER;
		if (!connection->state || connection->is_finished)
			connection_finish(connection);
	}
	if (connection->command && connection->state && !connection->is_finished)
		connection->command->advance(connection);
	if (connection->is_finished)
		return;
	if (frame_peek(&connection->in, connection->frame_max_bytes, &frame) < 0)
		connection_fail(connection, "bad_request", "a frame is too long; use brantctl");
	else
		settle_input(connection);
}

static int wanted_events(const struct connection *connection)
{
	struct frame frame;
	bool has_enough = bytes_size(&connection->in) >= WIRE_BUFFER_BYTES &&
			  frame_peek(&connection->in, connection->frame_max_bytes, &frame) != 0;

	return UV_DISCONNECT | (connection->is_finished || has_enough ? 0 : UV_READABLE) |
	       (bytes_size(&connection->out) ? UV_WRITABLE : 0);
}

static void advance(struct connection *connection)
{
	size_t unsent;
	int events;

	connection->is_awake = false;
	if (!connection->is_finished && !connection->is_broken)
		take_input(connection);
	unsent = bytes_size(&connection->out);
	if (connection->is_broken || bytes_send(&connection->out, connection->fd) < 0 ||
	    (connection->is_finished && !bytes_size(&connection->out))) {
		drop(connection);
		return;
	}
	if (bytes_size(&connection->out) < unsent)
		connection_wake(connection); /* The command may have been waiting for room. */
	events = wanted_events(connection);
	if (events != connection->events)
		uv_poll_start(&connection->poll, events, on_io);
	connection->events = events;
}

bool control_advance(struct control *control)
{
	struct connection *next;
	bool any = false;

	for (struct connection *at = TAILQ_FIRST(&control->open); at; at = next) {
		next = TAILQ_NEXT(at, in_list);
		if (at->is_awake) {
			advance(at);
			any = true;
		}
	}
	return any;
}

/* Clients that connect and say nothing must not lock the operator out. */
static bool make_room(struct control *control)
{
	struct connection *connection;

	if (control->open_count < CONNECTIONS_MAX)
		return true;
	TAILQ_FOREACH(connection, &control->open, in_list)
		if (!connection->state) {
			drop(connection);
			return true;
		}
	return false;
}

static void turn_away(int fd, const char *failure)
{
	struct bytes out = { 0 };

	if (frame_put(&out, FRAME_FAILURE, failure, strlen(failure)) == 0)
		bytes_send(&out, fd);
	bytes_free(&out);
	close(fd);
}

static void admit(struct control *control, int fd)
{
	struct connection *connection = TAILQ_FIRST(&control->spare);
	uid_t user = control_peer_user(fd);

	if (user != geteuid() && user != 0) {
		turn_away(fd, "forbidden only the daemon's own user and root may control it");
		return;
	}
	if (!connection || !make_room(control)) {
		turn_away(fd, "busy the daemon has its most clients; end one of them");
		return;
	}
	TAILQ_REMOVE(&control->spare, connection, in_list);
	*connection = (struct connection){
		.node = control->node,
		.ctx = control->ctx,
		.frame_max_bytes = CONTROL_REQUEST_MAX_BYTES,
		.control = control,
		.poll.data = connection,
		.fd = fd,
		.deadline_ns = clock_now_ns(NULL) + PATIENCE_NS,
		.is_awake = true,
	};
	if (uv_poll_init(control->poll.loop, &connection->poll, fd) < 0) {
		TAILQ_INSERT_HEAD(&control->spare, connection, in_list);
		close(fd);
		return;
	}
	TAILQ_INSERT_TAIL(&control->open, connection, in_list);
	control->open_count++;
}

static void on_clients(uv_poll_t *poll, int status, int events)
{
	struct control *control = poll->data;

	(void)status;
	(void)events;
	for (int i = 0; i < ACCEPTS_MAX; i++) {
		int fd = accept4(control->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0) {
			/* Without file descriptors the socket stays readable: rest until the tick.
			 */
			if (errno != EAGAIN)
				uv_poll_stop(poll);
			return;
		}
		admit(control, fd);
	}
}

void control_serve(struct control *control, brant_ctx *ctx, uint64_t now_ns)
{
	struct connection *connection;

	control->ctx = ctx;
	if (!uv_is_active((uv_handle_t *)&control->poll))
		uv_poll_start(&control->poll, UV_READABLE, on_clients);
	TAILQ_FOREACH(connection, &control->open, in_list) {
		connection->is_broken |= now_ns >= connection->deadline_ns;
		connection_wake(connection);
	}
}

int control_open(brant_node *node, uv_loop_t *loop, const char *path, struct control **opened,
		 brant_error *error)
{
	struct control *control = calloc(1, sizeof(*control));
	int rc;

	if (!control)
		return error_set(error, -ENOMEM, "out of memory for the control socket");
	rc = listener_open(&control->listener, path, error);
	if (rc < 0)
		goto free_control;
	rc = uv_poll_init(loop, &control->poll, control->listener.fd);
	if (rc < 0) {
		error_format(error, "cannot watch the control socket: %s", uv_strerror(rc));
		goto close_listener;
	}
	control->node = node;
	control->poll.data = control;
	TAILQ_INIT(&control->open);
	TAILQ_INIT(&control->spare);
	for (size_t i = 0; i < ARRAY_COUNT(control->connections); i++)
		TAILQ_INSERT_TAIL(&control->spare, &control->connections[i], in_list);
	*opened = control;
	return 0;

close_listener:
	listener_close(&control->listener);
free_control:
	free(control);
	return rc;
}

void control_close(struct control *control)
{
	struct connection *connection;

	TAILQ_FOREACH(connection, &control->open, in_list)
		if (connection->state && connection->command->interrupt)
			connection->command->interrupt(connection);
	control_advance(control);
	while (!TAILQ_EMPTY(&control->open))
		drop(TAILQ_FIRST(&control->open));
	uv_close((uv_handle_t *)&control->poll, NULL);
	listener_close(&control->listener);
}

void control_destroy(struct control *control)
{
	free(control);
}
