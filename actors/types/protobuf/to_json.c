/* The JSON form of a protobuf message. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "form.h"

static bool write_message(brant_output *output, const ProtobufCMessage *message);

static void write_string(brant_output *output, const char *text)
{
	brant_output_json(output, BRANT_FIELD_TEXT, text, strlen(text));
}

/* In quotes, as protobuf's JSON has them, since many readers hold only 53 bits. */
static void write_wide_integer(brant_output *output, brant_field_kind kind, const void *value)
{
	char text[32];

	if (kind == BRANT_FIELD_SIGNED)
		snprintf(text, sizeof(text), "\"%" PRId64 "\"", *(const int64_t *)value);
	else
		snprintf(text, sizeof(text), "\"%" PRIu64 "\"", *(const uint64_t *)value);
	brant_output_text(output, text);
}

static bool write_value(brant_output *output, const ProtobufCFieldDescriptor *field,
			const void *value)
{
	struct storage storage = storage_of(field);
	const ProtobufCBinaryData *binary = value;
	const ProtobufCEnumValue *named = NULL;

	if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		return write_message(output, *(ProtobufCMessage *const *)value);
	if (field->type == PROTOBUF_C_TYPE_ENUM)
		named = protobuf_c_enum_descriptor_get_value(field->descriptor,
							     *(const int *)value);
	if (named && named->name)
		write_string(output, named->name);
	else if (storage.kind == BRANT_FIELD_TEXT)
		write_string(output, *(char *const *)value);
	else if (storage.kind == BRANT_FIELD_BYTES)
		brant_output_json(output, storage.kind, binary->data, binary->len);
	else if (storage.kind == BRANT_FIELD_BOOL)
		brant_output_text(output, *(const protobuf_c_boolean *)value ? "true" : "false");
	else if (storage.kind != BRANT_FIELD_FLOAT && storage.size == sizeof(uint64_t))
		write_wide_integer(output, storage.kind, value);
	else
		brant_output_json(output, storage.kind, value, storage.size);
	return true;
}

static bool is_set(const ProtobufCFieldDescriptor *field, const char *message)
{
	static const uint64_t zero;
	const void *quantifier = message + field->quantifier_offset;
	const void *value = message + field->offset;
	bool is_implicit = field->label == PROTOBUF_C_LABEL_NONE;

	if (field->label == PROTOBUF_C_LABEL_REPEATED)
		return *(const size_t *)quantifier;
	if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
		if (*(const uint32_t *)quantifier != field->id)
			return false;
		is_implicit = false;
	}
	if (field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING) {
		const char *pointer = *(char *const *)value;

		if (!pointer || field->type == PROTOBUF_C_TYPE_MESSAGE)
			return pointer;
		return is_implicit ? *pointer != '\0' : pointer != field->default_value;
	}
	if (is_implicit)
		return field->type == PROTOBUF_C_TYPE_BYTES
			       ? ((const ProtobufCBinaryData *)value)->len != 0
			       : memcmp(value, &zero, storage_of(field).size) != 0;
	return field->label == PROTOBUF_C_LABEL_REQUIRED || *(const protobuf_c_boolean *)quantifier;
}

static bool write_field(brant_output *output, const ProtobufCFieldDescriptor *field,
			const char *message)
{
	const char *values;

	write_string(output, field->name);
	brant_output_text(output, ":");
	if (field->label != PROTOBUF_C_LABEL_REPEATED)
		return write_value(output, field, message + field->offset);
	values = *(char *const *)(message + field->offset);
	for (size_t i = 0; i < *(const size_t *)(message + field->quantifier_offset); i++) {
		brant_output_text(output, i ? "," : "[");
		if (!write_value(output, field, values + i * storage_of(field).size))
			return false;
	}
	brant_output_text(output, "]");
	return true;
}

/** @return false if the code was generated without names, as for CODE_SIZE. */
static bool write_message(brant_output *output, const ProtobufCMessage *message)
{
	const ProtobufCMessageDescriptor *descriptor = message->descriptor;
	const char *separator = "";

	brant_output_text(output, "{");
	for (unsigned i = 0; i < descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &descriptor->fields[i];

		if (!is_set(field, (const char *)message))
			continue;
		brant_output_text(output, separator);
		separator = ",";
		if (!field->name || !write_field(output, field, (const char *)message))
			return false;
	}
	brant_output_text(output, "}");
	return true;
}

int brant_protobuf_to_json_(const void *schema, const void *object, brant_output *output)
{
	(void)schema;
	return write_message(output, object) ? 0 : -ENOTSUP;
}
