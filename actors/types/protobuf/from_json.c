/* A protobuf message from its JSON form. */
#include <stdarg.h>
#include <stdio.h>

#include "form.h"

#define NAME_MAX_BYTES 256

struct reading {
	brant_arena *arena;
	brant_error *error;
	unsigned depth;
};

static ProtobufCMessage *read_message(struct reading *reading,
				      const ProtobufCMessageDescriptor *descriptor,
				      brant_json value);

__attribute__((format(printf, 2, 3))) static bool fail(struct reading *reading, const char *format,
						       ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reading->error->text, sizeof(reading->error->text), format, arguments);
	va_end(arguments);
	return false;
}

static bool want(struct reading *reading, const ProtobufCFieldDescriptor *field, const char *what)
{
	return fail(reading, "field %s wants %.500s", field->name, what);
}

static bool convert(struct reading *reading, const ProtobufCFieldDescriptor *field,
		    brant_json value, void *data, size_t *size)
{
	brant_error wanted;

	return brant_json_convert(value, storage_of(field).kind, data, size, &wanted) == 0 ||
	       want(reading, field, wanted.text);
}

static bool read_run(struct reading *reading, const ProtobufCFieldDescriptor *field,
		     brant_json value, void *member)
{
	size_t size = value.size;
	char *data = brant_arena_alloc(reading->arena, 1, size + 1);

	if (!data || !convert(reading, field, value, data, &size))
		return false;
	if (field->type == PROTOBUF_C_TYPE_BYTES) {
		*(ProtobufCBinaryData *)member = (ProtobufCBinaryData){ size, (uint8_t *)data };
		return true;
	}
	*(char **)member = data;
	return strlen(data) == size || want(reading, field, "a string without \\u0000");
}

static bool read_enum_name(struct reading *reading, const ProtobufCFieldDescriptor *field,
			   brant_json value, int *member)
{
	const ProtobufCEnumDescriptor *descriptor = field->descriptor;
	const ProtobufCEnumValue *named = NULL;
	char name[NAME_MAX_BYTES];
	ptrdiff_t length = brant_json_string(value, name, sizeof(name));

	if (length == (ptrdiff_t)strlen(name))
		named = protobuf_c_enum_descriptor_get_value_by_name(descriptor, name);
	if (!named)
		return fail(reading, "field %s wants a number, or a name from its enum",
			    field->name);
	*member = named->value;
	return true;
}

static bool read_value(struct reading *reading, const ProtobufCFieldDescriptor *field,
		       brant_json value, void *member)
{
	size_t size = storage_of(field).size;
	bool flag;

	switch (field->type) {
	case PROTOBUF_C_TYPE_MESSAGE:
		if (brant_json_kind_of(value) != BRANT_JSON_OBJECT)
			return want(reading, field, "an object");
		*(ProtobufCMessage **)member = read_message(reading, field->descriptor, value);
		return *(ProtobufCMessage **)member;
	case PROTOBUF_C_TYPE_STRING:
	case PROTOBUF_C_TYPE_BYTES:
		return read_run(reading, field, value, member);
	case PROTOBUF_C_TYPE_BOOL:
		if (!brant_json_bool(value, &flag))
			return want(reading, field, "true or false");
		*(protobuf_c_boolean *)member = flag;
		return true;
	default:
		if (field->type == PROTOBUF_C_TYPE_ENUM &&
		    brant_json_kind_of(value) == BRANT_JSON_STRING)
			return read_enum_name(reading, field, value, member);
		return convert(reading, field, value, member, &size);
	}
}

static bool read_repeated(struct reading *reading, const ProtobufCFieldDescriptor *field,
			  brant_json array, char *message)
{
	size_t size = storage_of(field).size;
	size_t count = 0;
	char *values;

	if (brant_json_kind_of(array) != BRANT_JSON_ARRAY)
		return want(reading, field, "an array");
	for (brant_json_item item = { 0 }; brant_json_next(array, &item);)
		count++;
	values = brant_arena_alloc(reading->arena, count, size);
	if (!values)
		return false;
	*(char **)(message + field->offset) = values;
	*(size_t *)(message + field->quantifier_offset) = count;
	for (brant_json_item item = { 0 }; brant_json_next(array, &item); values += size)
		if (!read_value(reading, field, item.value, values))
			return false;
	return true;
}

