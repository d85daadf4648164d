/* Reading records, and putting fragments together. */
#ifndef REMOTING_WIRE_UNPACK_H
#define REMOTING_WIRE_UNPACK_H

#include "actors/messaging/transport.h"
#include "remoting/wire/record.h"

/* Envelopes are built in place, so this much before the records is written over too. */
#define UNPACK_HEADROOM_BYTES sizeof(struct brant_envelope)

/** Where messages go. These are the calls of actors/messaging/transport.h. */
struct unpack_sink {
	brant_ctx *ctx;
	struct pool *pool;
	size_t message_max_bytes;
	void (*deliver)(brant_ctx *ctx, const struct brant_envelope *envelope);
	void (*deliver_parcel)(brant_ctx *ctx, const struct parcel *parcel);
	void (*reject)(brant_ctx *ctx, const struct parcel *parcel, brant_reason reason);
	/** A short cut, or NULL. */
	uint8_t *(*deliver_run)(brant_ctx *ctx, const struct message_run *run);
};

/** Reads one channel's segments, in order. Set the first three fields and zero the rest. */
struct unpacker {
	const struct unpack_sink *sink;
	uint64_t from_place;
	uint64_t to_place;
	/** If set, this sees each message just before it is delivered. */
	void (*announce)(brant_ctx *ctx, const struct parcel *parcel);
	struct assembly
		*assemblies[RECORD_STREAMS]; /* The messages whose fragments are arriving. */
};

/**
 * Deliver the messages in a segment, whose bytes do not survive. @p records is aligned to 8, and
 * so is @p size. @return false at a malformed record, after delivering those before it.
 */
bool unpack_segment(struct unpacker *unpacker, uint8_t *records, size_t size);
/** Forget the messages that are only partly here. */
void unpacker_close(struct unpacker *unpacker);

#endif
