/* Commands for watching a node: metrics, ports and log-level. */
#include <errno.h>
#include <stdlib.h>

#include "mgmt/control/command.h"
#include "mgmt/node/metrics.h"

#define COUNTER_ROW(id, name, help) { name, help },

struct counter_row {
	const char *name;
	const char *meaning;
};

static void start_metrics(struct connection *connection, const json_t *request)
{
	brant_node *node = connection->node;
	char *text;

	monitor_sound(node);
	if (flag_at(request, "as_json")) {
		connection_answer(connection, metrics_json(node));
		return;
	}
	brant_metrics_text(node->system, &text);
	connection_answer(connection, json_pack("{s:s}", "text", text));
	free(text);
}

static void set_count(void *object, const char *name, uint64_t count)
{
	set_integer(object, name, (json_int_t)count);
}

static json_t *describe_queue(const brant_node *node, unsigned index)
{
	const struct link *link = node->link;
	const struct counter *counters = link->queues[index]->counters;
	struct net_address address = { link->address.ip, link->address.port + index };
	json_t *row = json_pack("{s:i, s:o}", "lcore", index, "address", json_address(address));
	struct socket_status socket;

	set_integer(row, "received", counter_read(&counters[LINK_RECEIVED]));
	set_integer(row, "sent", counter_read(&counters[LINK_SENT]));
	set_integer(row, "send_failed", counter_read(&counters[LINK_SEND_FAILED]));
	if (socket_read_status(link, index, &socket)) {
		set_integer(row, "missed", socket.missed);
		set_integer(row, "waiting_bytes", socket.waiting_bytes);
		set_integer(row, "buffer_bytes", socket.buffer_bytes);
	}
	return row;
}

static json_t *describe_counter(const struct counter_row *row, uint64_t count)
{
	return json_pack("{s:s, s:I, s:s}", "name", row->name, "count", (json_int_t)count,
			 "meaning", row->meaning);
}

static json_t *describe_link_counters(const struct link *link)
{
	static const struct counter_row rows[] = { LINK_COUNTERS(COUNTER_ROW) };
	json_t *counters = json_array();

	for (size_t i = 0; i < ARRAY_COUNT(rows); i++)
		json_array_append_new(counters,
				      describe_counter(&rows[i], link_read_counter(link, i)));
	return counters;
}

static json_t *describe_nic(struct link *link)
{
	static const struct counter_row rows[] = { NIC_COUNTERS(COUNTER_ROW) };
	json_t *counters, *extended;
	struct nic_status nic;

	if (!nic_read_status(link, &nic))
		return json_null();
	counters = json_array();
	extended = json_object();
	for (size_t i = 0; nic.has_counters && i < ARRAY_COUNT(rows); i++)
		json_array_append_new(counters, describe_counter(&rows[i], nic.counters[i]));
	nic_read_extended(link, set_count, extended);
	return json_pack("{s:o, s:o, s:s, s:o, s:o, s:i, s:i, s:i, s:I, s:o, s:o}", "device",
			 json_text(nic.name), "driver", json_text(nic.driver), "mac", nic.mac,
			 "speed_mbps",
			 nic.speed_mbps ? json_integer((json_int_t)nic.speed_mbps) : json_null(),
			 "numa_node", nic.numa_node < 0 ? json_null() : json_integer(nic.numa_node),
			 "queue_pairs", nic.queue_pairs, "receive_slots", nic.receive_slots,
			 "buffers", nic.buffers, "free_buffers", (json_int_t)nic.free_buffers,
			 "counters", counters, "extended", extended);
}

/* A list, so that a later node may have more than one. */
static void start_ports(struct connection *connection, const json_t *request)
{
	const brant_node *node = connection->node;
	struct link *link = node->link;
	json_t *queues;

	(void)request;
	if (!need_remoting(connection))
		return;
	queues = json_array();
	for (unsigned i = 0; i < brant_system_lcores(node->system); i++)
		json_array_append_new(queues, describe_queue(node, i));
	connection_answer(
		connection,
		json_pack("[{s:s, s:s, s:o, s:i, s:o, s:o, s:o, s:o}]", "kind", link->kind, "state",
			  link->is_up(link) ? "up" : "down", "address", json_address(link->address),
			  "mtu", (int)(link->datagram_max_bytes + LINK_IP_UDP_HEADER_BYTES),
			  "telemetry", json_text(node->monitor.telemetry_folder), "queues", queues,
			  "counters", describe_link_counters(link), "nic", describe_nic(link)));
}

static void add_source(void *rows, const char *source, brant_log_level level)
{
	json_array_append_new(rows, json_pack("{s:o, s:s}", "source", json_text(source), "level",
					      log_level_name(level)));
}

/* @return 0 for "reset", or -EINVAL. */
static int read_level(const char *word)
{
	for (int level = BRANT_DEBUG; level <= BRANT_ERROR; level++)
		if (text_is_same_word(word, log_level_name(level)))
			return level;
	return text_is_same_word(word, "reset") ? 0 : -EINVAL;
}

static bool change_level(struct connection *connection, const char *word, const char *source)
{
	const brant_node *node = connection->node;
	int level = read_level(word);
	brant_error error;

	if (level < 0) {
		connection_fail(connection, "bad_request",
				"LEVEL is debug, info, warning, error or reset");
		return false;
	}
	if (source && log_filter_set_source(log_filter(node->log), source, level, &error) < 0) {
		connection_fail(connection, "refused", "%s", error.text);
		return false;
	}
	if (!source && level)
		log_filter_set_level(log_filter(node->log), level);
	else if (!source)
		log_reset_filter(node->log);
	log_write(node->log, BRANT_INFO, "log", "an operator has %s the level%s%s%s%s",
		  level ? "set" : "reset", source ? " of " : "", source ?: "", level ? " to " : "",
		  level ? log_level_name(level) : "");
	return true;
}

static void start_log_level(struct connection *connection, const json_t *request)
{
	const char *word = json_string_value(json_object_get(request, "level"));
	const char *source = json_string_value(json_object_get(request, "source"));
	struct log *log = connection->node->log;
	json_t *sources;

	if (word && !change_level(connection, word, source))
		return;
	sources = json_array();
	log_filter_visit_sources(log_filter(log), add_source, sources);
	connection_answer(connection,
			  json_pack("{s:s, s:o}", "level", log_level_name(log_level(log)),
				    "sources", sources));
}

const struct command monitor_commands[] = {
	{ .name = "metrics", .start = start_metrics },
	{ .name = "ports", .start = start_ports },
	{ .name = "log-level", .start = start_log_level },
	{ 0 },
};
