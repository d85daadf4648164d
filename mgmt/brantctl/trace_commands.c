/* Following messages across the cluster. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "actors/trace/event.h"
#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/story.h"
#include "mgmt/config/text.h"

#define DEFAULT_COUNT 10
#define DEFAULT_DURATION_NS BRANT_SECONDS(10)
#define POLL_INTERVAL_NS BRANT_MS(50)
#define DOUBTFUL_PATIENCE_NS BRANT_MS(250)
#define REPEATS_MAX 50 /* As many as fit in a question. */
#define TYPE_NAME_MAX 128

struct pursuit {
	const struct invocation *invocation;
	json_int_t id;
	uint64_t count;
	uint64_t duration_ns;
	struct story story;
	json_t *answers; /* The last to a poll, by node; for a start, those to the opening. */
	json_t *silent;  /* Why the last question got none, by node. */
	struct failure failure;
	enum exit_status status;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal_number)
{
	(void)signal_number;
	is_interrupted = true;
}

/* Put @p question, which this takes, to every node. @return The rows, or NULL after a failure. */
static json_t *ask_all(struct pursuit *pursuit, const char *verb, json_t *question)
{
	/* Otherwise one dead node would hold up every page of the others' logs for seconds. */
	bool is_hasty = json_object_size(pursuit->silent) && !strcmp(verb, "poll");
	struct client client;
	enum exit_status status;
	json_t *rows;

	json_object_set_new(question, "do", json_string(verb));
	set_integer(question, "id", pursuit->id);
	status = client_canvass_within(&client, pursuit->invocation, "trace", question, NULL,
				       is_hasty ? DOUBTFUL_PATIENCE_NS : TIME_NEVER);
	rows = status == STATUS_DONE ? json_incref(client.result) : NULL;
	if (status != STATUS_DONE && pursuit->status == STATUS_DONE) {
		pursuit->status = status;
		pursuit->failure = client.failure;
	}
	client_close(&client);
	return rows;
}

/* A node that has left is no longer asked, and has taken its last steps with it. */
static void note_departures(struct pursuit *pursuit, const json_t *rows)
{
	const char *node;
	json_t *answer;

	json_object_foreach(pursuit->answers, node, answer) {
		size_t i = 0;

		while (i < json_array_size(rows) &&
		       strcmp(text_at(json_array_get(rows, i), "node"), node) != 0)
			i++;
		if (rows && i == json_array_size(rows))
			json_object_set_new(pursuit->silent, node, json_string("gone"));
	}
}

/* @return How many events are new. */
static size_t take_answers(struct pursuit *pursuit, json_t *rows)
{
	size_t i, count = 0;
	json_t *row;

	json_array_foreach(rows, i, row) {
		const char *node = text_at(row, "node");
		json_t *answer = json_object_get(row, "answer");
		const char *problem = answer ? text_at(answer, "problem") : text_at(row, "error");

		if (answer && !*problem) {
			json_object_del(pursuit->silent, node);
			json_object_set(pursuit->answers, node, answer);
			count += story_add(&pursuit->story, node, answer);
		} else if (!json_object_get(pursuit->silent, node)) {
			json_object_set_new(pursuit->silent, node, json_string(problem));
		}
	}
	note_departures(pursuit, rows);
	json_decref(rows);
	return count;
}

static bool fail(struct pursuit *pursuit, const char *reason, const char *detail)
{
	failure_set(&pursuit->failure, reason, "%s", detail);
	pursuit->status = STATUS_FAILED;
	return false;
}

static bool refuse_target(struct pursuit *pursuit)
{
	return fail(pursuit, "bad_path",
		    "TARGET is a path of at most 800 bytes, such as /user/desk, '/user/pool/*', "
		    "brant://NODE/user/desk or /sharded/TYPE/ID, with no #INCARNATION");
}

