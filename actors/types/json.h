/* Payloads to and from JSON, by their types' field descriptions or codecs. Thread: any. */
#ifndef ACTORS_TYPES_JSON_H
#define ACTORS_TYPES_JSON_H

#include <brant/message.h>

/**
 * Make a payload of @p type from JSON text. For the type `json` that is the text itself.
 * Ownership: the caller frees `*payload`.
 * @return 0, -EINVAL with the field and the cause in @p error, or -ENOMEM.
 */
int payload_from_json(const brant_message_type *type, const char *text, size_t text_size,
		      void **payload, size_t *size, brant_error *error);

/**
 * Write a payload of @p type as one line of JSON, terminated by a NUL.
 * Ownership: the caller frees `*text`.
 * @return 0, -EINVAL if the payload does not fit the type or the type is not described, or -ENOMEM.
 */
int payload_to_json(const brant_message_type *type, const void *payload, size_t size, char **text,
		    size_t *text_size, brant_error *error);

#endif
