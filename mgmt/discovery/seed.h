/* The forms of a seed: IP:PORT, NAME:PORT and srv:NAME. Thread: any. */
#ifndef MGMT_DISCOVERY_SEED_H
#define MGMT_DISCOVERY_SEED_H

#include "dataplane/link/link.h"

#define SEED_NAME_MAX 254 /* Bytes, with a final dot. */

struct seed {
	enum seed_kind {
		SEED_ADDRESS,
		SEED_HOST,
		SEED_SERVICE
	} kind;
	struct net_address address; /* A host has only the port, and a service neither. */
	char name[SEED_NAME_MAX + 1];
};

/** @return NULL, or how to write a right seed. */
const char *seed_parse(const char *text, struct seed *seed);
/** The same, in the shape of a config key's check. */
const char *seed_check(const char *text);

#endif
