/*
 * The connection tier: one actor beside the HTTP server. A **client** is an Engine.IO session, and
 * has a **device** for each namespace that it has connected to. Nothing here outlives the node.
 */
#ifndef PUSH_GATEWAY_H
#define PUSH_GATEWAY_H

#include <brant/http.h>

#include "packets.h"
#include "tables.h"
#include "tiers.h"

#define CLIENT_ID_SIZE 28 /* Characters: 136 random bits, and the client's slot. */
#define PRIVATE_ID_SIZE 24
#define PAYLOADS_IN_PACKET 4 /* A packet with its attachments is at most so many `max_payload`. */

struct gateway_settings {
	brant_http_options http;
	brant_texts origins;
	uint64_t ping_interval_ns;
	uint64_t ping_timeout_ns;
	uint64_t connect_timeout_ns;
	uint64_t payload_max_bytes;
	uint64_t namespaces_max;
};

/* What only a client that polls has. */
struct polling {
	struct client *client;
	struct pile queue; /* As the body of an answer. */
	uint32_t sent;     /* Of the queue. */

	struct watch reader; /* The connection of the GET that waits. */
	brant_ref get;
	const char *get_origin;
	brant_ref uploader; /* The connection of the POST that is on its way. */
	brant_ref post;     /* One that waits for a congested handler. */
	const char *post_origin;

	uint64_t offered_ns; /* When the WebSocket to upgrade to came. */
	bool is_probed;
};

struct client {
	uint64_t number;
	brant_ref socket; /* While it polls, the one that it may upgrade to. */
	struct polling *polling;
	struct device *devices;

	const char *end_reason; /* For the logic. Once it is set, the client is freed soon. */
	const char *end_detail; /* For the client. */
	uint16_t end_code;

	uint16_t attachments_due;
	bool was_held;      /* Since its last ping, so its pong may wait unread. */
	bool was_dismissed; /* Packets for a namespace that it has left may be on their way. */
	bool has_said_close;
	struct pile parts; /* A packet and the attachments so far. */

	struct wait heartbeat;
	struct wait greeting;
	struct wait hold;
	struct wait chore;
	char id[CLIENT_ID_SIZE + 1];
};

/* An actor of the business logic that has accepted devices. */
struct handler {
	struct watch watch;
	uint32_t devices;
	bool is_awaited;
};

enum device_state {
	DEVICE_KNOCKING,
	DEVICE_BINDING,
	DEVICE_CONNECTED,
	DEVICE_REBINDING,
};

struct device {
	uint64_t link;
	struct client *client;
	struct device *next;
	struct handler *handler;
	enum device_state state;
	bool is_resuming;
	bool is_recoverable;
	uint8_t nsp_size;
	uint8_t repeats;    /* CONNECTs that its own replaced before they were answered. */
	uint64_t last;      /* The number of the last packet that it was sent. */
	uint64_t questions; /* That it has not acknowledged. */

	struct watch entity;
	struct wait connecting;
	struct wait binding;
	struct pile auth;  /* Until it is connected, */
	struct pile early; /* like the packets that came behind its CONNECT. */

	char pid[PRIVATE_ID_SIZE + 1];
	char sid[PUSH_SID_ROOM];
	char nsp[];
};

/* Lists of waits that the gateway's one timer ends. */
enum deadline {
	DEADLINE_PING,
	DEADLINE_PONG,
	DEADLINE_GREETING,
	DEADLINE_CONNECT,
	DEADLINE_BIND,
	DEADLINE_BIND_AGAIN,
	DEADLINES,
};

struct gateway {
	brant_ctx *ctx;
	struct gateway_settings settings;
	struct slots clients;
	struct slots devices;
	struct watches readers;
	struct watches entities;
	struct watches handlers;

	struct waits deadlines[DEADLINES];
	uint64_t next_due_ns; /* No deadline is earlier. */
	uint64_t timer_ns;    /* When the timer fires. */
	struct waits held;
	struct waits chores; /* Clients to flush or to free, once the message is handled. */
	bool is_leaving;
};

BRANT_EMPTY_MESSAGE(push_gateway_tick, 0x420);

/* gateway.c */
/**
 * Spawn the gateway and its server, which also has up to 8 routes of @p more, or NULL.
 * @return 0, or an error whose cause is in the log.
 */
int gateway_start(brant_ctx *ctx, const struct gateway_settings *settings,
		  const brant_http_route *more);
void gateway_await(struct gateway *gateway, enum deadline deadline, struct wait *wait,
		   uint64_t due_ns);

/* clients.c: Engine.IO, on either transport. */
struct client *client_create(struct gateway *gateway);
struct client *client_find(const struct gateway *gateway, const char *id);
/** Write the `open` packet, of less than 256 bytes. @return Its size. */
size_t client_print_open(const struct gateway *gateway, const struct client *client, char *text);
/** Send one text packet, which is the pieces joined. */
void client_send(struct gateway *gateway, struct client *client, const brant_bytes *pieces,
		 size_t count);
