/*
 * The guardians: /, /user and /system. Every worker has its own cells for them, over the top-level
 * actors that it runs, so that spawning and supervising those crosses no core.
 */
#ifndef ACTORS_LIFE_GUARDIAN_H
#define ACTORS_LIFE_GUARDIAN_H

#include "actors/host.h"

/** Also brings back the guardians of a host whose actors have all stopped. */
void guardians_start(struct host *host);

/**
 * Follow the system's `stopping_guardian`, once per pass while that is ahead of the host. Mail
 * that is on its way gets a bounded time to be handled first. @return Nonzero.
 */
unsigned guardians_follow_shutdown(struct host *host, bool has_work);

/** Whether the guardian in @p slot has stopped all its children on this host. Thread: any. */
static inline bool guardian_is_done(const struct host *host, uint32_t slot)
{
	return atomic_load(&host->guardian_is_done[slot]);
}

/** The ref that stands for a guardian on the whole node. Thread: any. */
static inline brant_ref guardian_ref(const brant_system *system, uint32_t slot)
{
	return (brant_ref){ place_make(system_incarnation(system), 0),
			    (uint64_t)slot << CELL_SLOT_SHIFT };
}

/** "", "user" or "system". */
const char *guardian_name(uint32_t slot);

#endif
