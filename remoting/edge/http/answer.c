/* From a handler's reply, or the lack of one, to a response. */
#include <stdio.h>

#include "state.h"

/*
 * libmicrohttpd cannot answer in the middle of a request. And only the sending side is shut, since
 * closing on unread bytes would reset the connection, perhaps before the client has read this.
 */
static void answer_early(struct connection *connection, const void *body, size_t size)
{
	struct exchange *exchange = &connection->exchange;
	struct bytes text = { 0 };
	char line[160];

	snprintf(line, sizeof(line),
		 "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: %zu\r\n", exchange->status,
		 MHD_get_reason_phrase_for(exchange->status), size);
	bytes_print(&text, line);
	wire_print_headers(&text, exchange->response);
	bytes_add(&text, body, exchange->is_head ? 0 : size);
	/* It fails if the TLS handshake is not over. */
	if (wire_write(connection, bytes_data(&text), text.size) > 0)
		wire_shut(connection);
	else
		shutdown(connection->descriptor, SHUT_RDWR);
	bytes_free(&text);
	pipe_abandon(&exchange->upload);
	pipe_abandon(&exchange->download);
	exchange->is_unframed = false;
	connection->phase = PHASE_DOOMED;
	connection_resume(connection);
}

/* Ownership: it takes @p response, which is NULL without memory. */
static void settle(struct connection *connection, unsigned status, struct MHD_Response *response,
		   brant_bytes body)
{
	enum {
		EARLY_MAX_BYTES = 4096
	};
	struct exchange *exchange = &connection->exchange;

	if (exchange->response)
		MHD_destroy_response(exchange->response);
	exchange->response = response;
	exchange->status = status;
	if (!response) {
		connection_drop(connection);
		return;
	}
	/* A stream has no body here, and lets the request's go on. */
	if (!body.data)
		return;
	pipe_abandon(&exchange->upload);
	if (connection->phase != PHASE_WAITING && status >= 400 && body.size <= EARLY_MAX_BYTES)
		answer_early(connection, body.data, body.size);
	else
		connection_resume(connection);
}

static struct MHD_Response *response_of(brant_bytes body, const char *type)
{
	struct MHD_Response *response = MHD_create_response_from_buffer(
		body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);

	if (response && type)
		MHD_add_response_header(response, "Content-Type", type);
	return response;
}

void answer_refuse(struct connection *connection, unsigned status, const char *text,
		   const brant_http_field *header)
{
	char line[256];
	brant_bytes body = { line, snprintf(line, sizeof(line), "%.250s\n", text) };
	struct MHD_Response *response = response_of(body, "text/plain; charset=utf-8");

	if (response && header)
		MHD_add_response_header(response, header->name, header->value);
	settle(connection, status, response, body);
}

void answer_failure(struct connection *connection, brant_reason reason)
{
	const brant_http_route *route = connection->exchange.route;
	/* Only the connection's end would end that ask. */
	bool closes = route && route->streams_body && connection->phase == PHASE_WAITING;
	unsigned status = MHD_HTTP_SERVICE_UNAVAILABLE;
	char text[200];

	if (reason == BRANT_REASON_TIMEOUT)
		status = MHD_HTTP_GATEWAY_TIMEOUT;
	else if (reason == BRANT_REASON_TOO_LARGE)
		status = MHD_HTTP_CONTENT_TOO_LARGE;
	snprintf(text, sizeof(text), "%s: %s", brant_reason_name(reason) ?: "unknown",
		 brant_reason_text(reason) ?: "the handler cannot be reached");
	answer_refuse(connection, status, text,
		      closes ? &(brant_http_field){ "Connection", "close" } : NULL);
}

/* Anyone can send this type, so it is checked again. With no @p response it is only checked. */
static bool add_headers(struct MHD_Response *response, const struct brant_http_response *given)
{
	const char *at = (const char *)given->data, *end = at + given->headers_size;

	if (at < end && end[-1])
		return false;
	while (at < end) {
		const char *value = strchr(at, '\0') + 1;

		if (!response && (value == end || !text_is_header(at, value)))
			return false;
		/* libmicrohttpd takes no empty value, and a client strips this one. */
		if (response &&
		    MHD_add_response_header(response, at, *value ? value : " ") != MHD_YES)
			return false;
		at = strchr(value, '\0') + 1;
	}
	return true;
}

static bool take_response(struct connection *connection, const struct brant_http_response *given,
			  size_t size)
{
	struct MHD_Response *response;
	brant_bytes body = { 0 };

	if (given->status < 200 || given->status > 599 ||
	    given->headers_size > MIN(size, BRANT_HTTP_ANSWER_HEADERS_MAX) ||
	    !add_headers(NULL, given))
		return false;
	if (brant_is_nobody(given->stream)) {
		body = (brant_bytes){ given->data + given->headers_size,
				      size - given->headers_size };
		response = response_of(body, NULL);
	} else {
		response = download_start(connection, given->stream, given->stream_bytes);
	}
	if (!response) {
		answer_failure(connection, BRANT_REASON_OVER_BUDGET);
		return true;
	}
	if (!add_headers(response, given)) {
		MHD_destroy_response(response);
		return false;
	}
	/* libmicrohttpd 0.9.75 would send a last chunk, which spoils the next response. */
	if (!body.data && !given->stream_bytes &&
	    (connection->exchange.is_head || given->status == MHD_HTTP_NOT_MODIFIED))
		MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
	settle(connection, given->status, response, body);
	if (!body.data && connection->phase == PHASE_WAITING)
		connection_resume(connection);
	return true;
}

void answer_take(struct connection *connection, const brant_msg *msg)
{
	const struct brant_http_response *response = BRANT_AS(msg, brant_http_response);
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct brant_ws_accept *accept = BRANT_AS(msg, brant_ws_accept);
	brant_bytes json = { brant_msg_data(msg), msg->size };

	if (failed)
		answer_failure(connection, failed->reason);
	else if (accept)
		upgrade_accept(connection, accept);
	else if (msg->type == BRANT_JSON)
		settle(connection, MHD_HTTP_OK, response_of(json, "application/json"), json);
	else if (!response ||
		 !take_response(connection, response, BRANT_TAIL_COUNT(msg, brant_http_response)))
		answer_refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR,
			      "the handler's reply is no HTTP response", NULL);
}
