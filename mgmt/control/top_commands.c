/* The command that watches the workers for a while, and finds the hottest actors. Its first
 * result is empty, and the second is the sample. */
#include <stdlib.h>

#include "mgmt/control/top.h"

#define LOOKS_PER_SAMPLE 200
#define LOOK_PERIOD_MIN_NS BRANT_MS(4)
/* A backlog outweighs the rest, but only one that is more than a moment's. */
#define BACKLOG_WEIGHT 2.0
#define BACKLOG_SLIGHT 100.0
#define RATE_WEIGHT 0.25

static struct worker_figures read_figures(const struct host *host)
{
	struct worker_figures figures = { counter_read(&host->worker.busy_ns),
					  counter_read(&host->worker.busy_passes),
					  counter_read(&host->tally.handled),
					  counter_read(&host->tally.sent),
					  counter_read(&host->tally.received) };
	uint64_t pass_began_ns = __atomic_load_n(&host->worker.now_ns, __ATOMIC_RELAXED);
	uint64_t now_ns = clock_now_ns(NULL);

	/* The present pass has yet to be counted, and may never end. */
	if (__atomic_load_n(&host->ctx.self.cell, __ATOMIC_RELAXED) && pass_began_ns < now_ns)
		figures.busy_ns += now_ns - pass_began_ns;
	return figures;
}

static uint64_t number_in(const json_t *request, const char *key, uint64_t least, uint64_t most)
{
	uint64_t number = integer_at(request, key);

	return MIN(MAX(number, least), most);
}

static void start_top(struct connection *connection, const json_t *request)
{
	brant_system *system = connection->node->system;
	unsigned count = system_host_count(system);
	struct top *top = calloc(1, sizeof(*top) + count * sizeof(struct watched_worker));

	if (!top) {
		connection_answer(connection, NULL);
		return;
	}
	connection->state = top;
	top->limit = number_in(request, "limit", 1, TOP_LIMIT_MAX);
	top->span_ns = number_in(request, "interval_ns", TOP_INTERVAL_MIN_NS, TOP_INTERVAL_MAX_NS);
	waiting_open(&top->waiting, connection, request, top->span_ns);
	top->began_ns = clock_now_ns(NULL);
	brant_ledger_read(system, &top->before);
	for (unsigned i = 0; i < count; i++) {
		struct watched_worker *worker = &top->workers[top->worker_count];

		if (!worker_is_of_interest(system->hosts[i]))
			continue;
		worker->host = system->hosts[i];
		worker->figures = read_figures(worker->host);
		worker->spots.limit = top->limit;
		hotspots_post(&worker->spots, worker->host);
		top->worker_count++;
	}
	connection_answer(connection, json_object());
}

/* At uneven times, so as not to fall into step with an actor's timer. */
static void look(struct top *top, uint64_t now_ns)
{
	uint64_t period_ns = MAX(top->span_ns / LOOKS_PER_SAMPLE, LOOK_PERIOD_MIN_NS);

	for (size_t i = 0; i < top->worker_count; i++) {
		hotspots_look(&top->workers[i].spots);
		waiting_finds_held(&top->waiting, top->workers[i].host);
	}
	top->next_look_ns = now_ns + period_ns / 2 +
			    host_random(host_of(top->waiting.connection->ctx)) % period_ns;
}

static void stop_watching(struct top *top, uint64_t now_ns)
{
	top->span_ns = now_ns - top->began_ns;
	brant_ledger_read(top->waiting.connection->node->system, &top->after);
	for (size_t i = 0; i < top->worker_count; i++) {
		struct worker_figures *figures = &top->workers[i].figures;
		struct worker_figures now = read_figures(top->workers[i].host);

		*figures = (struct worker_figures){
			MIN(now.busy_ns - MIN(now.busy_ns, figures->busy_ns), top->span_ns),
			now.busy_passes - figures->busy_passes, now.handled - figures->handled,
			now.sent - figures->sent, now.received - figures->received
		};
	}
	for (size_t i = 0; i < top->worker_count; i++)
		lookup_hurry(&top->workers[i].spots.lookup);
}

/* @return Whether the time is up. */
static bool watch(struct top *top)
{
	uint64_t now_ns = clock_now_ns(NULL), end_ns = top->began_ns + top->span_ns;

	if (now_ns >= top->next_look_ns)
		look(top, now_ns);
	if (now_ns < end_ns)
		waiting_set_alarm(&top->waiting, MIN(top->next_look_ns, end_ns));
	else
		stop_watching(top, now_ns);
	return now_ns >= end_ns;
}

