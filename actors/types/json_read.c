/* Finding values in JSON text. The text has been checked, but no bound here relies on that. */
#include <brant/json.h>

#include "actors/types/json_scan.h"
#include "actors/types/json_string.h"
#include "actors/types/json_syntax.h"

#define ABSENT ((brant_json){ 0 })

static inline const char *skip_space(const char *at, const char *end)
{
	while (at < end && json_is_space(*at))
		at++;
	return at;
}

/** From just after the opening quote to just after the closing one. */
static inline const char *skip_string(const char *at, const char *end, bool *has_escape)
{
	while ((at = json_skip_plain(at, end, false)) < end) {
		if (*at++ == '"')
			break;
		*has_escape = true;
		at += at < end;
	}
	return at;
}

static const char *skip_container(const char *at, const char *end)
{
	bool has_escape;

	for (size_t depth = 1; depth && at < end;) {
		char byte = *at++;

		if (byte == '"')
			at = skip_string(at, end, &has_escape);
		else
			depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
	}
	return at;
}

/** Past the value that starts at @p at, which is before @p end. */
static inline const char *skip_value(const char *at, const char *end)
{
	char first = *at++;
	bool has_escape;

	if (first == '"')
		return skip_string(at, end, &has_escape);
	if (first == '[' || first == '{')
		return skip_container(at, end);
	while (at < end && *at != ',' && !json_is_space(*at))
		at++;
	return at;
}

/** A walk over the items between two brackets. */
struct walk {
	const char *at; /* At the opening bracket, or just after an item. */
	const char *end;
	bool has_keys;
	bool key_has_escape;
};

/* With @p opener anything but the first byte, there are no items. */
static inline struct walk walk_open(brant_json container, char opener)
{
	if (container.size < 2 || *container.text != opener)
		return (struct walk){ 0 };
	return (struct walk){ container.text, container.text + container.size - 1,
			      .has_keys = opener == '{' };
}

/** Step over one bracket, comma or colon, and the space round it. @return Whether more follows. */
static inline bool walk_past_mark(struct walk *walk)
{
	if (walk->at == walk->end)
		return false;
	walk->at = skip_space(walk->at, walk->end);
	if (walk->at < walk->end)
		walk->at = skip_space(walk->at + 1, walk->end);
	return walk->at < walk->end;
}

static inline __attribute__((always_inline)) bool walk_next(struct walk *walk,
							    brant_json_item *item)
{
	brant_json key = ABSENT;
	const char *value;

	if (!walk_past_mark(walk))
		return false;
	if (walk->has_keys) {
		key.text = walk->at;
		walk->key_has_escape = false;
		walk->at = skip_string(walk->at + 1, walk->end, &walk->key_has_escape);
		key.size = walk->at - key.text;
		if (!walk_past_mark(walk))
			return false;
	}
	value = walk->at;
	walk->at = skip_value(value, walk->end);
	*item = (brant_json_item){ key, { value, walk->at - value } };
	return true;
}

brant_json brant_json_parse(const void *text, size_t size)
{
	const char *begin = text;
	const char *end;

	if (!json_syntax_is_readable(text, size))
		return ABSENT;
	for (end = begin + size; json_is_space(end[-1]);)
		end--;
	begin = skip_space(begin, end);
	return (brant_json){ begin, end - begin };
}

brant_json_kind brant_json_kind_of(brant_json value)
{
	if (!value.size)
		return BRANT_JSON_ABSENT;
	switch (*value.text) {
	case 'n':
		return BRANT_JSON_NULL;
	case 't':
	case 'f':
		return BRANT_JSON_BOOL;
	case '"':
		return BRANT_JSON_STRING;
	case '[':
		return BRANT_JSON_ARRAY;
	case '{':
		return BRANT_JSON_OBJECT;
	default:
		return BRANT_JSON_NUMBER;
	}
}

bool brant_json_bool(brant_json value, bool *result)
{
	if (brant_json_kind_of(value) != BRANT_JSON_BOOL)
		return false;
	*result = *value.text == 't';
	return true;
}

bool brant_json_next(brant_json container, brant_json_item *item)
{
	struct walk walk =
		walk_open(container, container.size && *container.text == '{' ? '{' : '[');

	if (walk.at && item->value.text) {
		if (item->value.text < walk.at || item->value.text + item->value.size > walk.end)
			return false;
		walk.at = item->value.text + item->value.size;
	}
	return walk_next(&walk, item);
}

brant_json brant_json_get_n(brant_json object, const char *key, size_t key_size)
{
	struct walk walk = walk_open(object, '{');
	brant_json found = ABSENT;
	brant_json_item item;

	while (walk_next(&walk, &item))
		if (walk.key_has_escape ? brant_json_equals_n(item.key, key, key_size)
					: item.key.size == key_size + 2 &&
						  memcmp(item.key.text + 1, key, key_size) == 0)
			found = item.value;
	return found;
}

brant_json brant_json_at(brant_json array, size_t index)
{
	struct walk walk = walk_open(array, '[');
	brant_json_item item;

	while (walk_next(&walk, &item))
		if (index-- == 0)
			return item.value;
	return ABSENT;
}

static brant_json element_for_token(brant_json array, const char *token, size_t size)
{
	size_t index = 0;

	if (!size || (size > 1 && *token == '0'))
		return ABSENT;
	for (size_t i = 0; i < size; i++) {
		if (!json_is_digit(token[i]) || index > array.size)
			return ABSENT;
		index = 10 * index + (token[i] - '0');
	}
	return brant_json_at(array, index);
}

static brant_json member_for_token(brant_json object, const char *token, size_t size)
{
	brant_json found = ABSENT;

	if (!memchr(token, '~', size))
		return brant_json_get_n(object, token, size);
	for (brant_json_item item = { 0 }; brant_json_next(object, &item);)
		if (json_string_equals_token(item.key, token, size))
			found = item.value;
	return found;
}

brant_json brant_json_find(brant_json value, const char *pointer)
{
	while (*pointer == '/' && value.size) {
		const char *token = pointer + 1;

		pointer = strchrnul(token, '/');
		value = *value.text == '[' ? element_for_token(value, token, pointer - token)
					   : member_for_token(value, token, pointer - token);
	}
	return *pointer ? ABSENT : value;
}
