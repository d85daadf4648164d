/* The other members' replicators: who they are, and what waits to go to each. */
#ifndef REMOTING_CLUSTER_DATA_PEERS_H
#define REMOTING_CLUSTER_DATA_PEERS_H

#include "actors/cluster/replicated.h"
#include "dataplane/timer.h"
#include "remoting/cluster/data/keys.h"
#include "remoting/cluster/data/records.h"
#include "remoting/cluster/data/staging.h"

struct data_peer {
	TAILQ_ENTRY(data_peer) in_peers;
	uint64_t node;
	bool is_reachable;
	bool is_leaving;
	bool is_joining;
	char path[sizeof("brant://" REPLICATOR_PATH) + sizeof(((brant_member *)0)->name)];

	STAILQ_HEAD(, shipment) outbox;
	size_t backlog_bytes; /* What that takes of the budget. */
	uint64_t next_sequence;
	uint64_t received_sequence;
	uint64_t unbroken; /* Its messages in a row, up to the last, that were taken whole. */
	uint64_t busy_ns;  /* When either side last sent a message, and had more. */
	struct staging staging;

	bool is_compared; /* Under the present view. Then `standing` is from that time. */
	struct data_standing standing;
	uint64_t plea;
	uint64_t patience_ns; /* With a comparison. */
	uint64_t resume_ns;   /* After one that failed, the others have their turns until then. */
	unsigned failures;    /* In a row. */
};

struct peers {
	TAILQ_HEAD(, data_peer) list;
	unsigned count;
	struct data_standing standing; /* This node's. */
	bool is_adrift;                /* It has yet to join its cluster. */
	bool is_oldest;
	bool is_joining;
	unsigned leased; /* Members past joining, with those that are down and may still serve. */
	struct timer pump;
};

#define PEERS_FOREACH(peer, self) TAILQ_FOREACH(peer, &(self)->peers.list, in_peers)

/** Who has answered, of those who might have. Give it a kind, and then count each peer. */
struct poll {
	enum durability kind;
	unsigned heard;
	unsigned unheard;
	unsigned leased_heard;
	unsigned most_spent; /* The least `spare` among the heard, counted down from the top. */
	bool misses_reachable;
	bool has_current;
};

/* peers.c */

void peers_open(struct replicator *self);
void peers_close(struct replicator *self);
/** Read the view of the cluster. @return Whether the members are other ones now. */
bool peers_follow(struct replicator *self);
struct data_peer *peer_find(struct replicator *self, uint64_t node);
/** Whether a node is a member, of whatever status. */
bool peers_has_member(struct replicator *self, uint64_t node);

/** @p standing is NULL if @p peer has not answered. */
void poll_count(struct poll *poll, const struct data_peer *peer,
		const struct data_standing *standing);
/** Whether this node and those who were heard surely share one with every majority write. */
bool poll_is_majority(const struct replicator *self, const struct poll *poll);

/** Whether no part of the cluster that is being cut off could count a majority without them. */
bool poll_excludes_rivals(const struct replicator *self, const struct poll *poll);

/** Note a message's number. */
void peer_hear(struct replicator *self, struct data_peer *peer, const struct records_head *head);
/** Whether all that the peer has sent from its message @p since on was taken. */
static inline bool peer_is_whole_since(const struct data_peer *peer, uint64_t since)
{
	return peer->received_sequence - since < peer->unbroken;
}

/* outbox.c. Records arrive in order. Calls return false if the budget refuses or the peer is away.
 */

bool outbox_add(struct replicator *self, struct data_peer *peer, const struct data_record *record);
/** Send a snapshot of @p value, in pieces. One that @p is_shared takes nothing of the budget. */
bool outbox_add_value(struct replicator *self, struct data_peer *peer, const struct data_key *key,
		      const struct crdt *value, bool is_shared);
bool outbox_add_deletion(struct replicator *self, struct data_peer *peer,
			 const struct data_key *key);
void outbox_clear(struct replicator *self, struct data_peer *peer);
/** The timer `pump`: send a bounded part of each outbox. */
void outboxes_pump(struct timer *timer);

#endif
