#include "text.h"

#include <stdlib.h>
#include <strings.h>

#define BLOCK_MIN_BYTES 256
#define BLOCK_KEPT_BYTES 4096

static bool make_room(struct bytes *bytes, size_t size)
{
	size_t capacity = MAX(bytes->size + size + bytes->size / 2, BLOCK_MIN_BYTES);
	char *block;

	if (bytes->block && bytes->start)
		memmove(bytes->block, bytes_data(bytes), bytes->size);
	bytes->start = 0;
	if (capacity <= bytes->capacity)
		return true;
	block = realloc(bytes->block, capacity);
	if (!block)
		return false;
	bytes->block = block;
	bytes->capacity = capacity;
	return true;
}

char *bytes_extend(struct bytes *bytes, size_t size)
{
	if (!bytes->block || bytes->start + bytes->size + size > bytes->capacity)
		bytes->has_failed |= !make_room(bytes, size);
	if (bytes->has_failed)
		return NULL;
	bytes->size += size;
	return bytes->block + bytes->start + bytes->size - size;
}

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
	char *room = size ? bytes_extend(bytes, size) : NULL;

	if (room)
		memcpy(room, data, size);
}

void bytes_print(struct bytes *bytes, const char *text)
{
	bytes_add(bytes, text, strlen(text));
}

void bytes_add_string(struct bytes *bytes, const char *text)
{
	bytes_add(bytes, text, strlen(text) + 1);
}

static int hex_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	digit |= 0x20;
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool bytes_add_decoded(struct bytes *bytes, const char *text, size_t size, bool is_query)
{
	char *out = bytes_extend(bytes, size + 1);

	if (!out)
		return true;
	for (size_t i = 0; i < size; i++) {
		int high, low;

		if (text[i] != '%') {
			*out++ = is_query && text[i] == '+' ? ' ' : text[i];
			continue;
		}
		if (size - i < 3)
			return false;
		high = hex_value(text[++i]);
		low = hex_value(text[++i]);
		if (high < 0 || low < 0 || high + low == 0)
			return false;
		*out++ = (char)(high << 4 | low);
		bytes->size -= 2;
	}
	*out = '\0';
	return true;
}

void bytes_drop(struct bytes *bytes, size_t size)
{
	bytes->size -= size;
	bytes->start = bytes->size ? bytes->start + size : 0;
}

void bytes_clear(struct bytes *bytes)
{
	if (bytes->capacity > BLOCK_KEPT_BYTES || bytes->has_failed)
		bytes_free(bytes);
	bytes->start = bytes->size = 0;
}

void bytes_free(struct bytes *bytes)
{
	free(bytes->block);
	*bytes = (struct bytes){ 0 };
}

bool text_is_token(const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		char lower = text[i] | 0x20;

		if ((lower < 'a' || lower > 'z') && (text[i] < '0' || text[i] > '9') &&
		    (!text[i] || !strchr("-!#$%&'*+.^_`|~", text[i])))
			return false;
	}
	return size > 0;
}

/* The length of the character of several bytes at @p at, or 0 if it is wrong. */
static size_t sequence_length(const uint8_t *at, size_t size)
{
	static const uint32_t least[] = { [2] = 0x80, 0x800, 0x10000 };
	size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
	uint32_t point = *at & (0x7f >> length);

	if (*at < 0xc0 || *at > 0xf4 || length > size)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if (at[i] >> 6 != 2)
			return 0;
		point = point << 6 | (at[i] & 0x3f);
	}
	return point < least[length] || point > 0x10ffff || point >> 11 == 0x1b ? 0 : length;
}

bool text_is_utf8(const void *data, size_t size)
{
	const uint8_t *text = data;

	for (size_t i = 0, length; i < size; i += length) {
		length = text[i] < 0x80 ? 1 : sequence_length(text + i, size - i);
		if (!length)
			return false;
	}
	return true;
}

bool text_lists(const char *list, const char *word, bool in_any_case)
{
	size_t size = strlen(word);

	while (list && *(list += strspn(list, ", \t"))) {
		size_t length = strcspn(list, ", \t");

		if (length == size && (in_any_case ? strncasecmp : strncmp)(list, word, size) == 0)
			return true;
		list += length;
	}
	return false;
}

bool text_is_header(const char *name, const char *value)
{
	if (!value || !text_is_token(name, strlen(name)))
		return false;
	for (const unsigned char *at = (const unsigned char *)value; *at; at++)
		if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			return false;
	if (strcasecmp(name, "Connection") == 0)
		return strcasecmp(value, "close") == 0;
	return strcasecmp(name, "Content-Length") != 0 &&
	       strcasecmp(name, "Transfer-Encoding") != 0;
}
