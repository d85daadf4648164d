/* Commands that show a node's actors, and one actor. */
#include <stdlib.h>
#include <string.h>

#include "actors/naming/path.h"
#include "dataplane/clock.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/brantctl/watching.h"
#include "mgmt/config/text.h"

#define LIMIT_DEFAULT 100
#define LEVELS_MAX 16 /* Deeper actors are indented no further. */
#define LOCATE_PATIENCE_NS BRANT_SECONDS(2)
#define POLL_NS BRANT_MS(10)

static bool take_rows(struct client *client, const struct frame *frame, void *rows)
{
	json_t *more = json_loadb(frame->data, frame->size, 0, NULL);
	int rc = json_array_extend(rows, more);

	json_decref(more);
	if (rc < 0)
		failure_set(&client->failure, "no_memory", "out of memory");
	return rc == 0;
}

static bool is_below(const char *path, const char *ancestor)
{
	return !strncmp(path, ancestor, strlen(ancestor)) && path[strlen(ancestor)] == '/';
}

/* Each path stays whole, so that it can be pasted. */
static void indent_rows(json_t *rows)
{
	json_t *paths = json_array(), *row;
	const char *ancestors[LEVELS_MAX];
	int level = 0;
	size_t i;

	json_array_foreach(rows, i, row) {
		const char *path = text_at(row, "actor");

		json_array_append(paths, json_object_get(row, "actor"));
		while (level && !is_below(path, ancestors[level - 1]))
			level--;
		json_object_set_new(row, "actor", json_sprintf("%*s%s", 2 * level, "", path));
		if (level < LEVELS_MAX && json_array_size(paths) == i + 1)
			ancestors[level++] = path;
	}
	json_decref(paths);
}

static void print_actors(json_t *result)
{
	json_t *rows = json_object_get(result, "actors");

	indent_rows(rows);
	table_print_rows(rows);
	if (!json_array_size(rows))
		puts("no actor fits");
	/* The daemon writes a cursor with no quote or control character in it. */
	if (*text_at(result, "next"))
		printf("\nThe node has %" JSON_INTEGER_FORMAT " actors. For the next page, add: "
		       "--after '%s'\n",
		       integer_at(result, "on_node"), text_at(result, "next"));
}

static size_t report_silent_workers(const json_t *result)
{
	const json_t *rows = json_object_get(result, "silent_workers"), *row;
	char words[SILENCE_BYTES];
	size_t i;

	json_array_foreach(rows, i, row)
		text_complain("%s; its actors are missing", word_silence(row, words));
	return json_array_size(rows);
}

static enum exit_status refuse_arguments(void)
{
	text_complain("the arguments must be UTF-8 text; in a pattern, '*' stands for any bytes");
	return STATUS_USAGE;
}

static enum exit_status run_actors(const struct invocation *invocation)
{
	uint64_t limit = LIMIT_DEFAULT, depth = BRANT_PATH_MAX;
	enum exit_status status;
	json_t *request, *rows;
	struct client client;
	bool is_partial;

	if (!option_number(invocation, "limit", 1, ACTORS_LIMIT_MAX, &limit) ||
	    !option_number(invocation, "depth", 0, BRANT_PATH_MAX, &depth))
		return STATUS_USAGE;
	request = json_pack("{s:s, s:s, s:s, s:I, s:I}", "path", invocation->arguments[0] ?: "",
			    "type", option_text(invocation, "type") ?: "", "after",
			    option_text(invocation, "after") ?: "", "limit", (json_int_t)limit,
			    "depth", (json_int_t)depth);
	if (!request)
		return refuse_arguments();
	status = client_request(&client, invocation, request);
	rows = json_array();
	if (status == STATUS_DONE)
		status = client_take_all(&client, invocation, take_rows, rows);
	json_object_set_new(client.result, "actors", rows);
	is_partial = report_silent_workers(client.result);
	status = client_conclude(&client, invocation, status, print_actors);
	return is_partial ? STATUS_FAILED : status;
}

