/* Little-endian integers at any alignment. */
#ifndef REMOTING_WIRE_BYTES_H
#define REMOTING_WIRE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define WIRE_VERSION 1

#define WIRE_INTEGER(bits)                                                \
	static inline uint##bits##_t load##bits(const uint8_t *from)      \
	{                                                                 \
		uint##bits##_t value;                                     \
                                                                          \
		memcpy(&value, from, sizeof(value));                      \
		return le##bits##toh(value);                              \
	}                                                                 \
	static inline void store##bits(uint8_t *to, uint##bits##_t value) \
	{                                                                 \
		value = htole##bits(value);                               \
		memcpy(to, &value, sizeof(value));                        \
	}

WIRE_INTEGER(16)
WIRE_INTEGER(32)
WIRE_INTEGER(64)

#endif
