/* The JSON form of protobuf messages: a codec's `to_json` and `from_json`. */
#ifndef ACTORS_TYPES_PROTOBUF_FORM_H
#define ACTORS_TYPES_PROTOBUF_FORM_H

#include <brant/protobuf.h>

/* These are linked into users' programs, hence the prefix. */
int brant_protobuf_to_json_(const void *schema, const void *object, brant_output *output);
const void *brant_protobuf_from_json_(const void *schema, brant_json value, brant_arena *arena,
				      brant_error *error);

/** How protobuf-c stores one value of a field. The kind is 0 for a message. */
struct storage {
	brant_field_kind kind;
	size_t size;
};

static inline struct storage storage_of(const ProtobufCFieldDescriptor *field)
{
	switch (field->type) {
	case PROTOBUF_C_TYPE_INT32:
	case PROTOBUF_C_TYPE_SINT32:
	case PROTOBUF_C_TYPE_SFIXED32:
	case PROTOBUF_C_TYPE_ENUM:
		return (struct storage){ BRANT_FIELD_SIGNED, sizeof(int32_t) };
	case PROTOBUF_C_TYPE_INT64:
	case PROTOBUF_C_TYPE_SINT64:
	case PROTOBUF_C_TYPE_SFIXED64:
		return (struct storage){ BRANT_FIELD_SIGNED, sizeof(int64_t) };
	case PROTOBUF_C_TYPE_UINT32:
	case PROTOBUF_C_TYPE_FIXED32:
		return (struct storage){ BRANT_FIELD_UNSIGNED, sizeof(uint32_t) };
	case PROTOBUF_C_TYPE_UINT64:
	case PROTOBUF_C_TYPE_FIXED64:
		return (struct storage){ BRANT_FIELD_UNSIGNED, sizeof(uint64_t) };
	case PROTOBUF_C_TYPE_FLOAT:
		return (struct storage){ BRANT_FIELD_FLOAT, sizeof(float) };
	case PROTOBUF_C_TYPE_DOUBLE:
		return (struct storage){ BRANT_FIELD_FLOAT, sizeof(double) };
	case PROTOBUF_C_TYPE_BOOL:
		return (struct storage){ BRANT_FIELD_BOOL, sizeof(protobuf_c_boolean) };
	case PROTOBUF_C_TYPE_STRING:
		return (struct storage){ BRANT_FIELD_TEXT, sizeof(char *) };
	case PROTOBUF_C_TYPE_BYTES:
		return (struct storage){ BRANT_FIELD_BYTES, sizeof(ProtobufCBinaryData) };
	default:
		return (struct storage){ 0, sizeof(ProtobufCMessage *) };
	}
}

#endif
