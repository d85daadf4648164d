#include "mgmt/brantctl/client.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "mgmt/config/text.h"
#include "mgmt/control/socket.h"

#define RESULT_MAX_BYTES MIB(64)

void failure_set(struct failure *failure, const char *reason, const char *format, ...)
{
	va_list arguments;

	snprintf(failure->reason, sizeof(failure->reason), "%s", reason);
	va_start(arguments, format);
	vsnprintf(failure->detail, sizeof(failure->detail), format, arguments);
	va_end(arguments);
}

void failure_read(struct failure *failure, const struct frame *frame)
{
	char text[sizeof(*failure)];
	char *detail;

	snprintf(text, sizeof(text), "%.*s", (int)MIN(frame->size, sizeof(text)), frame->data);
	/* Only these characters, so that the reason needs no escaping in JSON. */
	detail = text + strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
	if (*detail)
		*detail++ = '\0';
	failure_set(failure, text, "%s", detail);
}

void failure_print_json(const struct failure *failure)
{
	printf("{\"error\":\"%s\"}\n", failure->reason);
}

void failure_report(const struct failure *failure, const struct invocation *invocation)
{
	text_complain("%s: %s", failure->reason, failure->detail);
	if (invocation->json)
		failure_print_json(failure);
}

int catch_ending_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* Under nohup it must stay ignored, which a blocked signal is not. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd >= 0)
		sigprocmask(SIG_BLOCK, &signals, NULL);
	return fd;
}

int milliseconds_until(uint64_t deadline_ns)
{
	uint64_t now_ns = clock_now_ns(NULL);

	if (deadline_ns == TIME_NEVER)
		return -1;
	return now_ns < deadline_ns ? (int)MIN((deadline_ns - now_ns) / BRANT_MS(1) + 1, INT_MAX)
				    : 0;
}

static int await_socket(struct client *client, bool awaits_room, int other_fd, uint64_t deadline_ns)
{
	struct pollfd fds[] = { { client->fd, POLLIN, 0 }, { other_fd, POLLIN, 0 } };
	ssize_t size = -EAGAIN;

	if (awaits_room)
		fds[0].events |= POLLOUT;
	if (poll(fds, ARRAY_COUNT(fds), milliseconds_until(deadline_ns)) == 0) {
		failure_set(&client->failure, "timeout",
			    "the daemon did not answer within --timeout");
		return -1;
	}
	if (fds[0].revents & ~POLLOUT)
		size = bytes_read(&client->in, client->fd);
	if (size <= 0 && size != -EAGAIN) {
		failure_set(&client->failure, "daemon_gone", "%s",
			    size == -ENOMEM ? "out of memory" : "the daemon closed the connection");
		return -1;
	}
	return fds[1].revents != 0;
}

int client_exchange(struct client *client, int other_fd, uint64_t deadline_ns)
{
	/* If the daemon has hung up, the read finds its last words and then the end. */
	bool awaits_room = bytes_send(&client->out, client->fd) == 0 && bytes_size(&client->out);

	return await_socket(client, awaits_room, other_fd, deadline_ns);
}

int client_pour(struct client *client, uint64_t deadline_ns)
{
	return await_socket(client, bytes_send(&client->out, client->fd) == 0, -1, deadline_ns);
}

static enum exit_status connect_client(struct client *client, const struct invocation *invocation)
{
	char default_path[PATH_MAX];
	const char *path =
		invocation->control ? invocation->control : control_find_path(default_path);

	client->fd = control_connect(path);
	if (client->fd == -EAGAIN) {
		failure_set(&client->failure, "busy", "the daemon at %s accepts no more clients",
			    path);
		return STATUS_FAILED;
	}
	if (client->fd < 0) {
		failure_set(&client->failure, "no_daemon", "cannot reach a daemon at %s (%s); %s",
			    path, strerror(-client->fd),
			    client->fd == -EACCES
				    ? "run as root or as the daemon's user"
				    : "start brantd, or name its socket with --control");
		return STATUS_NO_DAEMON;
	}
	/* Anyone could have made the default socket, if it is in /tmp. */
	if (path == default_path && control_peer_user(client->fd) != geteuid()) {
		failure_set(&client->failure, "no_daemon",
			    "%s is another user's socket; name it with --control if you trust it",
			    path);
		return STATUS_NO_DAEMON;
	}
	return STATUS_DONE;
}

enum exit_status client_await_result(struct client *client, uint64_t deadline_ns)
{
	struct frame frame;
	int rc;

