/* push list and push emit. They ask actors of the module `push`, which the library does not link.
 */
#include <string.h>

#include <brant/ledger.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/text.h"

#define ROSTER "/system/push-roster"
#define OPERATOR "/user/push-operator"
#define LIMIT_DEFAULT 100
#define LIMIT_MAX 250
/* The daemon times the ask itself; this is how much later its word may come. */
#define GRACE_NS BRANT_SECONDS(1)

static const char *text_in(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static void take_reply(struct client *client, const struct frame *frame)
{
	struct failure *failure = &client->failure;

	if (frame->kind != FRAME_ITEM) {
		failure_read(failure, frame);
		if (!strcmp(failure->reason, "unknown_type") ||
		    !strcmp(failure->reason, brant_reason_name(BRANT_REASON_NO_SUCH_PATH)))
			failure_set(failure, "no_module", "this node does not run the module push");
		return;
	}
	client->result = json_loadb((const char *)frame->data, frame->size, 0, NULL);
	if (!client->result)
		failure_set(failure, "bad_reply", "the module's reply is not JSON");
	else if (text_in(client->result, "error"))
		failure_set(failure, text_in(client->result, "error"), "%s",
			    text_in(client->result, "detail") ?: "");
}

/* The reply becomes the client's result. */
static enum exit_status ask(struct client *client, const struct invocation *invocation,
			    const char *target, const char *type, const char *body)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + invocation->timeout_ns + GRACE_NS;
	json_t *request =
		json_pack("{s:s, s:s, s:s}", "command", "ask", "target", target, "type", type);
	enum exit_status status = client_call(client, invocation, request, deadline_ns);
	struct frame frame;

	json_decref(request);
	if (status != STATUS_DONE)
		return status;
	json_decref(client->result);
	client->result = NULL;
	if (frame_put(&client->out, FRAME_ITEM, body, strlen(body)) < 0) {
		failure_set(&client->failure, "no_memory", "out of memory");
		return STATUS_FAILED;
	}
	while (frame_peek(&client->in, UINT32_MAX, &frame) <= 0)
		if (client_exchange(client, -1, deadline_ns) < 0)
			return STATUS_FAILED;
	take_reply(client, &frame);
	return *client->failure.reason ? STATUS_FAILED : STATUS_DONE;
}

/* It takes @p body, where NULL stands for an argument that JSON could not carry. */
static enum exit_status query(const struct invocation *invocation, const char *target,
			      const char *type, json_t *body, void (*print)(json_t *result))
{
	char *text = json_dumps(body, JSON_COMPACT);
	enum exit_status status;
	struct client client;
	json_int_t silent;

	json_decref(body);
	if (!text) {
		text_complain("the arguments must be UTF-8 text");
		return STATUS_USAGE;
	}
	status = ask(&client, invocation, target, type, text);
	free(text);
	silent = integer_at(client.result, "silent_count");
	status = client_conclude(&client, invocation, status, print);
	if (silent)
		text_complain("some nodes or sessions did not answer, so rows are missing");
	return silent ? STATUS_FAILED : status;
}

static void print_sessions(json_t *page)
{
	json_t *rows = json_object_get(page, "sessions");

	if (!json_array_size(rows))
		puts("no sessions");
	table_print_rows(rows);
	if (text_in(page, "next"))
		printf("\nFor the next page, add: --after=%s\n", text_in(page, "next"));
}

static enum exit_status run_list(const struct invocation *invocation)
{
	uint64_t limit = LIMIT_DEFAULT;

	if (!option_number(invocation, "limit", 1, LIMIT_MAX, &limit))
		return STATUS_USAGE;
	return query(invocation, ROSTER, "push_list",
		     json_pack("{s:s, s:I}", "after", option_text(invocation, "after") ?: "",
			       "limit", (json_int_t)limit),
		     print_sessions);
}

/* The arguments travel as text, so that their numbers reach the client as they were typed. */
static enum exit_status run_emit(const struct invocation *invocation)
{
	const char *device = option_text(invocation, "device");
	const char *room = option_text(invocation, "room");
	const char *nsp = option_text(invocation, "namespace");
	json_t *order = json_pack("{s:s, s:s}", "event", invocation->arguments[0], "arguments",
				  invocation->arguments[1]);

	if (device && (room || nsp)) {
		json_decref(order);
		text_complain("--device goes with neither --room nor --namespace");
		return STATUS_USAGE;
	}
	if ((device && json_object_set_new(order, "device", json_string(device)) < 0) ||
	    (room && json_object_set_new(order, "room", json_string(room)) < 0) ||
	    (nsp && json_object_set_new(order, "namespace", json_string(nsp)) < 0)) {
		json_decref(order);
		order = NULL;
	}
	return query(invocation, OPERATOR, "json", order, NULL);
}

const struct cli_command cli_push_commands[] = {
	{ "push list", "[--limit N] [--after X]", 0, "Show the push service's sessions", run_list,
	  .details = "It shows the whole cluster's, in the order of their ids, and exits 1 if a "
		     "node does not answer. --limit is the page's length: 100 by default, and at "
		     "most 250. --after takes the cursor that the last page ended with.",
	  .examples = "brantctl push list\nbrantctl --json push list --limit 250" },
	{ "push emit", "EVENT JSON [--device ID] [--room NAME] [--namespace NAME]", 2,
	  "Emit to a device, a room or a namespace", run_emit,
	  .details = "JSON is an array of the event's arguments. It goes to the one --device, or "
		     "else to all of --namespace, which is / by default, or to those of them in "
		     "--room. The command ends once the session tier has the event, and fails for "
		     "a device that has no session.",
	  .examples = "brantctl push emit news '[\"hello\"]'\n"
		      "brantctl push emit score '[2,1]' --namespace /games --room final\n"
		      "brantctl push emit wake '[]' --device q3Zr8LmT0aVx5KdN1bYe" },
	{ 0 },
};
