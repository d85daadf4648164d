/*
 * What a client's lcores and a member's reception say to each other. These layouts cross the wire.
 *
 * Beacons are pushed, so that a client whose own messages are backed up still hears its contact.
 */
#ifndef MGMT_CLIENT_PROTOCOL_H
#define MGMT_CLIENT_PROTOCOL_H

#include "remoting/cluster/seats.h"

#define BEACON_PERIOD_NS BRANT_MS(500)
#define BEACON_MEMBERS_MAX 32

/** From a client: send beacons for as long as the sender lives. */
BRANT_EMPTY_MESSAGE(brant_client_hello, 0x68);

enum beacon_state {
	BEACON_UNREADY, /* The member is not up. */
	BEACON_OPEN,
	BEACON_CLOSING, /* It is about to leave, and waits for a release. */
};

struct brant_client_beacon {
	uint32_t state;
	uint32_t refused_count; /* Of the types. These come last, and the member serves none of
				   them. */
	uint64_t members[BEACON_MEMBERS_MAX]; /* Where some listen, or 0. */
	char types[];                         /* TYPE_NAME_BYTES for each entity type. */
};
BRANT_MESSAGE(brant_client_beacon, 0x69, BRANT_TAIL(brant_client_beacon, types));

/** From a client, behind its last message for any entity. */
BRANT_EMPTY_MESSAGE(brant_client_release, 0x6a);

/** From the member itself. The same comes back once every client has released it. */
BRANT_EMPTY_MESSAGE(brant_reception_close, 0x6b);

#endif
