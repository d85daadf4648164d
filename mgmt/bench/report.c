/* From the readings at the start and the end of the measured time, the report. */
#include <math.h>

#include "mgmt/bench/state.h"

/* Preamble, header, frame check sequence and the gap between frames. */
#define ETHERNET_FRAMING_BYTES (8 + 14 + 4 + 12)
#define VLAN_TAG_BYTES 4

/** One thing's figures at two times. */
struct span {
	const json_t *first, *last;
};

static struct span span_of(const json_t *readings)
{
	return (struct span){ json_array_get(readings, 0), json_array_get(readings, 1) };
}

static struct span span_of_row(struct span span, const char *table, size_t row)
{
	return (struct span){ json_array_get(json_object_get(span.first, table), row),
			      json_array_get(json_object_get(span.last, table), row) };
}

static json_int_t growth(struct span span, const char *key)
{
	return (json_int_t)((uint64_t)integer_at(span.last, key) -
			    (uint64_t)integer_at(span.first, key));
}

static double ratio(json_int_t part, json_int_t whole)
{
	return whole > 0 ? (double)part / (double)whole : 0;
}

static int percent(json_int_t part, json_int_t whole)
{
	return (int)lround(100 * fmin(fmax(ratio(part, whole), 0), 1));
}

static json_int_t per_second(json_int_t count, json_int_t time_ns)
{
	return llround(1e9 * ratio(count, time_ns));
}

static json_t *describe_lcore(struct span lcore, json_int_t time_ns)
{
	return json_pack("{s:I, s:I, s:i, s:i, s:i}", "lcore", integer_at(lcore.last, "lcore"),
			 "messages_per_second", per_second(growth(lcore, "messages"), time_ns),
			 "busy_percent", percent(growth(lcore, "busy_ns"), time_ns),
			 "kernel_percent", percent(growth(lcore, "kernel_ns"), time_ns),
			 "cpu_wait_percent", percent(growth(lcore, "cpu_wait_ns"), time_ns));
}

/* It takes @p facts. */
static json_t *describe_end(json_t *facts, struct span span)
{
	json_t *lcores = json_array(), *queues = json_array();
	json_t *end = json_pack("{s:s, s:s, s:O?, s:I, s:o, s:o}", "node", text_at(facts, "node"),
				"link", text_at(facts, "link"), "speed_mbps",
				json_object_get(facts, "speed_mbps"), "drops",
				growth(span, "drops"), "lcores", lcores, "queues", queues);
	struct span row;

	for (int i = 0; end && (row = span_of_row(span, "lcores", i)).last; i++)
		json_array_append_new(lcores, describe_lcore(row, growth(span, "time_ns")));
	for (int i = 0; end && (row = span_of_row(span, "queues", i)).last; i++)
		json_array_append_new(queues, json_pack("{s:i, s:I, s:I}", "queue", i, "sent",
							growth(row, "sent"), "received",
							growth(row, "received")));
	json_decref(facts);
	return end;
}

static json_t *describe_trips(const struct histogram *trips)
{
	json_int_t count = (json_int_t)histogram_count(trips);

	if (!count)
		return json_null();
	return json_pack("{s:I, s:I, s:I}", "count", count, "p50_ns",
			 (json_int_t)histogram_percentile_ns(trips, 50), "p99_ns",
			 (json_int_t)histogram_percentile_ns(trips, 99));
}

static json_t *describe_holdups(struct span own)
{
	json_int_t looks = growth(own, "looks");

	return json_pack("{s:i, s:i, s:i}", "credit", percent(growth(own, "held_by_credit"), looks),
			 "window", percent(growth(own, "held_by_window"), looks), "link",
			 percent(growth(own, "held_by_link"), looks));
}

static json_int_t wire_bytes(const brant_node *node, struct span own)
{
	json_int_t framing_bytes = LINK_IP_UDP_HEADER_BYTES + ETHERNET_FRAMING_BYTES +
				   (node->config->port_vlan ? VLAN_TAG_BYTES : 0);

	return growth(own, "bytes") + framing_bytes * growth(own, "datagrams");
}

json_t *report_make(const struct bench_station *station, json_int_t messages)
{
	const struct sending *sending = &station->sending;
	struct span own = span_of(sending->own_readings), peer = span_of(sending->peer_readings);
	const struct load *load = &station->load;
	json_t *report = json_pack(
		"{s:I, s:i, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:{s:o, s:o}, s:o, s:o, s:o}",
		"size_bytes", (json_int_t)load->size_bytes, "lcores", load->stream_count,
		"measured_ns", growth(peer, "time_ns"), "messages_per_second",
		per_second(growth(peer, "messages"), growth(peer, "time_ns")),
		"wire_bits_per_second",
		per_second(8 * wire_bytes(station->node, own), growth(own, "time_ns")),
		"wire_bytes", wire_bytes(station->node, own), "datagrams", growth(own, "datagrams"),
		"resends", growth(own, "resends"), "messages_checked", messages, "round_trips",
		"loaded", describe_trips(&load->loaded_trips), "idle",
		describe_trips(&load->idle_trips), "held_percent", describe_holdups(own), "sender",
		describe_end(read_facts(station), own), "receiver",
		describe_end(json_incref(sending->peer_facts), peer));

	json_object_set_new(report, "bottleneck", bench_find_bottleneck(report));
	return report;
}
