/* Socket.IO: from a client's packets to its devices' reports, and back. */
#include <stdio.h>

#include "gateway.h"

#define UNANSWERED_CONNECTS_MAX 16

static struct device *find_device(const struct client *client, const struct packet *packet)
{
	struct device *device = client->devices;

	while (device && (device->nsp_size != packet->space_size ||
			  memcmp(device->nsp, packet->space, packet->space_size) != 0))
		device = device->next;
	return device;
}

static struct packet packet_for(const struct device *device, enum packet_type type)
{
	return (struct packet){ type, .space = device->nsp, .space_size = device->nsp_size,
				.id = PACKET_NO_ID };
}

void socket_write(struct gateway *gateway, const struct device *device, enum packet_type type,
		  brant_bytes json)
{
	struct packet packet = packet_for(device, type);
	char head[PACKET_HEAD_MAX];

	CLIENT_SEND(gateway, device->client, { head, packet_print_head(&packet, head) }, json);
}

void socket_refuse(struct gateway *gateway, struct client *client, brant_bytes nsp,
		   brant_bytes reason)
{
	struct packet packet = { PACKET_CONNECT_ERROR, .space = nsp.data, .space_size = nsp.size,
				 .id = PACKET_NO_ID };
	char head[PACKET_HEAD_MAX];

	CLIENT_SEND(gateway, client, { head, packet_print_head(&packet, head) },
		    LITERAL("{\"message\":"), reason, LITERAL("}"));
}

void socket_greet(struct gateway *gateway, const struct device *device)
{
	char json[128];
	int size = device->is_recoverable ? sprintf(json, "{\"sid\":\"%s\",\"pid\":\"%s\"}",
						    device->sid, device->pid)
					  : sprintf(json, "{\"sid\":\"%s\"}", device->sid);

	socket_write(gateway, device, PACKET_CONNECT, (brant_bytes){ json, size });
}

void socket_deliver(struct gateway *gateway, struct device *device, const brant_msg *msg)
{
	const struct push_packet *sent = BRANT_AS(msg, push_packet);
	struct packet packet =
		packet_for(device, sent->kind == PUSH_ACK ? PACKET_ACK : PACKET_EVENT);
	brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX];
	char head[PACKET_HEAD_MAX], offset[64];
	size_t offset_size = 0;

	if (!push_body_read(sent->body, sent->data, BRANT_TAIL_COUNT(msg, push_packet),
			    attachments) ||
	    sent->body.json_size < 2) {
		brant_unhandled(gateway->ctx);
		return;
	}
	packet.attachments = sent->body.attachment_count;
	if (sent->kind == PUSH_ACK || sent->kind == PUSH_QUESTION)
		packet.id = sent->number;
	device->questions += sent->kind == PUSH_QUESTION;
	if (sent->kind == PUSH_EVENT && device->is_recoverable)
		offset_size = identity_print_offset(device, sent->number, offset);
	/* An offset takes the place of the closing bracket. */
	CLIENT_SEND(gateway, device->client, { head, packet_print_head(&packet, head) },
		    { sent->data, sent->body.json_size - !!offset_size }, { offset, offset_size });
	for (unsigned i = 0; i < packet.attachments; i++)
		client_send_binary(gateway, device->client, attachments[i]);
}

static void pass_answer(struct gateway *gateway, struct device *device, const struct packet *packet,
			brant_bytes attachments)
{
	char path[sizeof(PUSH_DEVICES) + PUSH_SID_ROOM];
	size_t size = sizeof(struct push_answer) + packet->data.size;
	struct push_answer *answer;

	/* What was never asked for costs the session tier nothing. */
	if (!device->questions)
		return;
	device->questions--;
	answer = brant_alloc(gateway->ctx, size);
	if (answer) {
		*answer = (struct push_answer){ packet->id,
						{ packet->data.size, packet->attachments } };
		memcpy(answer->data, packet->data.text, packet->data.size);
	}
	stpcpy(stpcpy(path, PUSH_DEVICES), device->sid);
	if (!answer ||
	    brant_send(gateway->ctx, &(brant_letter){ .path = path,
						      .type = BRANT_ID(push_answer),
						      .data = answer,
						      .size = size,
						      .tail = attachments.data,
						      .tail_size = attachments.size }) < 0)
		client_shed(gateway, device->client);
	brant_free(gateway->ctx, answer);
}

