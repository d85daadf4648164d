/* Members of a request or an answer, which may be any JSON, or NULL. */
#ifndef MGMT_CONTROL_JSON_H
#define MGMT_CONTROL_JSON_H

#include <stdbool.h>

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

/** 0 unless that member is a number of either kind. */
static inline double number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/** False unless that member is true. */
static inline bool flag_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

/** A member of the answer that one node gave to a canvass, or NULL. */
static inline json_t *answer_member(const json_t *row, const char *key)
{
	return json_object_get(json_object_get(row, "answer"), key);
}

static inline void set_integer(json_t *object, const char *key, json_int_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

#endif
