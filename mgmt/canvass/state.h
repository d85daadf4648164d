/*
 * What the two ends of a canvass share. A first question only gets a ticket, and is answered when
 * it comes again with that, so a replay does nothing. The asker fetches a few pieces at a time.
 */
#ifndef MGMT_CANVASS_STATE_H
#define MGMT_CANVASS_STATE_H

#include <sys/queue.h>

#include "mgmt/canvass/canvass.h"

#define NOTE_HEAD_BYTES 24
#define PIECE_BYTES (REMOTING_GOSSIP_MAX_BYTES - NOTE_HEAD_BYTES)
#define PIECES_AT_ONCE 16
#define SHELVES 64

_Static_assert(CANVASS_QUESTION_MAX_BYTES <= PIECE_BYTES, "a question is one datagram");

enum note_kind {
	NOTE_QUESTION = 1,
	NOTE_TICKET,
	NOTE_PIECE,
};

struct note {
	uint32_t kind;
	uint32_t offset; /* In the answer. */
	uint64_t id;
	union {
		uint64_t ticket;
		uint64_t total; /* In a piece: the answer's length. */
	};
	const char *bytes;
	size_t size;
};

/** An answer that is being fetched. */
struct shelf {
	uint64_t id;
	uint64_t ticket; /* 0 while the shelf is free. */
	uint64_t used_ns;
	char *answer;
	size_t size;
};

struct canvassing {
	brant_ctx *ctx;
	LIST_HEAD(, canvass) canvasses;
	struct shelf shelves[SHELVES];
};

/* canvassing.c */

/** The node's, made on first use. @return NULL without memory. */
struct canvassing *canvassing_of(brant_node *node);
/** @return Its length. */
size_t note_write(const struct note *note, uint8_t bytes[NOTE_HEAD_BYTES + PIECE_BYTES]);
/** The note borrows from @p bytes. @return false if they are too few. */
bool note_read(const uint8_t *bytes, size_t size, struct note *note);
void note_send(brant_node *node, struct net_address to, struct note note);

/* asking.c */

void asking_receive(struct canvassing *canvassing, const struct note *note, uint64_t now_ns);
uint64_t asking_tick(struct canvassing *canvassing, uint64_t now_ns);

/* answering.c */

/** @return {"answer":...} or {"error":WORD} for a {"topic":...,"question":...}. */
json_t *answering_reply(brant_node *node, brant_ctx *ctx, const json_t *request);
void answering_receive(brant_node *node, struct net_address from, const struct note *note,
		       uint64_t now_ns);
uint64_t answering_tick(struct canvassing *canvassing, uint64_t now_ns);

#endif
