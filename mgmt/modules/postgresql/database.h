/* An open store: a pool of connections to whichever host is the primary. Thread: any. */
#ifndef POSTGRESQL_DATABASE_H
#define POSTGRESQL_DATABASE_H

#include <pthread.h>
#include <stdatomic.h>

#include "hosts.h"

/* The server takes no message of 1 GiB. */
#define STATEMENT_MAX_BYTES (UINT64_C(512) << 20)

struct database {
	struct hosts hosts;
	uint64_t timeout_ns;
	uint64_t identity;
	atomic_uint first_host; /* The one to try first. */
	_Atomic uint64_t era;   /* The latest that has been seen. Written under the lock. */
	pthread_mutex_t lock;
	struct connection *idle; /* As many as there have been calls at once. */
};

int database_open(const brant_journal_setup *setup, void **store, brant_error *error);
void database_close(void *store);
/** As connection_run(), on a connection of the pool. */
int database_run(struct database *database, const struct statement *statement,
		 const brant_bytes *parameters, PGresult **result, brant_error *error);
/** For a statement whose result is one bigint. No row counts as 0. */
int database_ask(struct database *database, const struct statement *statement,
		 const brant_bytes *parameters, uint64_t *number, brant_error *error);

#endif
