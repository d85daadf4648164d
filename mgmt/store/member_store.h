/*
 * The last member list, in the file `members` of a node's data directory.
 * Thread: one at a time. Every call waits for the disk.
 */
#ifndef MGMT_STORE_MEMBER_STORE_H
#define MGMT_STORE_MEMBER_STORE_H

#include "mgmt/membership/membership.h"

struct member_store;

/**
 * Lock @p folder, which must exist, until the store is closed, and load @p recollection. It is
 * empty if there is no file, and has a former address if the file is from another. The strings are
 * copied, and @p address is an address_key().
 *
 * @return 0; -EBUSY if the folder is in use; -EBADMSG for a damaged file; -EPROTONOSUPPORT for a
 * newer one; -EEXIST for another cluster's; or the system's error. The file is then
 * untouched, @p recollection is unusable, and the node must not start.
 */
int member_store_open(const char *folder, const char *cluster, uint64_t address,
		      struct recollection *recollection, struct member_store **store,
		      brant_error *error);
/** NULL is harmless. */
void member_store_close(struct member_store *store);

/**
 * Replace the list, atomically and durably.
 * @return 0, or the system's error. The file then holds the old list or the new, so the node must
 * not act on the new one. It may try again.
 */
int member_store_save(struct member_store *store, const struct recollection *recollection,
		      brant_error *error);

#endif
