/* From libmicrohttpd's callbacks to a request's message. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include <brant/sharding.h>

#include "state.h"

/* An answer often comes by the next run, and a suspension costs system calls. */
#define RUNS_BEFORE_SUSPENDING 1

struct survey {
	struct bytes *request;
	unsigned hosts;
	unsigned lengths;
	unsigned encodings;
	uint64_t length;
	bool is_chunked;
	bool is_malformed;
	bool has_upgrade;
};

void exchange_reset(struct exchange *exchange)
{
	if (exchange->response)
		MHD_destroy_response(exchange->response);
	pipe_abandon(&exchange->upload);
	pipe_abandon(&exchange->download);
	free(exchange->entity_path);
	bytes_clear(&exchange->target);
	bytes_clear(&exchange->request);
	*exchange = (struct exchange){ .target = exchange->target, .request = exchange->request };
}

void *request_begin(void *server, const char *target, struct MHD_Connection *mhd)
{
	struct connection *connection =
		MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

	(void)server;
	exchange_reset(&connection->exchange);
	bytes_add_string(&connection->exchange.target, target ?: "");
	connection->serial++;
	if (connection->phase == PHASE_IDLE)
		connection_advance(connection, PHASE_HEADERS);
	return connection;
}

void request_end(void *server, struct MHD_Connection *mhd, void **context,
		 enum MHD_RequestTerminationCode code)
{
	struct connection *connection = *context;

	(void)server;
	(void)mhd;
	if (!connection)
		return;
	if (connection->exchange.is_unframed && code != MHD_REQUEST_TERMINATED_COMPLETED_OK)
		wire_reset(connection);
	exchange_reset(&connection->exchange);
	if (connection->phase < PHASE_DOOMED)
		connection_advance(connection, PHASE_IDLE);
}

static void add_name(struct bytes *request, char part, const char *name)
{
	bytes_add(request, &part, 1);
	bytes_add_string(request, name);
}

static void add_field(struct bytes *request, char part, const char *name, const char *value)
{
	add_name(request, part, name);
	bytes_add_string(request, value);
}

static bool add_query(struct bytes *request, const char *query)
{
	for (size_t size; *query++; query += size) {
		size_t name_size = strcspn(query, "=&");
		size_t value_at = name_size + (query[name_size] == '=');

		size = strcspn(query, "&");
		if (!size)
			continue;
		bytes_add(request, &(char){ BRANT_HTTP_QUERY }, 1);
		if (!bytes_add_decoded(request, query, name_size, true) ||
		    !bytes_add_decoded(request, query + value_at, size - value_at, true))
			return false;
	}
	return true;
}

static enum MHD_Result add_header(void *context, enum MHD_ValueKind kind, const char *name,
				  const char *value)
{
	struct survey *survey = context;
	size_t size = value ? strlen(value) : 0;

	(void)kind;
	/* libmicrohttpd 0.9.75 joins a folded line to the name, in a copy that lies further on. */
	survey->is_malformed |= value && (uintptr_t)value < (uintptr_t)name;
	value = value ?: "";
	while (size && (value[size - 1] == ' ' || value[size - 1] == '\t'))
		size--;
	add_name(survey->request, BRANT_HTTP_HEADER, name);
	bytes_add(survey->request, value, size);
	bytes_add(survey->request, "", 1);
	survey->is_malformed |= !text_is_token(name, strlen(name)) || strchr(value, '\r');
	if (strcasecmp(name, "Content-Length") == 0) {
		survey->lengths++;
		survey->length = strtoull(value, NULL, 10);
	} else if (strcasecmp(name, "Transfer-Encoding") == 0) {
		survey->encodings++;
		survey->is_chunked = strcasecmp(value, "chunked") == 0;
	} else if (strcasecmp(name, "Upgrade") == 0) {
		survey->has_upgrade = true;
	} else if (strcasecmp(name, "Host") == 0) {
		survey->is_malformed |= ++survey->hosts > 1;
	}
	return MHD_YES;
}

static bool refuse(struct connection *connection, unsigned status, const char *text)
{
	answer_refuse(connection, status, text, NULL);
	return false;
}

/* A target may also be a whole URL. */
static const char *path_of(const char *target)
{
	const char *scheme_end = *target == '/' ? NULL : strstr(target, "://");

	if (!scheme_end)
		return target;
	target = scheme_end + 3 + strcspn(scheme_end + 3, "/?");
	return *target ? target : "/";
}

