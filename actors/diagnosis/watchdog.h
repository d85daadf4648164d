/* The watchdog: it samples each worker from outside, and records the handlers that do not return.
 */
#ifndef ACTORS_DIAGNOSIS_WATCHDOG_H
#define ACTORS_DIAGNOSIS_WATCHDOG_H

#include "actors/host.h"

#define WATCHDOG_ROUND_NS BRANT_MS(100)
#define STALLS_MAX 64
#define STALL_NAME_BYTES 128

struct stall {
	uint64_t number; /* Counted from 1. */
	unsigned worker;
	bool is_over;
	time_t began;
	uint64_t length_ns; /* So far. It falls short by up to two rounds. */
	const char *activity;
	char actor[BRANT_PATH_MAX];
	char actor_type[STALL_NAME_BYTES];
	char message_type[STALL_NAME_BYTES]; /* Empty in a hook. */
};

/** @return NULL without memory. */
struct watchdog *watchdog_create(void);
/** NULL is harmless. */
void watchdog_destroy(struct watchdog *watchdog);

/** Sample every worker. Thread: the janitor, after each pause of WATCHDOG_ROUND_NS. */
void watchdog_round(brant_system *system);

/**
 * Copy the recorded stalls, the oldest first. Thread: any.
 * @return How many. `*total` also counts those that have been pushed out.
 */
size_t watchdog_read(brant_system *system, struct stall stalls[STALLS_MAX], uint64_t *total);
/** @return How many there have been, of which `*ongoing` are not over. Thread: any. */
uint64_t watchdog_count(brant_system *system, uint64_t *ongoing);

#endif
