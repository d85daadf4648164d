/*
 * Keeps a list of seeds resolved to addresses. It never waits for the network.
 * Thread: the loop's, for every call and the callback.
 */
#ifndef MGMT_DISCOVERY_SEEDS_H
#define MGMT_DISCOVERY_SEEDS_H

#include <uv.h>

#include "dataplane/log.h"
#include "mgmt/discovery/seed.h"

#define SEEDS_MAX 64 /* Seeds, and also the addresses that they come to. */
#define SEEDS_DEFAULT_TIMEOUT_NS BRANT_SECONDS(1)
#define SEEDS_DEFAULT_REFRESH_MIN_NS BRANT_SECONDS(1)
#define SEEDS_DEFAULT_REFRESH_MAX_NS BRANT_SECONDS(30)

struct seeds;

/** Zero means the default. What it points to is borrowed until seeds_close(), but for `texts`. */
struct seeds_config {
	uv_loop_t *loop;
	struct log *log;
	const char *const *texts;
	unsigned count;

	/**
	 * Gives the whole list, from the loop, whenever it or @p is_complete changes. The addresses
	 * are address_key()s, ascending, distinct and borrowed for the call. A name that stops
	 * resolving keeps its addresses. It may call seeds_close().
	 *
	 * A list is incomplete while a name has never resolved, an SRV target has no address, or
	 * there are more than SEEDS_MAX addresses. Such a list is never empty. It is good for
	 * joining, but a majority of it must not found a cluster.
	 */
	void (*changed)(void *argument, const uint64_t *addresses, unsigned count,
			bool is_complete);
	void *argument;

	/* The defaults are what /etc/resolv.conf says at each lookup. */
	const char *name_servers;          /* IP[:PORT], with commas between. */
	const char *const *search_domains; /* Ends with NULL. */

	uint64_t timeout_ns; /* For each server's first try. The second and last gets twice that. */
	/* The bounds on a TTL. Retries back off from a quarter of one to a quarter of the other. */
	uint64_t refresh_min_ns;
	uint64_t refresh_max_ns;
};

/** @return 0, -EINVAL for a bad seed or too many, or -ENOMEM. Trouble with DNS goes to the log. */
int seeds_open(const struct seeds_config *config, struct seeds **seeds, brant_error *error);
/** No callback follows. The loop must run once more to free the memory. NULL is harmless. */
void seeds_close(struct seeds *seeds);

#endif
