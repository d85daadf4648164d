#include "connection.h"

#include <assert.h>
#include <errno.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* By the beginning of the SQLSTATE. After an error, the server has rolled everything back. */
static const struct refusal {
	const char *state;
	int rc;
	const char *remedy;
} refusals[] = {
	{ "25006", -ENOTCONN, "" }, /* It has become read-only. */
	{ "40003", -EIO, "" },      /* From a proxy: the outcome is unknown after all. */
	{ "40", -ENOTCONN, "" },    /* A deadlock. */
	{ "55P03", -ENOTCONN, "; another session holds a lock on the journal" },
	{ "57014", -ENOTCONN, "" }, /* Cancelled. */
	{ "3F000", -EINVAL, "; create the schema that search_path names, and grant its use" },
	{ "42501", -EACCES, "; grant that to the journal's user" },
	{ "42P01", -ENOENT, "; restore the journal's tables" },
	{ "42P07", -EEXIST, "" },
	{ "53100", -ENOSPC, "; make room on the server's disk" },
	{ "XX001", -EBADMSG, "" },
	{ "XX002", -EBADMSG, "" },
	{ "", -EIO, "" },
};

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return BRANT_SECONDS(now.tv_sec) + now.tv_nsec;
}

int fail(brant_error *error, int rc, const char *format, ...)
{
	char text[sizeof(error->text)], *end = error->text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* libpq's messages have several lines. */
	for (const char *at = text; *at; at++) {
		if ((unsigned char)*at >= ' ')
			*end++ = *at;
		else if ((unsigned char)at[1] > ' ' && at[1] != ';')
			*end++ = ' ';
	}
	*end = '\0';
	return rc;
}

int fail_for_memory(brant_error *error)
{
	return fail(error, -ENOMEM, "there is no memory for a call to PostgreSQL");
}

/* @return Whether the socket became ready in time. */
static bool await(struct connection *connection, short events)
{
	struct pollfd socket = { .fd = PQsocket(connection->server), .events = events };
	int ready;

	do {
		uint64_t now = now_ns();
		uint64_t left_ns = MAX(connection->deadline_ns, now) - now;
		struct timespec left = { left_ns / BRANT_SECONDS(1), left_ns % BRANT_SECONDS(1) };

		ready = ppoll(&socket, 1, &left, NULL);
	} while (ready < 0 && errno == EINTR);
	if (ready > 0 && connection->patience_ns)
		connection->deadline_ns = now_ns() + connection->patience_ns;
	return ready > 0;
}

/* If its wait for a standby is cancelled, the server reports success, with only this warning. */
static void take_notice(void *argument, const PGresult *notice)
{
	const char *source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
	struct connection *connection = argument;

	if (source && strcmp(source, "SyncRepWaitForLSN") == 0)
		connection->is_unreplicated = true;
}

static int shake_hands(struct connection *connection, brant_error *error)
{
	PGconn *server = connection->server;
	PostgresPollingStatusType step =
		PQstatus(server) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;

	snprintf(connection->label, sizeof(connection->label), "PostgreSQL at %s:%s",
		 PQhost(server) ?: "", PQport(server) ?: "");
	PQsetNoticeReceiver(server, take_notice, connection);
	while (step == PGRES_POLLING_READING || step == PGRES_POLLING_WRITING) {
		if (!await(connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT))
			return fail(error, -ENOTCONN, "%s does not answer", connection->label);
		step = PQconnectPoll(server);
	}
	if (step != PGRES_POLLING_OK || PQsetnonblocking(server, 1) < 0)
		return fail(error, -ENOTCONN, "PostgreSQL: %s", PQerrorMessage(server));
	return 0;
}

int connection_open(const char *const *keywords, const char *const *values, uint64_t deadline_ns,
		    struct connection **opened, brant_error *error)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	int rc;

	if (!connection)
		return fail_for_memory(error);
	connection->deadline_ns = deadline_ns;
	connection->server = PQconnectStartParams(keywords, values, false);
	rc = shake_hands(connection, error);
	if (rc < 0)
		connection_close(connection);
	else
		*opened = connection;
	return rc;
}

void connection_close(struct connection *connection)
{
	PQfinish(connection->server);
	free(connection);
}

bool connection_has_news(const struct connection *connection)
{
	return poll(&(struct pollfd){ .fd = PQsocket(connection->server), .events = POLLIN }, 1, 0);
}

