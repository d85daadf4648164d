#include "database.h"

#include <errno.h>
#include <stdlib.h>

#include "schema.h"

/* A connection that has rested longer is tried before it is trusted with a statement. */
#define TRUSTED_IDLE_NS BRANT_MS(500)

static int note_era(struct database *database, const struct connection *connection,
		    brant_error *error)
{
	bool is_past;

	pthread_mutex_lock(&database->lock);
	is_past = connection->era < atomic_load(&database->era);
	if (!is_past)
		atomic_store(&database->era, connection->era);
	pthread_mutex_unlock(&database->lock);
	if (is_past)
		return fail(error, -ENOTCONN, "%s is a former primary; shut it down",
			    connection->label);
	return 0;
}

static int connect_host(struct database *database, unsigned host, uint64_t deadline_ns,
			struct connection **connection, brant_error *error)
{
	int rc = hosts_connect(&database->hosts, host, deadline_ns, connection, error);

	if (rc < 0)
		return rc;
	rc = schema_enter(*connection, database->timeout_ns, &database->identity, error)
		     ?: note_era(database, *connection, error);
	if (rc < 0)
		connection_close(*connection);
	return rc;
}

/* Each host has an equal share of the time that is left. The error tells of them all. */
static int connect_primary(struct database *database, uint64_t deadline_ns,
			   struct connection **connection, brant_error *error)
{
	unsigned first = atomic_load(&database->first_host), count = database->hosts.count;
	brant_error all = { "" }, one;
	int worst = -ENOTCONN;

	for (unsigned tried = 0; tried < count; tried++) {
		unsigned host = (first + tried) % count;
		uint64_t now = now_ns();
		uint64_t share_ns = (MAX(deadline_ns, now) - now) / (count - tried);
		int rc = connect_host(database, host, now + share_ns, connection, &one);

		if (rc == 0) {
			atomic_store(&database->first_host, host);
			return 0;
		}
		worst = rc == -ENOTCONN ? worst : rc;
		fail(&all, rc, "%s%s%s", all.text, tried ? "; " : "", one.text);
	}
	*error = all;
	return worst;
}

static struct connection *take_idle(struct database *database)
{
	struct connection *connection;

	pthread_mutex_lock(&database->lock);
	connection = database->idle;
	if (connection)
		database->idle = connection->next;
	pthread_mutex_unlock(&database->lock);
	return connection;
}

static void put_idle(struct database *database, struct connection *connection)
{
	connection->idle_since_ns = now_ns();
	pthread_mutex_lock(&database->lock);
	connection->next = database->idle;
	database->idle = connection;
	pthread_mutex_unlock(&database->lock);
}

static void close_idle(struct database *database)
{
	for (struct connection *connection; (connection = take_idle(database));)
		connection_close(connection);
}

/* A write that is sent on a dead connection has an unknown outcome, so look first. */
static bool is_alive(struct database *database, struct connection *connection)
{
	uint64_t now = now_ns();
	brant_error unread;

	if (connection->era < atomic_load(&database->era) || connection_has_news(connection))
		return false;
	if (now - connection->idle_since_ns < TRUSTED_IDLE_NS)
		return true;
	connection->patience_ns = 0;
	connection->deadline_ns = now + database->timeout_ns / 2;
	return connection_script(connection, "", NULL, &unread) == 0;
}

static int take(struct database *database, struct connection **connection, brant_error *error)
{
	uint64_t deadline_ns = now_ns() + database->timeout_ns;
	int rc = 0;

	*connection = take_idle(database);
	if (*connection && !is_alive(database, *connection)) {
		/* The others have rested even longer. */
		connection_close(*connection);
		close_idle(database);
		*connection = NULL;
	}
	if (!*connection)
		rc = connect_primary(database, deadline_ns, connection, error);
	if (rc == 0) {
		(*connection)->deadline_ns = now_ns() + database->timeout_ns;
		(*connection)->patience_ns = database->timeout_ns;
	}
	return rc;
}

int database_run(struct database *database, const struct statement *statement,
		 const brant_bytes *parameters, PGresult **result, brant_error *error)
{
	struct connection *connection;
	int rc = take(database, &connection, error);

	if (rc < 0)
		return rc;
	rc = connection_run(connection, statement, parameters, result, error);
	if (rc == 0) {
		put_idle(database, connection);
		return 0;
	}
	connection_close(connection);
	if (rc == -ENOTCONN || rc == -ETIMEDOUT || rc == -ECONNRESET)
		close_idle(database);
	return rc;
}

int database_ask(struct database *database, const struct statement *statement,
		 const brant_bytes *parameters, uint64_t *number, brant_error *error)
{
	PGresult *result;
	int rc = database_run(database, statement, parameters, &result, error);

	if (rc < 0)
		return rc;
	*number = PQntuples(result) ? field_number(result, 0, 0) : 0;
	PQclear(result);
	return 0;
}

int database_open(const brant_journal_setup *setup, void **store, brant_error *error)
{
	struct database *database = calloc(1, sizeof(*database));
	struct connection *connection;
	int rc;

	if (!database)
		return fail_for_memory(error);
	database->timeout_ns = MIN(setup->timeout_ns, INT64_MAX);
	pthread_mutex_init(&database->lock, NULL);
	rc = hosts_read(&database->hosts, setup->url, error) ?: take(database, &connection, error);
	if (rc != 0) {
		database_close(database);
		return rc;
	}
	put_idle(database, connection);
	*store = database;
	return 0;
}

void database_close(void *store)
{
	struct database *database = store;

	close_idle(database);
	hosts_free(&database->hosts);
	pthread_mutex_destroy(&database->lock);
	free(database);
}
