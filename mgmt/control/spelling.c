#include "mgmt/control/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/hex.h"
#include "dataplane/utf8.h"
#include "dataplane/util.h"

/* Controls, blanks, and the marks that reorder or hide text. */
static bool is_visible(uint32_t code)
{
	static const uint32_t hidden[][2] = { { 0, ' ' },         { 0x7f, 0xa0 },
					      { 0xad, 0xad },     { 0x61c, 0x61c },
					      { 0x2000, 0x200f }, { 0x2028, 0x202f },
					      { 0x205f, 0x206f }, { 0x3000, 0x3000 },
					      { 0xfeff, 0xfeff } };

	for (size_t i = 0; i < ARRAY_COUNT(hidden); i++)
		if (code >= hidden[i][0] && code <= hidden[i][1])
			return false;
	return true;
}

static const char *spell_all(brant_bytes bytes, bool keeps_spaces, char *text)
{
	const char *at = bytes.data, *end = at + bytes.size;
	char *out = text;

	while (at < end) {
		uint32_t code = 0;
		size_t size = utf8_decode(at, end - at, &code);
		bool is_between =
			keeps_spaces && code == ' ' && out > text && at + 1 < end && at[1] != ' ';

		if (size && code != '\\' && (is_between || is_visible(code))) {
			out = mempcpy(out, at, size);
			at += size;
		} else {
			out += sprintf(out, "\\x%02x", (uint8_t)*at++);
		}
	}
	*out = '\0';
	return text;
}

const char *spell(brant_bytes bytes, char text[SPELLING_BYTES])
{
	return spell_all((brant_bytes){ bytes.data, MIN(bytes.size, BRANT_JOURNAL_ID_MAX) }, false,
			 text);
}

const char *spell_phrase(brant_bytes bytes, char *text)
{
	return spell_all(bytes, true, text);
}

/* @return The byte, or -1. */
static int read_hex_pair(const char *text)
{
	if (!isxdigit((uint8_t)text[0]) || !isxdigit((uint8_t)text[1]))
		return -1;
	return (int)strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
}

int spelling_read(const char *text, char *bytes, size_t capacity)
{
	size_t size = 0;

	while (*text) {
		int byte = (uint8_t)*text++;

		if (byte == '\\') {
			byte = *text == 'x' ? read_hex_pair(text + 1) : -1;
			text += byte < 0 ? 0 : strlen("x00");
		}
		if (byte < 0)
			return -EINVAL;
		if (size == capacity)
			return -E2BIG;
		bytes[size++] = (char)byte;
	}
	return (int)size;
}

const char *offset_spell(const brant_offset *offset, char text[OFFSET_TEXT_BYTES])
{
	return hex_write(text, offset->bytes, sizeof(offset->bytes));
}

bool offset_read(const char *text, brant_offset *offset)
{
	for (size_t i = 0; i < sizeof(offset->bytes); i++, text += 2) {
		int byte = read_hex_pair(text);

		if (byte < 0)
			return false;
		offset->bytes[i] = byte;
	}
	return !*text;
}
