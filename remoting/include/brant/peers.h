/*
 * Other nodes, as actors see them. Subscribe to these events with brant_subscribe(). Their text is
 * terminated, and they arrive in the order in which they happened.
 */
#ifndef BRANT_PEERS_H
#define BRANT_PEERS_H

#include <brant/events.h>

/** What happens to a message for another node. Later versions may add to the end. */
typedef enum brant_peer_state {
	BRANT_PEER_IDLE = 1,    /* The node is called, and the message waits for its answer. */
	BRANT_PEER_ACTIVE,      /* It is sent. */
	BRANT_PEER_GATED,       /* It is a dead letter: the node has just failed. */
	BRANT_PEER_QUARANTINED, /* It is a dead letter: that incarnation is shut out. */
} brant_peer_state;

/** One incarnation of another node has entered a state. */
struct brant_peer_changed {
	uint64_t incarnation;
	uint32_t state; /* A brant_peer_state. */
	uint32_t reserved;
	char name[64];
	char address[64]; /* Where it listens, as "IP:PORT". */
	char problem[32]; /* Why it is not active, such as "silent". It may be empty. */
};
BRANT_MESSAGE(brant_peer_changed, 0x40,
	      BRANT_FIELDS(BRANT_FIELD(brant_peer_changed, incarnation),
			   BRANT_FIELD(brant_peer_changed, state),
			   BRANT_ARRAY_FIELD(brant_peer_changed, name),
			   BRANT_ARRAY_FIELD(brant_peer_changed, address),
			   BRANT_ARRAY_FIELD(brant_peer_changed, problem)));

/** The node with this incarnation and name has quarantined the subscriber's node. */
struct brant_shut_out {
	uint64_t incarnation;
	char name[64];
};
BRANT_MESSAGE(brant_shut_out, 0x41,
	      BRANT_FIELDS(BRANT_FIELD(brant_shut_out, incarnation),
			   BRANT_ARRAY_FIELD(brant_shut_out, name)));

#endif
