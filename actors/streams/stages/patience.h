/*
 * Demand takes some steps to come back up through the stages of one actor. A stage that gives
 * elements up when there is none waits for that long first, so that a quick sink loses nothing.
 */
#ifndef ACTORS_STREAMS_STAGES_PATIENCE_H
#define ACTORS_STREAMS_STAGES_PATIENCE_H

#include <brant/stage.h>

/* Every other stage that is ready steps between two of these, so it covers some 60 stages. */
#define PATIENCE_STEPS 128

/** @p waited is zeroed at each emission. @return Whether to wait, for a step that will follow. */
static inline bool is_patient(brant_stage *stage, unsigned *waited)
{
	if (*waited == PATIENCE_STEPS)
		return false;
	++*waited;
	brant_stage_wake_at(stage, 0);
	return true;
}

#endif
