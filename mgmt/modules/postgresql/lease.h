/* The leases of clusters. */
#ifndef POSTGRESQL_LEASE_H
#define POSTGRESQL_LEASE_H

#include <brant/journal.h>

int lease_swap(void *store, const brant_stored *wanted, uint64_t expected,
	       brant_stored_visitor *visit, void *argument, brant_error *error);

#endif
