/* The journal's tables, and what a session does before it uses them. */
#ifndef POSTGRESQL_SCHEMA_H
#define POSTGRESQL_SCHEMA_H

#include "connection.h"

/**
 * Set a new session up, check the schema's version, and set the connection's era.
 * @p identity is the store's. If it is 0, it is set, and the tables are made if need be. Otherwise
 * any other store is refused, so that a lost journal is never taken for an empty one.
 */
int schema_enter(struct connection *connection, uint64_t timeout_ns, uint64_t *identity,
		 brant_error *error);

#endif
