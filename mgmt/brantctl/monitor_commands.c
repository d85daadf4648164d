/* Commands for watching a node: metrics, ports and log-level. */
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/text.h"

static void print_metrics(json_t *result)
{
	fputs(text_at(result, "text"), stdout);
}

static enum exit_status run_metrics(const struct invocation *invocation)
{
	return client_query(invocation, json_pack("{s:b}", "as_json", invocation->json),
			    print_metrics);
}

static json_int_t sum_of(json_t *rows, const char *key)
{
	json_int_t sum = 0;
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		sum += integer_at(row, key);
	return sum;
}

/* As rows, since a member whose name ends in "_bytes" would be rounded to MiB. */
static json_t *list_nonzero(json_t *counts)
{
	json_t *rows = json_array(), *count;
	const char *name;

	json_object_foreach(counts, name, count)
		if (json_integer_value(count))
			json_array_append_new(
				rows, json_pack("{s:s, s:O}", "name", name, "count", count));
	return rows;
}

static void print_ports(json_t *ports)
{
	json_t *port;
	size_t i;

	json_array_foreach(ports, i, port) {
		json_t *nic = json_object_get(port, "nic");

		json_object_set_new(nic, "extended",
				    list_nonzero(json_object_get(nic, "extended")));
		if (json_is_null(nic)) {
			json_object_del(port, "nic");
			json_object_del(port, "telemetry");
		}
		table_print(port);
		if (sum_of(json_object_get(port, "queues"), "missed"))
			puts("MISSED counts what the kernel dropped since a receive buffer was "
			     "full: "
			     "an lcore was\nslow or held up. Raising net.core.rmem_max, up to "
			     "4 MiB, enlarges the buffer.");
	}
}

static enum exit_status run_ports(const struct invocation *invocation)
{
	return client_query(invocation, NULL, print_ports);
}

static bool is_level(const char *word)
{
	static const char *const words[] = { "debug", "info", "warning", "error", "reset" };

	for (size_t i = 0; i < ARRAY_COUNT(words); i++)
		if (text_is_same_word(word, words[i]))
			return true;
	return false;
}

static enum exit_status run_log_level(const struct invocation *invocation)
{
	const char *level = invocation->arguments[0], *source = option_text(invocation, "source");
	json_t *parameters;

	if (level ? !is_level(level) : source != NULL) {
		text_complain("give a LEVEL of debug, info, warning, error or reset");
		return STATUS_USAGE;
	}
	parameters = json_pack("{s:s*, s:s?}", "level", level, "source", source);
	if (!parameters || (source && !json_is_string(json_object_get(parameters, "source")))) {
		json_decref(parameters);
		text_complain("--source is not UTF-8");
		return STATUS_USAGE;
	}
	return client_query(invocation, parameters, table_print);
}

const struct cli_command cli_monitor_commands[] = {
	{ "metrics", "", 0, "Print the metrics in Prometheus text format", run_metrics,
	  .details = "With --json it prints the same samples as one object, by the metric's name.",
	  .examples = "brantctl metrics\n"
		      "brantctl metrics | grep dead_letters" },
	{ "ports", "", 0, "Show the data link, with the NIC's statistics", run_ports,
	  .details = "Of the driver's extended counters it shows those that are not 0, and with "
		     "--json all.",
	  .examples = "brantctl ports" },
	{ "log-level", "[LEVEL] [--source SOURCE]", 1, "Show or change the log level",
	  run_log_level,
	  .details =
		  "LEVEL is debug, info, warning or error, and lasts until the daemon ends; "
		  "reset returns to the config's. With --source it is only for one SOURCE as the "
		  "log names it: a part such as port, or an actor's path and all below it.",
	  .examples = "brantctl log-level\n"
		      "brantctl log-level debug --source /user/echo\n"
		      "brantctl log-level reset" },
	{ 0 },
};
