/* Changes on their way to the other members, and theirs on the way in. */
#ifndef REMOTING_CLUSTER_DATA_GOSSIP_H
#define REMOTING_CLUSTER_DATA_GOSSIP_H

#include "remoting/cluster/data/replicator.h"

/** Have the next gossip carry @p delta, which this node has applied to @p facet. */
void gossip_add(struct replicator *self, struct data_key *key, struct facet *facet,
		const struct crdt *delta);
/** Send the key's changes now. */
void gossip_send(struct replicator *self, struct data_key *key);
/** The timer `gossip`: send the changes of a bounded number of keys, and their notices. */
void gossip_flush(struct timer *timer);
/** Take a RECORD_PIECE or a RECORD_DELETED. @return 0, -EBADMSG or -ENOBUFS. */
int gossip_take(struct replicator *self, struct data_peer *peer, const struct data_record *record);

#endif
