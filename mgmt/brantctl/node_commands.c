/* Commands that make one request of the node, and print its result. */
#include <string.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"

#define RETRY_PAUSE_US 10000

static enum exit_status run_ready(const struct invocation *invocation)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + invocation->timeout_ns;
	struct failure last = { 0 };

	if (option_is_given(invocation, "once"))
		return client_query(invocation, NULL, NULL);
	for (;;) {
		struct client client;
		enum exit_status status = client_call(&client, invocation, NULL, deadline_ns);

		/* The last try has little time, and must not hide the cause. */
		if (!strcmp(client.failure.reason, "timeout") && !strcmp(last.reason, "not_ready"))
			client.failure = last;
		last = client.failure;
		if (status == STATUS_DONE ||
		    clock_now_ns(NULL) + 2 * BRANT_US(RETRY_PAUSE_US) >= deadline_ns)
			return client_conclude(&client, invocation, status, NULL);
		client_close(&client);
		usleep(RETRY_PAUSE_US);
	}
}

static enum exit_status run_live(const struct invocation *invocation)
{
	return client_query(invocation, NULL, NULL);
}

static void remove_zeros(json_t *counts)
{
	const char *name;
	json_t *count;
	void *next;

	json_object_foreach_safe(counts, next, name, count)
	{
		if (!json_integer_value(count))
			json_object_del(counts, name);
	}
}

static void print_status(json_t *status)
{
	remove_zeros(json_object_get(status, "dropped"));
	table_print(status);
}

static enum exit_status run_status(const struct invocation *invocation)
{
	return client_query(invocation, NULL, print_status);
}

static enum exit_status run_table(const struct invocation *invocation)
{
	return client_query(invocation, NULL, table_print);
}

static enum exit_status run_quarantine(const struct invocation *invocation)
{
	return client_call_about_node(invocation, table_print);
}

const struct cli_command cli_node_commands[] = {
	{ "ready", "[--once]", 0, "Wait until the node is up and serves messages", run_ready,
	  .details = "It waits up to --timeout for the daemon to appear and its node to be up, and "
		     "otherwise says why not. With --once it asks once and does not wait, as a "
		     "readiness probe should.",
	  .examples = "brantctl ready --timeout 30\n"
		      "brantctl ready --once" },
	{ "live", "", 0, "Check that no lcore is stuck", run_live,
	  .details = "It fails while an lcore has been stuck for watchdog.live_timeout, or if the "
		     "daemon does not answer within --timeout. The state of the cluster does not "
		     "count.",
	  .examples = "brantctl live --timeout 2" },
	{ "status", "", 0, "Show the node, its link and its peers", run_status,
	  .examples = "brantctl status\n"
		      "brantctl --json status" },
	{ "peers", "", 0, "Show the other nodes, and the keys in use", run_table,
	  .examples = "brantctl peers" },
	{ "quarantine", "NODE", 1, "Shut a peer out for a while", run_quarantine,
	  .details = "NODE is a peer's name or IP:PORT. Its present incarnation is shut out for "
		     "remoting.quarantine_time.",
	  .examples = "brantctl quarantine app" },
	{ "reload-keys", "", 0, "Read the key file again", run_table,
	  .details = "A bad file changes nothing.", .examples = "brantctl reload-keys" },
	{ "stalls", "", 0, "Show the handlers that held a worker up", run_table,
	  .examples = "brantctl stalls" },
	{ "asks", "", 0, "Show the actors that wait for replies", run_table,
	  .examples = "brantctl asks" },
	{ 0 },
};
