/* Members of a request or an answer, which may be any JSON, or NULL. */
#ifndef MGMT_CONTROL_JSON_H
#define MGMT_CONTROL_JSON_H

#include <jansson.h>

/** Empty unless that member is a text. */
static inline const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/** 0 unless that member is an integer. */
static inline json_int_t integer_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

#endif
