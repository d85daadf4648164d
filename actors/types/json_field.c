#include "actors/types/json_field.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/evp.h>

#include "dataplane/error.h"
#include "dataplane/utf8.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are cut to size by memcpy");

#define EXACT_DOUBLE_LIMIT 0x1p53
#define REF_HALF_DIGITS 16
#define HEX_DIGITS "0123456789abcdef"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

bool field_is_known(const brant_field *field)
{
	uint32_t size = field->element_size;

	switch (field->kind) {
	case BRANT_FIELD_SIGNED:
	case BRANT_FIELD_UNSIGNED:
		return size == 1 || size == 2 || size == 4 || size == 8;
	case BRANT_FIELD_FLOAT:
		return size == sizeof(float) || size == sizeof(double);
	case BRANT_FIELD_REF:
		return size == sizeof(brant_ref);
	case BRANT_FIELD_BOOL:
	case BRANT_FIELD_TEXT:
	case BRANT_FIELD_BYTES:
		return size == 1;
	default:
		return false;
	}
}

/** The string in @p value, or "" if it is something else or holds a NUL. */
static const char *plain_string(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : "";
}

static bool integer_parse(const json_t *value, bool *negative, uint64_t *magnitude)
{
	const char *text = plain_string(value);
	double real = json_number_value(value);

	*negative = real < 0 || *text == '-';
	if (json_is_integer(value)) {
		uint64_t bits = json_integer_value(value);

		*magnitude = *negative ? -bits : bits;
		return true;
	}
	if (json_is_real(value)) {
		if (fabs(real) >= EXACT_DOUBLE_LIMIT)
			return false;
		*magnitude = (uint64_t)fabs(real);
		return (double)*magnitude == fabs(real);
	}
	text += *negative;
	errno = 0;
	*magnitude = strtoull(text, NULL, 10);
	return errno == 0 && *text && text[strspn(text, "0123456789")] == '\0';
}

static int integer_from_json(const brant_field *field, const json_t *value, char *data,
			     brant_error *error)
{
	bool is_signed = field->kind == BRANT_FIELD_SIGNED;
	uint64_t most = UINT64_MAX >> (64 - 8 * field->element_size + is_signed);
	uint64_t most_negative = is_signed ? most + 1 : 0;
	uint64_t bits;
	bool negative;

	if (!integer_parse(value, &negative, &bits) || bits > (negative ? most_negative : most))
		return error_set(error, -EINVAL, "a whole number from %s%" PRIu64 " to %" PRIu64,
				 is_signed ? "-" : "", most_negative, most);
	if (negative)
		bits = -bits;
	memcpy(data, &bits, field->element_size);
	return 0;
}

static json_t *integer_to_json(const brant_field *field, const char *data)
{
	uint64_t sign = UINT64_C(1) << (8 * field->element_size - 1);
	uint64_t bits = 0;

	memcpy(&bits, data, field->element_size);
	if (field->kind == BRANT_FIELD_SIGNED)
		return json_integer((json_int_t)((bits ^ sign) - sign));
	return bits > INT64_MAX ? json_sprintf("%" PRIu64, bits) : json_integer((json_int_t)bits);
}

static int float_from_json(const brant_field *field, const json_t *value, char *data,
			   brant_error *error)
{
	const char *text = plain_string(value);
	double wide = json_number_value(value);
	float narrow;

	if (strcmp(text, "NaN") == 0 || strcmp(text + (*text == '-'), "Infinity") == 0)
		wide = strtod(text, NULL);
	else if (!json_is_number(value))
		return error_set(error, -EINVAL,
				 "a number, \"NaN\", \"Infinity\" or \"-Infinity\"");
	if (field->element_size == sizeof(wide)) {
		memcpy(data, &wide, sizeof(wide));
		return 0;
	}
	narrow = (float)wide;
	if (isinf(narrow) && !isinf(wide))
		return error_set(error, -EINVAL, "a number from %g to %g", -FLT_MAX, FLT_MAX);
	memcpy(data, &narrow, sizeof(narrow));
	return 0;
}

