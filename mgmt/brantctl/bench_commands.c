/* The benchmark between this node and a peer. */
#include "mgmt/bench/bench.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/quantity.h"
#include "mgmt/config/text.h"

#define LCORES_MAX 64

static json_t *format_trips(const json_t *report, const char *when)
{
	const json_t *trips = json_object_get(json_object_get(report, "round_trips"), when);

	if (!json_is_object(trips))
		return json_string("none was completed");
	return json_sprintf("p99 %.1f us, median %.1f us, of %.0f",
			    number_at(trips, "p99_ns") / 1e3, number_at(trips, "p50_ns") / 1e3,
			    number_at(trips, "count"));
}

static json_t *format_rate(const json_t *report)
{
	double rate = number_at(report, "messages_per_second");
	bool is_high = rate >= 1e5;

	return json_sprintf("%.*f%s msg/s of %.0f bytes at the receiver, over %.1f s",
			    is_high ? 2 : 0, is_high ? rate / 1e6 : rate, is_high ? " M" : "",
			    number_at(report, "size_bytes"),
			    number_at(report, "measured_ns") / 1e9);
}

static json_t *summarise(const json_t *report)
{
	const json_t *held = json_object_get(report, "held_percent");
	const json_t *bottleneck = json_object_get(report, "bottleneck");

	return json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:O?, s:O?, s:O?}", "rate",
		format_rate(report), "on the wire",
		json_sprintf("%.2f Gbit/s one way, with Ethernet framing and resends",
			     number_at(report, "wire_bits_per_second") / 1e9),
		"resends",
		json_sprintf("%.0f of %.0f datagrams", number_at(report, "resends"),
			     number_at(report, "datagrams")),
		"round trip, loaded", format_trips(report, "loaded"), "round trip, idle",
		format_trips(report, "idle"), "checked",
		json_sprintf("%.0f messages: all arrived, in order and intact",
			     number_at(report, "messages_checked")),
		"sender waited",
		json_sprintf("%.0f%% for credit, %.0f%% for the congestion window, %.0f%% for the "
			     "link",
			     number_at(held, "credit"), number_at(held, "window"),
			     number_at(held, "link")),
		"bottleneck", json_object_get(bottleneck, "kind"), "because",
		json_object_get(bottleneck, "evidence"), "try",
		json_object_get(bottleneck, "advice"));
}

static void print_report(json_t *report)
{
	json_t *summary = summarise(report);
	json_t *ends = json_pack("{s:O?, s:O?}", "sender", json_object_get(report, "sender"),
				 "receiver", json_object_get(report, "receiver"));

	table_print(summary);
	putchar('\n');
	table_print(ends);
	json_decref(summary);
	json_decref(ends);
}

static bool read_size(const struct invocation *invocation, uint64_t *size_bytes)
{
	const char *text = option_text(invocation, "size");

	if (!text || (quantity_parse(QUANTITY_SIZE, text, size_bytes) == 0 &&
		      *size_bytes >= BENCH_SIZE_MIN_BYTES && *size_bytes <= INT64_MAX))
		return true;
	text_complain("--size takes from %d bytes to limits.message_size, such as 32 or 64KiB",
		      BENCH_SIZE_MIN_BYTES);
	return false;
}

static bool read_duration(const struct invocation *invocation, uint64_t *duration_ns)
{
	const char *text = option_text(invocation, "seconds");

	if (text)
		*duration_ns = argument_duration_ns(text);
	if (*duration_ns >= BENCH_DURATION_MIN_NS && *duration_ns <= BENCH_DURATION_MAX_NS)
		return true;
	text_complain("--seconds is a number from 0.1 to 3600");
	return false;
}

static enum exit_status run_bench(const struct invocation *invocation)
{
	struct bench_plan plan = { .size_bytes = BENCH_DEFAULT_SIZE_BYTES,
				   .duration_ns = BENCH_DEFAULT_DURATION_NS };
	enum exit_status status;
	struct client client;
	json_t *parameters;

	if (!read_size(invocation, &plan.size_bytes) ||
	    !option_number(invocation, "lcores", 1, LCORES_MAX, &plan.lcores) ||
	    !read_duration(invocation, &plan.duration_ns))
		return STATUS_USAGE;
	/* Text that JSON cannot carry is no node's name, and the daemon says so. */
	parameters =
		json_pack("{s:o, s:I, s:I, s:I}", "peer",
			  json_string(invocation->arguments[0]) ?: json_string("?"), "size_bytes",
			  (json_int_t)plan.size_bytes, "lcores", (json_int_t)plan.lcores,
			  "duration_ns", (json_int_t)plan.duration_ns);
	status = client_request(&client, invocation, parameters);
	if (status == STATUS_DONE)
		status = client_take_all(&client, invocation, NULL, NULL);
	return client_conclude(&client, invocation, status, print_report);
}

const struct cli_command cli_bench_commands[] = {
	{ "bench", "PEER [--size BYTES] [--lcores N] [--seconds N]", 1,
	  "Measure the message rate to another node", run_bench,
	  .details = "Streams messages to the member or peer with that name or IP:PORT as fast as "
		     "they go, which slows all other work on both nodes. It prints the receiver's "
		     "rate, Gbit/s with Ethernet framing, resends, round trips with and without "
		     "the load, and the bottleneck. --size is the payload: 32 bytes by default, "
		     "and from 8 to limits.message_size. --lcores is how many each node uses: by "
		     "default as many as both have. --seconds is how long it measures: 5 by "
		     "default. A node with remoting.allow_bench = false refuses to be loaded.",
	  .examples = "brantctl bench app\nbrantctl bench 10.1.0.2:7470 --size 1KiB --lcores 4 "
		      "--seconds 30" },
	{ 0 },
};
