/* Starting a graph's islands, and telling of its end. */
#include <errno.h>

#include <brant/system.h>

#include "actors/messaging/post.h"
#include "actors/messaging/signal.h"
#include "actors/streams/core.h"
#include "actors/threads/guest.h"
#include "dataplane/error.h"

static const brant_stream_fault never_began = { -ECANCELED,
						"the stream was stopped before it began" };

void stream_tell(struct host *host, brant_ref from, brant_ref to, uint32_t type, const void *data,
		 size_t size)
{
	counter_add(&host->tally.sent, 1);
	post_onward(host,
		    &(struct parcel){
			    .to = to, .type = type, .size = size, .sender = from, .data = data },
		    NEED_PROMISED);
	host_publish_outside(host);
}

/** On the stack of a thread that waits for the end. Unlike an ask, that wait cannot be refused. */
struct waiter {
	unsigned host_index;
	brant_stream_fault result;
	bool is_done;
};

static void end_wait(struct host *host, void *waiter, bool is_discarded)
{
	(void)host;
	if (!is_discarded)
		((struct waiter *)waiter)->is_done = true;
}

static void announce(brant_graph *graph, struct host *host)
{
	const brant_stream_fault *result = graph->result;
	struct brant_stream_ended ended = { .tag = graph->tag };

	if (result) {
		ended.error = result->error;
		memcpy(ended.text, result->text, sizeof(ended.text));
	}
	if (graph->waiter && result)
		graph->waiter->result = *result;
	if (graph->waiter)
		signal_call(host, graph->waiter->host_index, end_wait, graph->waiter);
	else if (!brant_is_nobody(graph->notify))
		stream_tell(host, host_nobody(host), graph->notify, BRANT_ID(brant_stream_ended),
			    &ended, sizeof(ended));
	else if (result && result->error != -ECANCELED)
		log_write(host->system->config.log, BRANT_WARNING, STREAMS_LOG_SOURCE,
			  "a stream failed: %s", result->text);
}

void graph_release(brant_graph *graph, struct host *host)
{
	/* Every island's writes come before the end. Pairs with itself on the other workers. */
	if (atomic_fetch_sub_explicit(&graph->holders, 1, memory_order_acq_rel) != 1)
		return;
	for (unsigned i = 0; i < graph->stage_count; i++) {
		brant_stage *stage = graph->stages[i];

		if (stage->has_stopped)
			continue;
		stage->island->host = host;
		stage->has_ended = true;
		graph->result = graph->result ?: &never_began;
		if (stage->type->stop)
			stage->type->stop(stage, stage->state, &never_began);
	}
	if (graph->has_run)
		announce(graph, host);
	graph_free(graph, host);
}

void brant_graph_discard(brant_graph *graph)
{
	if (graph)
		graph_release(graph, graph->builder);
}

static int check(brant_graph *graph, const brant_run_options *options, brant_error *error)
{
	if (!graph->stage_count)
		brant_graph_fail(graph, -EINVAL, "the graph has no stages");
	for (unsigned i = 0; !graph->mistake.error && i < graph->stage_count; i++)
		for (unsigned k = 0; k < graph->stages[i]->outlet_count; k++)
			if (!graph->stages[i]->outlets[k].consumer)
				brant_graph_fail(graph, -EINVAL, "outlet %u of %s leads nowhere", k,
						 graph->stages[i]->type->name);
	if (options->waits && !brant_is_nobody(options->notify))
		brant_graph_fail(graph, -EINVAL, "a run cannot both wait and notify");
	if (options->waits && !host_is_outside(graph->builder))
		brant_graph_fail(graph, -EPERM, "only an attached thread can wait for a stream");
	return graph->mistake.error
		       ? error_set(error, graph->mistake.error, "%s", graph->mistake.text)
		       : 0;
}

static int spawn_islands(brant_graph *graph, brant_error *error)
{
	struct island *island;
	int rc = 0;

	STAILQ_FOREACH(island, &graph->islands, in_graph) {
		if (STAILQ_EMPTY(&island->stages))
			continue;
		if (island->before && island->place.placement == BRANT_PLACE_DEFAULT) {
			island->place.placement = BRANT_PLACE_WORKER;
			island->place.worker = place_worker(island->before->actor.place) + 1;
		}
		rc = island_spawn(island, graph->builder);
		if (rc < 0)
			break;
	}
	if (rc == 0)
		return 0;
	error_format(error, "the stream's actor cannot start on the dispatcher %s: %s",
		     island->place.dispatcher ?: BRANT_DEFAULT_DISPATCHER,
		     rc == -ENODEV ? "there is none of that name" : strerror(-rc));
	STAILQ_FOREACH(island, &graph->islands, in_graph)
		island_dismiss(island, graph->builder);
	return rc;
}

/* Only now do all the actors know each other's refs. */
static void begin(brant_graph *graph)
{
	struct host *host = graph->builder;
	struct island *island;

	for (unsigned i = 0; i < graph->stage_count; i++)
		if (graph->stages[i]->actor_out)
			*graph->stages[i]->actor_out = graph->stages[i]->actor;
	graph->has_run = true;
	STAILQ_FOREACH(island, &graph->islands, in_graph) {
		if (STAILQ_EMPTY(&island->stages))
			continue;
		island_meet(island, host);
		stream_tell(host, host_nobody(host), island->actor, BRANT_ID(brant_stream_begin),
			    &(struct brant_stream_begin){ 0 }, sizeof(struct brant_stream_begin));
	}
	graph_release(graph, host);
}

static int begin_and_wait(brant_graph *graph, brant_error *error)
{
	struct host *host = graph->builder;
	struct waiter waiter = { .host_index = host->index };

	graph->waiter = &waiter;
	begin(graph);
	while (!waiter.is_done)
		guest_wait(host, TIME_NEVER);
	return waiter.result.error ? error_set(error, waiter.result.error, "%s", waiter.result.text)
				   : 0;
}

int brant_graph_run_sized(brant_graph *graph, const brant_run_options *given, brant_error *error,
			  size_t size)
{
	brant_run_options options;
	int rc = options_read(&options, sizeof(options), given, size);

	if (!graph)
		return error_set(error, -ENOBUFS, "the memory budget has no room for the stream");
	if (rc < 0)
		brant_graph_fail(graph, rc, "the run has options that this Brant lacks");
	rc = check(graph, &options, error);
	if (rc == 0) {
		struct island *home = STAILQ_FIRST(&graph->islands);
		struct island *named = home;

		home->place = (brant_spawn_options){ .dispatcher = options.dispatcher,
						     .placement = options.placement,
						     .worker = options.worker };
		while (STAILQ_EMPTY(&named->stages))
			named = STAILQ_NEXT(named, in_graph);
		named->place.name = options.name;
		graph->notify = options.notify;
		graph->tag = options.tag;
		rc = spawn_islands(graph, error);
	}
	if (rc == 0 && options.waits)
		return begin_and_wait(graph, error);
	if (rc == 0)
		begin(graph);
	else
		brant_graph_discard(graph);
	return rc;
}
