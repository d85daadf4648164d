/* Bytes as text. */
#ifndef DATAPLANE_HEX_H
#define DATAPLANE_HEX_H

#include <stddef.h>
#include <stdint.h>

/** Write two small digits for each byte, and a NUL. @return @p text. */
static inline char *hex_write(char *text, const void *data, size_t size)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		text[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
		text[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
	}
	text[2 * size] = '\0';
	return text;
}

#endif
