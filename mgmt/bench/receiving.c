/*
 * The end that is loaded. It answers the orders "open", "renew", "read" and "close", each of which
 * may be repeated, and it gives up a sender that has fallen silent.
 */
#include "dataplane/clock.h"
#include "mgmt/bench/state.h"

static bool tick(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns)
{
	if (!station->has_spawned)
		station->spawn_rc = load_spawn_targets(ctx, &station->load);
	station->has_spawned = true;
	if (now_ns < time_after(station->heard_ns, station_patience_ns(station)))
		return !station->is_ending;
	log_write(station->node->log, BRANT_WARNING, BENCH_LOG_SOURCE,
		  "%s has fallen silent, so its benchmark is over", station->peer);
	return false;
}

static json_t *refusal(const struct bench_outcome *outcome)
{
	return json_pack("{s:s, s:s}", "refusal", outcome->reason, "detail", outcome->detail.text);
}

static bool is_welcome(const brant_node *node, const struct bench_plan *plan,
		       struct bench_outcome *outcome)
{
	const char *name = brant_system_name(node->system);

	if (!strcmp(plan->peer, name))
		return outcome_fail(outcome, "not_a_peer",
				    "%s is this node; name another that 'brantctl peers' lists",
				    name);
	if (!node->config->remoting.allow_bench)
		return outcome_fail(outcome, "not_permitted",
				    "%s refuses to be loaded; its remoting.allow_bench is false",
				    name);
	return true;
}

static json_t *open_run(brant_node *node, brant_ctx *ctx, const json_t *order)
{
	uint64_t sender_lcores = integer_at(order, "lcores_max");
	struct bench_plan plan = { .peer = text_at(order, "from"),
				   .size_bytes = integer_at(order, "size_bytes"),
				   .lcores = (uint64_t)integer_at(order, "lcores")
						     ?: MIN(sender_lcores, station_lcores(node)) };
	struct bench_outcome outcome = { 0 };
	struct bench_station *station =
		is_welcome(node, &plan, &outcome) ? station_open(node, ctx, &plan, &outcome) : NULL;

	if (!station)
		return refusal(&outcome);
	station->run = integer_at(order, "run");
	station->tick = tick;
	station->heard_ns = clock_now_ns(node->platform->clock);
	station->load.stream_count = plan.lcores;
	log_write(node->log, BRANT_INFO, BENCH_LOG_SOURCE, "%s begins to load this node",
		  station->peer);
	return json_object();
}

/* Two numbers for each ref. */
static json_t *describe_targets(const struct bench_station *station)
{
	const struct load *load = &station->load;
	struct bench_outcome outcome = { 0 };
	json_t *numbers;

	if (!station->has_spawned)
		return json_object();
	if (station->spawn_rc < 0) {
		outcome_fail(&outcome, "no_room", "%s cannot start the actors to be loaded: %s",
			     brant_system_name(station->node->system),
			     strerror(-station->spawn_rc));
		return refusal(&outcome);
	}
	numbers = json_array();
	for (const struct stream *at = load->streams; at < load->streams + load->stream_count; at++)
		for (size_t i = 0; i < ARRAY_COUNT(at->targets); i++)
			json_array_append_new(numbers,
					      json_pack("[I, I]", (json_int_t)at->targets[i].place,
							(json_int_t)at->targets[i].cell));
	return json_pack("{s:o, s:o}", "targets", numbers, "facts", read_facts(station));
}

json_t *answer_bench(brant_node *node, brant_ctx *ctx, const json_t *question)
{
	struct bench_station *station = node->bench;
	const char *order = text_at(question, "order");

	if (!station || brant_is_nobody(station->actor) || station->tick != tick ||
	    station->run != integer_at(question, "run"))
		return strcmp(order, "open") != 0 ? json_pack("{s:b}", "is_over", true)
						  : open_run(node, ctx, question);
	station->heard_ns = clock_now_ns(node->platform->clock);
	station->is_ending |= !strcmp(order, "close");
	if (!strcmp(order, "open"))
		return describe_targets(station);
	return !strcmp(order, "read") ? read_figures(station) : json_object();
}
