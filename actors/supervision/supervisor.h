/* The parent's side of a failure: deciding, within the retry limit. Thread: the parent's worker. */
#ifndef ACTORS_SUPERVISION_SUPERVISOR_H
#define ACTORS_SUPERVISION_SUPERVISOR_H

#include "actors/host.h"

/** Act on SIGNAL_FAILED for the live actor in @p slot, now or when it runs again. */
void supervisor_hear(struct host *host, uint32_t slot, const struct parcel *signal);
/** The chore of a running actor: go on with its decree, and the reports that had to wait. */
void supervisor_catch_up(struct host *host, uint32_t slot);

#endif
