/* Connecting, waiting, giving up and trying again. */
#include "connection.h"

#include <stdarg.h>
#include <stdio.h>

#include "options.h"

#define BACKLOG_MAX_BYTES (4 << 20)
#define TIMEOUT_NS BRANT_SECONDS(10)
#define NEVER UINT64_MAX

static uint64_t now_ns(const brant_connection *self)
{
	return brant_now(brant_stage_ctx(self->stage));
}

static uint64_t later(uint64_t time_ns, uint64_t delay_ns)
{
	return time_ns + MIN(delay_ns, NEVER - time_ns);
}

void brant_connection_await(brant_connection *self, int descriptor, unsigned events)
{
	self->events = events | (descriptor == self->descriptor ? self->events : 0);
	self->descriptor = descriptor;
}

void brant_connection_wake_in(brant_connection *self, uint64_t delay_ns)
{
	uint64_t due_ns = delay_ns ? later(now_ns(self), delay_ns) : 0;

	self->wake_ns = MIN(self->wake_ns, due_ns);
}

const brant_connector_limits *brant_connection_limits(const brant_connection *self)
{
	return &self->limits;
}

brant_ctx *brant_connection_ctx(const brant_connection *self)
{
	return brant_stage_ctx(self->stage);
}

/* Make one line of the label and the cause, without the secret. The first cause counts. */
static __attribute__((format(printf, 4, 0))) int
judge(brant_connection *self, bool is_final, int error, const char *format, va_list arguments)
{
	char text[4096], *out = self->fault.text, *end = out + sizeof(self->fault.text) - 4;
	size_t secret_size = self->secret ? strlen(self->secret) : 0;
	int start;

	if (self->verdict != FINE)
		return error;
	self->verdict = is_final ? FAILED : LOST;
	self->fault.error = error < 0 ? error : -EIO;
	start = snprintf(text, sizeof(text), "%.*s: ", LABEL_MAX, self->label);
	vsnprintf(text + start, sizeof(text) - start, format, arguments);
	for (const char *at = text; *at && out < end; at++) {
		if (secret_size && strncmp(at, self->secret, secret_size) == 0) {
			out = stpcpy(out, "***");
			at += secret_size - 1;
		} else if ((unsigned char)*at >= ' ') {
			*out++ = *at;
		} else if ((unsigned char)at[1] > ' ') {
			*out++ = ' ';
		}
	}
	out[out[-1] == '.' ? -1 : 0] = '\0';
	return error;
}

int brant_connection_lost(brant_connection *self, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	judge(self, false, error, format, arguments);
	va_end(arguments);
	return error;
}

int brant_connection_fail(brant_connection *self, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	judge(self, true, error, format, arguments);
	va_end(arguments);
	return error;
}

bool connection_check(brant_connection *self, int rc)
{
	if (rc < 0 && rc != -EAGAIN)
		brant_connection_fail(self, rc, "%s", strerror(-rc));
	return self->verdict == FINE;
}

bool connection_admits(brant_connection *self, const brant_item *element)
{
	if (element->size <= self->limits.element_max_bytes)
		return true;
	brant_connection_fail(self, -EMSGSIZE, "an element of %u bytes is over the limit of %zu",
			      element->size, self->limits.element_max_bytes);
	return false;
}

bool backlog_has_room(const brant_connection *self)
{
	return self->backlog.count < self->limits.window && self->backlog.bytes < BACKLOG_MAX_BYTES;
}

bool backlog_add(brant_connection *self, brant_item item)
{
	struct backlog *backlog = &self->backlog;

	if (!item.size)
		item = (brant_item){ .data = "", .type = item.type };
	else if (!brant_item_keep(self->stage, &item))
		return false;
	if (backlog->first >= self->limits.window) {
		memmove(backlog->items, backlog->items + backlog->first,
			backlog->count * sizeof(item));
		backlog->first = 0;
	}
	backlog->items[backlog->first + backlog->count++] = item;
	backlog->bytes += item.size;
	return true;
}

