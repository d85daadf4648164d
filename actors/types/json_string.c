/* Unescaping JSON strings. */
#include "actors/types/json_string.h"

#include <errno.h>

#define REPLACEMENT_CODE 0xfffd
#define HEX_DIGITS 4

/** Gives a string in pieces: a run of plain bytes, or one escaped character. */
struct unescaper {
	const char *at;
	const char *end;
	const char *piece;
	size_t piece_size;
	char character[4];
};

static bool unescaper_open(struct unescaper *unescaper, brant_json value)
{
	if (value.size < 2 || *value.text != '"')
		return false;
	unescaper->at = value.text + 1;
	unescaper->end = value.text + value.size - 1;
	return true;
}

static uint32_t read_hex(const char *digits)
{
	uint32_t unit = 0;

	for (int i = 0; i < HEX_DIGITS; i++)
		unit = unit << 4 | (((digits[i] & 0xf) + (digits[i] > '9' ? 9 : 0)) & 0xf);
	return unit;
}

static bool is_at_unit(const struct unescaper *unescaper)
{
	return unescaper->end - unescaper->at >= 2 + HEX_DIGITS && unescaper->at[0] == '\\' &&
	       unescaper->at[1] == 'u';
}

static uint32_t take_unicode(struct unescaper *unescaper)
{
	uint32_t high = read_hex(unescaper->at + 2);
	uint32_t low;

	unescaper->at += 2 + HEX_DIGITS;
	if (high < 0xd800 || high > 0xdfff)
		return high;
	low = is_at_unit(unescaper) ? read_hex(unescaper->at + 2) : 0;
	if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
		return REPLACEMENT_CODE;
	unescaper->at += 2 + HEX_DIGITS;
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static uint32_t take_escape(struct unescaper *unescaper)
{
	static const char letters[] = { 'b', 'f', 'n', 'r', 't' };
	const char *letter;

	if (is_at_unit(unescaper))
		return take_unicode(unescaper);
	if (++unescaper->at == unescaper->end)
		return '\\';
	letter = memchr(letters, *unescaper->at++, sizeof(letters));
	return (letter ? "\b\f\n\r\t"[letter - letters] : unescaper->at[-1]) & 0x7f;
}

static size_t utf8_encode(uint32_t code, char *bytes)
{
	static const uint8_t leads[] = { [1] = 0, [2] = 0xc0, [3] = 0xe0, [4] = 0xf0 };
	size_t length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	for (size_t i = length - 1; i; i--, code >>= 6)
		bytes[i] = (char)(0x80 | (code & 0x3f));
	bytes[0] = (char)(leads[length] | code);
	return length;
}

static inline bool unescaper_next(struct unescaper *unescaper)
{
	const char *at = unescaper->at;

	if (at == unescaper->end)
		return false;
	if (*at == '\\') {
		unescaper->piece = unescaper->character;
		unescaper->piece_size = utf8_encode(take_escape(unescaper), unescaper->character);
	} else {
		unescaper->at = memchr(at, '\\', unescaper->end - at) ?: unescaper->end;
		unescaper->piece = at;
		unescaper->piece_size = unescaper->at - at;
	}
	return true;
}

ptrdiff_t brant_json_string(brant_json value, char *buffer, size_t buffer_size)
{
	struct unescaper unescaper;
	size_t length = 0;

	if (buffer_size)
		*buffer = '\0';
	if (!unescaper_open(&unescaper, value))
		return -EINVAL;
	if (!buffer_size)
		return -ENOSPC;
	while (unescaper_next(&unescaper)) {
		if (unescaper.piece_size >= buffer_size - length) {
			*buffer = '\0';
			return -ENOSPC;
		}
		memcpy(buffer + length, unescaper.piece, unescaper.piece_size);
		length += unescaper.piece_size;
	}
	buffer[length] = '\0';
	return (ptrdiff_t)length;
}

bool brant_json_equals_n(brant_json value, const char *text, size_t size)
{
	struct unescaper unescaper;

	if (!unescaper_open(&unescaper, value))
		return false;
	while (unescaper_next(&unescaper)) {
		if (unescaper.piece_size > size ||
		    memcmp(unescaper.piece, text, unescaper.piece_size) != 0)
			return false;
		text += unescaper.piece_size;
		size -= unescaper.piece_size;
	}
	return size == 0;
}

static bool take_token_byte(const char **token, const char *end, char byte)
{
	const char *spelling = byte == '~' ? "~0" : byte == '/' ? "~1" : &byte;
	size_t size = spelling == &byte ? 1 : 2;

	if ((size_t)(end - *token) < size || memcmp(*token, spelling, size) != 0)
		return false;
	*token += size;
	return true;
}

bool json_string_equals_token(brant_json value, const char *token, size_t size)
{
	const char *end = token + size;
	struct unescaper unescaper;

	if (!unescaper_open(&unescaper, value))
		return false;
	while (unescaper_next(&unescaper))
		for (size_t i = 0; i < unescaper.piece_size; i++)
			if (!take_token_byte(&token, end, unescaper.piece[i]))
				return false;
	return token == end;
}
