/* Words for what a worker is doing, for the watchdog and the crash report. */
#ifndef ACTORS_DIAGNOSIS_ACTIVITY_H
#define ACTORS_DIAGNOSIS_ACTIVITY_H

#include "actors/host.h"

/** The kind of code that the actor in @p slot is running, given the worker's `ctx.msg`. */
static inline const char *activity_of(const struct host *host, uint32_t slot, const brant_msg *msg)
{
	if (msg != &host->no_msg)
		return "handler";
	switch (cell_phase(&host->cells, slot)) {
	case PHASE_STOPPING:
		return "stop hook";
	case PHASE_RESTARTING:
		return "restart hook";
	default:
		return "start hook or decider";
	}
}

static inline const char *activity_actor_type(const struct host *host, uint32_t slot)
{
	return cell_at(&host->cells, slot)->type->name ?: "unnamed";
}

#endif
