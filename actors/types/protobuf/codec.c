/* The protobuf codec. Like the rest of this library, it uses only Brant's public headers. */
#include <errno.h>

#include "form.h"

#define VARINT_MAX_BYTES 10
#define SHORT_VARINT_MAX_BYTES 5 /* What protobuf-c reads of a key or a length. */

struct wire {
	const uint8_t *at;
	const uint8_t *end;
};

static bool take_varint(struct wire *wire, unsigned max_bytes, uint64_t *value)
{
	*value = 0;
	for (unsigned i = 0; i < max_bytes && wire->at < wire->end; i++) {
		*value |= (uint64_t)(*wire->at & 0x7f) << 7 * i;
		if (*wire->at++ < 0x80)
			return true;
	}
	return false;
}

/** Read a field's key, and for all but a varint the size of the value that follows. */
static bool take_head(struct wire *wire, uint64_t *key, uint64_t *size)
{
	uint64_t ignored;

	*size = 0;
	if (!take_varint(wire, SHORT_VARINT_MAX_BYTES, key) || *key > UINT32_MAX || !(*key >> 3))
		return false;
	switch (*key & 7) {
	case PROTOBUF_C_WIRE_TYPE_VARINT:
		return take_varint(wire, VARINT_MAX_BYTES, &ignored);
	case PROTOBUF_C_WIRE_TYPE_64BIT:
		*size = sizeof(uint64_t);
		return true;
	case PROTOBUF_C_WIRE_TYPE_32BIT:
		*size = sizeof(uint32_t);
		return true;
	case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
		return take_varint(wire, SHORT_VARINT_MAX_BYTES, size);
	default:
		return false;
	}
}

/* protobuf-c recurses as deep as the bytes nest, and cuts a string short at a NUL. */
static bool is_safe_to_unpack(const ProtobufCMessageDescriptor *descriptor, struct wire wire,
			      unsigned depth)
{
	if (depth > BRANT_PROTOBUF_DEPTH_MAX)
		return false;
	while (wire.at < wire.end) {
		const ProtobufCFieldDescriptor *field;
		struct wire value;
		uint64_t key, size;

		if (!take_head(&wire, &key, &size) || size > (size_t)(wire.end - wire.at))
			return false;
		value = (struct wire){ wire.at, wire.at + size };
		wire.at = value.end;
		if ((key & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
			continue;
		field = protobuf_c_message_descriptor_get_field(descriptor, key >> 3);
		if (field && field->type == PROTOBUF_C_TYPE_STRING && memchr(value.at, 0, size))
			return false;
		if (field && field->type == PROTOBUF_C_TYPE_MESSAGE &&
		    !is_safe_to_unpack(field->descriptor, value, depth + 1))
			return false;
	}
	return true;
}

static void *allocate(void *arena, size_t size)
{
	return brant_arena_alloc(arena, 1, size);
}

static void leave_to_arena(void *arena, void *block)
{
	(void)arena;
	(void)block;
}

static const void *decode(const void *schema, const void *data, size_t size, brant_arena *arena)
{
	ProtobufCAllocator allocator = { allocate, leave_to_arena, arena };

	if (!is_safe_to_unpack(schema, (struct wire){ data, (const uint8_t *)data + size }, 1))
		return NULL;
	return protobuf_c_message_unpack(schema, &allocator, size, data);
}

static int encode(const void *schema, const void *object, brant_output *output)
{
	const ProtobufCMessage *message = object;
	uint8_t *bytes;

	/* protobuf-c would abort on an object that was never initialised. */
	if (message->descriptor != schema || !protobuf_c_message_check(message))
		return -EINVAL;
	bytes = brant_output_extend(output, protobuf_c_message_get_packed_size(message));
	if (bytes)
		protobuf_c_message_pack(message, bytes);
	return 0;
}

const brant_codec brant_protobuf_codec = {
	.name = "protobuf",
	.encode = encode,
	.decode = decode,
	.to_json = brant_protobuf_to_json_,
	.from_json = brant_protobuf_from_json_,
};
