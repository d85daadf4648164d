/* The ledger of one node, or of them all. */
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/findings.h"
#include "mgmt/brantctl/table.h"

/* Turn the ledger's member @p key into a table that explains each reason. @return Their sum. */
static json_int_t explain_reasons(json_t *ledger, const char *key)
{
	json_t *rows = json_array(), *count;
	const char *reason;
	json_int_t sum = 0;

	json_object_foreach(json_object_get(ledger, key), reason, count) {
		sum += json_integer_value(count);
		json_array_append_new(
			rows,
			json_pack("{s:s, s:O, s:o}", "reason", reason, "count", count, "meaning",
				  json_words(meaning_of_reason(reason_by_name(reason)))));
	}
	json_object_set_new(ledger, key, rows);
	return sum;
}

static void print_ledger(json_t *ledger)
{
	json_int_t entered = integer_at(ledger, "sent") + integer_at(ledger, "received");
	json_int_t accounted = integer_at(ledger, "handled") + integer_at(ledger, "transmitted") +
			       integer_at(ledger, "unconfirmed") + integer_at(ledger, "in_flight") +
			       explain_reasons(ledger, "dead_letters");

	explain_reasons(ledger, "refused");
	json_object_set_new(ledger, "balanced",
			    entered == accounted ? json_true()
						 : json_string("no; it balances only at rest"));
	table_print(ledger);
}

/* Add the counts of @p part, and of the objects in it, to @p sum. */
static void add_counts(json_t *sum, json_t *part)
{
	const char *key;
	json_t *value;

	json_object_foreach(part, key, value) {
		if (json_is_integer(value))
			set_integer(sum, key,
				    (json_int_t)((uint64_t)integer_at(sum, key) +
						 json_integer_value(value)));
		if (json_is_object(value) && !json_object_get(sum, key))
			json_object_set_new(sum, key, json_object());
		if (json_is_object(value))
			add_counts(json_object_get(sum, key), value);
	}
}

static json_t *add_up(json_t *rows)
{
	json_t *total = json_object(), *nodes = json_array(), *silent = json_array(), *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_t *ledger = json_object_get(row, "answer");

		if (ledger) {
			add_counts(total, ledger);
			json_object_update_missing(row, ledger);
			json_object_del(row, "answer");
		}
		json_array_append(ledger ? nodes : silent, row);
	}
	json_decref(rows);
	return json_pack("{s:o, s:o, s:o}", "nodes", nodes, "total", total, "silent", silent);
}

static void print_ledgers(json_t *result)
{
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(result, "nodes"), i, row) {
		set_integer(row, "dead_letters", explain_reasons(row, "dead_letters"));
		set_integer(row, "refused", explain_reasons(row, "refused"));
	}
	table_print_rows(json_object_get(result, "nodes"));
	putchar('\n');
	print_ledger(json_object_get(result, "total"));
}

static enum exit_status run_ledger(const struct invocation *invocation)
{
	struct client client;
	enum exit_status status;
	bool is_partial;

	if (!option_is_given(invocation, "cluster")) {
		status = client_request(&client, invocation, NULL);
		return client_conclude(&client, invocation, status, print_ledger);
	}
	status = client_canvass(&client, invocation, "ledger", NULL, NULL);
	is_partial = canvass_report_silent(client.result);
	client.result = add_up(client.result);
	status = client_conclude(&client, invocation, status, print_ledgers);
	return is_partial ? STATUS_FAILED : status;
}

const struct cli_command cli_ledger_commands[] = {
	{ "ledger", "[--cluster]", 0, "Show where every message went", run_ledger,
	  .details = "At rest, sent + received = handled + transmitted + unconfirmed + dead "
		     "letters + in flight. --cluster shows each member and peer too, and their "
		     "sum; it exits 1 if one does not answer.",
	  .examples = "brantctl ledger\nbrantctl ledger --cluster" },
	{ 0 },
};
