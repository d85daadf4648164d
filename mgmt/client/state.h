/* What a client's management thread and its lcores share. */
#ifndef MGMT_CLIENT_STATE_H
#define MGMT_CLIENT_STATE_H

#include "mgmt/client/client.h"
#include "mgmt/client/protocol.h"
#include "mgmt/node/node.h"

#define CLIENT_PEERS_MAX (MEMBERSHIP_SEEDS_MAX + BEACON_MEMBERS_MAX)

/** The nodes with which there is a session. */
struct acquaintances {
	unsigned count;
	uint64_t incarnations[CLIENT_PEERS_MAX];
	brant_reason
		refusal; /* With none of them: what a seed has against this node, if anything. */
};

struct client_node {
	pthread_mutex_t lock; /* For the next two. */
	struct acquaintances met;
	uint64_t members[BEACON_MEMBERS_MAX]; /* From the last open beacon that named any. */

	struct desk *desks[SYSTEM_LCORES_MAX]; /* Each is its lcore's, and made on first use. */

	/* The management thread's. */
	uint64_t seeds[MEMBERSHIP_SEEDS_MAX];
	unsigned seed_count;
	uint64_t call_due_ns;
	uint64_t alone_since_ns;
	bool has_complained;
	struct peer_status peers[REMOTING_PEERS_MAX];
};

/** Once its lcore has halted. NULL is harmless. */
void desk_destroy(struct desk *desk);

#endif
