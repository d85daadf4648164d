#include "actors/types/codec.h"

#include <errno.h>

#include "actors/types/json_syntax.h"
#include "dataplane/error.h"

#define DECODED_BASE_BYTES MIB(1)
#define DECODED_PER_BYTE 64
#define DECODED_MAX_BYTES MIB(128)
#define CONVERTED_MAX_BYTES ((size_t)INT32_MAX)

static void allow(brant_arena *arena, const brant_message_type *type, size_t input_bytes)
{
	size_t usual = DECODED_BASE_BYTES + DECODED_PER_BYTE * MIN(input_bytes, DECODED_MAX_BYTES);

	arena->allowance_bytes =
		MIN(type->decoded_max_bytes ?: MIN(usual, DECODED_MAX_BYTES), SIZE_MAX / 4);
	arena->failure = 0;
}

int codec_encode(const brant_message_type *type, const void *object, brant_output *output)
{
	int rc;

	if (!type->codec || !object)
		return -EINVAL;
	output->size = 0;
	output->failure = 0;
	rc = type->codec->encode(type->schema, object, output);
	/* Even an empty payload gets an address. */
	brant_output_extend(output, 0);
	return output->failure ?: MIN(rc, 0);
}

int codec_decode(const brant_message_type *type, const void *data, size_t size, brant_arena *arena,
		 const void **object)
{
	*object = NULL;
	if (!type->codec)
		return -EINVAL;
	allow(arena, type, size);
	*object = type->codec->decode(type->schema, size ? data : "", size, arena);
	if (arena->failure)
		*object = NULL;
	return *object ? 0 : arena->failure ?: -EBADMSG;
}

static int refuse_formless(const brant_message_type *type, brant_error *error)
{
	return error_set(error, -EINVAL,
			 "type %s has no JSON form; give its codec to_json and from_json",
			 type->name);
}

/** Say why a step of a conversion failed. @return What a conversion does. */
static int explain(int rc, const brant_message_type *type, const char *cause, brant_error *error)
{
	if (rc == 0)
		return 0;
	if (rc == -ENOBUFS || rc == -ENOMEM)
		return -ENOMEM;
	if (rc == -EMSGSIZE)
		cause = "the object is over the size limit; raise decoded_max_bytes";
	return error_set(error, -EINVAL, "type %s: %.900s", type->name, cause);
}

int codec_from_json(const brant_message_type *type, const char *text, size_t text_size,
		    char **payload, size_t *size, brant_error *error)
{
	brant_json value = brant_json_parse(text, text_size);
	brant_output output = { .max_bytes = CONVERTED_MAX_BYTES };
	brant_error cause = { "its codec refuses that value" };
	brant_arena arena = { 0 };
	const void *object;
	int rc;

	if (!type->codec->from_json)
		return refuse_formless(type, error);
	if (!value.text)
		return json_syntax_check(text, text_size, error)
			       ?: explain(-EINVAL, type, "the JSON is nested too deeply", error);
	allow(&arena, type, text_size);
	object = type->codec->from_json(type->schema, value, &arena, &cause);
	rc = arena.failure ?: codec_encode(type, object, &output);
	arena_clear(&arena);
	*payload = output.data;
	*size = output.size;
	return explain(rc, type, cause.text, error);
}

int codec_to_json(const brant_message_type *type, const void *payload, size_t size, char **text,
		  brant_error *error)
{
	brant_output output = { .max_bytes = CONVERTED_MAX_BYTES };
	const char *cause = "the payload is malformed";
	brant_arena arena = { 0 };
	const void *object;
	int rc;

	if (!type->codec->to_json)
		return refuse_formless(type, error);
	rc = codec_decode(type, payload, size, &arena, &object);
	if (rc == 0) {
		cause = "its codec did not give JSON";
		rc = type->codec->to_json(type->schema, object, &output);
		brant_output_write(&output, "", 1);
		rc = output.failure ?: MIN(rc, 0);
	}
	if (rc == 0)
		rc = json_syntax_check(output.data, output.size - 1, NULL);
	arena_clear(&arena);
	*text = output.data;
	return explain(rc, type, cause, error);
}
