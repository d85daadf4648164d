/* What this node's callers ask of its replicator. Only inside its handler. */
#ifndef REMOTING_CLUSTER_DATA_SERVING_H
#define REMOTING_CLUSTER_DATA_SERVING_H

#include "remoting/cluster/data/replicator.h"

/** Act on a `brant_data_order`, or stash it. */
void serve_order(struct replicator *self, const brant_msg *msg);
/** Answer a `brant_data_list`. */
void serve_listing(struct replicator *self, const struct brant_data_list *list);

#endif
