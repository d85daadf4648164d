/* What the witness holds for a cluster, under the lease strategy. */
#ifndef MGMT_MEMBERSHIP_CHARTER_H
#define MGMT_MEMBERSHIP_CHARTER_H

#include "mgmt/membership/roster.h"

/* A version in one byte, the cluster, the epoch, the tiebreaker, and then the addresses. */
#define CHARTER_HEAD_BYTES (1 + 8 + 8 + ADDRESS_BYTES)
#define CHARTER_MAX_BYTES (CHARTER_HEAD_BYTES + MEMBERS_MAX * ADDRESS_BYTES)

/** Zero is none. */
struct charter {
	uint64_t stamp; /* Each write has a new one. */
	uint64_t cluster;
	uint64_t epoch;
	uint64_t tiebreaker; /* The address whose half is a quorum in that epoch, or 0. */
	unsigned count;
	uint64_t addresses[MEMBERS_MAX]; /* Of that epoch's members. */
};

/** All but the stamp. @return The length. */
size_t charter_write(const struct charter *charter, uint8_t bytes[CHARTER_MAX_BYTES]);
/** Any bytes are safe. @return false if they are damaged, or of another version. */
bool charter_read(const uint8_t *bytes, size_t size, struct charter *charter);

#endif
