#include "tests/actors/types/json_oracle.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static bool string_reads_as(brant_json value, const char *text, size_t size)
{
	char *buffer = malloc(size + 1);
	bool agrees = brant_json_string(value, buffer, size + 1) == (ptrdiff_t)size &&
		      memcmp(buffer, text, size + 1) == 0 && size < value.size &&
		      brant_json_string(value, buffer, size) == -ENOSPC &&
		      brant_json_equals_n(value, text, size) &&
		      !brant_json_equals_n(value, text, size + 1);

	free(buffer);
	return agrees;
}

static bool number_reads_as(brant_json value, const json_t *tree)
{
	int64_t whole;
	uint64_t natural;
	double real;

	if (!brant_json_double(value, &real) || real != json_number_value(tree))
		return false;
	if (json_is_real(tree))
		return !signbit(real) == !signbit(json_real_value(tree)) &&
		       (!brant_json_int64(value, &whole) || (double)whole == real);
	return brant_json_int64(value, &whole) && whole == json_integer_value(tree) &&
	       (brant_json_uint64(value, &natural) ? natural == (uint64_t)whole && whole >= 0
						   : whole < 0);
}

static bool is_same_span(brant_json a, brant_json b)
{
	return a.text == b.text && a.size == b.size;
}

static bool array_reads_as(brant_json array, json_t *tree)
{
	size_t index = 0;

	for (brant_json_item item = { 0 }; brant_json_next(array, &item); index++) {
		char pointer[32];

		snprintf(pointer, sizeof(pointer), "/%zu", index);
		if (item.key.text || !is_same_span(item.value, brant_json_at(array, index)) ||
		    !is_same_span(item.value, brant_json_find(array, pointer)) ||
		    !json_reads_as(item.value, json_array_get(tree, index)))
			return false;
	}
	return index == json_array_size(tree) && !brant_json_at(array, index).text;
}

static brant_json find_by_pointer(brant_json object, const char *key)
{
	char *pointer = malloc(2 * strlen(key) + 2);
	char *end = stpcpy(pointer, "/");
	brant_json found;

	for (; *key; key++)
		end = stpcpy(end, *key == '~' ? "~0" : *key == '/' ? "~1" : (char[]){ *key, 0 });
	found = brant_json_find(object, pointer);
	free(pointer);
	return found;
}

/* A repeated key counts once, where it is last. */
static bool object_reads_as(brant_json object, json_t *tree)
{
	char *key = malloc(object.size);
	bool agrees = true;
	size_t count = 0;

	for (brant_json_item item = { 0 }; agrees && brant_json_next(object, &item);) {
		agrees = brant_json_string(item.key, key, object.size) >= 0;
		if (!is_same_span(item.value, brant_json_get(object, key)))
			continue;
		count++;
		agrees = agrees && is_same_span(item.value, find_by_pointer(object, key)) &&
			 json_reads_as(item.value, json_object_get(tree, key));
	}
	free(key);
	return agrees && count == json_object_size(tree);
}

bool json_reads_as(brant_json value, json_t *tree)
{
	bool flag;

	if (!tree || !is_same_span(value, brant_json_parse(value.text, value.size)))
		return false;
	switch (brant_json_kind_of(value)) {
	case BRANT_JSON_NULL:
		return json_is_null(tree);
	case BRANT_JSON_BOOL:
		return brant_json_bool(value, &flag) && tree == json_boolean(flag);
	case BRANT_JSON_NUMBER:
		return json_is_number(tree) && number_reads_as(value, tree);
	case BRANT_JSON_STRING:
		return json_is_string(tree) &&
		       string_reads_as(value, json_string_value(tree), json_string_length(tree));
	case BRANT_JSON_ARRAY:
		return json_is_array(tree) && array_reads_as(value, tree);
	case BRANT_JSON_OBJECT:
		return json_is_object(tree) && object_reads_as(value, tree);
	default:
		return false;
	}
}
