/* One connection to one server, on which nothing waits past a deadline. Thread: one at a time. */
#ifndef POSTGRESQL_CONNECTION_H
#define POSTGRESQL_CONNECTION_H

#include "wire.h"

#define PREPARED_MAX 24

/** Make it static. */
struct statement {
	const char *name;
	const char *text;
	int parameter_count;
	bool is_repeatable; /* So it does not matter whether an attempt took effect. */
};

struct connection {
	struct connection *next;
	PGconn *server;
	uint64_t deadline_ns;
	uint64_t patience_ns; /* If set, the deadline is this long after the server's last sign. */
	uint64_t idle_since_ns;
	uint64_t era;
	bool is_unreplicated; /* The server gave up waiting for its standby. */
	const struct statement *prepared[PREPARED_MAX];
	char label[128]; /* For errors: the host and the port. */
};

uint64_t now_ns(void);
/** Set the error, as one line. @return @p rc. */
__attribute__((format(printf, 3, 4))) int fail(brant_error *error, int rc, const char *format, ...);
int fail_for_memory(brant_error *error);

/** @return 0 or -ENOTCONN. */
int connection_open(const char *const *keywords, const char *const *values, uint64_t deadline_ns,
		    struct connection **opened, brant_error *error);
void connection_close(struct connection *connection);
/** Whether the server has spoken unasked, as it does when it ends a session. */
bool connection_has_news(const struct connection *connection);

/*
 * These run one transaction. @p result may be NULL; after a success, the caller clears it.
 * After a failure, the connection is only to be closed, unless it was a script that was refused.
 * Errors: as in <brant/journal.h>; -ENOENT if a table is missing, and -EEXIST if one is in the way.
 */

/** Repeatable statements without parameters. The result is the last one's, as text. */
int connection_script(struct connection *connection, const char *text, PGresult **result,
		      brant_error *error);
/** The parameters and the result are binary. */
int connection_run(struct connection *connection, const struct statement *statement,
		   const brant_bytes *parameters, PGresult **result, brant_error *error);

#endif