static void backlog_drop(brant_connection *self, size_t count)
{
	struct backlog *backlog = &self->backlog;

	for (; count; count--, backlog->count--) {
		brant_item *item = &backlog->items[backlog->first++];

		backlog->bytes -= item->size;
		brant_item_release(self->stage, item);
	}
}

size_t backlog_offer(brant_connection *self, offer_fn *hook, size_t count)
{
	int done = hook(self, self->state, self->backlog.items + self->backlog.first, count);

	connection_check(self, done);
	if (done <= 0)
		return 0;
	if ((size_t)done > count) {
		brant_connection_fail(self, -EINVAL, "the connector took %d of %zu", done, count);
		return 0;
	}
	backlog_drop(self, done);
	self->has_progressed = true;
	self->give_up_ns = 0;
	return done;
}

static void unwatch(brant_connection *self)
{
	if (self->events)
		brant_watch_io(brant_stage_ctx(self->stage), self->descriptor, 0);
	self->events = 0;
}

void connection_begin_step(brant_connection *self, brant_stage *stage)
{
	self->stage = stage;
	self->wake_ns = NEVER;
	unwatch(self);
}

static void enter(brant_connection *self, int phase)
{
	self->phase = phase;
	self->since_ns = now_ns(self);
}

bool connection_establish(brant_connection *self)
{
	uint64_t deadline_ns;
	int rc;

	if (self->phase == DOWN && now_ns(self) >= self->retry_ns)
		enter(self, CONNECTING);
	if (self->phase != CONNECTING)
		return self->phase == UP;
	rc = self->connector->connect ? self->connector->connect(self, self->state) : 0;
	if (!connection_check(self, rc))
		return false;
	if (rc >= 0) {
		brant_log(brant_stage_ctx(self->stage), self->failures ? BRANT_INFO : BRANT_DEBUG,
			  "%s: connected", self->label);
		enter(self, UP);
		self->has_connected = true;
		return true;
	}
	deadline_ns = later(self->since_ns, self->limits.connect_timeout_ns);
	if (now_ns(self) >= deadline_ns)
		brant_connection_lost(self, -ETIMEDOUT, "it does not answer");
	self->wake_ns = MIN(self->wake_ns, deadline_ns);
	return false;
}

bool connection_gives_up(brant_connection *self)
{
	uint64_t timeout_ns = self->limits.connect_timeout_ns;

	if (!self->give_up_ns)
		self->give_up_ns =
			later(now_ns(self), timeout_ns == NEVER ? TIMEOUT_NS : timeout_ns);
	self->wake_ns = MIN(self->wake_ns, self->give_up_ns);
	if (now_ns(self) < self->give_up_ns)
		return false;
	brant_log(brant_stage_ctx(self->stage), BRANT_WARNING,
		  "%s: the stream is over, and it does not answer", self->label);
	return true;
}

static void retry(brant_connection *self)
{
	const brant_connector_limits *limits = &self->limits;
	brant_ctx *ctx = brant_stage_ctx(self->stage);
	uint64_t delay_ns;

	/* A peer that accepts and then hangs up must not be called in a tight loop for ever. */
	if (self->has_progressed ||
	    (self->phase == UP && now_ns(self) - self->since_ns >= limits->backoff_max_ns))
		self->failures = 0;
	if (++self->failures == limits->attempts) {
		brant_stage_fail(self->stage, self->fault.error,
				 "%.200s; gave up after %u attempt%s", self->fault.text,
				 self->failures, self->failures == 1 ? "" : "s");
		return;
	}
	delay_ns = brant_backoff_ns(self->failures - 1, limits->backoff_min_ns,
				    limits->backoff_max_ns);
	delay_ns = later(delay_ns, brant_random(ctx) % (delay_ns / 5 + 1));
	brant_log(ctx, BRANT_WARNING, "%s; trying again in %.2f s", self->fault.text,
		  (double)delay_ns / 1e9);
	if (self->connector->close)
		self->connector->close(self, self->state, BRANT_CLOSING_TO_RETRY);
	enter(self, DOWN);
	self->retry_ns = later(self->since_ns, delay_ns);
	self->has_progressed = false;
	self->verdict = FINE;
}