static bool has_controls(const char *text)
{
	while ((unsigned char)*text >= ' ' && *text != 0x7f)
		text++;
	return *text;
}

static bool find_route(struct connection *connection, const char *method)
{
	struct exchange *exchange = &connection->exchange;
	struct bytes *request = &exchange->request, allowed = { 0 };
	const char *target = bytes_data(&exchange->target) ?: "", *path = path_of(target);
	size_t size = strcspn(path, "?");

	add_field(request, BRANT_HTTP_LINE, "method", method);
	add_field(request, BRANT_HTTP_LINE, "target", target);
	add_field(request, BRANT_HTTP_LINE, "peer", connection->peer);
	add_name(request, BRANT_HTTP_LINE, "path");
	if (!text_is_token(method, strlen(method)))
		return refuse(connection, MHD_HTTP_BAD_REQUEST, "the method is malformed");
	if (*path != '/' || has_controls(target) ||
	    !bytes_add_decoded(request, path, size, false) || !add_query(request, path + size))
		return refuse(connection, MHD_HTTP_BAD_REQUEST,
			      "the path or the query is malformed");
	exchange->route =
		routes_match(&connection->server->routes, method, path, size, request, &allowed);
	if (!exchange->route && allowed.size && !allowed.has_failed)
		answer_refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
			      "this path does not take that method",
			      &(brant_http_field){ "Allow", bytes_data(&allowed) });
	else if (!exchange->route)
		refuse(connection, MHD_HTTP_NOT_FOUND, "no route has this path");
	bytes_free(&allowed);
	return exchange->route;
}

static bool address_entity(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	const char *at = bytes_data(&exchange->request) + sizeof(struct brant_http_request), *id;

	for (;; at = strchr(id, '\0') + 1) {
		id = strchr(at, '\0') + 1;
		if (*at == BRANT_HTTP_PARAM && strcmp(at + 1, exchange->route->id) == 0)
			break;
	}
	if (!*id || strlen(id) > BRANT_ENTITY_ID_MAX)
		return refuse(connection, MHD_HTTP_BAD_REQUEST, "an id has 1 to 512 bytes");
	if (asprintf(&exchange->entity_path, "/sharded/%s/%s", exchange->route->entity, id) >= 0)
		return true;
	exchange->entity_path = NULL;
	answer_failure(connection, BRANT_REASON_OVER_BUDGET);
	return false;
}

static bool admit(struct connection *connection, const struct survey *survey)
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);

	if (connection->is_surplus)
		return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			      "the server has too many connections");
	if (brant_is_nobody(connection->self.actor)) {
		answer_failure(connection, BRANT_REASON_OVER_BUDGET);
		return false;
	}
	if (info && info->header_size > connection->server->options.header_max_bytes)
		return refuse(connection, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
			      "the request's headers are too large");
	/* A proxy in front might see another end to such a body. */
	if (survey->is_malformed || survey->lengths + survey->encodings > 1)
		return refuse(connection, MHD_HTTP_BAD_REQUEST,
			      "the request's headers are malformed");
	if (survey->encodings && !survey->is_chunked)
		return refuse(connection, MHD_HTTP_NOT_IMPLEMENTED,
			      "the only transfer coding is chunked");
	return true;
}

static void hand_over(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;

	bytes_add(&exchange->request, "", 1);
	if (exchange->request.has_failed || !try_poke(connection->server->ctx, &connection->self)) {
		answer_failure(connection, BRANT_REASON_OVER_BUDGET);
		return;
	}
	*(struct brant_http_request *)bytes_data(&exchange->request) = (struct brant_http_request){
		.tag = exchange->route->tag,
		.body_size = exchange->body_bytes,
		.wants_websocket = *exchange->accept_key,
		.is_secure = connection->server->key,
		.is_too_large = exchange->is_too_large,
	};
	exchange->is_ready = true;
}

/* Whether @p more bytes of body may come. A handler that follows uploads words its own refusal. */
static bool check_size(struct connection *connection, uint64_t more)
{
	struct exchange *exchange = &connection->exchange;

	if (!exchange->is_too_large &&
	    more <= exchange->route->body_max_bytes - exchange->body_bytes)
		return true;
	if (!exchange->route->announces_body || exchange->response || exchange->request.has_failed)
		return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE,
			      "the request's body is too large");
	if (!exchange->is_too_large) {
		exchange->is_too_large = true;
		exchange->request.size -= exchange->body_bytes;
		exchange->body_bytes = 0;
		connection_suspend(connection);
		hand_over(connection);
	}
	return false;
}

