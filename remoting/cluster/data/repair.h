/* Anti-entropy: a node compares itself with one peer at a time, and fetches what it lacks. */
#ifndef REMOTING_CLUSTER_DATA_REPAIR_H
#define REMOTING_CLUSTER_DATA_REPAIR_H

#include "remoting/cluster/data/peers.h"

struct repair {
	struct timer timer;
	uint64_t routine_ns; /* When the next is due that nothing else calls for. */
	uint64_t last_node;

	/* The one under way, if `id` is not 0. */
	uint64_t id;
	struct data_peer *peer;
	uint64_t plea;
	uint64_t active_ns;
	struct data_standing standing;
	uint8_t buckets[KEY_BUCKETS / 8]; /* Those that differed. */
	uint64_t next_hash;               /* Of the next page of keys, or 0. */
	unsigned fetching;
};

void repair_open(struct replicator *self);
/** Call after peers_follow(), before anything else. */
void repair_review(struct replicator *self, bool has_other_members);
/** Take a record of a comparison, from either side. @return 0 or -EBADMSG. */
int repair_take(struct replicator *self, struct data_peer *peer, const struct data_record *record);

#endif
