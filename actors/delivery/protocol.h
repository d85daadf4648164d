/*
 * A stream is the messages from one persistent actor to one path, numbered from 1. These layouts
 * cross the wire or are stored, so they never change.
 */
#ifndef ACTORS_DELIVERY_PROTOCOL_H
#define ACTORS_DELIVERY_PROTOCOL_H

#include <brant/message.h>

#include "dataplane/util.h"

/* No message is sent that is this far beyond the first unconfirmed one. */
#define STREAM_WINDOW_MAX 1024

struct stream_id {
	uint64_t nonce; /* Random, so that a sender with a new history begins a new stream. */
	uint64_t hash;  /* Of the sender's id and the path. */
};

static inline int stream_id_compare(struct stream_id a, struct stream_id b)
{
	return COMPARE(a.nonce, b.nonce) ?: COMPARE(a.hash, b.hash);
}

struct stream_place {
	struct stream_id stream;
	uint64_t base; /* All before it have been confirmed. */
	uint64_t number;
};

#define STREAM_NUMBER_MAX (UINT64_MAX / 2)

static inline bool stream_place_is_sound(const struct stream_place *place)
{
	return place->base && place->base <= STREAM_NUMBER_MAX &&
	       place->number - place->base < STREAM_WINDOW_MAX;
}

/** Whether a delivery may carry a message of @p type. */
static inline bool delivery_may_carry(uint32_t type)
{
	return type == BRANT_JSON || type >= BRANT_FIRST_USER_ID;
}

/* Other bits are ignored. */
enum {
	DELIVERY_ONCE = 1,      /* The receiver is to keep a record of it. */
	DELIVERY_PASSED_ON = 2, /* So others may get the messages before it. */
	DELIVERY_PROBE = 4,     /* A repeat of the first unconfirmed message. */
	DELIVERY_EARLY =
		8, /* Only in a confirmation, which is then a refusal: one before it is missing. */
};

struct brant_delivery {
	struct stream_place place;
	uint32_t flags;
	uint32_t type;
	uint8_t data[];
};
BRANT_MESSAGE(brant_delivery, BRANT_FIRST_CONTROL_ID + 3, BRANT_TAIL(brant_delivery, data));

struct brant_confirmation {
	struct stream_id stream;
	uint64_t number;
	uint32_t
		flags; /* The delivery's, but DELIVERY_ONCE only if the receiver keeps no record. */
	uint32_t reserved;
};
BRANT_MESSAGE(brant_confirmation, BRANT_FIRST_CONTROL_ID + 4);

BRANT_EMPTY_MESSAGE(brant_redeliver, BRANT_FIRST_CONTROL_ID + 5);

/** RECORD_OUTGOING: the path follows and, aligned to 8, the payload. RECORD_STREAM has none. */
struct stored_outgoing {
	uint64_t nonce;
	uint64_t first; /* The stream's first number, if this begins it. */
	uint32_t flags;
	uint32_t path_size;
	char path[];
};

/** RECORD_SEEN. In a snapshot it has the bits too; otherwise only the place. */
struct stored_seen {
	struct stream_place place;
	uint64_t bits[STREAM_WINDOW_MAX / 64];
};

/* RECORD_CONFIRMED is a struct stream_place, whose `base` counts. */

#endif
