/* tell and ask, of one message or of a pipeline of JSON Lines. */
#include "mgmt/brantctl/message_commands.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/lines.h"
#include "mgmt/config/text.h"

#define WINDOW_ITEMS 1024
#define UNSENT_MAX_BYTES KIB(256)
/* The daemon times each request itself; this is how much later its word may come. */
#define GRACE_NS BRANT_SECONDS(1)

struct pipeline {
	const struct invocation *invocation;
	struct client client;
	bool asks;
	bool reads_lines;
	struct line_reader reader;

	uint64_t sent;
	uint64_t answered;
	uint64_t line_numbers[WINDOW_ITEMS];
	uint64_t deadline_ns; /* For the oldest item's answer. */
	bool has_failed;
	bool has_bad_syntax;

	/* Items in a row that fail in one way get two lines of explanation, however many they are.
	 */
	struct {
		struct failure failure;
		uint64_t count;
		uint64_t second_line;
		uint64_t last_line;
	} run;
};

static void end_run(struct pipeline *pipeline)
{
	const struct failure *failure = &pipeline->run.failure;

	if (pipeline->run.count == 2)
		text_complain("line %" PRIu64 ": %s: %s", pipeline->run.last_line, failure->reason,
			      failure->detail);
	else if (pipeline->run.count > 2)
		text_complain("lines %" PRIu64 " to %" PRIu64 ": %s as well",
			      pipeline->run.second_line, pipeline->run.last_line, failure->reason);
	pipeline->run.count = 0;
}

static void fail_item(struct pipeline *pipeline, const struct failure *failure)
{
	uint64_t line = pipeline->line_numbers[pipeline->answered++ % WINDOW_ITEMS];

	pipeline->has_failed = true;
	if (!pipeline->reads_lines) {
		failure_report(failure, pipeline->invocation);
		return;
	}
	pipeline->has_bad_syntax |= !strncmp(failure->detail, "not JSON", strlen("not JSON"));
	if (pipeline->asks)
		failure_print_json(failure);
	if (strcmp(failure->reason, pipeline->run.failure.reason) != 0 ||
	    strcmp(failure->detail, pipeline->run.failure.detail) != 0)
		end_run(pipeline);
	pipeline->run.last_line = line;
	if (++pipeline->run.count == 1) {
		pipeline->run.failure = *failure;
		text_complain("line %" PRIu64 ": %s: %s", line, failure->reason, failure->detail);
	} else if (pipeline->run.count == 2) {
		pipeline->run.second_line = line;
	}
}

static void restart_deadline(struct pipeline *pipeline)
{
	pipeline->deadline_ns = clock_now_ns(NULL) + pipeline->invocation->timeout_ns + GRACE_NS;
}

static void take_answers(struct pipeline *pipeline)
{
	uint64_t answered_before = pipeline->answered;
	struct failure failure;
	struct frame frame;

	while (pipeline->answered < pipeline->sent &&
	       frame_peek(&pipeline->client.in, UINT32_MAX, &frame) > 0) {
		if (frame.kind == FRAME_ITEM) {
			end_run(pipeline);
			pipeline->answered++;
			if (pipeline->asks) {
				fwrite(frame.data, 1, frame.size, stdout);
				putchar('\n');
			}
		} else {
			failure_read(&failure, &frame);
			fail_item(pipeline, &failure);
		}
		frame_consume(&pipeline->client.in, &frame);
	}
	fflush(stdout);
	if (pipeline->answered != answered_before)
		restart_deadline(pipeline);
}

static int put_item(struct pipeline *pipeline, const struct line *line)
{
	if (pipeline->sent == pipeline->answered)
		restart_deadline(pipeline);
	pipeline->line_numbers[pipeline->sent++ % WINDOW_ITEMS] = line->number;
	if (frame_put(&pipeline->client.out, line->is_oversized ? FRAME_OVERSIZED : FRAME_ITEM,
		      line->text, line->size) == 0)
		return 0;
	failure_set(&pipeline->client.failure, "no_memory", "out of memory");
	return -1;
}

static int put_argument(struct pipeline *pipeline, const char *text)
{
	struct line line = { .text = text,
			     .is_oversized = strlen(text) > pipeline->reader.max_bytes };

	line.size = line.is_oversized ? 0 : strlen(text);
	pipeline->reader.is_at_end = true;
	return put_item(pipeline, &line);
}

/* @return 1 if every line that has been read is on its way, 0 if the window is shut, or -1. */
static int put_lines(struct pipeline *pipeline)
{
	struct client *client = &pipeline->client;
	struct line line;

	while (pipeline->sent - pipeline->answered < WINDOW_ITEMS &&
	       bytes_size(&client->out) < UNSENT_MAX_BYTES) {
		if (!lines_next(&pipeline->reader, &line))
			return 1;
		if (put_item(pipeline, &line) < 0)
			return -1;
	}
	return 0;
}

