/* Outcomes and notices, which lend a snapshot of the value for as long as they last. */
#ifndef REMOTING_CLUSTER_DATA_REPLIES_H
#define REMOTING_CLUSTER_DATA_REPLIES_H

#include "actors/memory/buffer.h"
#include "remoting/cluster/data/replicator.h"

/** Begin a reply about @p key, for its value of @p type or with 0 of any. */
void reply_open(struct brant_data_reply *reply, const struct data_key *key, brant_data_type type,
		uint64_t tag);
void reply_fail(struct brant_data_reply *reply, brant_reason reason, const char *format, ...)
	PRINTF_LIKE(3, 4);
/** @return The value that the reply was opened for; or NULL, and then it says why. */
const struct crdt *reply_find_value(struct brant_data_reply *reply, const struct data_key *key,
				    brant_data_type type);

/** A reply that lends @p value, with one holder. @return NULL past the budget. */
struct buffer *reply_lend(struct replicator *self, const struct brant_data_reply *reply,
			  const struct crdt *value);
/** Send @p reply or, if there is one, @p loan. @return As brant_send(). */
int reply_send(struct replicator *self, brant_ref to, const struct brant_data_reply *reply,
	       struct buffer *loan);
/** Send the outcome of a get, with the key's value as it is now. */
void reply_send_value(struct replicator *self, brant_ref to, struct brant_data_reply *reply,
		      const struct data_key *key, brant_data_type type);

#endif
