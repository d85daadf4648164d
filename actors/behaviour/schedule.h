/*
 * Actors' timers. One that is for its own actor queues only a signal, and the message is made as
 * that is taken, so cancelling a timer also takes back what was due.
 */
#ifndef ACTORS_BEHAVIOUR_SCHEDULE_H
#define ACTORS_BEHAVIOUR_SCHEDULE_H

#include "actors/host.h"

/** The message that a SIGNAL_TIMER stands for, or NULL if its timer has ended. */
const brant_msg *schedule_peek(struct host *host, uint32_t slot, const brant_msg *signal);
/** Hand that message to the running actor in @p slot. */
void schedule_deliver(struct host *host, uint32_t slot, const brant_msg *signal);

bool tie_is_timer(const struct tie *tie);

#endif
