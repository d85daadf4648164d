/* Commands about entities and their shards. */
#include <inttypes.h>
#include <string.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/text.h"

#define TOP_DEFAULT 10
#define TOP_MAX 100
/* The daemon times each request itself, and says what it was waiting for. */
#define GRACE_NS BRANT_SECONDS(1)

/* Takes @p request. */
static enum exit_status call(struct client *client, const struct invocation *invocation,
			     json_t *request)
{
	enum exit_status status = STATUS_USAGE;

	*client = (struct client){ .fd = -1 };
	if (request)
		status = client_call(client, invocation, request,
				     clock_now_ns(NULL) + invocation->timeout_ns + GRACE_NS);
	else
		failure_set(&client->failure, "bad_request", "the arguments must be UTF-8 text");
	json_decref(request);
	return status;
}

static enum exit_status query(const struct invocation *invocation, json_t *request,
			      void (*print)(json_t *result))
{
	struct client client;

	return client_conclude(&client, invocation, call(&client, invocation, request), print);
}

/* The result is an array. */
static enum exit_status call_for_rows(struct client *client, const struct invocation *invocation,
				      json_t *request)
{
	enum exit_status status = call(client, invocation, request);
	json_t *result = client->result;

	if (integer_at(result, "silent"))
		text_complain("some owners did not answer, so their figures are missing");
	client->result = json_incref(json_object_get(result, "rows"));
	json_decref(result);
	return status;
}

static bool is_filled(const char *name, const char *text)
{
	if (text && !*text)
		text_complain("%s is empty", name);
	return !text || *text;
}

static enum exit_status run_locate(const struct invocation *invocation)
{
	return query(invocation, json_pack("{s:s}", "target", invocation->arguments[0]),
		     table_print);
}

static void print_types(json_t *rows)
{
	if (!json_array_size(rows))
		puts("this node has no entity type");
	table_print_rows(rows);
}

static enum exit_status run_shards(const struct invocation *invocation)
{
	const char *type = invocation->arguments[0];
	struct client client;
	enum exit_status status = call_for_rows(&client, invocation,
						type ? json_pack("{s:s}", "type", type)
						     : json_pack("{s:s}", "command", "types"));

	return client_conclude(&client, invocation, status, type ? table_print_rows : print_types);
}

static void print_hottest(json_t *result)
{
	if (json_array_size(json_object_get(result, "shards")) ||
	    json_array_size(json_object_get(result, "ids")))
		table_print(result);
	else
		puts("no entity had a message in the last second");
}

/* A failure ends up in @p whole. */
static enum exit_status add_hottest(struct client *whole, const struct invocation *invocation,
				    const char *type, uint64_t top, bool wants_ids)
{
	json_t *rows = json_object_get(whole->result, wants_ids ? "ids" : "shards"), *row;
	struct client client;
	enum exit_status status = call_for_rows(&client, invocation,
						json_pack("{s:s, s:s, s:I}", "command",
							  wants_ids ? "hot_ids" : "shards", "type",
							  type, "top", (json_int_t)top));
	size_t i;

	json_array_foreach(client.result, i, row) {
		json_t *named = json_pack("{s:s}", "type", type);

		json_object_update(named, row);
		if (integer_at(row, "load"))
			json_array_append(rows, named);
		json_decref(named);
	}
	whole->failure = client.failure;
	client_close(&client);
	return status;
}

static enum exit_status run_entities(const struct invocation *invocation)
{
	struct client client = { .fd = -1 };
	enum exit_status status = STATUS_DONE;
	uint64_t top = TOP_DEFAULT;
	json_t *types, *row;
	size_t i;

	if (!option_number(invocation, "top", 1, TOP_MAX, &top))
		return STATUS_USAGE;
	if (invocation->arguments[0])
		client.result = json_pack("[{s:o}]", "type",
					  json_string(invocation->arguments[0]) ?: json_string(""));
	else
		status = call_for_rows(&client, invocation, json_pack("{s:s}", "command", "types"));
	types = client.result;
	client.result = json_pack("{s:[], s:[]}", "shards", "ids");
	json_array_foreach(types, i, row) {
		const char *type = json_string_value(json_object_get(row, "type"));

		status = status ?: add_hottest(&client, invocation, type, top, true)
			 ?: add_hottest(&client, invocation, type, top, false);
	}
	json_decref(types);
	return client_conclude(&client, invocation, status, print_hottest);
}

/* With no node, it unpins. */
static enum exit_status run_move(const struct invocation *invocation)
{
	const char *const *arguments = invocation->arguments;
	uint64_t shard, lcore = 0;
	json_t *request;

	if (!argument_number("SHARD", arguments[1], 0, UINT32_MAX, &shard) ||
	    !is_filled("NODE", arguments[2]) || !option_number(invocation, "lcore", 0, 63, &lcore))
		return STATUS_USAGE;
	request = json_pack("{s:s, s:s, s:I, s:s}", "command", "move", "type", arguments[0],
			    "shard", (json_int_t)shard, "node", arguments[2] ?: "");
	if (option_is_given(invocation, "lcore"))
		set_integer(request, "lcore", (json_int_t)lcore);
	return query(invocation, request, table_print);
}

static void print_drain(json_t *result)
{
	puts(flag_at(result, "draining") ? "the node is empty, and takes no shards"
					 : "the node takes shards again");
}

static enum exit_status run_drain(const struct invocation *invocation)
{
	if (!is_filled("NODE", invocation->arguments[0]))
		return STATUS_USAGE;
	return query(invocation,
		     json_pack("{s:s, s:b}", "node", invocation->arguments[0] ?: "", "undo",
			       option_is_given(invocation, "undo")),
		     print_drain);
}

const struct cli_command cli_shard_commands[] = {
	{ "locate", "TARGET", 1, "Show where an actor or an entity lives", run_locate,
	  .details = "It starts no entity.",
	  .examples = "brantctl locate /sharded/counter/visits" },
	{ "shards", "[TYPE]", 1, "Show the entity types, or one's shards", run_shards,
	  .examples = "brantctl shards\n"
		      "brantctl shards counter" },
	{ "entities", "[TYPE] [--top [N]]", 1, "Show the hottest shards and ids", run_entities,
	  .details = "It counts messages for a second. --top says how many to show: 10 by default, "
		     "and at most 100.",
	  .examples = "brantctl entities counter --top 20" },
	{ "move", "TYPE SHARD NODE [--lcore N]", 3, "Move a shard and pin it", run_move,
	  .details = "--lcore names the lcore that is to have the shard. It stays until its node "
		     "drains, leaves or fails.",
	  .examples = "brantctl move counter 17 b\n"
		      "brantctl move counter 17 b --lcore 2" },
	{ "unpin", "TYPE SHARD", 2, "Let a moved shard be rebalanced again", run_move,
	  .examples = "brantctl unpin counter 17" },
	{ "drain", "[NODE] [--undo]", 1, "Empty a member, or this node, of shards", run_drain,
	  .details = "The node stays a member, and takes no shards until --undo or its next start.",
	  .examples = "brantctl drain b --timeout 60\n"
		      "brantctl drain b --undo" },
	{ 0 },
};
