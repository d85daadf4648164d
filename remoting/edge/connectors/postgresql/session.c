#include "session.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>

/* By the beginning of the SQLSTATE. Whatever is not here is a final -EINVAL. */
static const struct refusal {
	const char *state;
	int error;
	bool is_final;
} refusals[] = {
	{ "08P01", -EINVAL, true },   /* Such as the wrong number of parameters. */
	{ "08", -ECONNRESET, false }, /* The connection. */
	{ "25006", -EROFS, false },   /* It has become a standby. */
	{ "28", -EACCES, true },      /* The user or the password. */
	{ "3D", -ENOENT, true },      /* No such database. */
	{ "40", -EDEADLK, false },    /* The transaction lost a race. */
	{ "42501", -EACCES, true },   /* A privilege. */
	{ "53", -EBUSY, false },      /* Disk, memory or connections. */
	{ "55P03", -EBUSY, false },   /* A lock. */
	{ "57", -ECONNRESET, false }, /* A shutdown, or a cancellation. */
	{ "", -EINVAL, true },
};

static int refuse(struct session *session, const char *state, const char *text)
{
	const struct refusal *refusal = refusals;

	while (strncmp(state, refusal->state, strlen(refusal->state)) != 0)
		refusal++;
	return (refusal->is_final ? brant_connection_fail : brant_connection_lost)(
		session->connection, refusal->error, "%.*s (SQLSTATE %.5s)",
		(int)strcspn(text, "\n"), text, state);
}

int session_lost(struct session *session)
{
	const char *text = PQerrorMessage(session->server);

	return brant_connection_lost(session->connection, -ECONNRESET, "%.*s",
				     (int)strcspn(text, "\n"), text);
}

/* Only the verbose text of a failed handshake has its state: "FATAL:  28P01: password...". */
static int explain_handshake(struct session *session)
{
	const char *text = PQerrorMessage(session->server);

	for (const char *at = text; (at = strstr(at, ":  ")); at++) {
		const char *state = at + 3;

		if (strspn(state, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5 &&
		    strncmp(state + 5, ": ", 2) == 0)
			return refuse(session, state, state + 7);
	}
	if (PQconnectionNeedsPassword(session->server) || strstr(text, "certificate"))
		return brant_connection_fail(session->connection, -EACCES, "%s", text);
	return session_lost(session);
}

static void await(struct session *session, bool reads, bool writes)
{
	brant_connection_await(session->connection, PQsocket(session->server),
			       (reads ? BRANT_READABLE : 0) | (writes ? BRANT_WRITABLE : 0));
}

/* One call may leave the end of a long TLS record in OpenSSL, where it would wake nobody. */
static bool consume_input(PGconn *server)
{
	const SSL *tls;

	do {
		if (!PQconsumeInput(server))
			return false;
		tls = PQsslStruct(server, "OpenSSL");
	} while (tls && SSL_pending(tls) > 0 && PQisBusy(server));
	return true;
}

int session_next(struct session *session, PGresult **result)
{
	PGconn *server = session->server;
	const char *state;
	int rc;

	if (PQisBusy(server)) {
		int unsent = PQflush(server);

		if (unsent < 0 || !consume_input(server))
			return session_lost(session);
		if (PQisBusy(server)) {
			await(session, true, unsent);
			return -EAGAIN;
		}
	}
	*result = PQgetResult(server);
	if (!*result)
		return PQstatus(server) == CONNECTION_OK ? 0 : session_lost(session);
	switch (PQresultStatus(*result)) {
	case PGRES_FATAL_ERROR:
		state = PQresultErrorField(*result, PG_DIAG_SQLSTATE);
		rc = state ? refuse(session, state,
				    PQresultErrorField(*result, PG_DIAG_MESSAGE_PRIMARY) ?: "")
			   : session_lost(session);
		break;
	case PGRES_COPY_IN:
	case PGRES_COPY_OUT:
	case PGRES_EMPTY_QUERY:
		rc = brant_connection_fail(session->connection, -EINVAL,
					   "the statement is empty, or a COPY");
		break;
	default:
		return 0;
	}
	PQclear(*result);
	return rc;
}

/* @return 0 once every statement of the pipeline has succeeded; or as session_next(). */
static int finish_pipeline(struct session *session)
{
	for (;;) {
		PGresult *result = NULL;
		int rc = session_next(session, &result);
		bool is_last;

		if (rc < 0)
			return rc;
		is_last = result && PQresultStatus(result) == PGRES_PIPELINE_SYNC;
		PQclear(result);
		if (is_last)
			return PQexitPipelineMode(session->server) ? 0 : session_lost(session);
	}
}

static void ignore_notice(void *state, const PGresult *notice)
{
	(void)state, (void)notice;
}

static int start(struct session *session)
{
	/* The user's string overrides what comes before it. */
	const char *const keywords[] = { "fallback_application_name",
					 "keepalives_idle",
					 "keepalives_interval",
					 "keepalives_count",
					 "dbname",
					 "client_encoding",
					 NULL };
	const char *const values[] = { "brant", "30", "10", "3", session->url, "UTF8", NULL };

	session->server = PQconnectStartParams(keywords, values, true);
	if (!session->server)
		return -ENOMEM;
	if (PQstatus(session->server) == CONNECTION_BAD)
		return session_lost(session);
	PQsetErrorVerbosity(session->server, PQERRORS_VERBOSE);
	PQsetNoticeReceiver(session->server, ignore_notice, NULL);
	session->awaited = POLLOUT;
	return 0;
}

/* Preparing now finds bad SQL before any element is at stake. */
static int prepare(struct session *session)
{
	PGconn *server = session->server;

	session->awaited = 0;
	if (PQsetnonblocking(server, true) < 0 || !PQenterPipelineMode(server) ||
	    (session->query && !PQsendPrepare(server, QUERY, session->query, 0, NULL)) ||
	    (session->each && !PQsendPrepare(server, EACH, session->each, 0, NULL)) ||
	    !PQpipelineSync(server))
		return session_lost(session);
	return 0;
}

static int shake_hands(struct session *session)
{
	struct pollfd socket = { .fd = PQsocket(session->server), .events = session->awaited };
	PostgresPollingStatusType step;

	if (poll(&socket, 1, 0) > 0) {
		step = PQconnectPoll(session->server);
		if (step == PGRES_POLLING_OK)
			return prepare(session);
		if (step == PGRES_POLLING_FAILED)
			return explain_handshake(session);
		session->awaited = step == PGRES_POLLING_READING ? POLLIN : POLLOUT;
	}
	await(session, session->awaited == POLLIN, session->awaited == POLLOUT);
	return -EAGAIN;
}

int session_connect(brant_connection *connection, void *state)
{
	struct session *session = state;
	int rc;

	session->connection = connection;
	rc = session->server ? 0 : start(session);
	if (rc == 0 && session->awaited)
		rc = shake_hands(session);
	return rc ?: finish_pipeline(session);
}

void session_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct session *session = state;

	(void)connection, (void)reason;
	PQfinish(session->server);
	session->server = NULL;
	session->batch_count = 0;
}

