/* One connection to PostgreSQL that never waits for it, and does one job at a time. */
#ifndef BRANT_CONNECTORS_POSTGRESQL_SESSION_H
#define BRANT_CONNECTORS_POSTGRESQL_SESSION_H

#include <libpq-fe.h>

#include "../options.h"
#include "row.h"

/* The names of the prepared statements. */
#define QUERY "query"
#define EACH "each"

/* The first member of a source's or a sink's state. */
struct session {
	const char *url;
	const char *query; /* Either may be NULL. */
	const char *each;

	brant_connection *connection;
	PGconn *server;
	short awaited;      /* What the handshake polls for, or 0 after it. */
	size_t batch_count; /* The items in the transaction that is under way. */
};

/* Copy the texts, and fill in @p common and @p label. @return false after a mistake. */
bool session_configure(brant_graph *graph, struct session *session, brant_connector_options *common,
		       char label[LABEL_MAX]);

/* As a connector's hooks. */
int session_connect(brant_connection *connection, void *state);
void session_close(brant_connection *connection, void *state, brant_closing reason);

/* Lose the connection, with libpq's words. @return A negative errno. */
int session_lost(struct session *session);
/* Take the next result, which is NULL after a statement's last. @return 0, -EAGAIN or a failure. */
int session_next(struct session *session, PGresult **result);
/* As a connector's `write`: run EACH for every item, in one transaction. */
int session_run_each(brant_connection *connection, void *state, const brant_item *items,
		     size_t count);

#endif