/* Make `result` what @p node says of the target, once its workers have looked. */
static enum exit_status ask_node(struct client *client, const struct invocation *invocation,
				 const char *node)
{
	struct timespec pause = timespec_of(POLL_NS);
	uint64_t deadline_ns = clock_now_ns(NULL) + invocation->timeout_ns;
	json_int_t id = arc4random();
	json_t *row, *answer;

	do {
		enum exit_status status;

		nanosleep(&pause, NULL);
		client_close(client);
		status = client_canvass(client, invocation, "inspect",
					json_pack("{s:I, s:s, s:I}", "id", id, "target",
						  invocation->arguments[0], "timeout_ns",
						  (json_int_t)invocation->timeout_ns),
					node);
		if (status != STATUS_DONE)
			return status;
		row = json_array_get(client->result, 0);
		answer = json_object_get(row, "answer");
	} while (json_is_null(answer) && clock_now_ns(NULL) < deadline_ns);
	if (!json_is_object(answer)) {
		failure_set(&client->failure, answer ? "timeout" : text_at(row, "error"),
			    "it lives on %s, which gave no answer", node);
		return STATUS_FAILED;
	}
	if (*text_at(answer, "failure")) {
		failure_set(&client->failure, text_at(answer, "failure"), "on %s, %s", node,
			    text_at(answer, "detail"));
		return STATUS_FAILED;
	}
	json_incref(answer);
	json_decref(client->result);
	client->result = answer;
	return STATUS_DONE;
}

static bool is_absent(const struct client *client)
{
	return json_is_null(json_object_get(client->result, "phase"));
}

static enum exit_status follow_entity(struct client *client, const struct invocation *invocation)
{
	const char *target = invocation->arguments[0];
	struct client locator;
	enum exit_status status = client_locate(&locator, invocation, target,
						MIN(invocation->timeout_ns, LOCATE_PATIENCE_NS));
	const char *node = text_at(locator.result, "node");

	client->failure = locator.failure;
	if (status == STATUS_DONE && strcmp(node, text_at(client->result, "node")) != 0)
		status = ask_node(client, invocation, node);
	if (status == STATUS_DONE && is_absent(client)) {
		json_decref(client->result);
		client->result =
			json_pack("{s:s, s:s, s:s, s:O?}", "actor", target, "phase", "not_running",
				  "node", node, "shard", json_object_get(locator.result, "shard"));
	}
	client_close(&locator);
	return status;
}

/* Replace the daemon's word that the target is not there with that of the node where it lives. */
static enum exit_status follow_up(struct client *client, const struct invocation *invocation)
{
	const char *target = invocation->arguments[0];
	char node[BRANT_PATH_MAX];
	enum exit_status status;
	struct path path;

	if (!path_parse(target, strlen(target), &path) || path.is_sharded)
		return follow_entity(client, invocation);
	snprintf(node, sizeof(node), "%.*s", (int)path.node_size, path.node);
	status = ask_node(client, invocation, node);
	if (status != STATUS_DONE || !is_absent(client))
		return status;
	failure_set(&client->failure, "unknown_node", "%s knows itself as %s; use that name", node,
		    text_at(client->result, "node"));
	return STATUS_FAILED;
}

static void print_portrait(json_t *result)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(result, next, key,
				 value) if (json_is_null(value) && strcmp(key, "last_failure") != 0)
		json_object_del(result, key);
	table_print(result);
}

static enum exit_status run_inspect(const struct invocation *invocation)
{
	json_t *request = json_pack("{s:s}", "target", invocation->arguments[0]);
	enum exit_status status;
	struct client client;

	if (!request)
		return refuse_arguments();
	status = client_request(&client, invocation, request);
	if (status == STATUS_DONE && is_absent(&client))
		status = follow_up(&client, invocation);
	return client_conclude(&client, invocation, status, print_portrait);
}

const struct cli_command cli_actor_commands[] = {
	{ "actors", "[PATH] [--type TYPE] [--depth N] [--limit N] [--after X]", 1,
	  "Show the supervision tree", run_actors,
	  .details = "It lists the actors at PATH, whose names may hold * and ?, and all below "
		     "them. --depth stops that many levels down, and --type keeps one actor type. "
		     "--limit is the page's length: 100 by default, and at most 10000. --after "
		     "starts behind a path, such as the one that the last page gave. It exits 1 if "
		     "a worker does not answer.",
	  .examples = "brantctl actors --depth 2\n"
		      "brantctl actors '/sharded/counter/eu-*' --limit 1000\n"
		      "brantctl actors /user --type session --after /user/gate/s99" },
	{ "inspect", "TARGET", 1, "Show one actor's state, mail and last failure", run_inspect,
	  .details = "It sends the actor nothing, and starts no entity. It may be on any member or "
		     "peer. Of an entity that is not running, it says where it would start.",
	  .examples = "brantctl inspect /user/echo\n"
		      "brantctl inspect brant://b/user/echo\n"
		      "brantctl inspect /sharded/counter/visits" },
	{ 0 },
};
