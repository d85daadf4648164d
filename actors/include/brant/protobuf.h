/* Messages that protobuf-c encodes. Link with `pkg-config --libs brant-protobuf`. */
#ifndef BRANT_PROTOBUF_H
#define BRANT_PROTOBUF_H

#include <protobuf-c/protobuf-c.h>

#include <brant/codec.h>

/** A payload with more levels of messages than this is malformed. */
#define BRANT_PROTOBUF_DEPTH_MAX 64

/** Its schema is a ProtobufCMessageDescriptor. */
extern const brant_codec brant_protobuf_codec;

/**
 * Bind a generated struct and its descriptor to a name and an id:
 *
 *     BRANT_PROTOBUF_MESSAGE(order, 0x1020, Shop__Order, shop__order__descriptor);
 *
 * `.decoded_max_bytes` may follow. Never call free_unpacked() on an object from BRANT_DECODE.
 */
#define BRANT_PROTOBUF_MESSAGE(tag, type_id, object_type, ...)                         \
	BRANT_CODED_MESSAGE(tag, type_id, object_type, .codec = &brant_protobuf_codec, \
			    .schema = &__VA_ARGS__)

#endif