static bool open_everywhere(struct pursuit *pursuit)
{
	const struct invocation *invocation = pursuit->invocation;
	const char *type = option_text(invocation, "type"), *node;
	json_t *target = invocation->argument_count ? json_string(invocation->arguments[0]) : NULL;
	json_t *problem;

	if (invocation->argument_count &&
	    (!target || json_string_length(target) > TRACE_TARGET_MAX)) {
		json_decref(target);
		return refuse_target(pursuit);
	}
	take_answers(pursuit,
		     ask_all(pursuit, "open",
			     json_pack("{s:o*, s:o*}", "target", target, "type",
				       type && strlen(type) < TYPE_NAME_MAX ? json_string(type)
									    : NULL)));
	json_object_foreach(pursuit->silent, node, problem) {
		if (!strcmp(json_string_value(problem), "bad_path"))
			return refuse_target(pursuit);
		if (!strcmp(json_string_value(problem), "busy"))
			return fail(pursuit, "busy",
				    "another trace is running; if its brantctl was killed, it ends "
				    "within 5 s");
	}
	return pursuit->status == STATUS_DONE;
}

/* A type that no node knows by name can still be given as its id. @return 0 if it is none. */
static json_int_t read_type_id(const char *text)
{
	char *end;
	unsigned long long id = strtoull(text, &end, 0);

	return !*end && id <= UINT32_MAX ? (json_int_t)id : 0;
}

/* Only now, so that no node meets a mark before it has opened. */
static bool start_everywhere(struct pursuit *pursuit)
{
	const char *type_name = option_text(pursuit->invocation, "type"), *node;
	json_t *refs = json_array(), *answer;
	json_int_t type = 0;

	json_object_foreach(pursuit->answers, node, answer) {
		type = type ?: integer_at(answer, "type");
		if (json_array_size(refs) < TRACE_REFS_MAX)
			json_array_append(refs, json_object_get(answer, "ref"));
	}
	if (type_name && !(type = type ?: read_type_id(type_name))) {
		json_decref(refs);
		return fail(
			pursuit, "unknown_type",
			"no node knows that message type; give its name, or its id as in 0x1000");
	}
	json_decref(ask_all(pursuit, "start",
			    json_pack("{s:I, s:I, s:o}", "count", (json_int_t)pursuit->count,
				      "type", type, "refs", refs)));
	return pursuit->status == STATUS_DONE;
}

static bool has_enough(const struct pursuit *pursuit)
{
	return json_array_size(pursuit->story.roots) >= pursuit->count;
}

/* @return How many events are new. */
static size_t poll_all(struct pursuit *pursuit, bool is_over, bool *has_more)
{
	json_t *repeat = json_array(), *value;
	const char *node;
	size_t count;

	json_object_foreach(pursuit->silent, node, value)
		if (json_array_size(repeat) < REPEATS_MAX)
			json_array_append(repeat,
					  json_object_get(json_object_get(pursuit->answers, node),
							  "incarnation"));
	count = take_answers(pursuit,
			     ask_all(pursuit, "poll",
				     json_pack("{s:o, s:b}", "repeat", repeat, "has_enough",
					       is_over || has_enough(pursuit))));
	*has_more = false;
	json_object_foreach(pursuit->answers, node, value)
		*has_more |= !json_object_get(pursuit->silent, node) && flag_at(value, "has_more");
	return count;
}

/* Nodes answer at different moments, so it takes one more poll, with no news, to be sure. */
static void collect(struct pursuit *pursuit)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + pursuit->duration_ns;
	struct timespec interval = timespec_of(POLL_INTERVAL_NS);
	bool is_settled = false, is_stale = false;

	while (pursuit->status == STATUS_DONE) {
		bool is_over = is_interrupted || clock_now_ns(NULL) >= deadline_ns, has_more;
		size_t news = poll_all(pursuit, is_over, &has_more);

		is_stale |= news;
		if (has_more && news)
			continue;
		if (is_over || (is_settled && !is_stale))
			return;
		if (is_stale && has_enough(pursuit))
			json_decref(story_tell(&pursuit->story, pursuit->count, &is_settled));
		is_stale = false;
		nanosleep(&interval, NULL);
	}
}

static json_t *list_nodes(const struct pursuit *pursuit)
{
	json_t *nodes = json_array(), *answer;
	const char *node;

	json_object_foreach(pursuit->answers, node, answer)
		json_array_append_new(
			nodes, json_pack("{s:s, s:I, s:b, s:I}", "node", node, "clock_shift_ns",
					 integer_at(json_object_get(pursuit->story.nodes, node),
						    "shift_ns"),
					 "is_full", flag_at(answer, "is_crowded"), "lost_events",
					 integer_at(answer, "dropped")));
	return nodes;
}

static json_t *list_silent(const struct pursuit *pursuit)
{
	json_t *rows = json_array(), *problem;
	const char *node;

	json_object_foreach(pursuit->silent, node, problem)
		json_array_append_new(rows,
				      json_pack("{s:s, s:O}", "node", node, "error", problem));
	return rows;
}