static bool read_field(struct reading *reading, const ProtobufCFieldDescriptor *field,
		       brant_json value, char *message)
{
	void *quantifier = message + field->quantifier_offset;

	if (field->label == PROTOBUF_C_LABEL_REPEATED)
		return read_repeated(reading, field, value, message);
	if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
		if (*(uint32_t *)quantifier)
			return fail(reading, "field %s shares a oneof with another that is given",
				    field->name);
		*(uint32_t *)quantifier = field->id;
	} else if (field->quantifier_offset) {
		*(protobuf_c_boolean *)quantifier = true;
	}
	return read_value(reading, field, value, message + field->offset);
}

/** Whether @p key is @p name in lowerCamelCase. */
static bool is_camel_case_of(const char *key, const char *name)
{
	for (bool is_initial = false; *name; is_initial = *name++ == '_') {
		bool is_raised = is_initial && *name >= 'a' && *name <= 'z';

		if (*name != '_' && *key++ != (is_raised ? *name - 'a' + 'A' : *name))
			return false;
	}
	return !*key;
}

static const ProtobufCFieldDescriptor *
field_for_key(struct reading *reading, const ProtobufCMessageDescriptor *descriptor, brant_json key)
{
	const ProtobufCFieldDescriptor *field = NULL;
	char name[NAME_MAX_BYTES];
	ptrdiff_t length = brant_json_string(key, name, sizeof(name));

	if (length == (ptrdiff_t)strlen(name)) {
		field = protobuf_c_message_descriptor_get_field_by_name(descriptor, name);
		for (unsigned i = 0; !field && i < descriptor->n_fields; i++)
			if (is_camel_case_of(name, descriptor->fields[i].name))
				field = &descriptor->fields[i];
	}
	if (field)
		return field;
	/* The name goes to a terminal. */
	for (char *at = name; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	fail(reading, "%s has no field \"%s\"", descriptor->name, name);
	return NULL;
}

static bool read_members(struct reading *reading, ProtobufCMessage *message, brant_json object)
{
	const ProtobufCMessageDescriptor *descriptor = message->descriptor;
	bool *is_given = brant_arena_alloc(reading->arena, descriptor->n_fields, sizeof(bool));

	if (!is_given)
		return false;
	for (brant_json_item item = { 0 }; brant_json_next(object, &item);) {
		const ProtobufCFieldDescriptor *field =
			field_for_key(reading, descriptor, item.key);

		if (!field)
			return false;
		if (brant_json_kind_of(item.value) == BRANT_JSON_NULL)
			continue;
		if (is_given[field - descriptor->fields])
			return fail(reading, "field %s is given twice", field->name);
		is_given[field - descriptor->fields] = true;
		if (!read_field(reading, field, item.value, (char *)message))
			return false;
	}
	for (unsigned i = 0; i < descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &descriptor->fields[i];

		if (field->label == PROTOBUF_C_LABEL_REQUIRED && !field->default_value &&
		    !is_given[i])
			return fail(reading, "field %s is required", field->name);
	}
	return true;
}

static ProtobufCMessage *read_message(struct reading *reading,
				      const ProtobufCMessageDescriptor *descriptor,
				      brant_json value)
{
	struct reading inner = { reading->arena, reading->error, reading->depth + 1 };
	ProtobufCMessage *message;

	if (inner.depth > BRANT_PROTOBUF_DEPTH_MAX) {
		fail(reading, "messages are nested more than %d deep", BRANT_PROTOBUF_DEPTH_MAX);
		return NULL;
	}
	if (!descriptor->name) {
		fail(reading, "its code has no field names; generate it without CODE_SIZE");
		return NULL;
	}
	message = brant_arena_alloc(reading->arena, 1, descriptor->sizeof_message);
	if (!message)
		return NULL;
	protobuf_c_message_init(descriptor, message);
	return read_members(&inner, message, value) ? message : NULL;
}

const void *brant_protobuf_from_json_(const void *schema, brant_json value, brant_arena *arena,
				      brant_error *error)
{
	struct reading reading = { arena, error, 0 };

	if (brant_json_kind_of(value) == BRANT_JSON_OBJECT)
		return read_message(&reading, schema, value);
	fail(&reading, "a JSON object is wanted");
	return NULL;
}
