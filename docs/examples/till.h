#ifndef TILL_H
#define TILL_H

#include <brant/actor.h>

/** Answered with the takings. A payment of 0 only reads them. */
struct pay {
	uint32_t cents;
};
BRANT_MESSAGE(pay, 0x1200, BRANT_FIELDS(BRANT_FIELD(pay, cents)));

struct takings {
	uint64_t cents;
};
BRANT_MESSAGE(takings, 0x1201, BRANT_FIELDS(BRANT_FIELD(takings, cents)));

#endif
