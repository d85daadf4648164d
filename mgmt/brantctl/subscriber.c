/*
 * sub. It takes from the daemon only as much as standard output has taken, and never blocks in a
 * write, so that it sees a signal or a closed pipe whatever its reader does.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/topic_commands.h"
#include "mgmt/config/text.h"

#define LAST_LINES_NS BRANT_SECONDS(1) /* After a signal, for what is already on its way. */
#define PROGRESS_NS BRANT_MS(20)
#define CUT_SHORT "interrupted; what was still waiting is not printed"

struct subscriber {
	const struct invocation *invocation;
	struct client client;
	int signal_fd;
	uint64_t deadline_ns; /* TIME_NEVER until a signal. */
	uint64_t progress_ns; /* When the daemon may next be told of any. */
	bool is_terminal;
	struct bytes lines; /* Not written yet. */
	uint64_t wanted_count;
	uint64_t taken_count;
	struct failure last_unreadable;
	bool has_gaps;
	bool has_ended;
	bool has_failed; /* As the client's failure says. */
};

static void fail(struct subscriber *self, const char *reason, const char *detail)
{
	failure_set(&self->client.failure, reason, "%s", detail);
	self->has_failed = self->has_ended = true;
}

static void put_line(struct subscriber *self, const char *text, size_t size)
{
	char *at = bytes_extend(&self->lines, size + 1);

	if (at)
		*(char *)mempcpy(at, text, size) = '\n';
	else
		fail(self, "no_memory", "out of memory");
	self->taken_count++;
}

static void put_harmless_line(struct subscriber *self, const struct frame *frame)
{
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (file && write_json_escaped(frame->data, frame->size, file) == 0 && fclose(file) == 0)
		put_line(self, text, size);
	else
		fail(self, "no_memory", "out of memory");
	free(text);
}

static void put_unreadable(struct subscriber *self, const struct frame *frame)
{
	struct failure failure;
	char line[sizeof(failure.reason) + sizeof("{\"error\":\"\"}")];

	failure_read(&failure, frame);
	if (strcmp(failure.detail, self->last_unreadable.detail) != 0)
		text_complain("%s: %s", failure.reason, failure.detail);
	self->last_unreadable = failure;
	self->has_gaps = true;
	put_line(self, line, snprintf(line, sizeof(line), "{\"error\":\"%s\"}", failure.reason));
}

static uint64_t count_in(const struct frame *frame)
{
	uint64_t count = 0;

	memcpy(&count, frame->data, MIN(frame->size, sizeof(count)));
	return count;
}

static void report_missed(struct subscriber *self, uint64_t count)
{
	text_complain("missed %" PRIu64 " after message %" PRIu64
		      ": this subscriber fell too far behind; read faster, or raise topics.backlog",
		      count, self->taken_count);
	self->taken_count += count;
	self->has_gaps = true;
}

static void report_in_force(const struct subscriber *self, uint64_t unaware_count)
{
	const char *topic = self->invocation->arguments[0];

	if (unaware_count)
		text_complain("subscribed to %s, but %" PRIu64 " of the members may not know yet",
			      topic, unaware_count);
	else
		text_complain("subscribed to %s", topic);
}

static void take_ending(struct subscriber *self, const struct frame *frame)
{
	json_t *result = json_loadb(frame->data, frame->size, 0, NULL);
	const char *ending = text_at(result, "ending");
	bool was_behind = flag_at(result, "was_behind");

	self->has_ended = true;
	if (!strcmp(ending, "stopped"))
		fail(self, "stopped",
		     "the subscription has ended, as when the node starts again; subscribe anew");
	else if (!strcmp(ending, "asked") && was_behind)
		text_complain(CUT_SHORT);
	else if (!strcmp(ending, "shutdown") && was_behind)
		fail(self, "shutdown", "the daemon stopped, and what was still waiting is lost");
	else if (!strcmp(ending, "shutdown") && self->wanted_count)
		fail(self, "shutdown", "the daemon stopped before --count messages had come");
	else if (!strcmp(ending, "shutdown"))
		text_complain("the daemon has stopped");
	json_decref(result);
}

static void take_frames(struct subscriber *self)
{
	struct bytes *in = &self->client.in;
	struct frame frame;

	for (; !self->has_ended && frame_peek(in, SIZE_MAX, &frame) > 0; frame_consume(in, &frame))
		if (frame.kind == FRAME_ITEM && self->is_terminal)
			put_harmless_line(self, &frame);
		else if (frame.kind == FRAME_ITEM)
			put_line(self, frame.data, frame.size);
		else if (frame.kind == FRAME_FAILURE)
			put_unreadable(self, &frame);
		else if (frame.kind == FRAME_MISSED)
			report_missed(self, count_in(&frame));
		else if (frame.kind == FRAME_IN_FORCE)
			report_in_force(self, count_in(&frame));
		else if (frame.kind == FRAME_RESULT)
			take_ending(self, &frame);
}

