/* An Engine.IO session: its packets, its heartbeat, its WebSocket and its end. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include <openssl/crypto.h>

#include "gateway.h"

#define UPGRADE_TIMEOUT_NS BRANT_SECONDS(10)

struct client *client_create(struct gateway *gateway)
{
	const struct gateway_settings *settings = &gateway->settings;
	struct client *client = brant_alloc(gateway->ctx, sizeof(*client));
	uint64_t now_ns = brant_now(gateway->ctx);

	if (!client)
		return NULL;
	*client = (struct client){ .number = slots_add(gateway->ctx, &gateway->clients, client) };
	if (!client->number || !identity_of_client((uint32_t)client->number, client->id)) {
		if (client->number)
			slots_remove(&gateway->clients, client->number);
		brant_free(gateway->ctx, client);
		return NULL;
	}
	gateway_await(gateway, DEADLINE_PING, &client->heartbeat,
		      now_ns + settings->ping_interval_ns);
	gateway_await(gateway, DEADLINE_GREETING, &client->greeting,
		      now_ns + settings->connect_timeout_ns);
	return client;
}

struct client *client_find(const struct gateway *gateway, const char *id)
{
	struct client *client = slots_at(&gateway->clients, identity_slot(id));

	if (!client || client->end_reason || CRYPTO_memcmp(client->id, id, CLIENT_ID_SIZE) != 0)
		return NULL;
	return client;
}

size_t client_print_open(const struct gateway *gateway, const struct client *client, char *text)
{
	const struct gateway_settings *settings = &gateway->settings;
	uint64_t ms = BRANT_MS(1);

	return sprintf(text,
		       "0{\"sid\":\"%s\",\"upgrades\":[%s],\"pingInterval\":%" PRIu64
		       ",\"pingTimeout\":%" PRIu64 ",\"maxPayload\":%" PRIu64 "}",
		       client->id, client->polling ? "\"websocket\"" : "",
		       settings->ping_interval_ns / ms, settings->ping_timeout_ns / ms,
		       settings->payload_max_bytes);
}

static void join(char *room, const brant_bytes *pieces, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (pieces[i].size)
			room = mempcpy(room, pieces[i].data, pieces[i].size);
}

static int send_large(brant_ctx *ctx, brant_ref socket, const brant_bytes *pieces, size_t count,
		      size_t size)
{
	brant_buffer *buffer = brant_buffer_create(ctx, sizeof(struct brant_ws_message) + size);
	struct brant_ws_message *message;
	int rc;

	if (!buffer)
		return -1;
	message = brant_buffer_data(buffer);
	*message = (struct brant_ws_message){ .kind = BRANT_WS_TEXT };
	join((char *)message->data, pieces, count);
	rc = brant_send(ctx, &(brant_letter){ .to = socket,
					      .type = BRANT_ID(brant_ws_message),
					      .buffer = buffer });
	brant_buffer_release(ctx, buffer);
	return rc;
}

static int send_frame(brant_ctx *ctx, brant_ref socket, const brant_bytes *pieces, size_t count,
		      size_t size)
{
	union {
		struct brant_ws_message message;
		char bytes[BRANT_INLINE_MAX];
	} small;

	if (sizeof(small.message) + size > sizeof(small))
		return send_large(ctx, socket, pieces, count, size);
	small.message = (struct brant_ws_message){ .kind = BRANT_WS_TEXT };
	join(small.bytes + sizeof(small.message), pieces, count);
	return brant_tell(ctx, socket, BRANT_ID(brant_ws_message), &small,
			  sizeof(small.message) + size);
}

void client_send(struct gateway *gateway, struct client *client, const brant_bytes *pieces,
		 size_t count)
{
	size_t size = 0;
	char *room;

	if (client->end_reason)
		return;
	for (size_t i = 0; i < count; i++)
		size += pieces[i].size;
	if (!client->polling) {
		if (send_frame(gateway->ctx, client->socket, pieces, count, size) < 0)
			client_shed(gateway, client);
	} else if ((room = polling_extend(gateway, client, size))) {
		join(room, pieces, count);
	}
}

void client_send_binary(struct gateway *gateway, struct client *client, brant_bytes data)
{
	char *room;

	if (client->end_reason)
		return;
	if (!client->polling) {
		if (brant_ws_send(gateway->ctx, client->socket, BRANT_WS_BINARY, data.data,
				  data.size) < 0)
			client_shed(gateway, client);
	} else if ((room = polling_extend(gateway, client, 1 + base64_size(data.size)))) {
		*room = ENGINE_BASE64;
		base64_encode(data.data, data.size, room + 1);
	}
}

void client_end(struct gateway *gateway, struct client *client, const char *reason, uint16_t code,
		const char *detail)
{
	if (client->end_reason)
		return;
	client->end_reason = reason;
	client->end_code = code;
	client->end_detail = detail;
	wait_begin(&gateway->chores, &client->chore, 0);
}

void client_take(struct gateway *gateway, struct client *client, const char *text, size_t size)
{
	switch (size ? *text : 0) {
	case ENGINE_MESSAGE:
		socket_take_text(gateway, client, text + 1, size - 1);
		break;
	case ENGINE_PONG:
		if (client->heartbeat.list == &gateway->deadlines[DEADLINE_PONG])
			gateway_await(gateway, DEADLINE_PING, &client->heartbeat,
				      brant_now(gateway->ctx) + gateway->settings.ping_interval_ns);
		break;
	case ENGINE_CLOSE:
		client->has_said_close = true;
		client_end(gateway, client, "transport close", 1000, "");
		break;
	case ENGINE_UPGRADE:
	case ENGINE_NOOP:
		break;
	default:
		client_reject(gateway, client, "a client sends no Engine.IO packet of that type");
	}
}

static void websocket_close(struct gateway *gateway, brant_ref socket, uint16_t code,
			    const char *detail)
{
	struct brant_ws_close order = { .code = code };

	snprintf(order.reason, sizeof(order.reason), "%s", detail);
	if (brant_tell(gateway->ctx, socket, BRANT_ID(brant_ws_close), &order, sizeof(order)) < 0)
		brant_stop(gateway->ctx, socket);
}

/* The client goes on polling. */
static void forget_offer(struct client *client)
{
	client->socket = BRANT_NOBODY;
	client->polling->is_probed = false;
}

