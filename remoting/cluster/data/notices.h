/* Subscriptions to keys. */
#ifndef REMOTING_CLUSTER_DATA_NOTICES_H
#define REMOTING_CLUSTER_DATA_NOTICES_H

#include "remoting/cluster/data/replicator.h"

/** Only inside a handler. @return false if the budget refuses. */
bool notices_subscribe(struct replicator *self, struct data_key *key, brant_ref actor,
		       brant_data_type type, uint64_t tag);
void notices_unsubscribe(struct replicator *self, struct data_key *key, brant_ref actor);
/** End the subscriptions of an actor that has stopped. */
void notices_forget(struct replicator *self, brant_ref actor);
/** Tell the key's subscribers of what they have missed. @return Whether some must wait. */
bool notices_send(struct replicator *self, struct data_key *key);
unsigned notices_count(const struct data_key *key);
void notices_close(struct replicator *self);

#endif
