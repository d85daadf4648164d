/* Numbers as people write them: 12, 64 KiB, 1.5s. */
#ifndef MGMT_CONFIG_QUANTITY_H
#define MGMT_CONFIG_QUANTITY_H

#include <stdint.h>

#define QUANTITY_TEXT_BYTES 32

enum quantity {
	QUANTITY_COUNT,
	QUANTITY_SIZE,     /* In bytes, which need no unit. */
	QUANTITY_DURATION, /* In nanoseconds. It always has a unit. */
};

/** @return 0, -EINVAL, or -ERANGE if it does not fit. */
int quantity_parse(enum quantity quantity, const char *text, uint64_t *value);

/** Write @p value exactly, in the largest unit that divides it. @return @p text. */
const char *quantity_format(enum quantity quantity, uint64_t value, char text[QUANTITY_TEXT_BYTES]);

/** How to write one, for an error message. */
const char *quantity_advice(enum quantity quantity);

#endif
