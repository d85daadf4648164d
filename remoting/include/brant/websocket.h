/*
 * The WebSockets of <brant/http.h>. A socket is an actor, the request's `connection`, and the
 * sender of all that its handler is told: `brant_ws_opened`, whole messages, and one
 * `brant_ws_closed`. Any actor on any node may send to it. It reads no more while its handler is
 * congested, or while its client is behind with reading.
 *
 * Thread, ownership and errors: as <brant/send.h>, since all of this is messages.
 */
#ifndef BRANT_WEBSOCKET_H
#define BRANT_WEBSOCKET_H

#include <brant/actor.h>

/* The kind of a message, and the type of an item in a stream. */
#define BRANT_WS_BINARY 0
#define BRANT_WS_TEXT 0x36f

/**
 * The reply that accepts an upgrade; any other answer refuses it. A request that wants none gets
 * status 426. Give a handler, or both stream refs.
 */
struct brant_ws_accept {
	brant_ref handler; /* If it stops, the socket closes with 1011. */
	uint64_t tag;      /* Comes with all that the handler is told. */
	/* From brant_source_offer(), of items. Any close but 1000, 1001 or 1005 fails it. */
	brant_ref incoming;
	/* From brant_sink_offer(). Its end closes with 1000, and its failure with 1011. */
	brant_ref outgoing;
	char protocol[64]; /* Optional: one that the client's Sec-WebSocket-Protocol lists. */
};
BRANT_MESSAGE(brant_ws_accept, 0x362);

/** If the client left before the upgrade, neither this comes nor `brant_ws_closed`. */
struct brant_ws_opened {
	uint64_t tag;
};
BRANT_MESSAGE(brant_ws_opened, 0x363, BRANT_FIELDS(BRANT_FIELD(brant_ws_opened, tag)));

/** Either way. Text is UTF-8, with no NUL added; other text for a socket is `unhandled`. */
struct brant_ws_message {
	uint64_t tag; /* A socket ignores it. */
	uint32_t kind;
	uint32_t reserved;
	uint8_t data[];
};
BRANT_MESSAGE(brant_ws_message, 0x364, BRANT_TAIL(brant_ws_message, data),
	      BRANT_FIELDS(BRANT_FIELD(brant_ws_message, tag), BRANT_FIELD(brant_ws_message, kind),
			   BRANT_TAIL_FIELD(brant_ws_message, data)));

/** Thread: the context's own. Ownership: @p data is copied. @return As brant_send(). */
static inline int brant_ws_send(brant_ctx *ctx, brant_ref socket, uint32_t kind, const void *data,
				size_t size)
{
	return brant_send(ctx, &(brant_letter){ .to = socket,
						BRANT_BODY(brant_ws_message, .kind = kind),
						.tail = data,
						.tail_size = size });
}

/**
 * Has the handler told `brant_ws_drained` once less than 64 KiB waits for the client. A producer
 * sends a burst and this, and waits. Those that wait together get one answer.
 */
BRANT_EMPTY_MESSAGE(brant_ws_drain, 0x365);

struct brant_ws_drained {
	uint64_t tag;
};
BRANT_MESSAGE(brant_ws_drained, 0x366, BRANT_FIELDS(BRANT_FIELD(brant_ws_drained, tag)));

/**
 * Stops reading from the client, or goes on, for a handler whose own receiver is congested. What
 * has been read still comes. A socket that is held does not count its client as silent.
 */
struct brant_ws_hold {
	bool is_held;
};
BRANT_MESSAGE(brant_ws_hold, 0x369, BRANT_FIELDS(BRANT_FIELD(brant_ws_hold, is_held)));

/** Closes a socket, behind the messages before it. */
struct brant_ws_close {
	uint32_t code;    /* 1000 by default. One that may not be sent becomes 1011. */
	char reason[124]; /* UTF-8, with its NUL. */
};
BRANT_MESSAGE(brant_ws_close, 0x367,
	      BRANT_FIELDS(BRANT_FIELD(brant_ws_close, code),
			   BRANT_ARRAY_FIELD(brant_ws_close, reason)));

/** A lost node or a spent budget sends nothing, so a handler that must know watches the socket. */
struct brant_ws_closed {
	uint64_t tag;
	uint32_t code; /* Of the side that closed first; 1005 for none, and 1006 for a cut. */
	char reason[124];
};
BRANT_MESSAGE(brant_ws_closed, 0x368,
	      BRANT_FIELDS(BRANT_FIELD(brant_ws_closed, tag), BRANT_FIELD(brant_ws_closed, code),
			   BRANT_ARRAY_FIELD(brant_ws_closed, reason)));

#endif