static void pass_event(struct gateway *gateway, struct device *device, const struct packet *packet,
		       const char *sized_attachments)
{
	brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX];

	for (unsigned i = 0; i < packet->attachments; i++)
		attachments[i] = pile_take_sized(&sized_attachments);
	link_report(gateway, device,
		    &(struct push_report){ .kind = BRANT_PUSH_EVENT,
					   .wants_ack = packet->id != PACKET_NO_ID,
					   .ack_id = packet->id,
					   .json = packet->data,
					   .attachments = attachments,
					   .attachment_count = packet->attachments });
}

static void keep_early(struct gateway *gateway, struct device *device, brant_bytes text,
		       brant_bytes attachments)
{
	if (device->early.size + text.size + attachments.size > gateway->settings.payload_max_bytes)
		client_end(gateway, device->client, "forced server close", 1008,
			   "too much was sent before CONNECT was answered");
	else if (!pile_add_sized(gateway->ctx, &device->early, text.data, text.size) ||
		 !pile_add_sized(gateway->ctx, &device->early, attachments.data, attachments.size))
		client_shed(gateway, device->client);
}

/* A client that gives up before the answer does not say so. Each try waits at the handler. */
static void connect_again(struct gateway *gateway, struct device *device,
			  const struct packet *connect)
{
	struct client *client = device->client;
	uint8_t repeats = device->repeats + 1;

	if (repeats == UNANSWERED_CONNECTS_MAX) {
		client_end(gateway, client, "forced server close", 1008,
			   "too many CONNECTs were sent before one was answered");
		return;
	}
	link_close(gateway, device, "", false);
	link_open(gateway, client, connect, repeats);
}

static void take_packet(struct gateway *gateway, struct client *client, const struct packet *packet,
			brant_bytes text, brant_bytes attachments)
{
	struct device *device = find_device(client, packet);
	bool is_connected = device && device->state >= DEVICE_CONNECTED;

	if (packet->type == PACKET_CONNECT && is_connected) {
		client_reject(gateway, client, "that namespace is connected already");
	} else if (packet->type == PACKET_CONNECT && device) {
		connect_again(gateway, device, packet);
	} else if (packet->type == PACKET_CONNECT) {
		link_open(gateway, client, packet, 0);
	} else if (!device) {
		if (!client->was_dismissed)
			client_reject(gateway, client, "a namespace's first packet is CONNECT");
	} else if (!is_connected) {
		keep_early(gateway, device, text, attachments);
	} else if (packet->type == PACKET_EVENT) {
		pass_event(gateway, device, packet, attachments.data);
	} else if (packet->type == PACKET_ACK) {
		pass_answer(gateway, device, packet, attachments);
	} else {
		link_close(gateway, device, "client namespace disconnect", true);
	}
}

/* Its text has been checked before. */
static void take_kept(struct gateway *gateway, struct client *client, brant_bytes text,
		      brant_bytes attachments)
{
	struct packet packet;

	packet_parse(text.data, text.size, &packet);
	take_packet(gateway, client, &packet, text, attachments);
}

void socket_take_early(struct gateway *gateway, struct device *device)
{
	struct client *client = device->client;
	struct pile early = device->early;

	device->early = (struct pile){ 0 };
	for (const char *at = early.data;
	     at && at < early.data + early.size && !client->end_reason;) {
		brant_bytes text = pile_take_sized(&at);

		take_kept(gateway, client, text, pile_take_sized(&at));
	}
	pile_free(gateway->ctx, &early);
}

void socket_take_text(struct gateway *gateway, struct client *client, const char *text, size_t size)
{
	struct packet packet;
	const char *fault = client->attachments_due ? "an attachment was due"
						    : packet_parse(text, size, &packet);

	if (fault)
		client_reject(gateway, client, fault);
	else if (!packet.attachments)
		take_packet(gateway, client, &packet, (brant_bytes){ text, size }, LITERAL(""));
	else if (pile_add_sized(gateway->ctx, &client->parts, text, size))
		client->attachments_due = packet.attachments;
	else
		client_shed(gateway, client);
}

void socket_take_binary(struct gateway *gateway, struct client *client, brant_bytes data)
{
	struct pile *parts = &client->parts;

	if (!client->attachments_due) {
		client_reject(gateway, client, "no attachment was due");
	} else if (parts->size + data.size >
		   PAYLOADS_IN_PACKET * gateway->settings.payload_max_bytes) {
		client_end(gateway, client, "forced server close", 1009,
			   "the attachments are too large");
	} else if (!pile_add_sized(gateway->ctx, parts, data.data, data.size)) {
		client_shed(gateway, client);
	} else if (!--client->attachments_due) {
		const char *at = parts->data;
		brant_bytes text = pile_take_sized(&at);

		take_kept(gateway, client, text,
			  (brant_bytes){ at, parts->data + parts->size - at });
		pile_free(gateway->ctx, parts);
	}
}