void connection_finish_step(brant_connection *self)
{
	if (self->verdict == FINE && self->events) {
		int rc = brant_watch_io(brant_stage_ctx(self->stage), self->descriptor,
					self->events);

		if (rc < 0)
			brant_connection_fail(self, rc, "cannot await it: %s", strerror(-rc));
	}
	if (self->verdict != FINE)
		self->events = 0;
	if (self->verdict == LOST)
		retry(self);
	else if (self->verdict == FAILED)
		brant_stage_fail(self->stage, self->fault.error, "%s", self->fault.text);
	if (self->phase == DOWN)
		self->wake_ns = self->retry_ns;
	if (self->wake_ns != NEVER)
		brant_stage_wake_at(self->stage, self->wake_ns);
}

/* Only `brant_io_ready` comes, and all that it takes is the step that follows. */
void connection_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	(void)state;
	if (!BRANT_AS(msg, brant_io_ready))
		brant_unhandled(brant_stage_ctx(stage));
}

void connection_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	brant_connection *self = state;

	connection_begin_step(self, stage);
	if (self->connector->close)
		self->connector->close(self, self->state,
				       fault || self->has_failed ? BRANT_CLOSING_FAILED
								 : BRANT_CLOSING_DONE);
	backlog_drop(self, self->backlog.count);
}

static brant_connector_limits with_defaults(brant_connector_limits limits)
{
	limits.window = limits.window ?: 1024;
	limits.element_max_bytes = limits.element_max_bytes ?: 1 << 20;
	limits.backoff_min_ns = limits.backoff_min_ns ?: BRANT_MS(100);
	limits.backoff_max_ns =
		limits.backoff_max_ns ?: MAX(limits.backoff_min_ns, BRANT_SECONDS(10));
	limits.connect_timeout_ns = limits.connect_timeout_ns ?: TIMEOUT_NS;
	return limits;
}

static const char *copy_label(brant_graph *graph, const brant_connector_options *options)
{
	char *label = (char *)options_copy_text(graph, options->label ?: "a connector");
	size_t secret_size = options->secret ? strlen(options->secret) : 0;

	for (char *at = label; at && secret_size && (at = strstr(at, options->secret));
	     at += secret_size)
		memset(at, '*', secret_size);
	return label;
}

brant_flow connection_add(brant_graph *graph, const brant_stage_type *type, const brant_flow *input,
			  const brant_connector *connector, const brant_connector_options *given,
			  size_t size)
{
	brant_connection self = { .connector = connector };
	brant_stage_options stage = { .inputs = input, .input_count = !!input, .state = &self };
	brant_connector_options options;

	if (!options_take(graph, &options, sizeof(options), given, size))
		return (brant_flow){ .graph = graph };
	self.limits = with_defaults(options.limits);
	if (self.limits.window > BRANT_CONNECTOR_WINDOW_MAX ||
	    self.limits.element_max_bytes > BRANT_CONNECTOR_ELEMENT_MAX)
		return brant_graph_fail(
			graph, -EINVAL,
			"a connector's window is at most %d, and its elements 16 MiB",
			BRANT_CONNECTOR_WINDOW_MAX);
	self.label = copy_label(graph, &options);
	self.secret = options_copy_text(graph, options.secret);
	if (connector->state_size)
		self.state = brant_graph_copy(graph, options.state, connector->state_size);
	self.backlog.items =
		brant_graph_copy(graph, NULL, 2 * sizeof(brant_item) * self.limits.window);
	if (input)
		self.element_size = brant_flow_size(*input);
	else
		stage.size = BRANT_ITEMS;
	return brant_graph_add(graph, type, &stage);
}
