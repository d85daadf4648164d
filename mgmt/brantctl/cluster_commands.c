/* Commands about the cluster's members. */
#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/text.h"

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static enum exit_status run_members(const struct invocation *invocation)
{
	struct client client;
	enum exit_status status =
		client_call(&client, invocation, NULL, clock_now_ns(NULL) + invocation->timeout_ns);
	json_t *result = client.result;

	client.result = json_incref(json_object_get(result, "members"));
	if (status == STATUS_DONE && !invocation->json && !json_array_size(client.result))
		text_complain("this node is in no cluster: %s", text_of(result, "standing"));
	json_decref(result);
	return client_conclude(&client, invocation, status, table_print_rows);
}

const struct cli_command cli_cluster_commands[] = {
	{ "members", "", 0, "Show the cluster's members", run_members },
	{ 0 },
};
