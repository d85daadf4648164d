/*
 * How two replicas of one key catch up. One asks, with its digest. If that differs, the other sends
 * a summary, gets what it lacks, and is asked again. Its last word is that it is done.
 */
#ifndef REMOTING_CLUSTER_DATA_EXCHANGE_H
#define REMOTING_CLUSTER_DATA_EXCHANGE_H

#include "remoting/cluster/data/replicator.h"

/* The asker's side. These return false if not all could be sent. */

/**
 * @p key is NULL if this node lacks it. The answer comes only if all that was sent from the message
 * @p since on has been taken. @p ask gives the id, the name and the flags.
 */
bool exchange_ask(struct replicator *self, struct data_peer *peer, const struct data_key *key,
		  struct data_record ask, uint64_t since);
/** Send what the summarized replica lacks. A malformed @p summary lacks everything. */
bool exchange_supply(struct replicator *self, struct data_peer *peer, const struct data_key *key,
		     brant_bytes summary);
/** Read a RECORD_DONE. @return 1 if all that it speaks for was taken, 0 if not, or -EBADMSG. */
int exchange_read_done(const struct data_peer *peer, const struct data_record *done,
		       struct data_standing *standing);

/* The other side. */

/** @return 0, -EBADMSG or -ENOBUFS. */
int exchange_answer(struct replicator *self, struct data_peer *peer, const struct data_record *ask);
/** Send the answers that waited for the journal, up to @p ticket; or drop them. */
void exchange_settle_debts(struct replicator *self, struct data_key *key, uint64_t ticket,
			   bool is_stored);

#endif
