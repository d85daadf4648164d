/* Only a stage's `stop` knows what it holds, so that does run, as a module's does. */
#include "actors/streams/discard.h"

#include <errno.h>

#include "actors/streams/core.h"

static const brant_stream_fault halted = { -ECANCELED, "the node has halted" };

static void silence(brant_graph *graph, struct host *host)
{
	struct island *island;

	STAILQ_FOREACH(island, &graph->islands, in_graph) {
		brant_stage *stage;

		STAILQ_FOREACH(stage, &island->stages, in_island) {
			if (timer_is_running(&stage->alarm))
				timer_stop(&island->host->worker.timers, &stage->alarm);
			stage->has_ended = true;
		}
		island->host = host;
	}
}

static void empty(brant_stage *stage)
{
	if (stage->has_stopped)
		return;
	if (stage->type->stop)
		stage->type->stop(stage, stage->state, &halted);
	brant_buffer_release(brant_stage_ctx(stage), stage->made);
	for (unsigned i = 0; i < stage->inlet_count; i++) {
		conduit_cancel(stage->inlets[i], NULL);
		conduit_free(stage->inlets[i]);
	}
}

static brant_graph *find_graphs(const brant_system *system)
{
	brant_graph *found = NULL;

	for (unsigned i = 0; i < system_host_count(system); i++) {
		struct host *host = system->hosts[i];

		for (uint32_t slot = SLOT_FIRST_FREE; slot < host->cells.first_unused; slot++) {
			brant_graph *graph = islander_take_graph(host, slot);

			if (!graph || graph->is_discarded)
				continue;
			graph->is_discarded = true;
			graph->next_discarded = found;
			found = graph;
		}
	}
	return found;
}

void streams_discard(brant_system *system)
{
	brant_graph *found = find_graphs(system);
	struct host *host = system->hosts[0];

	for (brant_graph *graph = found; graph; graph = graph->next_discarded) {
		silence(graph, host);
		for (unsigned i = 0; i < graph->stage_count; i++)
			empty(graph->stages[i]);
	}
	/* Only now, because a restart's attempt points into the graph around it. */
	for (brant_graph *next; found; found = next) {
		next = found->next_discarded;
		graph_free(found, host);
	}
}
