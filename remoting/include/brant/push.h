/*
 * Business logic for the push service. A device is one Socket.IO socket in one namespace, and an
 * actor that handles the namespace hears from it:
 *
 *     static void chat_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
 *     {
 *             brant_push_event event;
 *
 *             if (!brant_push_event_of(msg, &event))
 *                     brant_unhandled(ctx);
 *             else if (event.kind == BRANT_PUSH_KNOCK)
 *                     brant_push_accept(ctx, &event);
 *             else if (event.kind == BRANT_PUSH_CONNECT)
 *                     brant_push_join(ctx, event.device, "lobby", 0);
 *             else if (brant_push_is(&event, "say"))
 *                     brant_push_emit(ctx, .nsp = event.nsp, .room = "lobby", .name = "said",
 *                                     .arguments = event.arguments);
 *     }
 *
 * Link with brant-push, on a node that runs the module `push`.
 *
 * Thread: the context's own. Ownership: everything is copied before a call returns.
 * Errors, beside those of a send, and after which nothing was sent:
 *   -EINVAL        a device, a namespace, a room or a name is malformed, or the name is reserved
 *   -ENAMETOOLONG  a namespace or a room is over its limit
 *   -EBADMSG       the arguments are no JSON array, or name an attachment past the last
 *   -E2BIG         there are too many attachments
 *   -EAGAIN        `push.waiting` orders, or `push.waiting_size` bytes, wait on this node
 *   -ENODEV        the module `push` does not run on this node
 */
#ifndef BRANT_PUSH_H
#define BRANT_PUSH_H

#include <brant/actor.h>
#include <brant/graph.h>
#include <brant/json.h>

#define BRANT_PUSH_ID_SIZE 20        /* Characters in a device's id. */
#define BRANT_PUSH_NAMESPACE_MAX 100 /* Bytes of UTF-8, from its '/' on, with no comma. */
#define BRANT_PUSH_ROOM_MAX 128      /* Bytes of UTF-8. */
#define BRANT_PUSH_ATTACHMENTS_MAX 64
#define BRANT_PUSH_PACKET_MAX (15 << 20) /* Bytes of JSON and attachments. Past it, -EMSGSIZE. */

/**
 * Make the calling actor a handler of the namespace @p nsp, such as "/", until it stops. A device
 * stays with one handler, of its own node if there is one. A namespace with none refuses everybody.
 * @return 0, or as brant_topic_subscribe().
 */
BRANT_API int brant_push_handle(brant_ctx *ctx, const char *nsp);

/** Ignore one that you do not know. */
typedef enum brant_push_kind {
	BRANT_PUSH_KNOCK = 1,  /* It wants to connect, or to resume: accept it or refuse it. */
	BRANT_PUSH_CONNECT,    /* It is in, and can be sent to. */
	BRANT_PUSH_EVENT,      /* It has emitted. */
	BRANT_PUSH_DISCONNECT, /* Its connection is gone. */
	BRANT_PUSH_EXPIRE,     /* Its session has ended while it had no connection. */
	BRANT_PUSH_OUTCOME,    /* Of a call that had a tag. */
} brant_push_kind;

/** A view of a message, whose pointers are borrowed like the message. Texts are terminated. */
typedef struct brant_push_event {
	brant_push_kind kind;
	int error; /* Of an outcome: see brant_push_emit(). */
	uint64_t tag;

	/* The client's `socket.id`. It is "" in the outcome of an emit to many. */
	char device[BRANT_PUSH_ID_SIZE + 1];
	bool wants_ack;
	bool is_recovered;   /* At a connect: it has its id, its rooms and what it missed. */
	bool is_recoverable; /* Its session outlasts its connection. At a disconnect: this one. */
	uint64_t route[4];   /* Opaque. A copy of the struct can be answered later. */

	const char *nsp;
	const char *name; /* Of an event; or the reason of a disconnect or an expiry; or "". */
	size_t name_size; /* A client can put a NUL in a name. */
	/* An array. At a knock or a connect it holds `auth`; in an outcome, the device's answer. */
	brant_json arguments;
	brant_json auth; /* An object, at a knock or a connect. The client has written it. */

	/* In the arguments, {"_placeholder":true,"num":0} stands for the first. */
	size_t attachment_count;
	brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX];
} brant_push_event;

/** The message that carries an event, to a handler, a subscriber or a stream. It is opaque. */
struct brant_push_message {
	uint64_t head[10];
	uint8_t data[];
};
BRANT_MESSAGE(brant_push_message, 0x400, BRANT_TAIL(brant_push_message, data));

/** Read a payload, such as a stream's item. @return Whether it is an event. Thread: any. */
#define brant_push_read(data, size, event) \
	brant_push_read_sized(data, size, event, sizeof(brant_push_event))
BRANT_API bool brant_push_read_sized(const void *data, size_t size, brant_push_event *event,
				     size_t event_size);

static inline bool brant_push_event_of(const brant_msg *msg, brant_push_event *event)
{
	return msg->type == BRANT_ID(brant_push_message) &&
	       brant_push_read(brant_msg_data(msg), msg->size, event);
}

