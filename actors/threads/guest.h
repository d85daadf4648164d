/* Guests: hosts for attached threads, which run their own loop only while they wait. */
#ifndef ACTORS_THREADS_GUEST_H
#define ACTORS_THREADS_GUEST_H

#include "actors/host.h"

/**
 * Run the guest until it has done some work or @p deadline_ns has come. With a simulated clock,
 * run the whole system and move the time. @return Whether there was work.
 */
bool guest_wait(struct host *host, uint64_t deadline_ns);

/** Wait while the parcel's target is congested. @return false if that took too long. */
bool guest_wait_for_room(struct host *host, const struct parcel *parcel);

/** Run the guests that no thread is attached to, so that late messages for them are settled. */
void guests_sweep(brant_system *system);

#endif
