/*
 * A spawn on another node. An ask takes the request to that node's nursery, which spawns a ward,
 * answers, and watches the ask. The ask claims the ward as the answer arrives, and from then on the
 * nursery watches the owner instead. If whoever it watches ends, it stops the ward.
 */
#ifndef ACTORS_SPAWNING_PROTOCOL_H
#define ACTORS_SPAWNING_PROTOCOL_H

#include <brant/remote_spawn.h>

#define NURSERY_NAME "remote"
#define NURSERY_PATH "/system/" NURSERY_NAME

struct brant_spawn_request {
	brant_ref owner;
	uint64_t key;  /* The registration's, which only its own node knows; or 0. */
	uint64_t life; /* Changes with each restart that makes the owner give up its wards. */
	char type[BRANT_TYPE_NAME_MAX + 1];
	char name[BRANT_NAME_MAX + 1];
	uint8_t arguments[];
};
BRANT_MESSAGE(brant_spawn_request, 0x51, BRANT_TAIL(brant_spawn_request, arguments));

struct brant_spawn_claim {
	brant_ref ward;
};
BRANT_MESSAGE(brant_spawn_claim, 0x52);

#endif
