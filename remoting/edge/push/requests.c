/* Requests for /socket.io/: CORS, what each must carry, and the handshake. */
#include <stdio.h>
#include <strings.h>

#include "gateway.h"

#define ANY_ORIGIN "*"
#define PREFLIGHT_HEADERS_MAX 2048

/* Clients know a refusal by these numbers. */
enum refusal {
	UNKNOWN_TRANSPORT,
	UNKNOWN_SESSION,
	BAD_HANDSHAKE_METHOD,
	BAD_REQUEST,
	FORBIDDEN,
	UNSUPPORTED_VERSION,
};

/* Credentials are allowed only to an origin that is listed. @return The next free field. */
static brant_http_field *add_cors(brant_http_field *field, const char *origin)
{
	*field++ = (brant_http_field){ "Cache-Control", "no-store" };
	if (origin)
		*field++ = (brant_http_field){ "Access-Control-Allow-Origin", origin };
	if (origin && strcmp(origin, ANY_ORIGIN) != 0) {
		*field++ = (brant_http_field){ "Access-Control-Allow-Credentials", "true" };
		*field++ = (brant_http_field){ "Vary", "Origin" };
	}
	return field;
}

int request_answer(struct gateway *gateway, brant_ref asker, const char *origin, unsigned status,
		   brant_bytes body)
{
	brant_http_field headers[5] = { 0 };

	add_cors(headers, origin);
	return brant_http_respond(gateway->ctx, asker, .status = status, .headers = headers,
				  .type = status == 200 ? "text/plain; charset=UTF-8"
							: "application/json",
				  .body = body.data, .body_size = body.size);
}

/* No text is the client's, so none needs escaping. */
static void refuse(struct gateway *gateway, brant_ref asker, const char *origin, unsigned status,
		   enum refusal code, const char *message)
{
	char text[256];

	snprintf(text, sizeof(text), "{\"code\":%d,\"message\":\"%s\"}", code, message);
	request_answer(gateway, asker, origin, status, (brant_bytes){ text, strlen(text) });
}

void request_refuse(struct gateway *gateway, brant_ref asker, const char *origin, const char *fault)
{
	refuse(gateway, asker, origin, 400, BAD_REQUEST, fault);
}

/* @return Whether the request may pass, and then in @p allowed what CORS tells its browser. */
static bool check_origin(const struct gateway *gateway, const brant_msg *msg, const char **allowed)
{
	const char *origin = brant_http_header(msg, "Origin"), *host, *own;
	brant_texts origins = gateway->settings.origins;

	*allowed = origins.count ? NULL : ANY_ORIGIN;
	for (size_t i = 0; i < origins.count; i++) {
		if (strcmp(origins.items[i], ANY_ORIGIN) == 0)
			*allowed = *allowed ?: ANY_ORIGIN;
		else if (origin && strcasecmp(origins.items[i], origin) == 0)
			*allowed = origins.items[i];
	}
	if (*allowed || !origin)
		return true;
	host = strstr(origin, "://");
	own = brant_http_header(msg, "Host");
	return host && own && strcasecmp(host + 3, own) == 0;
}

static void answer_preflight(struct gateway *gateway, const brant_msg *msg, const char *origin)
{
	const char *wanted = brant_http_header(msg, "Access-Control-Request-Headers");
	brant_http_field headers[8] = { 0 }, *field = add_cors(headers, origin);

	*field++ = (brant_http_field){ "Access-Control-Allow-Methods", "GET, POST" };
	*field++ = (brant_http_field){ "Access-Control-Max-Age", "600" };
	if (wanted && strlen(wanted) <= PREFLIGHT_HEADERS_MAX)
		*field = (brant_http_field){ "Access-Control-Allow-Headers", wanted };
	brant_http_respond(gateway->ctx, msg->sender, .status = 204, .headers = headers);
}

static bool is(const char *text, const char *wanted)
{
	return text && strcmp(text, wanted) == 0;
}

static bool accept_socket(struct gateway *gateway, uint64_t tag)
{
	return BRANT_REPLY(gateway->ctx, brant_ws_accept, .handler = brant_self(gateway->ctx),
			   .tag = tag) == 0;
}

static bool greet(struct gateway *gateway, struct client *client, const brant_msg *msg,
		  const char *origin)
{
	const struct brant_http_request *request = BRANT_AS(msg, brant_http_request);
	char text[256];

	if (request->wants_websocket) {
		if (!accept_socket(gateway, client->number))
			return false;
		client->socket = request->connection;
		return true;
	}
	client->polling = brant_alloc(gateway->ctx, sizeof(*client->polling));
	if (!client->polling)
		return false;
	*client->polling = (struct polling){ .client = client };
	return request_answer(gateway, msg->sender, origin, 200,
			      (brant_bytes){ text, client_print_open(gateway, client, text) }) == 0;
}

