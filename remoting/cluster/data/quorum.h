/*
 * Requests that wait for other replicas or for the journal. A key has one exchange with each peer
 * at a time, which serves every request that was waiting when it began.
 */
#ifndef REMOTING_CLUSTER_DATA_QUORUM_H
#define REMOTING_CLUSTER_DATA_QUORUM_H

#include "remoting/cluster/data/replicator.h"

struct data_request {
	TAILQ_ENTRY(data_request) in_quorum;
	struct quorum *quorum;
	struct timer expiry;
	uint64_t id;
	uint64_t deadline_ns;
	brant_consistency consistency;
	unsigned replicas;
	bool is_read;           /* It needs all that the others have. */
	bool is_thorough;       /* The others need all that this node has, beyond `delta`. */
	struct crdt *delta;     /* Owned; or NULL. */
	uint64_t stored_ticket; /* The journal's, or 0. */

	/** Runs once, and may add a request. @p cause is the journal's, with `write_failed`. */
	void (*end)(struct replicator *self, struct data_key *key,
		    const struct data_request *request, brant_reason reason, const char *cause);
	unsigned heard; /* For `end`: the replicas that took part, with this one. */
	unsigned wanted;
	brant_ref asker;
	uint64_t tag;
	brant_data_type type;
	bool is_deletion;
};

/** Whether this node alone is enough, as the members are now. */
bool quorum_is_local(const struct replicator *self, brant_consistency consistency,
		     unsigned replicas);
/** Wait with a copy of @p request. */
void quorum_add(struct replicator *self, struct data_key *key, const struct data_request *request);
/** Take a RECORD_SUMMARY or a RECORD_DONE. @return 0 or -EBADMSG. */
int quorum_take(struct replicator *self, struct data_peer *peer, const struct data_record *record);
/** The key's writes up to @p ticket are stored or, with @p cause, have failed. */
void quorum_stored(struct data_key *key, uint64_t ticket, const char *cause);
/** Look at all again. After a change of members, no earlier answer counts. */
void quorums_review(struct replicator *self, bool has_other_members);
/** With @p reason, end every request; with none, free them without a word. */
void quorums_close(struct replicator *self, brant_reason reason);

#endif
