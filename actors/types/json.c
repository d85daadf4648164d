#include "actors/types/json.h"

#include <errno.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "actors/types/codec.h"
#include "actors/types/json_field.h"
#include "actors/types/json_syntax.h"
#include "dataplane/error.h"

/** Check that @p text is JSON, and copy it with a NUL after it. */
static int copy_checked(const char *text, size_t size, char **copy, brant_error *error)
{
	int rc = json_syntax_check(text, size, error);

	if (rc < 0)
		return rc;
	/* JSON holds no NUL, so this is all of it. */
	*copy = strndup(text, size);
	return *copy ? 0 : -ENOMEM;
}

static int description_check(const brant_message_type *type, brant_error *error)
{
	if (!type->fields)
		return error_set(error, -EINVAL,
				 "type %s has no JSON form; describe it with BRANT_FIELDS",
				 type->name);
	for (const brant_field *field = type->fields; field->name; field++)
		if (!field_is_known(field))
			return error_set(error, -EINVAL,
					 "field %s of type %s is of a kind that Brant %s lacks",
					 field->name, type->name, brant_version());
	return 0;
}

static size_t element_count(const brant_field *field, size_t payload_size)
{
	if (field->count == BRANT_FIELD_IS_TAIL)
		return (payload_size - field->offset) / field->element_size;
	return MAX(field->count, 1);
}

static const brant_field *field_named(const brant_message_type *type, const char *name)
{
	for (const brant_field *field = type->fields; field->name; field++)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

static int refuse_unknown_field(const brant_message_type *type, const char *name,
				brant_error *error)
{
	char known[512] = "none";
	json_t *key = json_string(name);
	char *quoted = json_dumps(key, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	size_t used = 0;

	json_decref(key);
	if (!quoted)
		return -ENOMEM;
	for (const brant_field *field = type->fields; field->name && used < sizeof(known); field++)
		used += snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "",
				 field->name);
	error_format(error, "type %s has no field %.200s; it has %s", type->name, quoted, known);
	free(quoted);
	return -EINVAL;
}

static int refuse_unparsed(const brant_message_type *type, const json_error_t *failure,
			   brant_error *error)
{
	const char *cause = "the JSON is nested too deeply or has a bad \\u escape";

	if (json_error_code(failure) == json_error_out_of_memory)
		return -ENOMEM;
	if (json_error_code(failure) == json_error_duplicate_key)
		cause = "a field is given twice";
	if (json_error_code(failure) == json_error_numeric_overflow)
		cause = "a number is too big; put an integer past 9223372036854775807 in quotes";
	return error_set(error, -EINVAL, "type %s, at byte %d: %s", type->name, failure->position,
			 cause);
}

static size_t payload_size_for(const brant_message_type *type, const json_t *object)
{
	for (const brant_field *field = type->fields; field->name; field++)
		if (field->count == BRANT_FIELD_IS_TAIL)
			return field->offset +
			       field_tail_count(field, json_object_get(object, field->name)) *
				       field->element_size;
	return type->tail_element_size ? type->tail_offset : type->size;
}

static int payload_fill(const brant_message_type *type, json_t *object, char *payload, size_t size,
			brant_error *error)
{
	const char *name;
	json_t *value;

	if (!json_is_object(object))
		return error_set(error, -EINVAL, "type %s wants a JSON object", type->name);
	json_object_foreach(object, name, value) {
		const brant_field *field = field_named(type, name);
		brant_error wanted;

		if (!field)
			return refuse_unknown_field(type, name, error);
		if (field_from_json(field, value, payload + field->offset,
				    element_count(field, size), &wanted) < 0)
			return error_set(error, -EINVAL, "field %s of type %s wants %s", name,
					 type->name, wanted.text);
	}
	return 0;
}

static int struct_from_json(const brant_message_type *type, const char *text, size_t text_size,
			    char **payload, size_t *size, brant_error *error)
{
	json_error_t failure;
	json_t *object;
	int rc = description_check(type, error);

	/* First, because jansson's own messages would quote the user's bytes unescaped. */
	if (rc == 0)
		rc = json_syntax_check(text, text_size, error);
	if (rc < 0)
		return rc;
	object = json_loadb(text, text_size,
			    JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &failure);
	if (!object)
		return refuse_unparsed(type, &failure, error);
	*size = payload_size_for(type, object);
	*payload = calloc(1, *size + 1);
	rc = *payload ? payload_fill(type, object, *payload, *size, error) : -ENOMEM;
	json_decref(object);
	return rc;
}

static int struct_to_json(const brant_message_type *type, const char *payload, size_t size,
			  char **text, brant_error *error)
{
	int digits = DBL_DIG;
	json_t *object;
	int rc = description_check(type, error);

	if (rc < 0)
		return rc;
	if (!brant_type_fits(type, size))
		return error_set(error, -EINVAL, "a payload of %zu bytes does not fit type %s",
				 size, type->name);
	object = json_object();
	for (const brant_field *field = type->fields; rc == 0 && field->name; field++)
		rc = json_object_set_new(object, field->name,
					 field_to_json(field, payload + field->offset,
						       element_count(field, size), &digits));
	*text = rc == 0 ? json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(digits)) : NULL;
	json_decref(object);
	return *text ? 0 : -ENOMEM;
}

static int explain_failure(int rc, const brant_message_type *type, brant_error *error)
{
	if (rc == -ENOMEM)
		error_format(error, "no memory to convert a message of type %s", type->name);
	return rc;
}

int payload_from_json(const brant_message_type *type, const char *text, size_t text_size,
		      void **payload, size_t *size, brant_error *error)
{
	char *made = NULL;
	size_t made_size = text_size;
	int rc;

	if (type->id == BRANT_JSON)
		rc = copy_checked(text, text_size, &made, error);
	else if (type->codec)
		rc = codec_from_json(type, text, text_size, &made, &made_size, error);
	else
		rc = struct_from_json(type, text, text_size, &made, &made_size, error);
	if (rc < 0) {
		free(made);
		return explain_failure(rc, type, error);
	}
	*payload = made;
	*size = made_size;
	return 0;
}

int payload_to_json(const brant_message_type *type, const void *payload, size_t size, char **text,
		    size_t *text_size, brant_error *error)
{
	char *made = NULL;
	int rc;

	if (type->id == BRANT_JSON)
		rc = copy_checked(payload, size, &made, error);
	else if (type->codec)
		rc = codec_to_json(type, payload, size, &made, error);
	else
		rc = struct_to_json(type, size ? payload : "", size, &made, error);
	if (rc < 0) {
		free(made);
		return explain_failure(rc, type, error);
	}
	*text = made;
	/* JSON has line breaks only between its tokens, where a space means the same. */
	for (char *at = strpbrk(*text, "\r\n"); at; at = strpbrk(at, "\r\n"))
		*at = ' ';
	*text_size = strlen(*text);
	return 0;
}