static void shake_hands(struct gateway *gateway, const brant_msg *msg, const char *origin)
{
	bool is_full = gateway->clients.count >= gateway->settings.http.connections_max;
	struct client *client = is_full || gateway->is_leaving ? NULL : client_create(gateway);

	if (client && greet(gateway, client, msg, origin))
		return;
	if (client)
		client_shed(gateway, client);
	refuse(gateway, msg->sender, origin, 503, BAD_REQUEST,
	       is_full               ? "the server has too many sessions"
	       : gateway->is_leaving ? "the server is stopping"
				     : "the server is overloaded");
}

/* A second WebSocket is closed when it opens, as its tag names no client. */
static void offer_upgrade(struct gateway *gateway, struct client *client, brant_ref socket)
{
	if (!client->polling || !brant_is_nobody(client->socket)) {
		accept_socket(gateway, 0);
	} else if (accept_socket(gateway, client->number)) {
		client->socket = socket;
		client->polling->offered_ns = brant_now(gateway->ctx);
	}
}

static void serve(struct gateway *gateway, const brant_msg *msg, const char *origin)
{
	const struct brant_http_request *request = BRANT_AS(msg, brant_http_request);
	const char *id = brant_http_query(msg, "sid"), *method = brant_http_method(msg);
	struct client *client = id ? client_find(gateway, id) : NULL;

	if (!id && is(method, "GET"))
		shake_hands(gateway, msg, origin);
	else if (!id)
		refuse(gateway, msg->sender, origin, 400, BAD_HANDSHAKE_METHOD,
		       "Bad handshake method");
	else if (!client)
		refuse(gateway, msg->sender, origin, 400, UNKNOWN_SESSION, "Session ID unknown");
	else if (request->wants_websocket)
		offer_upgrade(gateway, client, request->connection);
	else if (!client->polling)
		request_refuse(gateway, msg->sender, origin, "the session is on a WebSocket");
	else if (is(method, "GET"))
		polling_get(gateway, client, msg, origin);
	else if (is(method, "POST"))
		polling_post(gateway, client, msg, origin);
	else
		request_refuse(gateway, msg->sender, origin, "a session takes GET and POST");
}

/* Its packets are lost, so the session cannot go on. */
static void refuse_body(struct gateway *gateway, const brant_msg *msg, const char *origin)
{
	static const char detail[] = "the body is larger than maxPayload";
	struct client *client = client_find(gateway, brant_http_query(msg, "sid") ?: "");

	if (client && client->polling)
		client_end(gateway, client, "transport error", 1009, detail);
	refuse(gateway, msg->sender, origin, 413, BAD_REQUEST, detail);
}

void request_take(struct gateway *gateway, const brant_msg *msg)
{
	const char *transport = brant_http_query(msg, "transport"), *origin;
	bool is_websocket = is(transport, "websocket");

	if (!check_origin(gateway, msg, &origin))
		refuse(gateway, msg->sender, NULL, 403, FORBIDDEN, "this origin is not allowed");
	else if (BRANT_AS(msg, brant_http_request)->is_too_large)
		refuse_body(gateway, msg, origin);
	else if (is(brant_http_method(msg), "OPTIONS"))
		answer_preflight(gateway, msg, origin);
	else if (!is_websocket && !is(transport, "polling"))
		refuse(gateway, msg->sender, origin, 400, UNKNOWN_TRANSPORT, "Transport unknown");
	else if (!is(brant_http_query(msg, "EIO"), "4"))
		refuse(gateway, msg->sender, origin, 400, UNSUPPORTED_VERSION,
		       "Unsupported protocol version");
	else if (is_websocket != BRANT_AS(msg, brant_http_request)->wants_websocket)
		request_refuse(gateway, msg->sender, origin,
			       "the request is not of that transport");
	else
		serve(gateway, msg, origin);
}

void request_note_begun(struct gateway *gateway, const brant_msg *msg)
{
	struct client *client = client_find(gateway, brant_http_query(msg, "sid") ?: "");
	const char *origin;

	if (client && client->polling && is(brant_http_method(msg), "POST") &&
	    is(brant_http_query(msg, "EIO"), "4") &&
	    is(brant_http_query(msg, "transport"), "polling") &&
	    check_origin(gateway, msg, &origin))
		polling_begin_post(gateway, client, BRANT_AS(msg, brant_http_begun)->connection);
}
