/* The phases of a graceful stop, and the actors that have hooks in them. */
#ifndef ACTORS_LEAVE_H
#define ACTORS_LEAVE_H

#include <sys/queue.h>

#include <brant/leave.h>
#include <brant/system.h>

#include "dataplane/pool.h"

#define LEAVE_PHASE_COUNT 4
/* For actors under /system, once those under /user have stopped. */
#define LEAVE_LAST_WRITES ((brant_leave_phase)1000)

struct host;

LIST_HEAD(hook_list, leave_hook);

/** Each hook is in one list. Under the system's lock. */
struct leave_hooks {
	struct hook_list waiting[LEAVE_PHASE_COUNT];
	struct hook_list called;
	struct hook_list late;
	bool has_begun; /* Only for the thread that stops the node. */
};

/**
 * Call the hooks of @p phase, and wait until they are done, the system's tenure ends or
 * @p timeout_ns has passed. Those that are late are logged. Thread: not a worker.
 */
void leave_run_phase(brant_system *system, brant_leave_phase phase, uint64_t timeout_ns);

/** Act on SIGNAL_LEAVE for the actor in @p slot. Thread: the host's. */
void leave_arrive(struct host *host, uint32_t slot, const struct brant_leave *leave);

/** As brant_on_leave(), for the actor in @p slot. Thread: its worker. */
int leave_enlist(struct host *host, uint32_t slot, brant_leave_phase phase, enum need need);

#endif
