/*
 * Reply by path. An alias is a cell that stands as a message's sender, and passes whatever it is
 * sent on to a path. A worker has one for each path, leased for as long as a reply may come.
 */
#ifndef ACTORS_NAMING_ALIAS_H
#define ACTORS_NAMING_ALIAS_H

#include "actors/host.h"

/** Get the alias for the well-formed path in @p address. @return false if the budget refuses. */
bool alias_lease(struct host *host, const struct parcel *address, uint64_t lease_ns,
		 brant_ref *ref);
void alias_pass_on(struct host *host, uint32_t slot, const struct parcel *parcel, enum need need);
void alias_free(struct host *host, uint32_t slot);

#endif
