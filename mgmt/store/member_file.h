/*
 * The bytes of the stored member list. Integers are little-endian, and an address is 4 bytes of IP
 * and 2 of port. Every version keeps the first two fields and the last. Thread: any.
 *
 *   8   "BRANTMEM"
 *   4   the version, 2
 *   1   the length of the cluster's name, and then the name
 *   6   the node's address, as of these lists
 *   16  the rank: epoch, accepted
 *   32  the pledge: founder, attempt, and the rank
 *       the committed electorate and then the proposed one, each:
 *         2 count, 1 has_others, 8 oldest, and 6 for each address
 *   8   for each of those addresses, the epoch in which it joined (not in version 1)
 *   8   the pledged founder's former address (not in version 1)
 *   8   XXH64, with seed 0, of all that comes before
 */
#ifndef MGMT_STORE_MEMBER_FILE_H
#define MGMT_STORE_MEMBER_FILE_H

#include "mgmt/membership/membership.h"
#include "remoting/remoting.h"

#define MEMBER_FILE_VERSION 2
#define MEMBER_FILE_MAX_BYTES \
	(8 + 4 + 1 + REMOTING_NAME_MAX + 6 + 16 + 32 + 2 * (11 + 14 * MEMBERS_MAX) + 8 + 8)

struct member_file_owner {
	char cluster[REMOTING_NAME_MAX + 1];
	uint64_t address;
};

/** @return Its length. */
size_t member_file_write(const struct member_file_owner *owner,
			 const struct recollection *recollection,
			 uint8_t bytes[MEMBER_FILE_MAX_BYTES]);
/**
 * Any bytes are safe. Of a longer file, MEMBER_FILE_MAX_BYTES + 1 are enough.
 * @return 0, -EBADMSG if it is damaged, or -EPROTONOSUPPORT if its version is newer.
 */
int member_file_read(const uint8_t *bytes, size_t size, struct member_file_owner *owner,
		     struct recollection *recollection);

#endif
