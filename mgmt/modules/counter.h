/* The messages of the counters at /sharded/counter/ID. */
#ifndef MGMT_MODULES_COUNTER_H
#define MGMT_MODULES_COUNTER_H

#include <brant/message.h>

/* Answered by `total` once it is durable. One that would overflow is a dead letter. */
struct add {
	int64_t amount; /* 0 only reads. */
};
BRANT_MESSAGE(add, 0x7b000001, BRANT_FIELDS(BRANT_FIELD(add, amount)));

struct total {
	int64_t value;
};
BRANT_MESSAGE(total, 0x7b000002, BRANT_FIELDS(BRANT_FIELD(total, value)));

#endif