static json_t *float_to_json(const brant_field *field, const char *data, int *digits)
{
	bool is_narrow = field->element_size == sizeof(float);
	float narrow = 0;
	double exact = 0;

	memcpy(is_narrow ? (void *)&narrow : &exact, data, field->element_size);
	if (is_narrow)
		exact = narrow;
	if (isnan(exact))
		return json_string("NaN");
	if (isinf(exact))
		return json_string(exact < 0 ? "-Infinity" : "Infinity");
	/* The fewest digits that read back the same, so that 0.1 stays 0.1. */
	for (int count = is_narrow ? FLT_DIG : DBL_DIG;; count++) {
		char text[32];
		double shown;

		snprintf(text, sizeof(text), "%.*g", MIN(count, DBL_DECIMAL_DIG), exact);
		shown = strtod(text, NULL);
		if (count >= DBL_DECIMAL_DIG || (is_narrow ? (float)shown : shown) == exact) {
			*digits = MAX(*digits, count);
			return json_real(shown);
		}
	}
}

static int ref_from_json(const json_t *value, char *data, brant_error *error)
{
	const char *place = plain_string(value);
	const char *cell = strchr(place, '-');
	brant_ref ref;

	if (cell != place + strspn(place, HEX_DIGITS) || cell - place != REF_HALF_DIGITS ||
	    strspn(cell + 1, HEX_DIGITS) != REF_HALF_DIGITS || cell[1 + REF_HALF_DIGITS])
		return error_set(error, -EINVAL, "a ref: 16 hex digits, a dash and 16 more");
	ref.place = strtoull(place, NULL, 16);
	ref.cell = strtoull(cell + 1, NULL, 16);
	memcpy(data, &ref, sizeof(ref));
	return 0;
}

static json_t *ref_to_json(const char *data)
{
	brant_ref ref;

	memcpy(&ref, data, sizeof(ref));
	return json_sprintf("%016" PRIx64 "-%016" PRIx64, ref.place, ref.cell);
}

static int text_from_json(const brant_field *field, const json_t *value, char *data, size_t count,
			  brant_error *error)
{
	size_t size = json_string_length(value);

	if (!json_is_string(value))
		return error_set(error, -EINVAL, "a string");
	if (field->count != BRANT_FIELD_IS_TAIL &&
	    (size > count || strlen(plain_string(value)) != size))
		return error_set(error, -EINVAL, "a string of up to %zu bytes, without \\u0000",
				 count);
	memcpy(data, json_string_value(value), size);
	return 0;
}

static json_t *text_to_json(const char *data, size_t size)
{
	char *text = malloc(size * strlen(REPLACEMENT_CHARACTER) + 1);
	char *end = text;
	json_t *value;

	if (!text)
		return NULL;
	for (size_t at = 0; at < size;) {
		uint32_t code;
		size_t length = utf8_decode(data + at, size - at, &code);

		end = length ? mempcpy(end, data + at, length) : stpcpy(end, REPLACEMENT_CHARACTER);
		at += MAX(length, 1);
	}
	value = json_stringn_nocheck(text, end - text);
	free(text);
	return value;
}

static size_t base64_decoded_size(const json_t *value)
{
	const char *text = json_string_value(value);
	size_t length = json_string_length(value);

	if (length < 4)
		return 0;
	return length / 4 * 3 - (text[length - 1] == '=') - (text[length - 2] == '=');
}

