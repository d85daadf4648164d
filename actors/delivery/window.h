/* A bit for each message of a stream's window, which slides round a ring. */
#ifndef ACTORS_DELIVERY_WINDOW_H
#define ACTORS_DELIVERY_WINDOW_H

#include "actors/delivery/protocol.h"

#define WINDOW_WORDS (STREAM_WINDOW_MAX / 64)

static inline bool window_bit(const uint64_t bits[WINDOW_WORDS], uint64_t number)
{
	return bits[number / 64 % WINDOW_WORDS] >> number % 64 & 1;
}

static inline void window_set(uint64_t bits[WINDOW_WORDS], uint64_t number, bool is_set)
{
	uint64_t *word = &bits[number / 64 % WINDOW_WORDS];

	*word = (*word & ~(UINT64_C(1) << number % 64)) | (uint64_t)is_set << number % 64;
}

#endif
