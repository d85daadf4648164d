/*
 * The event stream. A shared table says which workers have subscribers to a type. Each of those
 * gets one signal for an event, and makes the copies for its own subscribers.
 */
#ifndef ACTORS_MESSAGING_EVENTS_H
#define ACTORS_MESSAGING_EVENTS_H

#include "actors/host.h"
#include "actors/memory/letter.h"

/** Act on SIGNAL_EVENT, which carries a hold on @p event. */
void events_arrive(struct host *host, struct shared_letter *event);

/** @return As brant_publish(). */
int events_publish(struct host *host, const struct parcel *parcel, enum need need);
void events_publish_life_step(struct host *host, uint32_t slot, brant_life_step step);
void events_publish_dead_letter(struct host *host, const struct parcel *parcel,
				brant_reason reason);

static inline void events_life_step(struct host *host, uint32_t slot, brant_life_step step)
{
	if (UNLIKELY(atomic_load_explicit(&host->system->life_cycle_topics, memory_order_relaxed)))
		events_publish_life_step(host, slot, step);
}

static inline void events_dead_letter(struct host *host, const struct parcel *parcel,
				      brant_reason reason)
{
	if (atomic_load_explicit(&host->system->dead_letter_topics, memory_order_relaxed))
		events_publish_dead_letter(host, parcel, reason);
}

#endif
