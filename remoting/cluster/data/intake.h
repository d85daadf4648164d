/* What other replicators send. */
#ifndef REMOTING_CLUSTER_DATA_INTAKE_H
#define REMOTING_CLUSTER_DATA_INTAKE_H

#include "remoting/cluster/data/replicator.h"

/**
 * Act on a `brant_data_records` from @p peer. The records before a faulty one stay in effect.
 * @return Why it is a dead letter, or none.
 */
brant_reason intake_take(struct replicator *self, struct data_peer *peer, brant_bytes message);

#endif