static int bytes_from_json(const json_t *value, char *data, size_t count, brant_error *error)
{
	const unsigned char *text = (const unsigned char *)json_string_value(value);
	size_t size = base64_decoded_size(value);
	bool valid = text && json_string_length(value) % 4 == 0;

	if (size > count)
		return error_set(error, -EINVAL, "up to %zu bytes, in base64", count);
	for (size_t at = 0; valid && at < size; at += 3, text += 4) {
		int length = (int)MIN(size - at, 3);
		unsigned char group[3] = { 0 };
		unsigned char again[5];

		/* The decoder takes padding anywhere, so check that the group encodes back. */
		EVP_DecodeBlock(group, text, 4);
		EVP_EncodeBlock(again, group, length);
		valid = memcmp(again, text, 4) == 0;
		memcpy(data + at, group, length);
	}
	return valid ? 0 : error_set(error, -EINVAL, "a base64 string, padded with '='");
}

static json_t *bytes_to_json(const char *data, size_t size)
{
	unsigned char *text = size < INT32_MAX / 2 ? malloc((size + 2) / 3 * 4 + 1) : NULL;
	json_t *value;

	if (!text)
		return NULL;
	EVP_EncodeBlock(text, (const unsigned char *)data, (int)size);
	value = json_string_nocheck((const char *)text);
	free(text);
	return value;
}

static int element_from_json(const brant_field *field, const json_t *value, char *data,
			     brant_error *error)
{
	switch (field->kind) {
	case BRANT_FIELD_BOOL:
		*data = json_is_true(value);
		return json_is_boolean(value) ? 0 : error_set(error, -EINVAL, "true or false");
	case BRANT_FIELD_FLOAT:
		return float_from_json(field, value, data, error);
	case BRANT_FIELD_REF:
		return ref_from_json(value, data, error);
	default:
		return integer_from_json(field, value, data, error);
	}
}

static json_t *element_to_json(const brant_field *field, const char *data, int *digits)
{
	switch (field->kind) {
	case BRANT_FIELD_BOOL:
		return json_boolean(*data);
	case BRANT_FIELD_FLOAT:
		return float_to_json(field, data, digits);
	case BRANT_FIELD_REF:
		return ref_to_json(data);
	default:
		return integer_to_json(field, data);
	}
}

size_t field_tail_count(const brant_field *field, const json_t *value)
{
	if (field->kind == BRANT_FIELD_TEXT)
		return json_string_length(value);
	if (field->kind == BRANT_FIELD_BYTES)
		return base64_decoded_size(value);
	return json_array_size(value);
}

int field_from_json(const brant_field *field, const json_t *value, char *data, size_t count,
		    brant_error *error)
{
	brant_error wanted;

	if (field->kind == BRANT_FIELD_TEXT)
		return text_from_json(field, value, data, count, error);
	if (field->kind == BRANT_FIELD_BYTES)
		return bytes_from_json(value, data, count, error);
	if (!field->count)
		return element_from_json(field, value, data, error);
	if (!json_is_array(value))
		return error_set(error, -EINVAL, "an array");
	if (json_array_size(value) > count)
		return error_set(error, -EINVAL, "an array of up to %zu values", count);
	for (size_t i = 0; i < json_array_size(value); i++)
		if (element_from_json(field, json_array_get(value, i),
				      data + i * field->element_size, &wanted) < 0)
			return error_set(error, -EINVAL, "%s at index %zu", wanted.text, i);
	return 0;
}

json_t *field_to_json(const brant_field *field, const char *data, size_t count, int *digits)
{
	bool is_tail = field->count == BRANT_FIELD_IS_TAIL;
	json_t *array;

	if (field->kind == BRANT_FIELD_TEXT)
		return text_to_json(data, is_tail ? count : strnlen(data, count));
	if (field->kind == BRANT_FIELD_BYTES)
		return bytes_to_json(data, count);
	if (!field->count)
		return element_to_json(field, data, digits);
	array = json_array();
	for (size_t i = 0; i < count; i++, data += field->element_size) {
		if (json_array_append_new(array, element_to_json(field, data, digits)) < 0) {
			json_decref(array);
			return NULL;
		}
	}
	return array;
}