static bool has_failed(const PGresult *result)
{
	return result && PQresultStatus(result) == PGRES_FATAL_ERROR;
}

/* libpq may take only part of a TLS record of over 8 KiB, and poll() does not see the rest. */
static bool has_unread_record(PGconn *server)
{
	const SSL *tls = PQsslStruct(server, "OpenSSL");

	return tls && SSL_pending(tls) > 0;
}

/* Keep the last result, or the first failure. @return 0 once the server is ready for more. */
static int collect(struct connection *connection, PGresult **kept)
{
	PGconn *server = connection->server;

	for (;;) {
		int unsent = PQflush(server);
		PGresult *result;

		if (unsent < 0 || PQstatus(server) != CONNECTION_OK)
			return -ECONNRESET;
		if (unsent || PQisBusy(server)) {
			if (!has_unread_record(server) &&
			    !await(connection, unsent ? POLLIN | POLLOUT : POLLIN))
				return -ETIMEDOUT;
			if (!PQconsumeInput(server))
				return -ECONNRESET;
			continue;
		}
		result = PQgetResult(server);
		if (!result)
			return 0;
		if (has_failed(*kept)) {
			PQclear(result);
		} else {
			PQclear(*kept);
			*kept = result;
		}
	}
}

static int explain_refusal(const struct connection *connection, const PGresult *result,
			   brant_error *error)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const struct refusal *refusal = refusals;

	/* libpq's own failures have no state, and may follow a commit. */
	if (!state)
		return fail(error, -EIO, "%s: %s", connection->label, PQresultErrorMessage(result));
	while (strncmp(state, refusal->state, strlen(refusal->state)) != 0)
		refusal++;
	return fail(error, refusal->rc, "%s: %s%s", connection->label,
		    PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), refusal->remedy);
}

static int explain_loss(const struct connection *connection, int rc, const PGresult *result,
			bool is_repeatable, brant_error *error)
{
	const char *last_words = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *doubt = is_repeatable ? "" : "; the write may or may not have been made";
	int outcome = is_repeatable ? -ENOTCONN : rc;

	if (rc == -ETIMEDOUT)
		return fail(error, outcome, "%s does not answer%s", connection->label, doubt);
	return fail(error, outcome, "%s: %s%s", connection->label,
		    connection->is_unreplicated ? "no standby has confirmed the commit"
						: last_words ?: PQerrorMessage(connection->server),
		    doubt);
}

static int finish(struct connection *connection, bool is_sent, bool is_repeatable,
		  PGresult **wanted, brant_error *error)
{
	PGresult *result = NULL;
	int rc = is_sent ? collect(connection, &result) : -ECONNRESET;

	if (rc < 0 || connection->is_unreplicated)
		rc = explain_loss(connection, rc ?: -EIO, result, is_repeatable, error);
	else if (has_failed(result))
		rc = explain_refusal(connection, result, error);
	if (rc == 0 && wanted)
		*wanted = result;
	else
		PQclear(result);
	return rc;
}

int connection_script(struct connection *connection, const char *text, PGresult **result,
		      brant_error *error)
{
	return finish(connection, PQsendQuery(connection->server, text), true, result, error);
}

static int prepare(struct connection *connection, const struct statement *statement,
		   brant_error *error)
{
	const struct statement **slot = connection->prepared;

	while (*slot && *slot != statement)
		slot++;
	if (*slot)
		return 0;
	assert(slot + 1 < connection->prepared + PREPARED_MAX);
	*slot = statement;
	return finish(connection,
		      PQsendPrepare(connection->server, statement->name, statement->text, 0, NULL),
		      true, NULL, error);
}

int connection_run(struct connection *connection, const struct statement *statement,
		   const brant_bytes *parameters, PGresult **result, brant_error *error)
{
	int sizes[PARAMETERS_MAX], formats[PARAMETERS_MAX];
	const char *values[PARAMETERS_MAX];
	int rc = prepare(connection, statement, error);

	if (rc < 0)
		return rc;
	for (int i = 0; i < statement->parameter_count; i++) {
		values[i] = parameters[i].data ?: "";
		sizes[i] = parameters[i].size;
		formats[i] = 1;
	}
	return finish(connection,
		      PQsendQueryPrepared(connection->server, statement->name,
					  statement->parameter_count, values, sizes, formats, 1),
		      statement->is_repeatable, result, error);
}