static struct lookup *awaited_of(const struct top *top, struct watched_worker *worker)
{
	return top->stage == TOP_GATHERING ? &worker->spots.lookup : &worker->naming.lookup;
}

/* @return Whether every worker has answered, or been given up. */
static bool gather(struct top *top)
{
	bool goes_on = false;

	for (size_t i = 0; i < top->worker_count; i++)
		goes_on |= waiting_goes_on(&top->waiting, awaited_of(top, &top->workers[i]));
	for (size_t i = 0; i < top->worker_count && !goes_on; i++)
		lookup_take_back(awaited_of(top, &top->workers[i]));
	return !goes_on;
}

static void rank(struct top *top, struct ranked_actor candidate)
{
	size_t at = top->ranked_count;

	while (at && top->ranked[at - 1].heat < candidate.heat)
		at--;
	if (at == top->limit)
		return;
	top->ranked_count = MIN(top->ranked_count + 1, top->limit);
	memmove(&top->ranked[at + 1], &top->ranked[at],
		(top->ranked_count - 1 - at) * sizeof(candidate));
	top->ranked[at] = candidate;
}

static void rank_actors(struct top *top)
{
	double all_rate = top_rate(top, top->after.handled - top->before.handled) + 1;
	double all_backlog = BACKLOG_SLIGHT;

	for (size_t i = 0; i < top->worker_count; i++)
		all_backlog += (double)(top->workers[i].spots.in_lanes +
					top->workers[i].spots.in_mailboxes);
	for (size_t i = 0; i < top->worker_count; i++) {
		const struct hotspots *spots = &top->workers[i].spots;

		for (const struct hot_actor *at = spots->actors; at < spots->actors + spots->count;
		     at++) {
			double rate =
				at->message_share * top_rate(top, top->workers[i].figures.handled);
			double heat = at->time_share + RATE_WEIGHT * rate / all_rate +
				      BACKLOG_WEIGHT * (double)at->backlog / all_backlog;

			if (at->outline.path)
				rank(top, (struct ranked_actor){ at, rate, heat });
		}
	}
}

struct watched_worker *top_worker_of(struct top *top, brant_ref actor)
{
	if (place_incarnation(actor.place) !=
	    system_incarnation(top->waiting.connection->node->system))
		return NULL;
	for (size_t i = 0; i < top->worker_count; i++)
		if (top->workers[i].host->index == place_worker(actor.place))
			return &top->workers[i];
	return NULL;
}

static void name_senders(struct top *top)
{
	for (const struct ranked_actor *at = top->ranked; at < top->ranked + top->ranked_count;
	     at++)
		for (size_t i = 0; i < at->actor->sender_count; i++) {
			const struct hot_sender *sender = &at->actor->senders[i];
			struct watched_worker *worker = top_worker_of(top, sender->ref);

			if (worker && sender->word)
				worker->words[worker->naming.count++] = sender->word;
		}
	for (struct watched_worker *at = top->workers; at < top->workers + top->worker_count;
	     at++) {
		at->naming.lookup.step = naming_step;
		at->naming.words = at->words;
		at->naming.outlines = at->outlines;
		if (at->naming.count)
			lookup_post(&at->naming.lookup, at->host);
	}
}

static void advance_top(struct connection *connection)
{
	struct top *top = connection->state;

	if (top->stage == TOP_WATCHING && watch(top))
		top->stage = TOP_GATHERING;
	if (top->stage == TOP_GATHERING && gather(top)) {
		rank_actors(top);
		name_senders(top);
		top->stage = TOP_NAMING;
	}
	if (top->stage == TOP_NAMING && gather(top)) {
		connection_answer(connection, top_report(top));
		connection_finish(connection);
	}
}

static void end_top(struct connection *connection)
{
	struct top *top = connection->state;

	for (struct watched_worker *at = top->workers; at < top->workers + top->worker_count;
	     at++) {
		hotspots_end(&at->spots);
		lookup_take_back(&at->naming.lookup);
		for (size_t i = 0; i < at->naming.done; i++)
			free(at->outlines[i].path);
	}
	waiting_close(&top->waiting);
	free(top);
}

const struct command top_commands[] = {
	{ "top", start_top, advance_top, waiting_interrupt, end_top },
	{ 0 },
};