/* The buffers between would hide a slow reader for so long that it passed for stalled. */
static void report_progress(struct subscriber *self)
{
	uint64_t now_ns = clock_now_ns(NULL);

	if (now_ns < self->progress_ns || self->has_ended)
		return;
	self->progress_ns = now_ns + PROGRESS_NS;
	if (bytes_size(&self->client.out) ||
	    frame_put(&self->client.out, FRAME_PROGRESS, "", 0) == 0)
		bytes_send(&self->client.out, self->client.fd);
}

/* A pipe that has room takes PIPE_BUF bytes at once. @return false if nobody reads any more. */
static bool write_lines(struct subscriber *self)
{
	const char *text = self->lines.data + self->lines.begin;
	size_t size = MIN(bytes_size(&self->lines), PIPE_BUF);
	const char *last_end = memrchr(text, '\n', size);
	ssize_t written =
		write(STDOUT_FILENO, text, last_end ? (size_t)(last_end + 1 - text) : size);

	if (written >= 0) {
		bytes_consume(&self->lines, written);
		report_progress(self);
		return true;
	}
	if (errno == EAGAIN || errno == EINTR)
		return true;
	if (errno != EPIPE)
		fail(self, "cannot_write", strerror(errno));
	return false;
}

static void ask_to_end(struct subscriber *self)
{
	self->deadline_ns = clock_now_ns(NULL) + LAST_LINES_NS;
	if (frame_put(&self->client.out, FRAME_RESULT, "", 0) == 0)
		bytes_send(&self->client.out, self->client.fd);
}

/* @return Whether to go on. */
static bool take_turn(struct subscriber *self)
{
	bool has_lines = bytes_size(&self->lines);
	struct pollfd fds[] = {
		{ STDOUT_FILENO, has_lines ? POLLOUT : 0, 0 },
		{ has_lines ? -1 : self->client.fd, POLLIN, 0 },
		{ self->deadline_ns == TIME_NEVER ? self->signal_fd : -1, POLLIN, 0 },
	};

	if (self->has_ended && !has_lines)
		return false;
	if (clock_now_ns(NULL) >= self->deadline_ns) {
		text_complain(CUT_SHORT);
		return false;
	}
	poll(fds, ARRAY_COUNT(fds), milliseconds_until(self->deadline_ns));
	if (fds[2].revents)
		ask_to_end(self);
	if (fds[0].revents)
		return !(fds[0].revents & ~POLLOUT) && write_lines(self);
	if (fds[1].revents && client_exchange(&self->client, -1, TIME_NEVER) < 0)
		fail(self, "daemon_gone",
		     "the connection broke, and what was still waiting is lost");
	take_frames(self);
	return true;
}

static enum exit_status follow(struct subscriber *self)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	self->signal_fd = catch_ending_signals();
	self->is_terminal = isatty(STDOUT_FILENO);
	take_frames(self);
	while (take_turn(self))
		continue;
	if (self->signal_fd >= 0)
		close(self->signal_fd);
	bytes_free(&self->lines);
	/* Not on standard output, where it would pass for a message. */
	if (self->has_failed)
		text_complain("%s: %s", self->client.failure.reason, self->client.failure.detail);
	return self->has_failed || self->has_gaps ? STATUS_FAILED : STATUS_DONE;
}

enum exit_status run_sub(const struct invocation *invocation)
{
	struct subscriber self = { .invocation = invocation, .deadline_ns = TIME_NEVER };
	enum exit_status status;
	json_t *request;

	if (!option_number(invocation, "count", 1, INT64_MAX, &self.wanted_count))
		return STATUS_USAGE;
	request = json_pack("{s:s, s:s, s:I, s:i}", "topic", invocation->arguments[0], "group",
			    option_text(invocation, "group") ?: "", "count",
			    (json_int_t)self.wanted_count, "pid", getpid());
	if (!request) {
		text_complain("names must be UTF-8 text");
		return STATUS_USAGE;
	}
	status = client_request(&self.client, invocation, request);
	if (status == STATUS_DONE)
		status = follow(&self);
	else
		failure_report(&self.client.failure, invocation);
	client_close(&self.client);
	return status;
}
