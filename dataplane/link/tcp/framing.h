/* The bytes on a connection: three greetings that prove the key, and then datagrams. No I/O. */
#ifndef DATAPLANE_LINK_TCP_FRAMING_H
#define DATAPLANE_LINK_TCP_FRAMING_H

#include "dataplane/link/tcp.h"

#define FRAMING_MAGIC "BrT\1" /* The last byte is the version. */
#define FRAMING_MAGIC_BYTES 4
#define FRAMING_PROOF_BYTES 16
#define FRAMING_LENGTH_BYTES 2
#define FRAMING_FRAME_MAX_BYTES (FRAMING_LENGTH_BYTES + TCP_DATAGRAM_MAX_BYTES)

struct greeting {
	struct greeting_head {
		uint8_t magic[FRAMING_MAGIC_BYTES];
		uint16_t from_port; /* Where its sender listens. Little-endian, like the next. */
		uint16_t to_port;
		uint8_t nonce[16];
	} head;
	uint8_t proofs[TCP_KEYS_MAX][FRAMING_PROOF_BYTES];
};

enum framing_step {
	STEP_CALL = 1,
	STEP_ANSWER,
	STEP_CONFIRM,
	STEP_DATAGRAMS,
};

struct framing {
	const struct tcp_keys *keys;
	enum framing_step awaited;
	uint16_t own_port;
	uint16_t peer_port; /* An answerer learns it from the call. */
	bool has_wrong_key;
	struct greeting_head call;
	struct greeting_head answer;
};

enum framing_event {
	FRAMING_INCOMPLETE, /* What is left, less than a frame, must come again with more. */
	FRAMING_DATAGRAM,
	FRAMING_CALLED,    /* Send the reply. A call may be a replay, so it proves nothing yet. */
	FRAMING_ANSWERED,  /* Send the reply. Datagrams follow. */
	FRAMING_CONFIRMED, /* Datagrams follow. */
	/* After these the stream cannot be read. */
	FRAMING_GARBAGE,
	FRAMING_WRONG_VERSION,
	FRAMING_WRONG_PORT,
	FRAMING_OVERSIZED,
};

/** Bytes that have arrived, and what framing_read() made of the last that it took. */
struct framing_input {
	const uint8_t *next;
	const uint8_t *end;
	struct datagram datagram; /* Without `from`. */
	struct greeting reply;
};

/** Begin as the end that accepted. @p keys is borrowed. */
void framing_await(struct framing *framing, const struct tcp_keys *keys, uint16_t own_port);
/** Turn a framing that has read nothing into the caller's, and write what it sends first. */
void framing_call(struct framing *framing, uint16_t peer_port, struct greeting *call);
/** Take one greeting or datagram. Any bytes are safe. */
enum framing_event framing_read(struct framing *framing, struct framing_input *input);

static inline size_t framing_read_length(const uint8_t *from)
{
	return from[0] | from[1] << 8;
}

/** Write the length of a datagram. @return Where the datagram goes. */
static inline uint8_t *framing_write_length(uint8_t *to, size_t size)
{
	to[0] = (uint8_t)size;
	to[1] = (uint8_t)(size >> 8);
	return to + FRAMING_LENGTH_BYTES;
}

#endif
