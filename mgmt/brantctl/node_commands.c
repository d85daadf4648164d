/* Commands that make one request of the node, and print its result. */
#include <string.h>
#include <unistd.h>

#include <brant/ledger.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"

#define RETRY_PAUSE_US 10000

static enum exit_status query(const struct invocation *invocation, void (*print)(json_t *result))
{
	struct client client;
	enum exit_status status =
		client_call(&client, invocation, NULL, clock_now_ns(NULL) + invocation->timeout_ns);

	return client_conclude(&client, invocation, status, print);
}

static enum exit_status run_ready(const struct invocation *invocation)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + invocation->timeout_ns;
	struct failure last = { 0 };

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
	return query(invocation, print_status);
}

static const char *meaning_of(const char *reason)
{
#define AS_PAIR(number, id, name, help) { name, help },
	static const char *const meanings[][2] = { BRANT_REASONS(AS_PAIR) };

	for (size_t i = 0; i < ARRAY_COUNT(meanings); i++)
		if (!strcmp(meanings[i][0], reason))
			return meanings[i][1];
	return NULL;
}

/* Turn the ledger's member @p key into a table that explains each reason. @return Their sum. */
static json_int_t explain_reasons(json_t *ledger, const char *key)
{
	json_t *rows = json_array(), *count;
	const char *reason;
	json_int_t sum = 0;

	json_object_foreach(json_object_get(ledger, key), reason, count) {
		sum += json_integer_value(count);
		json_array_append_new(rows, json_pack("{s:s, s:O, s:s?}", "reason", reason, "count",
						      count, "meaning", meaning_of(reason)));
	}
	json_object_set_new(ledger, key, rows);
	return sum;
}

static json_int_t count_of(const json_t *ledger, const char *key)
{
	return json_integer_value(json_object_get(ledger, key));
}

static void print_ledger(json_t *ledger)
{
	json_int_t entered = count_of(ledger, "sent") + count_of(ledger, "received");
	json_int_t accounted = count_of(ledger, "handled") + count_of(ledger, "transmitted") +
			       count_of(ledger, "unconfirmed") + count_of(ledger, "in_flight") +
			       explain_reasons(ledger, "dead_letters");

	explain_reasons(ledger, "refused");
	json_object_set_new(ledger, "balanced",
			    entered == accounted ? json_true()
						 : json_string("no; it balances only at rest"));
	table_print(ledger);
}

static enum exit_status run_ledger(const struct invocation *invocation)
{
	return query(invocation, print_ledger);
}

static enum exit_status run_table(const struct invocation *invocation)
{
	return query(invocation, table_print);
}

static enum exit_status run_quarantine(const struct invocation *invocation)
{
	return client_call_about_node(invocation, table_print);
}

const struct cli_command cli_node_commands[] = {
	{ "ready", "", 0, "Wait until the node is up and serves messages", run_ready,
	  .details = "It waits up to --timeout for the daemon to appear and its node to be up, and "
		     "otherwise says why not.",
	  .examples = "brantctl ready --timeout 30" },
	{ "status", "", 0, "Show the node, its link and its peers", run_status,
	  .examples = "brantctl status\n"
		      "brantctl --json status" },
	{ "ledger", "", 0, "Show where every message went", run_ledger,
	  .details = "At rest, sent + received = handled + transmitted + unconfirmed + dead "
		     "letters + in flight.",
	  .examples = "brantctl ledger" },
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
