/* Commands that read the node's state: ready, live, status and ledger. */
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/link/eal.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/config/keys.h"
#include "mgmt/control/command.h"

#define DROPPED_PREFIX "dropped_"
#define COUNTER_NAME(id, name, help) name,

static json_t *describe_node(const brant_node *node, const struct system_status *status)
{
	const brant_config *config = node->config;
	json_t *modules = json_array();
	json_t *description;

	for (const struct loaded_module *at = atomic_load(&node->modules.first); at;
	     at = atomic_load(&at->next))
		if (atomic_load(&at->is_started))
			json_array_append_new(modules, json_text(at->module->name));
	description = json_pack(
		"{s:s, s:s, s:s?, s:o, s:s, s:i, s:b, s:s, s:o}", "name",
		brant_system_name(node->system), "cluster",
		config->cluster ? config->cluster : REMOTING_DEFAULT_CLUSTER_NAME, "listen",
		config->listen, "incarnation", json_incarnation(system_incarnation(node->system)),
		"version", brant_version(), "pid", getpid(), "has_key", config->key_file != NULL,
		"idle", config_key_find("idle", NULL)->words[config->idle], "modules", modules);
	set_integer(description, "uptime_s",
		    (clock_now_ns(NULL) - node->started_ns) / BRANT_SECONDS(1));
	set_integer(description, "actors", status->actors);
	set_integer(description, "asks_pending", status->asks_pending);
	return description;
}

static json_t *describe_lcores(const brant_node *node, const struct system_status *status)
{
	json_t *lcores = json_array();

	for (unsigned i = 0; i < brant_system_lcores(node->system); i++) {
		json_t *lcore = json_pack("{s:i, s:o}", "lcore", i, "cpu",
					  node->cpus.count ? json_integer(node->cpus.cpus[i])
							   : json_null());

		set_integer(lcore, "actors", status->lcores[i].actors);
		set_integer(lcore, "handled", status->lcores[i].handled);
		set_integer(lcore, "busy_ms", status->lcores[i].busy_ns / BRANT_MS(1));
		json_array_append_new(lcores, lcore);
	}
	return lcores;
}

static json_t *describe_link(const brant_node *node)
{
	static const char *const names[] = { LINK_COUNTERS(COUNTER_NAME) };
	const struct link *link = node->link;
	json_t *counters = json_object();

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		set_integer(counters, names[i], link_read_counter(link, i));
	return json_pack("{s:s, s:o, s:o, s:b, s:b, s:o}", "kind", link->kind, "device",
			 json_without_secrets(node->config->port), "address",
			 json_address(link->address), "up", link->is_up(link), "hugepages",
			 node->config->port && eal_uses_hugepages(), "counters", counters);
}

static json_t *describe_network(const brant_node *node)
{
	json_t *traffic = json_object(), *dropped = json_object();
	uint64_t counters[REMOTING_COUNTER_COUNT];

	remoting_read_counters(node->remoting, counters);
	for (unsigned i = 0; i < REMOTING_COUNTER_COUNT; i++) {
		const char *name = remoting_counter_name(i);

		if (!strncmp(name, DROPPED_PREFIX, strlen(DROPPED_PREFIX)))
			set_integer(dropped, name + strlen(DROPPED_PREFIX), counters[i]);
		else
			set_integer(traffic, name, counters[i]);
	}
	return json_pack("{s:o, s:o, s:o, s:o}", "link", describe_link(node), "peers",
			 describe_peers(node->remoting), "remoting", traffic, "dropped", dropped);
}

/* Only the scheme: the rest of a URL may hold a password. */
static json_t *describe_journal(const brant_node *node)
{
	static const char *const names[] = { JOURNAL_COUNTERS(COUNTER_NAME) };
	struct journal_status status;
	json_t *journal;

	journal_read_status(node->system, &status);
	journal = json_pack("{s:s?}", "kind", status.backend ? status.backend->scheme : NULL);
	set_integer(journal, "recoveries", status.recoveries);
	set_integer(journal, "jobs", status.jobs);
	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		set_integer(journal, names[i], status.counters[i]);
	return journal;
}

static void start_status(struct connection *connection, const json_t *request)
{
	const brant_node *node = connection->node;
	struct system_status status;
	json_t *result;

	(void)request;
	system_read_status(node->system, &status);
	result = json_pack("{s:o, s:o, s:{s:I, s:I}}", "node", describe_node(node, &status),
			   "lcores", describe_lcores(node, &status), "memory", "budget_bytes",
			   (json_int_t)status.budget_bytes, "used_bytes",
			   (json_int_t)status.used_bytes);
	json_object_set_new(result, "membership", describe_membership(node->cluster));
	json_object_set_new(result, "journal", describe_journal(node));
	if (node->remoting)
		json_object_update_new(result, describe_network(node));
	connection_answer(connection, result);
}

static json_t *describe_reasons(const uint64_t counts[BRANT_REASON_LIMIT])
{
	json_t *reasons = json_object();

	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++) {
		char number[sizeof("reason_4294967295")];
		const char *name = brant_reason_name(i);

		snprintf(number, sizeof(number), "reason_%u", i);
		if (counts[i])
			set_integer(reasons, name ? name : number, counts[i]);
	}
	return reasons;
}

json_t *answer_ledger(brant_node *node, brant_ctx *ctx, const json_t *question)
{
	json_t *result = json_object();
	brant_ledger ledger;

	(void)ctx, (void)question;
	brant_ledger_read(node->system, &ledger);
	set_integer(result, "sent", ledger.sent);
	set_integer(result, "received", ledger.received);
	set_integer(result, "handled", ledger.handled);
	set_integer(result, "transmitted", ledger.transmitted);
	set_integer(result, "unconfirmed", ledger.unconfirmed);
	set_integer(result, "in_flight", ledger.in_flight);
	json_object_set_new(result, "dead_letters", describe_reasons(ledger.dead_letters));
	json_object_set_new(result, "refused", describe_reasons(ledger.refused));
	return result;
}

static void start_ledger(struct connection *connection, const json_t *request)
{
	connection_answer(connection, answer_ledger(connection->node, connection->ctx, request));
}

static void answer_check(struct connection *connection, const char *quality, const char *reason,
			 int (*check)(brant_node *node, brant_error *error))
{
	brant_node *node = connection->node;
	brant_error why;

	health_review(node, clock_now_ns(NULL));
	if (check(node, &why) < 0)
		connection_fail(connection, reason, "%s", why.text);
	else
		connection_answer(connection, json_pack("{s:b, s:s}", quality, true, "node",
							brant_system_name(node->system)));
}

static void start_ready(struct connection *connection, const json_t *request)
{
	(void)request;
	answer_check(connection, "ready", "not_ready", brant_node_check_ready);
}

static void start_live(struct connection *connection, const json_t *request)
{
	(void)request;
	answer_check(connection, "live", "not_live", brant_node_check_live);
}

const struct command node_commands[] = {
	{ .name = "ready", .start = start_ready },
	{ .name = "live", .start = start_live },
	{ .name = "status", .start = start_status },
	{ .name = "ledger", .start = start_ledger },
	{ 0 },
};
