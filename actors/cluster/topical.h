/* The seam between a node's actors and its topics, which serve the paths under /topics. */
#ifndef ACTORS_CLUSTER_TOPICAL_H
#define ACTORS_CLUSTER_TOPICAL_H

#include <brant/ledger.h>

#include "actors/messaging/envelope.h"

struct host;

struct topical_hooks {
	/**
	 * Take a parcel that has been accepted, with a local path under /topics. @p source_place is
	 * the worker that can slow such parcels down. Thread: an lcore.
	 */
	void (*admit)(struct host *host, const struct parcel *parcel, uint64_t source_place);
	/**
	 * Where the clock stands still: make due now the copies that wait for a later pass.
	 * @return Whether there are any.
	 */
	bool (*hasten)(struct host *host);
	/** As the system is destroyed: for each host once its actors are gone, and then once. */
	void (*empty)(struct host *host);
	void (*destroy)(brant_system *system);
};

#endif
