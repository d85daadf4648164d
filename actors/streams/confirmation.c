/* Confirmation goes up a stream as counts, which each stage translates from its outlets' to its
 * inlets'. */
#include "actors/streams/core.h"

static uint64_t *checkpoint_at(const brant_stage *stage, unsigned index)
{
	return stage->checkpoints + (size_t)((stage->first_checkpoint + index) % CHECKPOINTS_MAX) *
					    (stage->inlet_count + stage->outlet_count);
}

static uint64_t dealt_with(const struct conduit *inlet)
{
	return inlet->consumed - MIN(inlet->held, inlet->consumed);
}

static bool has_moved(const brant_stage *stage)
{
	const unsigned count = stage->checkpoint_count;

	for (unsigned i = 0; i < stage->inlet_count; i++)
		if (dealt_with(stage->inlets[i]) >
		    (count ? checkpoint_at(stage, count - 1)[i] : stage->inlets[i]->confirmed))
			return true;
	return false;
}

/* A full ring moves its newest on, which only makes that step coarser. */
static void note_progress(brant_stage *stage)
{
	uint64_t *checkpoint;

	if (!has_moved(stage))
		return;
	stage->checkpoint_count = MIN(stage->checkpoint_count + 1, CHECKPOINTS_MAX);
	checkpoint = checkpoint_at(stage, stage->checkpoint_count - 1);
	for (unsigned i = 0; i < stage->inlet_count; i++)
		*checkpoint++ = dealt_with(stage->inlets[i]);
	for (unsigned i = 0; i < stage->outlet_count; i++)
		*checkpoint++ = stage->outlets[i].emitted;
}

static bool is_reached(const brant_stage *stage, const uint64_t *emitted)
{
	bool is_any_reached = !stage->outlet_count;
	uint64_t most = 0; /* Of copies, at least one that got them all must have them confirmed. */

	for (unsigned i = 0; i < stage->outlet_count; i++)
		most = MAX(most, emitted[i]);
	for (unsigned i = 0; i < stage->outlet_count; i++) {
		const struct conduit *outlet = &stage->outlets[i];

		if (outlet->confirmed >= emitted[i])
			is_any_reached |= !stage->type->outlets_are_copies || emitted[i] == most;
		else if (!stage->type->outlets_are_copies || !outlet->is_cancelled || outlet->cause)
			return false;
	}
	return is_any_reached;
}

static void tell_producer(const struct conduit *inlet)
{
	if (inlet->producer->type->wants_confirmation)
		stage_rouse(inlet->producer);
	else if (inlet->producer->checkpoints)
		stage_queue(inlet->producer);
}

/* The stream goes on, so nothing else would say why a source with a window then stands still. */
static void note_lost_output(brant_stage *stage)
{
	if (stage->outlet_count < 2 || stage->type->outlets_are_copies || stage->has_stopped)
		return;
	for (unsigned i = 0; i < stage->outlet_count && !stage->has_lost_output; i++) {
		const struct conduit *outlet = &stage->outlets[i];

		if (!outlet->is_abandoned || outlet->is_closed || outlet->cause ||
		    outlet->confirmed == outlet->emitted)
			continue;
		stage->has_lost_output = true;
		log_write(stage->island->host->system->config.log, BRANT_WARNING,
			  STREAMS_LOG_SOURCE,
			  "output %u of %s was cancelled and has dropped elements, so no later one "
			  "is confirmed to the source",
			  i, stage->type->name);
	}
}

void confirmation_pass_on(brant_stage *stage)
{
	bool is_over = stage->has_stopped;

	note_progress(stage);
	note_lost_output(stage);
	while (stage->checkpoint_count &&
	       is_reached(stage, checkpoint_at(stage, 0) + stage->inlet_count)) {
		const uint64_t *checkpoint = checkpoint_at(stage, 0);

		for (unsigned i = 0; i < stage->inlet_count; i++) {
			if (checkpoint[i] <= stage->inlets[i]->confirmed)
				continue;
			stage->inlets[i]->confirmed = checkpoint[i];
			tell_producer(stage->inlets[i]);
		}
		stage->first_checkpoint++;
		stage->checkpoint_count--;
	}
	for (unsigned i = 0; i < stage->outlet_count; i++)
		is_over &= conduit_is_settled(&stage->outlets[i]);
	for (unsigned i = 0; is_over && i < stage->inlet_count; i++) {
		if (!stage->inlets[i]->is_abandoned)
			tell_producer(stage->inlets[i]);
		stage->inlets[i]->is_abandoned = true;
	}
}
