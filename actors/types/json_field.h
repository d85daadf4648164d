/*
 * The JSON form of one field. What JSON's numbers cannot hold is a string: integers past 2^63 - 1,
 * "NaN", "Infinity" and "-Infinity". Bytes are base64. Text that is not UTF-8 is shown with U+FFFD.
 */
#ifndef ACTORS_TYPES_JSON_FIELD_H
#define ACTORS_TYPES_JSON_FIELD_H

#include <jansson.h>

#include <brant/message.h>

/** Whether this library knows the field's kind and size. The other calls need that. */
bool field_is_known(const brant_field *field);

/** How many elements @p value will take in @p field, a tail. */
size_t field_tail_count(const brant_field *field, const json_t *value);

/**
 * Store @p value at @p data, which is zeroed and has room for @p count elements.
 * @return 0, or -EINVAL with what the field wants in @p error.
 */
int field_from_json(const brant_field *field, const json_t *value, char *data, size_t count,
		    brant_error *error);

/**
 * Show the @p count elements at @p data, raising @p digits to what their floats need.
 * @return A new reference, or NULL without memory.
 */
json_t *field_to_json(const brant_field *field, const char *data, size_t count, int *digits);

#endif
