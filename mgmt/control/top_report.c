/* The report that `top` answers with. */
#include <math.h>
#include <stdlib.h>

#include "actors/diagnosis/lane_sample.h"
#include "mgmt/control/top.h"

struct peer_list {
	struct peer_status *all;
	size_t count;
};

static json_t *json_rounded(double value)
{
	return json_integer(llround(value));
}

static json_t *json_rate(const struct top *top, uint64_t count)
{
	return json_rounded(top_rate(top, count));
}

static const char *node_name(const brant_system *system, const struct peer_list *peers,
			     uint64_t incarnation)
{
	if (incarnation == system_incarnation(system))
		return system->name;
	for (size_t i = 0; i < peers->count; i++)
		if (incarnation && peers->all[i].incarnation == incarnation)
			return peers->all[i].name;
	return NULL;
}

static const char *named_path(struct top *top, brant_ref actor)
{
	const struct watched_worker *worker = top_worker_of(top, actor);

	for (size_t i = 0; worker && i < worker->naming.done; i++)
		if (worker->words[i] == actor.cell)
			return worker->outlines[i].path;
	return NULL;
}

static json_t *describe_sender(struct top *top, const struct peer_list *peers,
			       const struct hot_sender *sender)
{
	const brant_system *system = top->waiting.connection->node->system;
	const char *node = node_name(system, peers, place_incarnation(sender->ref.place));
	const char *path = named_path(top, (brant_ref){ sender->ref.place, sender->word });
	const char *kind = sender->ref.cell ? "asks" : "nobody";
	json_t *actor = json_text(path);

	if (sender->ref.cell && sender->ref.cell != CELL_IS_ASK) {
		kind = "actor";
		if (!path && node)
			actor = json_made_up_path(node == system->name ? NULL : node, sender->ref);
	}
	return json_pack("{s:s, s:o, s:o, s:o, s:o}", "kind", kind, "actor", actor, "node",
			 json_text(node), "worker_number",
			 node ? json_integer(place_worker(sender->ref.place)) : json_null(),
			 "percent", json_rounded(100 * sender->share));
}

static json_t *describe_hot_actor(struct top *top, const struct peer_list *peers,
				  const struct ranked_actor *ranked)
{
	brant_system *system = top->waiting.connection->node->system;
	const struct hot_actor *actor = ranked->actor;
	json_t *row = describe_outline(system, &actor->outline), *senders = json_array();

	for (size_t i = 0; i < actor->sender_count; i++)
		json_array_append_new(senders, describe_sender(top, peers, &actor->senders[i]));
	json_object_set_new(row, "estimates",
			    json_pack("{s:o, s:o, s:I, s:o, s:o}", "busy_percent",
				      json_rounded(100 * actor->time_share), "handled_per_second",
				      json_rounded(ranked->rate), "backlog",
				      (json_int_t)actor->backlog, "message_type",
				      json_message_type(system, actor->message_type), "senders",
				      senders));
	return row;
}

static json_t *describe_hottest(struct top *top)
{
	const struct remoting *remoting = top->waiting.connection->node->remoting;
	struct peer_list peers = { 0 };
	json_t *rows = json_array();

	if (remoting)
		peers.all = read_peers(remoting, &peers.count);
	for (size_t i = 0; i < top->ranked_count; i++)
		json_array_append_new(rows, describe_hot_actor(top, &peers, &top->ranked[i]));
	free(peers.all);
	return rows;
}

/* Its owner's code runs between an attached thread's passes, so only its handlers count. */
static double busy_share(const struct top *top, const struct watched_worker *worker)
{
	if (worker->host->kind == HOST_GUEST)
		return (double)worker->spots.busy_looks / (double)MAX(worker->spots.looks, 1);
	return (double)worker->figures.busy_ns / (double)top->span_ns;
}

static json_t *describe_watched_worker(const struct top *top, const struct watched_worker *worker)
{
	const struct worker_figures *figures = &worker->figures;
	bool has_answered = lookup_is_done(&worker->spots.lookup);

	return json_pack(
		"{s:o, s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:I}", "worker",
		json_worker(worker->host), "busy_percent",
		json_rounded(100 * busy_share(top, worker)), "actors",
		(json_int_t)counter_read(&worker->host->actors), "handled_per_second",
		json_rate(top, figures->handled), "sent_per_second", json_rate(top, figures->sent),
		"received_per_second", json_rate(top, figures->received), "batch",
		figures->busy_passes
			? json_rounded((double)figures->handled / (double)figures->busy_passes)
			: json_null(),
		"in_lanes",
		has_answered ? json_integer((json_int_t)worker->spots.in_lanes) : json_null(),
		"in_mailboxes",
		has_answered ? json_integer((json_int_t)worker->spots.in_mailboxes) : json_null(),
		"lane_bytes", (json_int_t)(lanes_waiting_pages(worker->host) * POOL_PAGE_BYTES));
}

static uint64_t growth(const uint64_t *before, const uint64_t *after)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < BRANT_REASON_LIMIT; i++)
		sum += after[i] - before[i];
	return sum;
}

static json_t *describe_rates(const struct top *top)
{
	const brant_ledger *before = &top->before, *after = &top->after;

	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "handled",
			 json_rate(top, after->handled - before->handled), "sent",
			 json_rate(top, after->sent - before->sent), "received",
			 json_rate(top, after->received - before->received), "transmitted",
			 json_rate(top, after->transmitted - before->transmitted), "dead_letters",
			 json_rate(top, growth(before->dead_letters, after->dead_letters)),
			 "refused", json_rate(top, growth(before->refused, after->refused)));
}

json_t *top_report(struct top *top)
{
	brant_system *system = top->waiting.connection->node->system;
	json_t *workers = json_array(), *silent = json_array();
	struct system_status status;

	system_read_status(system, &status);
	for (struct watched_worker *at = top->workers; at < top->workers + top->worker_count;
	     at++) {
		json_array_append_new(workers, describe_watched_worker(top, at));
		if (!lookup_is_done(&at->spots.lookup))
			json_array_append_new(silent, describe_silence(&top->waiting, at->host));
	}
	return json_pack("{s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:o, s:o, s:o, s:o}", "node",
			 json_text(system->name), "time", json_time(time(NULL)), "interval_ms",
			 (json_int_t)(top->span_ns / BRANT_MS(1)), "actors",
			 (json_int_t)status.actors, "in_flight", (json_int_t)top->after.in_flight,
			 "used_bytes", (json_int_t)status.used_bytes, "budget_bytes",
			 (json_int_t)status.budget_bytes, "per_second", describe_rates(top),
			 "workers", workers, "silent_workers", silent, "hottest",
			 describe_hottest(top));
}
