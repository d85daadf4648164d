/* The opening handshake of a WebSocket. */
#include <fcntl.h>
#include <stdlib.h>

#include <gnutls/crypto.h>

#include "state.h"

#define KEY_SIZE 24
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

static const char *header(const struct connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection->mhd, MHD_HEADER_KIND, name) ?: "";
}

static bool derive_key(const char *key, char accept_key[ACCEPT_KEY_SIZE])
{
	char joined[KEY_SIZE + sizeof(KEY_SUFFIX)];
	unsigned char digest[20];
	gnutls_datum_t text;

	if (strspn(key, BASE64) != KEY_SIZE - 2 || strcmp(key + KEY_SIZE - 2, "==") != 0)
		return false;
	stpcpy(stpcpy(joined, key), KEY_SUFFIX);
	if (gnutls_hash_fast(GNUTLS_DIG_SHA1, joined, strlen(joined), digest) < 0 ||
	    gnutls_base64_encode2(&(gnutls_datum_t){ digest, sizeof(digest) }, &text) < 0)
		return false;
	memcpy(accept_key, text.data, ACCEPT_KEY_SIZE - 1);
	gnutls_free(text.data);
	return true;
}

bool upgrade_inspect(struct connection *connection, const char *method, const char *version)
{
	struct exchange *exchange = &connection->exchange;

	if (!text_lists(header(connection, "Upgrade"), "websocket", true))
		return true;
	if (strcmp(header(connection, "Sec-WebSocket-Version"), "13") != 0) {
		answer_refuse(connection, MHD_HTTP_UPGRADE_REQUIRED, "the WebSocket version is 13",
			      &(brant_http_field){ "Sec-WebSocket-Version", "13" });
		return false;
	}
	if (strcmp(method, "GET") != 0 || strcmp(version, MHD_HTTP_VERSION_1_1) != 0 ||
	    connection->phase == PHASE_BODY ||
	    !text_lists(header(connection, "Connection"), "upgrade", true) ||
	    !derive_key(header(connection, "Sec-WebSocket-Key"), exchange->accept_key)) {
		answer_refuse(connection, MHD_HTTP_BAD_REQUEST,
			      "the WebSocket handshake is malformed", NULL);
		return false;
	}
	return true;
}

static void become_socket(struct connection *connection, int descriptor)
{
	struct server *server = connection->server;

	connection_set_aside(connection, PHASE_SOCKET);
	connection->descriptor = descriptor;
	if (brant_is_nobody(connection->self.actor))
		socket_end(connection);
	poke(server->ctx, &connection->self);
	engine_wake(server, connection->engine);
}

/* It goes on with a copy of the descriptor, so that libmicrohttpd frees its buffers. */
static void take_over(void *context, struct MHD_Connection *mhd, void *unused, const char *early,
		      size_t early_size, MHD_socket descriptor,
		      struct MHD_UpgradeResponseHandle *handle)
{
	struct connection *connection = context;

	(void)mhd;
	(void)unused;
	bytes_add(&connection->socket.early, early, early_size);
	become_socket(connection, fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
	MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

/*
 * libmicrohttpd would relay through a pair of sockets, and stall in an outside loop. So its
 * connection stays suspended, and lends its session.
 */
void upgrade_with_tls(struct connection *connection)
{
	connection_suspend(connection);
	exchange_reset(&connection->exchange);
	become_socket(connection, connection->descriptor);
}

static const char *accept_fault(const struct connection *connection,
				const struct brant_ws_accept *accept)
{
	bool has_handler = !brant_is_nobody(accept->handler);

	if (has_handler != brant_is_nobody(accept->incoming) ||
	    has_handler != brant_is_nobody(accept->outgoing))
		return "a WebSocket needs a handler, or both stream refs";
	if (!memchr(accept->protocol, '\0', sizeof(accept->protocol)) ||
	    (*accept->protocol &&
	     !text_lists(header(connection, "Sec-WebSocket-Protocol"), accept->protocol, false)))
		return "the handler chose a protocol that the client did not offer";
	return NULL;
}

void upgrade_accept(struct connection *connection, const struct brant_ws_accept *accept)
{
	struct exchange *exchange = &connection->exchange;
	struct socket *socket = &connection->socket;
	struct MHD_Response *response;

	if (!*exchange->accept_key) {
		answer_refuse(connection, MHD_HTTP_UPGRADE_REQUIRED, "this path is for WebSockets",
			      &(brant_http_field){ "Upgrade", "websocket" });
		return;
	}
	if (accept_fault(connection, accept)) {
		answer_refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR,
			      accept_fault(connection, accept), NULL);
		return;
	}
	response = exchange->response = MHD_create_response_for_upgrade(take_over, connection);
	if (!response || !MHD_add_response_header(response, "Upgrade", "websocket") ||
	    !MHD_add_response_header(response, "Sec-WebSocket-Accept", exchange->accept_key) ||
	    (*accept->protocol &&
	     !MHD_add_response_header(response, "Sec-WebSocket-Protocol", accept->protocol))) {
		connection_drop(connection);
		return;
	}
	if (connection->tls) {
		bytes_print(&socket->output, "HTTP/1.1 101 Switching Protocols\r\n");
		wire_print_headers(&socket->output, response);
	}
	exchange->status = MHD_HTTP_SWITCHING_PROTOCOLS;
	socket->is_accepted = true;
	socket->handler = accept->handler;
	socket->tag = accept->tag;
	socket->incoming = accept->incoming;
	socket->outgoing = accept->outgoing;
	connection_resume(connection);
}
