/* Joins the replicator to the store of durable keys. For other keys, these do nothing. */
#ifndef REMOTING_CLUSTER_DATA_KEEPING_H
#define REMOTING_CLUSTER_DATA_KEEPING_H

#include "remoting/cluster/data/replicator.h"

/** From the replicator to itself, since only a handler can put its stash back. */
BRANT_EMPTY_MESSAGE(brant_data_loaded, 0x255);

void keeping_open(struct replicator *self);

/** Whether orders for the key must wait until the journal has been read. */
static inline bool keeping_holds(const struct replicator *self, const struct data_key *key)
{
	return key->is_durable && self->holds_orders;
}

/** Why the key cannot be served, which @p reason then names; or NULL. */
const char *keeping_fault(struct replicator *self, const struct data_key *key,
			  brant_reason *reason);
/** Whether this replica has what it had stored, and can store more. */
bool keeping_is_sound(struct replicator *self, const struct data_key *key);
/** Store @p piece, which has been merged; or if that is empty, the whole key. */
void keeping_store(struct replicator *self, struct data_key *key, brant_bytes piece);
void keeping_store_delta(struct replicator *self, struct data_key *key, const struct crdt *delta);
/** The ticket of the key's last write if that is not stored yet, or else 0. */
uint64_t keeping_awaited(struct replicator *self, const struct data_key *key);

#endif
