/* Dispatchers: named groups of workers, and choosing the worker for a new actor. */
#ifndef ACTORS_THREADS_DISPATCHER_H
#define ACTORS_THREADS_DISPATCHER_H

#include "actors/host.h"

/** Set them up from the config, once the lcores' hosts exist. @return 0, -EINVAL or -ENOMEM. */
int dispatchers_open(brant_system *system, brant_error *error);
void dispatchers_close(brant_system *system);
/** Move the calling thread, which an lcore may have started, to the CPUs that no lcore has. */
void dispatchers_take_spare_cpus(const brant_system *system);

/**
 * Choose where a child of the actor in @p parent will live, starting a thread if need be. Call
 * dispatcher_leave() when that child is gone, or was never born.
 * @return 0, -ENODEV, -EMFILE, or why a thread could not start.
 */
int dispatcher_choose(struct host *host, uint32_t parent, const brant_spawn_options *options,
		      struct host **chosen);

/** Instead of choosing: count a child that will live on @p host. @return 0. */
int dispatcher_join(struct host *host);

/** A bit for each lcore of the default dispatcher. Thread: any. */
uint64_t dispatcher_default_lcores(const brant_system *system);

static inline void dispatcher_leave(struct host *host)
{
	if (host->kind == HOST_THREAD)
		atomic_fetch_sub_explicit(&host->tenants, 1, memory_order_relaxed);
}

#endif