void client_ping(struct gateway *gateway, struct client *client)
{
	uint64_t now_ns = brant_now(gateway->ctx), timeout_ns = gateway->settings.ping_timeout_ns;

	if (client->polling && !brant_is_nobody(client->socket) &&
	    now_ns - client->polling->offered_ns > UPGRADE_TIMEOUT_NS) {
		websocket_close(gateway, client->socket, 1008, "the upgrade took too long");
		forget_offer(client);
	}
	client->was_held = client->hold.list;
	/* A timer's usual lateness does not add up, and a stall is not held against the client. */
	gateway_await(gateway, DEADLINE_PONG, &client->heartbeat,
		      MAX(client->heartbeat.due_ns + timeout_ns, now_ns + timeout_ns / 4 * 3));
	CLIENT_SEND(gateway, client, LITERAL("2"));
}

void client_miss_pong(struct gateway *gateway, struct client *client)
{
	if (client->was_held)
		client_ping(gateway, client);
	else
		client_end(gateway, client, "ping timeout", 1001, "no pong came in time");
}

void client_hold(struct gateway *gateway, struct client *client, bool is_held)
{
	if (is_held == !!client->hold.list)
		return;
	client->was_held = true;
	if (is_held)
		wait_begin(&gateway->held, &client->hold, 0);
	else
		wait_end(&client->hold);
	if (client->polling)
		wait_begin(&gateway->chores, &client->chore, 0);
	else if (BRANT_TELL(gateway->ctx, client->socket, brant_ws_hold, is_held) < 0)
		client_shed(gateway, client);
}

void client_attend(struct gateway *gateway, struct client *client)
{
	if (!client->end_reason && client->polling)
		polling_flush(gateway, client);
	if (!client->end_reason)
		return;
	while (client->devices)
		link_close(gateway, client->devices, client->end_reason, false);
	if (client->polling)
		polling_close(gateway, client);
	if (!brant_is_nobody(client->socket))
		websocket_close(gateway, client->socket, client->end_code, client->end_detail);
	wait_end(&client->heartbeat);
	wait_end(&client->greeting);
	wait_end(&client->hold);
	wait_end(&client->chore);
	pile_free(gateway->ctx, &client->parts);
	slots_remove(&gateway->clients, client->number);
	brant_free(gateway->ctx, client);
}

static bool is_text(const struct brant_ws_message *message, size_t size, const char *text)
{
	return message->kind == BRANT_WS_TEXT && size == strlen(text) &&
	       memcmp(message->data, text, size) == 0;
}

static void take_offered(struct gateway *gateway, struct client *client,
			 const struct brant_ws_message *message, size_t size)
{
	if (is_text(message, size, "5")) {
		polling_upgrade(gateway, client);
	} else if (is_text(message, size, "2probe") &&
		   brant_ws_send(gateway->ctx, client->socket, BRANT_WS_TEXT, "3probe", 6) == 0) {
		client->polling->is_probed = true;
		wait_begin(&gateway->chores, &client->chore, 0);
	} else {
		websocket_close(gateway, client->socket, 1002, "an upgrade is 2probe, and then 5");
		forget_offer(client);
	}
}

void websocket_open(struct gateway *gateway, brant_ref socket, uint64_t tag)
{
	struct client *client = slots_find(&gateway->clients, tag);
	char text[256];

	if (!tag)
		websocket_close(gateway, socket, 1008, "the session has a WebSocket already");
	else if (client && !client->polling && brant_ref_equal(client->socket, socket))
		CLIENT_SEND(gateway, client, { text, client_print_open(gateway, client, text) });
}

void websocket_receive(struct gateway *gateway, const brant_msg *msg)
{
	const struct brant_ws_message *message = BRANT_AS(msg, brant_ws_message);
	const struct brant_ws_closed *closed = BRANT_AS(msg, brant_ws_closed);
	uint64_t tag = message ? message->tag : closed ? closed->tag : 0;
	struct client *client = slots_find(&gateway->clients, tag);
	size_t size = message ? BRANT_TAIL_COUNT(msg, brant_ws_message) : 0;

	if (!client || !brant_ref_equal(client->socket, msg->sender))
		return;
	if (message && client->polling) {
		take_offered(gateway, client, message, size);
	} else if (message && message->kind == BRANT_WS_TEXT) {
		client_take(gateway, client, (const char *)message->data, size);
	} else if (message) {
		socket_take_binary(gateway, client, (brant_bytes){ message->data, size });
	} else if (client->polling) {
		forget_offer(client);
	} else if (closed) {
		bool is_error =
			closed->code == 1002 || (closed->code > 1006 && closed->code < 3000);

		client->socket = BRANT_NOBODY;
		client_end(gateway, client, is_error ? "transport error" : "transport close", 0,
			   "");
	}
}
