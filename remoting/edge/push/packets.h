/*
 * The text of Engine.IO 4 and Socket.IO 5 packets. Nothing here allocates or keeps state, and
 * results point into the text, which needs no NUL.
 */
#ifndef PUSH_PACKETS_H
#define PUSH_PACKETS_H

#include <brant/push.h>

#define PACKET_SEPARATOR '\x1e'           /* Between the packets of one HTTP body. */
#define PACKET_ID_MAX 9007199254740991ULL /* The largest that JavaScript counts exactly. */
#define PACKET_NO_ID UINT64_MAX
/* Of all that comes before a packet's JSON. */
#define PACKET_HEAD_MAX (BRANT_PUSH_NAMESPACE_MAX + 48)

enum engine_type {
	ENGINE_OPEN = '0',
	ENGINE_CLOSE,
	ENGINE_PING,
	ENGINE_PONG,
	ENGINE_MESSAGE,
	ENGINE_UPGRADE,
	ENGINE_NOOP,
	ENGINE_BASE64 = 'b',
};

enum packet_type {
	PACKET_CONNECT,
	PACKET_DISCONNECT,
	PACKET_EVENT,
	PACKET_ACK,
	PACKET_CONNECT_ERROR,
	PACKET_BINARY_EVENT,
	PACKET_BINARY_ACK,
};

/* A Socket.IO packet. One with attachments has the plain type too. */
struct packet {
	enum packet_type type;
	unsigned attachments;
	const char *space; /* The namespace. */
	size_t space_size;
	uint64_t id;
	brant_json data;
};

/** Read what a client sent behind ENGINE_MESSAGE. @return NULL, or what is wrong with it. */
const char *packet_parse(const char *text, size_t size, struct packet *packet);

/** Write ENGINE_MESSAGE and all but the data. @return The size, up to PACKET_HEAD_MAX. */
size_t packet_print_head(const struct packet *packet, char *head);

bool packet_is_utf8(const char *text, size_t size);

static inline size_t base64_size(size_t size)
{
	return (size + 2) / 3 * 4;
}

/** Writes base64_size() bytes and a NUL. */
void base64_encode(const void *data, size_t size, char *text);

/** @p data needs room for @p size bytes. @return How many it got, or -1 if the text is wrong. */
ptrdiff_t base64_decode(const char *text, size_t size, void *data);

#endif
