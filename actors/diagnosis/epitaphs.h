/*
 * Who lived at a ref: the last few hundred actors that stopped, and asks that failed, on each
 * worker. Thread: that worker.
 */
#ifndef ACTORS_DIAGNOSIS_EPITAPHS_H
#define ACTORS_DIAGNOSIS_EPITAPHS_H

#include "actors/diagnosis/incident.h"
#include "actors/host.h"

/** @return NULL without memory. */
struct epitaphs *epitaphs_create(void);
/** NULL is harmless. */
void epitaphs_destroy(struct epitaphs *epitaphs);

/** The actor in @p slot has stopped. */
void epitaph_for_actor(struct host *host, uint32_t slot);
/** The ask in @p slot, which was put to @p target, has failed. */
void epitaph_for_ask(struct host *host, uint32_t slot, const char *target);

/** Fill in the target, its type and how long it has been gone, as far as they are remembered. */
void epitaph_read(const struct host *host, uint64_t word, struct incident *incident);

#endif
