/* Taking removed members out of values, once the members have stayed the same for a while. */
#ifndef REMOTING_CLUSTER_DATA_PRUNE_H
#define REMOTING_CLUSTER_DATA_PRUNE_H

#include <brant/data.h>

#include "dataplane/timer.h"
#include "remoting/cluster/data/keys.h"

struct pruning {
	struct timer timer;
	uint64_t sweep;     /* Counts them. */
	unsigned busy_keys; /* With a request that waits. */
	char after[BRANT_DATA_KEY_MAX + 1];
};

/** Begin the wait again. */
void prune_postpone(struct replicator *self);
/** After a merge: drop again what this node has lately forgotten. */
void prune_forget_again(const struct data_key *key, struct facet *facet);
void prune_drop_forgetting(struct replicator *self, struct data_key *key);

#endif