static int send_plain(struct session *session, const char *text)
{
	return PQsendQueryParams(session->server, text, 0, NULL, NULL, NULL, NULL, 0)
		       ? 0
		       : session_lost(session);
}

static int send_each(struct session *session, const brant_item *item)
{
	brant_ctx *ctx = brant_connection_ctx(session->connection);
	const char *values[BRANT_ROW_VALUES_MAX];
	int count = brant_row_unpack(item, values, BRANT_ROW_VALUES_MAX);
	char *text = NULL;
	bool is_sent;

	if (count < 0) {
		if (memchr(item->data, '\0', item->size))
			return brant_connection_fail(session->connection, -EINVAL,
						     "an element holds a NUL, so it is not text");
		text = brant_alloc(ctx, item->size + 1);
		if (!text)
			return brant_connection_lost(session->connection, -ENOBUFS,
						     "the memory budget is spent");
		*(char *)mempcpy(text, item->data, item->size) = '\0';
		values[0] = text;
		count = 1;
	}
	is_sent = PQsendQueryPrepared(session->server, EACH, count, values, NULL, NULL, 0);
	if (text)
		brant_free(ctx, text);
	return is_sent ? 0 : session_lost(session);
}

static int send_batch(struct session *session, const brant_item *items, size_t count)
{
	int rc = PQenterPipelineMode(session->server) ? send_plain(session, "BEGIN")
						      : session_lost(session);

	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = send_each(session, &items[i]);
	if (rc == 0)
		rc = send_plain(session, "COMMIT");
	if (rc == 0 && !PQpipelineSync(session->server))
		rc = session_lost(session);
	session->batch_count = count;
	return rc;
}

int session_run_each(brant_connection *connection, void *state, const brant_item *items,
		     size_t count)
{
	struct session *session = state;
	size_t done;
	int rc;

	if (!count)
		return 0;
	rc = session->batch_count ? 0 : send_batch(session, items, count);
	if (rc == 0)
		rc = finish_pipeline(session);
	if (rc < 0)
		return rc;
	done = session->batch_count;
	session->batch_count = 0;
	if (done < count)
		brant_connection_wake_in(connection, 0);
	return (int)done;
}

static const char *find_setting(const PQconninfoOption *settings, const char *keyword)
{
	while (settings->keyword && strcmp(settings->keyword, keyword) != 0)
		settings++;
	return settings->val ?: "";
}

/* A password with a bare '@' or '/' is parsed as other parts, which messages would then show. */
static bool has_stray_password(const PQconninfoOption *settings)
{
	const char *host = find_setting(settings, "host");

	return (*host && strchr(host + 1, '@')) || strchr(find_setting(settings, "port"), '@') ||
	       strchr(find_setting(settings, "dbname"), '@');
}

bool session_configure(brant_graph *graph, struct session *session, brant_connector_options *common,
		       char label[LABEL_MAX])
{
	/* Its complaint is not asked for, since that quotes the string. */
	PQconninfoOption *settings = session->url ? PQconninfoParse(session->url, NULL) : NULL;
	const char *host, *port;

	if (!settings || has_stray_password(settings)) {
		PQconninfoFree(settings);
		brant_graph_fail(
			graph, -EINVAL,
			"PostgreSQL needs a url such as postgresql://USER:PASSWORD@HOST/NAME, "
			"with any '@', '/' or '%%' in the password percent-encoded");
		return false;
	}
	host = find_setting(settings, "host");
	port = find_setting(settings, "port");
	snprintf(label, LABEL_MAX, "PostgreSQL%s%s%s%s", *host ? " at " : "", host,
		 *port ? ":" : "", port);
	common->label = label;
	common->secret = options_copy_text(graph, find_setting(settings, "password"));
	common->state = session;
	PQconninfoFree(settings);
	session->url = options_copy_text(graph, session->url);
	session->query = options_copy_text(graph, session->query);
	session->each = options_copy_text(graph, session->each);
	return true;
}