/* What was read before a failure still gets its answers. */
static void read_input(struct pipeline *pipeline)
{
	int rc = lines_fill(&pipeline->reader, STDIN_FILENO);

	if (rc == 0)
		return;
	text_complain("cannot read standard input: %s",
		      rc == -EILSEQ ? "it is in UTF-16; save it as UTF-8" : strerror(-rc));
	bytes_free(&pipeline->reader.buffer);
	pipeline->reader = (struct line_reader){ .is_at_end = true };
	pipeline->has_failed = true;
}

/* @return 0 once every item has its answer, or -1 with the client's failure set. */
static int pump(struct pipeline *pipeline)
{
	for (;;) {
		int caught_up = put_lines(pipeline);
		bool is_waiting = pipeline->answered < pipeline->sent;
		int ready;

		if (caught_up < 0)
			return -1;
		if ((!is_waiting && pipeline->reader.is_at_end) || ferror(stdout))
			return 0;
		ready = client_exchange(&pipeline->client,
					caught_up && !pipeline->reader.is_at_end ? STDIN_FILENO
										 : -1,
					is_waiting ? pipeline->deadline_ns : TIME_NEVER);
		if (ready < 0)
			return -1;
		take_answers(pipeline);
		if (ready)
			read_input(pipeline);
	}
}

static enum exit_status run_pipeline(struct pipeline *pipeline)
{
	const struct invocation *invocation = pipeline->invocation;
	const char *body = invocation->arguments[invocation->argument_count - 1];
	const struct failure *failure = &pipeline->client.failure;
	int rc;

	pipeline->reads_lines = !strcmp(body, "-");
	pipeline->reader.max_bytes = integer_at(pipeline->client.result, "item_max_bytes");
	rc = pipeline->reads_lines ? 0 : put_argument(pipeline, body);
	if (rc == 0)
		rc = pump(pipeline);
	while (rc < 0 && pipeline->answered < pipeline->sent)
		fail_item(pipeline, failure);
	end_run(pipeline);
	if (pipeline->has_bad_syntax)
		text_complain("each line must be one whole JSON value; 'jq -c .' or, for an array, "
			      "'jq -c .[]' rewrites a file so");
	if (rc < 0 && pipeline->reads_lines)
		text_complain("%s, so nothing after line %" PRIu64 " was sent", failure->detail,
			      pipeline->reader.line_count);
	bytes_free(&pipeline->reader.buffer);
	return rc < 0 || pipeline->has_failed ? STATUS_FAILED : STATUS_DONE;
}

enum exit_status send_messages(const struct invocation *invocation, json_t *parameters, bool asks)
{
	struct pipeline pipeline = { .invocation = invocation, .asks = asks };
	enum exit_status status;

	if (!parameters) {
		text_complain("names and types must be UTF-8 text");
		return STATUS_USAGE;
	}
	status = client_request(&pipeline.client, invocation, parameters);
	if (status == STATUS_DONE)
		status = run_pipeline(&pipeline);
	else
		failure_report(&pipeline.client.failure, invocation);
	client_close(&pipeline.client);
	return status;
}

static json_t *target_and_type(const struct invocation *invocation)
{
	return json_pack("{s:s, s:s}", "target", invocation->arguments[0], "type",
			 invocation->arguments[1]);
}

static enum exit_status run_tell(const struct invocation *invocation)
{
	return send_messages(invocation, target_and_type(invocation), false);
}

static enum exit_status run_ask(const struct invocation *invocation)
{
	return send_messages(invocation, target_and_type(invocation), true);
}

const struct cli_command cli_message_commands[] = {
	{ "tell", "TARGET TYPE JSON|-", 3, "Send a message, or each line of standard input",
	  run_tell,
	  .details = "TYPE is json, which carries any JSON text unchanged, or a message type with "
		     "described fields. With - for JSON, each line of standard input is a message.",
	  .examples = "brantctl tell /sharded/counter/visits add '{\"amount\":1}'\n"
		      "brantctl tell /user/desk json - < events.jsonl" },
	{ "ask", "TARGET TYPE JSON|-", 3, "Send, and print each reply", run_ask,
	  .details = "TYPE is json, which carries any JSON text unchanged, or a message type with "
		     "described fields. With - for JSON, each line of standard input is a message, "
		     "and gets a line with its reply or its error.",
	  .examples = "brantctl ask /user/echo json '{\"text\":\"hello\"}'\n"
		      "brantctl ask brant://app/user/echo json - < requests.jsonl" },
	{ 0 },
};