static void print_result(json_t *result)
{
	const json_t *row;
	size_t i;

	story_print(json_object_get(result, "traces"));
	fflush(stdout);
	if (!json_array_size(json_object_get(result, "traces")))
		text_complain("no message matched");
	json_array_foreach(json_object_get(result, "nodes"), i, row) {
		if (integer_at(row, "clock_shift_ns"))
			text_complain("the times of %s are shifted by %+.1f us, to put causes "
				      "before effects",
				      text_at(row, "node"),
				      (double)integer_at(row, "clock_shift_ns") / 1e3);
		if (flag_at(row, "is_full"))
			text_complain("the trace filled its log on %s, and %lld steps are missing; "
				      "use a smaller --count",
				      text_at(row, "node"), integer_at(row, "lost_events"));
	}
}

/* What was collected is worth printing even if the daemon has gone since. */
static enum exit_status conclude(struct pursuit *pursuit)
{
	struct client client = { .fd = -1, .failure = pursuit->failure };
	bool is_settled, is_partial;
	json_t *traces;

	if (pursuit->status != STATUS_DONE && !json_array_size(pursuit->story.roots))
		return client_conclude(&client, pursuit->invocation, pursuit->status, NULL);
	traces = story_tell(&pursuit->story, pursuit->count, &is_settled);
	client.result = json_pack("{s:o, s:o, s:o}", "traces", traces, "nodes", list_nodes(pursuit),
				  "silent", list_silent(pursuit));
	is_partial = canvass_report_silent(json_object_get(client.result, "silent"));
	client_conclude(&client, pursuit->invocation, STATUS_DONE, print_result);
	if (pursuit->status != STATUS_DONE)
		text_complain("%s: %s", pursuit->failure.reason, pursuit->failure.detail);
	return is_partial || pursuit->status != STATUS_DONE ? STATUS_FAILED : STATUS_DONE;
}

static enum exit_status run_trace(const struct invocation *invocation)
{
	struct sigaction once = { .sa_handler = interrupt, .sa_flags = SA_RESETHAND };
	struct pursuit pursuit = { .invocation = invocation,
				   .id = arc4random(),
				   .count = DEFAULT_COUNT,
				   .duration_ns = DEFAULT_DURATION_NS };
	enum exit_status status;

	if (!option_number(invocation, "count", 1, TRACE_COUNT_MAX, &pursuit.count) ||
	    !option_duration(invocation, "seconds", &pursuit.duration_ns))
		return STATUS_USAGE;
	sigaction(SIGINT, &once, NULL);
	sigaction(SIGTERM, &once, NULL);
	story_open(&pursuit.story);
	pursuit.answers = json_object();
	pursuit.silent = json_object();
	if (open_everywhere(&pursuit) && start_everywhere(&pursuit)) {
		text_complain("tracing on %zu node%s", json_object_size(pursuit.answers),
			      json_object_size(pursuit.answers) == 1 ? "" : "s");
		collect(&pursuit);
	}
	if (json_object_size(pursuit.answers))
		json_decref(ask_all(&pursuit, "close", json_object()));
	status = conclude(&pursuit);
	story_close(&pursuit.story);
	json_decref(pursuit.answers);
	json_decref(pursuit.silent);
	return status;
}

const struct cli_command cli_trace_commands[] = {
	{ "trace", "[TARGET] [--type TYPE] [--count N] [--seconds N]", 1,
	  "Follow the next messages and what they cause", run_trace,
	  .details =
		  "Follows the next messages to TARGET, on this node, its members and its peers, "
		  "and prints each one's steps, times and fate, and those of the messages that it "
		  "causes. TARGET is a path, which may have wildcards, and also matches what is "
		  "sent by ref; without brant://NODE it means any node. --type takes only one "
		  "message type, by name or id. It ends once --count messages (10; at most 1000) "
		  "have met their fates, after --seconds (10), or on Ctrl-C. Until the messages "
		  "are "
		  "found, the nodes run slower. It exits 1 if a node does not answer.",
	  .examples = "brantctl trace /user/echo --count 1\n"
		      "brantctl trace 'brant://b/user/pool/*' --seconds 60\n"
		      "brantctl trace /sharded/counter/visits --type add" },
	{ 0 },
};
