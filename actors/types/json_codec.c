/* Structs that travel as JSON, and the JSON form of single values for other codecs. */
#include <errno.h>
#include <float.h>
#include <stdlib.h>

#include "actors/types/arena.h"
#include "actors/types/json.h"
#include "actors/types/json_field.h"
#include "dataplane/error.h"

/* Every byte of a text or of bytes may take this many of JSON, as "\u0041" does. */
#define JSON_PER_BYTE_MAX 8
#define JSON_SLACK_BYTES 2048

static bool is_run(brant_field_kind kind)
{
	return kind == BRANT_FIELD_TEXT || kind == BRANT_FIELD_BYTES;
}

static brant_field lone_field(brant_field_kind kind, size_t size)
{
	if (is_run(kind))
		return (brant_field){ .kind = kind,
				      .element_size = 1,
				      .count = BRANT_FIELD_IS_TAIL };
	return (brant_field){ .kind = kind, .element_size = MIN(size, UINT32_MAX) };
}

static int append(const char *text, size_t size, void *output)
{
	brant_output_write(output, text, size);
	return 0;
}

void brant_output_json(brant_output *output, brant_field_kind kind, const void *data, size_t size)
{
	brant_field field = lone_field(kind, size);
	int digits = DBL_DIG;
	json_t *value;

	if (!field_is_known(&field)) {
		output->failure = -EINVAL;
		return;
	}
	value = field_to_json(&field, size ? data : "", size, &digits);
	if (!value || json_dump_callback(value, append, output,
					 JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits)) < 0)
		output->failure = -ENOMEM;
	json_decref(value);
}

/*
 * Never a tree, nor a string far longer than @p room, so that hostile text costs little memory.
 * What no field takes becomes null, which every field refuses in its own words.
 */
static json_t *load_scalar(brant_json value, brant_field_kind kind, size_t room)
{
	json_error_t failure;
	json_t *loaded;
	uint64_t natural;
	int64_t whole;
	double real;

	if (kind != BRANT_FIELD_FLOAT && brant_json_int64(value, &whole))
		return json_integer(whole);
	if (kind == BRANT_FIELD_UNSIGNED && brant_json_uint64(value, &natural))
		return json_sprintf("%llu", (unsigned long long)natural);
	if (kind == BRANT_FIELD_FLOAT && brant_json_double(value, &real))
		return json_real(real);
	if (brant_json_kind_of(value) == BRANT_JSON_BOOL)
		return json_boolean(*value.text == 't');
	if (brant_json_kind_of(value) != BRANT_JSON_STRING ||
	    value.size / JSON_PER_BYTE_MAX > room + JSON_SLACK_BYTES)
		return json_null();
	loaded = json_loadb(value.text, value.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &failure);
	return loaded || json_error_code(&failure) == json_error_out_of_memory ? loaded
									       : json_null();
}

int brant_json_convert(brant_json value, brant_field_kind kind, void *data, size_t *size,
		       brant_error *error)
{
	brant_field field = lone_field(kind, *size);
	size_t count = 1;
	json_t *loaded;
	int rc;

	if (!field_is_known(&field))
		return error_set(error, -EINVAL, "a kind and a size that a field can have");
	loaded = load_scalar(value, kind, *size);
	if (!loaded)
		return error_set(error, -ENOMEM, "more memory");
	if (is_run(kind))
		count = field_tail_count(&field, loaded);
	if (count > *size)
		rc = error_set(error, -EINVAL, "up to %zu bytes", *size);
	else
		rc = field_from_json(&field, loaded, data, count, error);
	if (rc == 0 && is_run(kind))
		*size = count;
	json_decref(loaded);
	return rc;
}

static bool decode_field(const brant_field *field, brant_json value, char *data)
{
	size_t size = is_run(field->kind) ? field->count : field->element_size;
	size_t count = 0;

	if (!value.text || brant_json_kind_of(value) == BRANT_JSON_NULL)
		return true;
	if (is_run(field->kind) || !field->count)
		return brant_json_convert(value, field->kind, data, &size, NULL) == 0 &&
		       (field->kind != BRANT_FIELD_TEXT || !memchr(data, 0, size));
	if (brant_json_kind_of(value) != BRANT_JSON_ARRAY)
		return false;
	for (brant_json_item item = { 0 }; brant_json_next(value, &item); data += size)
		if (count++ == field->count ||
		    brant_json_convert(item.value, field->kind, data, &size, NULL) < 0)
			return false;
	return true;
}

static const void *decode(const void *schema, const void *data, size_t size, brant_arena *arena)
{
	const brant_message_type *layout = schema;
	brant_json root = brant_json_parse(data, size);
	size_t count = 0;
	brant_json *values;
	char *object;

	if (brant_json_kind_of(root) != BRANT_JSON_OBJECT)
		return NULL;
	while (layout->fields[count].name)
		count++;
	object = brant_arena_alloc(arena, 1, layout->size);
	values = brant_arena_alloc(arena, count, sizeof(*values));
	if (!object || !values)
		return NULL;
	for (brant_json_item item = { 0 }; brant_json_next(root, &item);)
		for (size_t i = 0; i < count; i++)
			if (brant_json_equals(item.key, layout->fields[i].name))
				values[i] = item.value;
	for (size_t i = 0; i < count; i++)
		if (!decode_field(&layout->fields[i], values[i], object + layout->fields[i].offset))
			return NULL;
	return object;
}

static int encode(const void *schema, const void *object, brant_output *output)
{
	const brant_message_type *layout = schema;
	size_t size;
	char *text;
	int rc = payload_to_json(layout, object, layout->size, &text, &size, NULL);

	if (rc < 0)
		return rc;
	brant_output_write(output, text, size);
	free(text);
	return 0;
}

/* Strict, unlike decode(): in what a person types, an unknown member is a mistake. */
static const void *from_json(const void *schema, brant_json value, brant_arena *arena,
			     brant_error *error)
{
	void *payload, *object;
	size_t size;

	if (payload_from_json(schema, value.text, value.size, &payload, &size, error) < 0)
		return NULL;
	object = brant_arena_alloc(arena, 1, size);
	if (object)
		memcpy(object, payload, size);
	free(payload);
	return object;
}

const brant_codec brant_json_codec = {
	.name = "json",
	.encode = encode,
	.decode = decode,
	.to_json = encode,
	.from_json = from_json,
};