static void announce(struct connection *connection)
{
	struct bytes *request = &connection->exchange.request;
	brant_letter letter = { .to = connection->exchange.route->to,
				BRANT_BODY(brant_http_begun,
					   .connection = connection->self.actor) };

	/* For the NUL that follows a body. */
	bytes_add(request, "", 1);
	letter.tail = bytes_data(request) + letter.size;
	letter.tail_size = request->size-- - letter.size;
	if (request->has_failed || brant_send(connection->server->ctx, &letter) < 0)
		answer_failure(connection, BRANT_REASON_OVER_BUDGET);
}

static void take_headers(struct connection *connection, const char *method, const char *version)
{
	struct exchange *exchange = &connection->exchange;
	struct survey survey = { .request = &exchange->request };

	exchange->is_head = strcmp(method, "HEAD") == 0;
	exchange->is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
	bytes_extend(&exchange->request, sizeof(struct brant_http_request));
	MHD_get_connection_values(connection->mhd, MHD_HEADER_KIND, add_header, &survey);
	if (!admit(connection, &survey))
		return;
	connection_advance(connection,
			   survey.length || survey.is_chunked ? PHASE_BODY : PHASE_WAITING);
	if (!find_route(connection, method))
		return;
	if (!check_size(connection, survey.length)) {
		exchange->repeats_headers = exchange->is_too_large;
		return;
	}
	if (exchange->request.has_failed) {
		answer_failure(connection, BRANT_REASON_OVER_BUDGET);
		return;
	}
	if ((exchange->route->entity && !address_entity(connection)) ||
	    (survey.has_upgrade && !upgrade_inspect(connection, method, version)))
		return;
	if (exchange->route->streams_body) {
		/* Until the stream is there to take the body. */
		connection_suspend(connection);
		exchange->repeats_headers = true;
		hand_over(connection);
	} else if (exchange->route->announces_body && connection->phase == PHASE_BODY) {
		announce(connection);
	}
}

static void take_body(struct connection *connection, const char *data, size_t size)
{
	struct exchange *exchange = &connection->exchange;

	connection_advance(connection, PHASE_BODY);
	if (!exchange->route || !check_size(connection, size))
		return;
	exchange->body_bytes += size;
	if (exchange->route->streams_body)
		upload_add(connection, data, size);
	else
		bytes_add(&exchange->request, data, size);
}

static enum MHD_Result send_answer(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	struct MHD_Response *response = exchange->response;
	enum MHD_Result result;

	if (connection->socket.is_accepted && connection->tls) {
		upgrade_with_tls(connection);
		return MHD_YES;
	}
	if (connection->server->listener < 0 && !connection->socket.is_accepted)
		MHD_add_response_header(response, "Connection", "close");
	exchange->response = NULL;
	connection_advance(connection, PHASE_SENDING);
	result = MHD_queue_response(connection->mhd, exchange->status, response);
	MHD_destroy_response(response);
	return result;
}

/* This is called at each run, until the connection is suspended or has its answer. */
static enum MHD_Result await_answer(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	uint64_t runs = connection->server->runs;

	if (!exchange->waits_from_run) {
		exchange->waits_from_run = runs;
		connection->phase = PHASE_WAITING;
		if (exchange->is_ready)
			upload_add(connection, NULL, 0);
		else if (!exchange->response)
			hand_over(connection);
	}
	if (exchange->response)
		return send_answer(connection);
	if (runs - exchange->waits_from_run >= RUNS_BEFORE_SUSPENDING)
		connection_suspend(connection);
	return MHD_YES;
}

enum MHD_Result request_step(void *server, struct MHD_Connection *mhd, const char *path,
			     const char *method, const char *version, const char *data,
			     size_t *size, void **context)
{
	struct connection *connection = *context;
	size_t taken = *size;
	bool is_repeat = connection->exchange.repeats_headers && !taken;

	(void)server;
	(void)mhd;
	(void)path;
	*size = 0;
	connection->exchange.repeats_headers = false;
	if (is_repeat)
		return MHD_YES;
	if (connection->phase >= PHASE_DOOMED)
		return taken ? MHD_YES : MHD_NO;
	if (connection->phase == PHASE_HEADERS)
		take_headers(connection, method, version);
	else if (taken)
		take_body(connection, data, taken);
	else
		return await_answer(connection);
	return MHD_YES;
}
