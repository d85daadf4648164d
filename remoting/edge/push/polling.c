/* HTTP long-polling: one GET and one POST at a time. */
#include "gateway.h"

static const char separator[] = { PACKET_SEPARATOR };

static brant_bytes waiting(const struct polling *polling)
{
	return (brant_bytes){ polling->queue.data ? polling->queue.data + polling->sent : "",
			      polling->queue.size - polling->sent };
}

/* Step through the packets of a body. */
static brant_bytes take_packet(const char **at, const char *end)
{
	const char *packet = *at, *stop = memchr(packet, PACKET_SEPARATOR, end - packet) ?: end;

	*at = stop < end ? stop + 1 : NULL;
	return (brant_bytes){ packet, stop - packet };
}

char *polling_extend(struct gateway *gateway, struct client *client, size_t size)
{
	struct polling *polling = client->polling;
	size_t backlog = waiting(polling).size;
	char *room;

	if (backlog && backlog + size > gateway->settings.http.backlog_max_bytes) {
		client_end(gateway, client, "transport error", 1008, "the client reads too slowly");
		return NULL;
	}
	room = pile_extend(gateway->ctx, &polling->queue, !!backlog + size);
	if (!room) {
		client_shed(gateway, client);
		return NULL;
	}
	wait_begin(&gateway->chores, &client->chore, 0);
	return mempcpy(room, separator, !!backlog);
}

static void answer_get(struct gateway *gateway, struct client *client, brant_bytes body)
{
	struct polling *polling = client->polling;

	if (brant_is_nobody(polling->get))
		return;
	if (request_answer(gateway, polling->get, polling->get_origin, 200, body) < 0)
		client_shed(gateway, client);
	polling->get = BRANT_NOBODY;
	watch_end(gateway->ctx, &gateway->readers, &polling->reader);
}

static void answer_post(struct gateway *gateway, struct client *client)
{
	struct polling *polling = client->polling;

	if (!brant_is_nobody(polling->post) &&
	    request_answer(gateway, polling->post, polling->post_origin, 200, LITERAL("ok")) < 0)
		client_shed(gateway, client);
	polling->post = BRANT_NOBODY;
}

/* As many whole packets as fit in a payload, and at least one. */
static void send_waiting(struct gateway *gateway, struct client *client)
{
	struct polling *polling = client->polling;
	size_t limit = gateway->settings.payload_max_bytes;
	brant_bytes body = waiting(polling);
	const char *text = body.data, *cut = NULL;

	if (body.size > limit)
		cut = memrchr(text, PACKET_SEPARATOR, limit + 1)
			      ?: memchr(text, PACKET_SEPARATOR, body.size);
	answer_get(gateway, client, cut ? (brant_bytes){ text, cut - text } : body);
	polling->sent = cut ? cut + 1 - polling->queue.data : 0;
	if (!cut) {
		pile_free(gateway->ctx, &polling->queue);
	} else if (polling->sent > polling->queue.size / 2) {
		polling->queue.size -= polling->sent;
		memmove(polling->queue.data, cut + 1, polling->queue.size);
		polling->sent = 0;
	}
}

void polling_flush(struct gateway *gateway, struct client *client)
{
	struct polling *polling = client->polling;

	if (!client->hold.list)
		answer_post(gateway, client);
	if (brant_is_nobody(polling->get))
		return;
	if (polling->is_probed)
		answer_get(gateway, client, LITERAL("6"));
	else if (polling->queue.size)
		send_waiting(gateway, client);
}

static void end_overlap(struct gateway *gateway, struct client *client)
{
	client_end(gateway, client, "transport error", 1002,
		   "a session has one GET and one POST at a time");
}

void polling_get(struct gateway *gateway, struct client *client, const brant_msg *msg,
		 const char *origin)
{
	struct polling *polling = client->polling;

	if (!brant_is_nobody(polling->get)) {
		end_overlap(gateway, client);
		request_refuse(gateway, msg->sender, origin, client->end_detail);
		return;
	}
	polling->get = msg->sender;
	polling->get_origin = origin;
	wait_begin(&gateway->chores, &client->chore, 0);
	if (!polling->queue.size && watch_begin(gateway->ctx, &gateway->readers, &polling->reader,
						BRANT_AS(msg, brant_http_request)->connection) < 0)
		client_shed(gateway, client);
}

void polling_begin_post(struct gateway *gateway, struct client *client, brant_ref connection)
{
	struct polling *polling = client->polling;

	if (!brant_is_nobody(polling->post) || (!brant_is_nobody(polling->uploader) &&
						!brant_ref_equal(polling->uploader, connection)))
		end_overlap(gateway, client);
	polling->uploader = connection;
}

typedef void take_binary_fn(struct gateway *gateway, struct client *client, brant_bytes data);

static void decode(struct gateway *gateway, struct client *client, brant_bytes packet,
		   take_binary_fn *take)
{
	char *data = brant_alloc(gateway->ctx, packet.size);
	ptrdiff_t size =
		data ? base64_decode((const char *)packet.data + 1, packet.size - 1, data) : 0;

	if (!data)
		client_shed(gateway, client);
	else if (size < 0)
		client_reject(gateway, client, "a binary packet must be base64");
	else
		take(gateway, client, (brant_bytes){ data, size });
	brant_free(gateway->ctx, data);
}

static bool is_binary(brant_bytes packet)
{
	return packet.size && *(const char *)packet.data == ENGINE_BASE64;
}

void polling_post(struct gateway *gateway, struct client *client, const brant_msg *msg,
		  const char *origin)
{
	brant_bytes body = brant_http_body(msg);
	const char *at = body.data, *end = at + body.size;

	polling_begin_post(gateway, client, BRANT_AS(msg, brant_http_request)->connection);
	client->polling->uploader = BRANT_NOBODY;
	if (!packet_is_utf8(body.data, body.size))
		client_reject(gateway, client, "a body must be UTF-8");
	while (at && !client->end_reason) {
		brant_bytes packet = take_packet(&at, end);

		if (is_binary(packet))
			decode(gateway, client, packet, socket_take_binary);
		else
			client_take(gateway, client, packet.data, packet.size);
	}
	if (client->end_reason && !client->has_said_close) {
		request_refuse(gateway, msg->sender, origin, client->end_detail);
		return;
	}
	client->polling->post = msg->sender;
	client->polling->post_origin = origin;
	wait_begin(&gateway->chores, &client->chore, 0);
}

void polling_upgrade(struct gateway *gateway, struct client *client)
{
	struct polling *polling = client->polling;
	brant_bytes queue = waiting(polling);
	const char *at = queue.size ? queue.data : NULL,
		   *end = (const char *)queue.data + queue.size;

	answer_post(gateway, client);
	answer_get(gateway, client, LITERAL("6"));
	client->polling = NULL;
	/* Its next event holds it again, now at the socket. */
	wait_end(&client->hold);
	while (at) {
		brant_bytes packet = take_packet(&at, end);

		if (is_binary(packet))
			decode(gateway, client, packet, client_send_binary);
		else
			client_send(gateway, client, &packet, 1);
	}
	pile_free(gateway->ctx, &polling->queue);
	brant_free(gateway->ctx, polling);
}

void polling_close(struct gateway *gateway, struct client *client)
{
	struct polling *polling = client->polling;

	answer_post(gateway, client);
	answer_get(gateway, client, client->has_said_close ? LITERAL("6") : LITERAL("1"));
	pile_free(gateway->ctx, &polling->queue);
	brant_free(gateway->ctx, polling);
	client->polling = NULL;
}
