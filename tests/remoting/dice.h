/* Seeded chance, and payloads that can be checked. */
#ifndef TESTS_REMOTING_DICE_H
#define TESTS_REMOTING_DICE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/** A number below @p limit, or 0. */
static inline unsigned roll(unsigned *seed, unsigned limit)
{
	return limit ? (unsigned)rand_r(seed) % limit : 0;
}

static inline bool chance(unsigned *seed, unsigned percent)
{
	return roll(seed, 100) < percent;
}

static inline void roll_bytes(unsigned *seed, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (uint8_t)roll(seed, 256);
}

static inline uint8_t pattern_byte(uint64_t number, size_t at)
{
	return (uint8_t)((number >> at % 4 * 8) + at + at / 251);
}

static inline void pattern_write(void *bytes, size_t size, uint64_t number)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = pattern_byte(number, i);
}

static inline bool pattern_matches(const void *bytes, size_t size, uint64_t number)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)bytes)[i] != pattern_byte(number, i))
			return false;
	return true;
}

#endif