void client_send_binary(struct gateway *gateway, struct client *client, brant_bytes data);
void client_take(struct gateway *gateway, struct client *client, const char *text, size_t size);
/** The first reason counts. The client stays valid until the gateway's handler returns. */
void client_end(struct gateway *gateway, struct client *client, const char *reason, uint16_t code,
		const char *detail);
void client_hold(struct gateway *gateway, struct client *client, bool is_held);
void client_ping(struct gateway *gateway, struct client *client);
void client_miss_pong(struct gateway *gateway, struct client *client);
void client_attend(struct gateway *gateway, struct client *client);
void websocket_open(struct gateway *gateway, brant_ref socket, uint64_t tag);
void websocket_receive(struct gateway *gateway, const brant_msg *msg);

#define CLIENT_SEND(gateway, client, ...)                                  \
	client_send(gateway, client, (const brant_bytes[]){ __VA_ARGS__ }, \
		    sizeof((const brant_bytes[]){ __VA_ARGS__ }) / sizeof(brant_bytes))
#define LITERAL(text) ((brant_bytes){ text, sizeof(text) - 1 })

static inline void client_reject(struct gateway *gateway, struct client *client, const char *fault)
{
	client_end(gateway, client, "parse error", 1002, fault);
}

static inline void client_shed(struct gateway *gateway, struct client *client)
{
	client_end(gateway, client, "forced server close", 1013, "the server is overloaded");
}

/* requests.c: the handshake, CORS and the checks of every request. */
void request_take(struct gateway *gateway, const brant_msg *msg);
void request_note_begun(struct gateway *gateway, const brant_msg *msg);
/** @p origin is what CORS allows, or NULL. @return As brant_http_respond(). */
int request_answer(struct gateway *gateway, brant_ref asker, const char *origin, unsigned status,
		   brant_bytes body);
void request_refuse(struct gateway *gateway, brant_ref asker, const char *origin,
		    const char *fault);

/* polling.c */
/** @return Room for one more packet; or NULL, and then the client has ended. */
char *polling_extend(struct gateway *gateway, struct client *client, size_t size);
void polling_get(struct gateway *gateway, struct client *client, const brant_msg *msg,
		 const char *origin);
void polling_begin_post(struct gateway *gateway, struct client *client, brant_ref connection);
void polling_post(struct gateway *gateway, struct client *client, const brant_msg *msg,
		  const char *origin);
/** Answer what waits and can be answered. */
void polling_flush(struct gateway *gateway, struct client *client);
void polling_upgrade(struct gateway *gateway, struct client *client);
void polling_close(struct gateway *gateway, struct client *client);

/* sockets.c: Socket.IO. */
void socket_take_text(struct gateway *gateway, struct client *client, const char *text,
		      size_t size);
void socket_take_binary(struct gateway *gateway, struct client *client, brant_bytes data);
/** Write a CONNECT_ERROR. @p reason is a JSON string. */
void socket_refuse(struct gateway *gateway, struct client *client, brant_bytes nsp,
		   brant_bytes reason);
/** Write a packet that has no attachments, and whose JSON is @p json. */
void socket_write(struct gateway *gateway, const struct device *device, enum packet_type type,
		  brant_bytes json);
/** Answer its CONNECT. Then, after the report, socket_take_early(). */
void socket_greet(struct gateway *gateway, const struct device *device);
void socket_take_early(struct gateway *gateway, struct device *device);
void socket_deliver(struct gateway *gateway, struct device *device, const brant_msg *msg);

/* links.c: a device's handler and its entity. */
void link_open(struct gateway *gateway, struct client *client, const struct packet *connect,
	       uint8_t repeats);
/** Free the device. @p is_final ends its session too. */
void link_close(struct gateway *gateway, struct device *device, const char *reason, bool is_final);
void link_bind(struct gateway *gateway, struct device *device);
void link_report(struct gateway *gateway, struct device *device, struct push_report *report);
/** @return Whether the message was for the links. */
bool link_receive(struct gateway *gateway, const brant_msg *msg);
void link_note_end(struct gateway *gateway, brant_ref actor);

/* identity.c */
/** Write a client's id, with its NUL. @return false if the kernel has no random bytes. */
bool identity_of_client(uint32_t slot, char id[CLIENT_ID_SIZE + 1]);
/** The slot that @p id names, or UINT32_MAX. */
uint32_t identity_slot(const char *id);
/** Give the device a new `pid` and its `sid`. */
bool identity_renew(struct device *device);
/** Take `pid` and `offset` from @p auth, if it has them, and keep the rest in `device->auth`. */
bool identity_read(brant_ctx *ctx, struct device *device, brant_json auth);
/** Write `,"OFFSET"]` for the end of an event, in under 64 bytes. @return Its size. */
size_t identity_print_offset(const struct device *device, uint64_t number, char *text);

#endif