	json_decref(client->result);
	client->result = NULL;
	while ((rc = frame_peek(&client->in, RESULT_MAX_BYTES, &frame)) == 0)
		if (client_exchange(client, -1, deadline_ns) < 0)
			return STATUS_FAILED;
	if (rc > 0 && frame.kind == FRAME_FAILURE) {
		failure_read(&client->failure, &frame);
		return STATUS_FAILED;
	}
	if (rc > 0 && frame.kind == FRAME_RESULT)
		client->result = json_loadb(frame.data, frame.size, 0, NULL);
	if (!client->result) {
		failure_set(&client->failure, "no_daemon",
			    "what answers at that socket is not brantd");
		return STATUS_NO_DAEMON;
	}
	frame_consume(&client->in, &frame);
	return STATUS_DONE;
}

enum exit_status client_call(struct client *client, const struct invocation *invocation,
			     json_t *parameters, uint64_t deadline_ns)
{
	enum exit_status status;
	json_t *request;

	*client = (struct client){ 0 };
	status = connect_client(client, invocation);
	if (status != STATUS_DONE)
		return status;
	request = json_pack("{s:i, s:s, s:I}", "version", CONTROL_VERSION, "command",
			    invocation->command->name, "timeout_ns",
			    (json_int_t)invocation->timeout_ns);
	if (parameters)
		json_object_update(request, parameters);
	if (frame_put_json(&client->out, FRAME_REQUEST, request) < 0) {
		failure_set(&client->failure, "no_memory", "out of memory");
		return STATUS_FAILED;
	}
	return client_await_result(client, deadline_ns);
}

enum exit_status client_request(struct client *client, const struct invocation *invocation,
				json_t *parameters)
{
	enum exit_status status = client_call(client, invocation, parameters,
					      clock_now_ns(NULL) + invocation->timeout_ns);

	json_decref(parameters);
	return status;
}

int client_take_frames(struct client *client, client_frame_fn *take, void *argument)
{
	struct frame frame;

	for (; frame_peek(&client->in, SIZE_MAX, &frame) > 0; frame_consume(&client->in, &frame)) {
		if (frame.kind == FRAME_FAILURE) {
			failure_read(&client->failure, &frame);
			return -1;
		}
		if (frame.kind == FRAME_RESULT) {
			json_decref(client->result);
			client->result = json_loadb(frame.data, frame.size, 0, NULL);
			return 1;
		}
		if (frame.kind == FRAME_NOTE)
			text_complain("%.*s", (int)frame.size, frame.data);
		else if (frame.kind != FRAME_PROGRESS && take && !take(client, &frame, argument))
			return -1;
	}
	return 0;
}

enum exit_status client_take_all(struct client *client, const struct invocation *invocation,
				 client_frame_fn *take, void *argument)
{
	int rc;

	while ((rc = client_take_frames(client, take, argument)) == 0) {
		if (fflush(stdout) != 0) {
			failure_set(&client->failure, "cannot_write", "the output is incomplete");
			return STATUS_FAILED;
		}
		if (client_exchange(client, -1,
				    option_is_given(invocation, "follow")
					    ? TIME_NEVER
					    : clock_now_ns(NULL) + invocation->timeout_ns) < 0)
			return STATUS_FAILED;
	}
	return rc > 0 ? STATUS_DONE : STATUS_FAILED;
}

void client_close(struct client *client)
{
	if (client->fd >= 0)
		close(client->fd);
	bytes_free(&client->in);
	bytes_free(&client->out);
	json_decref(client->result);
}

int write_json_escaped(const char *bytes, size_t size, void *file)
{
	const unsigned char *at = (const unsigned char *)bytes, *end = at + size;

	for (; at < end; at++)
		if (at[0] == 0xC2 && at + 1 < end && at[1] < 0xA0)
			fprintf(file, "\\u%04X", *++at);
		else if (*at == 0x7F)
			fputs("\\u007F", file);
		else
			putc_unlocked(*at, file);
	return 0;
}

void print_json_line(const json_t *value)
{
	json_dump_callback(value, write_json_escaped, stdout, JSON_COMPACT);
	putchar('\n');
}

enum exit_status client_conclude(struct client *client, const struct invocation *invocation,
				 enum exit_status status, void (*print)(json_t *result))
{
	if (status != STATUS_DONE) {
		failure_report(&client->failure, invocation);
	} else if (invocation->json) {
		print_json_line(client->result);
	} else if (print) {
		print(client->result);
	}
	client_close(client);
	return status;
}

enum exit_status client_query(const struct invocation *invocation, json_t *parameters,
			      void (*print)(json_t *result))
{
	struct client client;
	enum exit_status status = client_request(&client, invocation, parameters);

	return client_conclude(&client, invocation, status, print);
}

enum exit_status client_call_about_node(const struct invocation *invocation,
					void (*print)(json_t *result))
{
	json_t *parameters =
		invocation->argument_count
			? json_pack("{s:o}", "node",
				    json_string(invocation->arguments[0]) ?: json_string(""))
			: NULL;

	/* Text that JSON cannot carry is no node's name, and the daemon says so. */
	return client_query(invocation, parameters, print);
}
