/* Running a type's codec within its limits. Thread: any. */
#ifndef ACTORS_TYPES_CODEC_H
#define ACTORS_TYPES_CODEC_H

#include "actors/types/arena.h"

/** Replace what @p output holds with the encoding of @p object. @return A negative errno. */
int codec_encode(const brant_message_type *type, const void *object, brant_output *output);

/** @return As brant_decode(). */
int codec_decode(const brant_message_type *type, const void *data, size_t size, brant_arena *arena,
		 const void **object);

/** As payload_from_json() and payload_to_json(). The caller frees the result even on failure. */
int codec_from_json(const brant_message_type *type, const char *text, size_t text_size,
		    char **payload, size_t *size, brant_error *error);
int codec_to_json(const brant_message_type *type, const void *payload, size_t size, char **text,
		  brant_error *error);

#endif
