/* Classes of bytes in JSON text. */
#ifndef ACTORS_TYPES_JSON_SCAN_H
#define ACTORS_TYPES_JSON_SCAN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool json_is_space(char byte)
{
	return (unsigned char)byte <= ' ' &&
	       (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

static inline bool json_is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

/**
 * The first quote or backslash from @p at, or @p end. With @p is_strict it also stops at control
 * characters and at what is not ASCII.
 */
static inline const char *json_skip_plain(const char *at, const char *end, bool is_strict)
{
#ifdef __SSE2__
	for (; end - at >= (long)sizeof(__m128i); at += sizeof(__m128i)) {
		__m128i bytes = _mm_loadu_si128((const void *)at);
		__m128i stops = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
					     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
		unsigned mask;

		if (is_strict)
			stops = _mm_or_si128(stops, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')));
		mask = _mm_movemask_epi8(stops);
		if (mask)
			return at + __builtin_ctz(mask);
	}
#endif
	while (at < end && *at != '"' && *at != '\\' && !(is_strict && (int8_t)*at < ' '))
		at++;
	return at;
}

#endif
