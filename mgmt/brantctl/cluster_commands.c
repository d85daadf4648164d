/* Commands about the cluster's members. */
#include <string.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/forms.h"
#include "mgmt/config/text.h"

#define EVENT_MAX_BYTES KIB(4)

static void explain_emptiness(const struct invocation *invocation, const json_t *result)
{
	if (!invocation->json && *text_at(result, "why_empty"))
		text_complain("this node is in no cluster: %s", text_at(result, "why_empty"));
}

static enum exit_status run_members(const struct invocation *invocation)
{
	struct client client;
	enum exit_status status = client_request(&client, invocation, NULL);
	json_t *result = client.result;

	explain_emptiness(invocation, result);
	client.result = json_incref(json_object_get(result, "members"));
	json_decref(result);
	return client_conclude(&client, invocation, status, table_print_rows);
}

static void describe_event(const json_t *event, char *line, size_t size)
{
	const char *kind = text_at(event, "event");
	const char *state = text_at(event, "status");
	bool is_present = !strcmp(kind, "present");

	if (!strcmp(kind, "lost")) {
		snprintf(line, size, "%" JSON_INTEGER_FORMAT " changes were not read in time",
			 integer_at(event, "count"));
		return;
	}
	if (!strcmp(kind, "leader"))
		state = "the leader";
	if (!strcmp(kind, "reachability"))
		state = flag_at(event, "reachable") ? "reachable again" : "unreachable";
	snprintf(line, size, "%s at %s is %s%s%s", text_at(event, "name"),
		 text_at(event, "address"), state,
		 is_present && !flag_at(event, "reachable") ? ", unreachable" : "",
		 is_present && flag_at(event, "leader") ? ", the leader" : "");
}

static void print_event(const struct invocation *invocation, const struct frame *frame)
{
	char line[EVENT_MAX_BYTES];
	json_t *event;

	if (invocation->json) {
		printf("%.*s\n", (int)frame->size, frame->data);
		return;
	}
	event = json_loadb(frame->data, frame->size, 0, NULL);
	describe_event(event, line, sizeof(line));
	printf("%s  %s\n", text_at(event, "time"), text_make_printable(line));
	json_decref(event);
}

/* Until the daemon's last word. main() reports an output that has failed. */
static enum exit_status print_events(const struct invocation *invocation, struct client *client,
				     uint64_t deadline_ns)
{
	struct frame frame;
	int rc;

	while ((rc = frame_peek(&client->in, EVENT_MAX_BYTES, &frame)) >= 0) {
		if (rc > 0 && frame.kind == FRAME_RESULT)
			return STATUS_DONE;
		if (rc > 0 && frame.kind == FRAME_FAILURE) {
			failure_read(&client->failure, &frame);
			return STATUS_FAILED;
		}
		if (rc > 0) {
			print_event(invocation, &frame);
			frame_consume(&client->in, &frame);
		} else if (fflush(stdout) != 0) {
			return STATUS_DONE;
		} else if (client_exchange(client, -1, deadline_ns) < 0) {
			return STATUS_FAILED;
		}
	}
	failure_set(&client->failure, "no_daemon", "what answers at that socket is not brantd");
	return STATUS_NO_DAEMON;
}

static enum exit_status run_events(const struct invocation *invocation)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + invocation->timeout_ns;
	json_t *parameters = json_pack("{s:b}", "follow", option_is_given(invocation, "follow"));
	struct client client;
	enum exit_status status = client_call(&client, invocation, parameters, deadline_ns);

	json_decref(parameters);
	explain_emptiness(invocation, client.result);
	if (status == STATUS_DONE)
		status = print_events(invocation, &client,
				      option_is_given(invocation, "follow") ? TIME_NEVER
									    : deadline_ns);
	if (status != STATUS_DONE)
		failure_report(&client.failure, invocation);
	client_close(&client);
	return status;
}

static void print_outcome(json_t *member)
{
	char line[EVENT_MAX_BYTES];

	describe_event(member, line, sizeof(line));
	puts(text_make_printable(line));
}

static enum exit_status give_order(const struct invocation *invocation,
				   const char *(*check)(const char *text))
{
	const char *node = invocation->arguments[0];
	const char *advice = node ? check(node) : NULL;

	if (node && !*node)
		advice = "it is empty";
	if (!advice)
		return client_call_about_node(invocation, print_outcome);
	text_complain("%s takes %s: %s", invocation->command->name, invocation->command->usage,
		      advice);
	return STATUS_USAGE;
}

static enum exit_status run_join(const struct invocation *invocation)
{
	return give_order(invocation, form_check_address);
}

static enum exit_status run_removal(const struct invocation *invocation)
{
	return give_order(invocation, form_check_node);
}

const struct cli_command cli_cluster_commands[] = {
	{ "members", "", 0, "Show the cluster's members", run_members,
	  .examples = "brantctl members\n"
		      "brantctl --json members" },
	{ "events", "[--follow]", 0, "Show the members, and then each change", run_events,
	  .details = "With --follow it goes on until the daemon stops.",
	  .examples = "brantctl events --follow" },
	{ "join", "IP:PORT", 1, "Join that node's cluster, or found one", run_join,
	  .details = "It waits until this node is up. With this node's own address it founds a "
		     "cluster now; do that only if the other seeds are gone for good.",
	  .examples = "brantctl join 10.0.0.1:7470" },
	{ "leave", "[NODE]", 1, "Have a member, or this node, leave and stop", run_removal,
	  .details = "NODE is a member's name or IP:PORT. The member hands its shards over, and "
		     "its daemon exits.",
	  .examples = "brantctl leave\n"
		      "brantctl leave b --timeout 60" },
	{ "down", "NODE", 1, "Remove a member as failed", run_removal,
	  .details = "If the member still runs, it starts again as a new incarnation.",
	  .examples = "brantctl down c" },
	{ 0 },
};