/** Whether the device has emitted @p name. */
static inline bool brant_push_is(const brant_push_event *event, const char *name)
{
	return event->kind == BRANT_PUSH_EVENT && event->name_size == strlen(name) &&
	       memcmp(event->name, name, event->name_size) == 0;
}

/** Answer a knock, within `push.connect_timeout`. @return Also -EINVAL for any other event. */
BRANT_API int brant_push_accept(brant_ctx *ctx, const brant_push_event *knock);
/** @p reason is the message of the client's `connect_error`. */
BRANT_API int brant_push_refuse(brant_ctx *ctx, const brant_push_event *knock, const char *reason);

/** What is sent, and for brant_push_emit() to whom. Zero means the default. */
typedef struct brant_push_packet {
	/* UTF-8. The client reserves connect, connect_error, disconnect, disconnecting, newListener
	 * and removeListener. */
	const char *name;

	/* The arguments are one of these three, or there are none. */
	brant_json arguments; /* An array. */
	const char *json;     /* The same, terminated. */
	const char *text;     /* One string, of any UTF-8. */

	const brant_bytes *attachments;
	size_t attachment_count;

	const char *device; /* One device; or else: */
	const char *nsp;    /* All of a namespace, "/" by default, */
	const char *room;   /* or those of it that are in this room, */
	const char *except; /* but for this device. */

	uint64_t tag; /* If not 0, the calling actor gets one outcome with it. */
	/*
	 * If not 0, ask one device to acknowledge within this time; the outcome has its answer. It
	 * needs a tag. Only a device's latest 256 such events can be answered.
	 */
	uint64_t ack_timeout_ns;
} brant_push_packet;

#define BRANT_PUSH_PACKET_(...) &(brant_push_packet){ __VA_ARGS__ }, sizeof(brant_push_packet)

/**
 * brant_push_emit(ctx, .device = id, .name = "news", .json = "[1,2]") is sent until the session
 * tier has it, and takes effect once. One node's orders for one device, or for one room, keep their
 * order, and an emit to a room waits for that node's earlier joins and leaves of it. An order that
 * has had no outcome may be lost if the caller's own node dies.
 *
 * An outcome's `error` is 0 once the session or the room has it, durably if recovery is on; or
 *   -ENOENT     there is no such device
 *   -ENOTCONN   it was to acknowledge, and has no connection
 *   -ENOSPC     it is in `push.rooms` rooms already
 *   -ETIMEDOUT  nobody knows, after `push.emit_timeout` or `ack_timeout_ns`
 */
#define brant_push_emit(ctx, ...) brant_push_emit_sized(ctx, BRANT_PUSH_PACKET_(__VA_ARGS__))
BRANT_API int brant_push_emit_sized(brant_ctx *ctx, const brant_push_packet *packet, size_t size);

/**
 * brant_push_reply(ctx, &event, .name = "pong") emits to the event's device. With recovery off and
 * no tag it goes straight to the connection, which is fastest, and may overtake an emit.
 */
#define brant_push_reply(ctx, event, ...) \
	brant_push_reply_sized(ctx, event, BRANT_PUSH_PACKET_(__VA_ARGS__))
BRANT_API int brant_push_reply_sized(brant_ctx *ctx, const brant_push_event *event,
				     const brant_push_packet *packet, size_t size);

/**
 * brant_push_ack(ctx, &event, .json = "[true]") acknowledges an event, with no name. It goes
 * straight to the connection, and is lost with it. @return Also -ENOMSG unless `wants_ack`.
 */
#define brant_push_ack(ctx, event, ...) \
	brant_push_ack_sized(ctx, event, BRANT_PUSH_PACKET_(__VA_ARGS__))
BRANT_API int brant_push_ack_sized(brant_ctx *ctx, const brant_push_event *event,
				   const brant_push_packet *packet, size_t size);

/** In a packet: the arguments and the attachments of an event. */
#define BRANT_PUSH_ARGUMENTS_OF(event)                                        \
	.arguments = (event)->arguments, .attachments = (event)->attachments, \
	.attachment_count = (event)->attachment_count

/* These three are orders like an emit, with a @p tag like its own. Doing one twice is harmless. */
BRANT_API int brant_push_join(brant_ctx *ctx, const char *device, const char *room, uint64_t tag);
BRANT_API int brant_push_leave(brant_ctx *ctx, const char *device, const char *room, uint64_t tag);
/** End its session. The stock client does not come back by itself. */
BRANT_API int brant_push_disconnect(brant_ctx *ctx, const char *device, uint64_t tag);

#define BRANT_PUSH_TOPIC_SIZE (BRANT_PUSH_NAMESPACE_MAX + 16)

/**
 * Write the name of the topic, "push.events" and then @p nsp, on which the namespace's connects,
 * events, disconnects and expiries are published, at most once. @return 0 or an error. Thread: any.
 */
BRANT_API int brant_push_topic(const char *nsp, char topic[BRANT_PUSH_TOPIC_SIZE]);

/** That topic as a source of items, for brant_push_read(). Errors: as <brant/graph.h>. */
BRANT_API brant_flow brant_source_push(brant_graph *graph, const char *nsp);

#endif
