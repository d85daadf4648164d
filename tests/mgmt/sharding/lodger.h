/* An entity that counts, and does as it is told. */
#ifndef TESTS_MGMT_SHARDING_LODGER_H
#define TESTS_MGMT_SHARDING_LODGER_H

#include <brant/sharding.h>

#include "tests/support/suite.h"

enum deed {
	DO_READ,
	DO_COUNT,
	DO_PASSIVATE,
	DO_STOP,
	DO_FAIL,
	DO_TIME_OUT, /* Passivate after a second with no message. */
	DO_SPAWN,
	DO_HOLD,     /* Stash what is counted, for a second. */
	DO_RELEASE,  /* Its own timer's. */
	DO_ASK,      /* Ask the sender, and count the answer. */
	DO_FORWARD,  /* To the lodger "next". */
	DO_SCHEDULE, /* A count for "next". */
};

struct order {
	uint32_t deed;
	int32_t id;
	uint8_t ballast[];
};
BRANT_MESSAGE(order, 0x7510, BRANT_TAIL(order, ballast), BRANT_FIELDS(BRANT_FIELD(order, id)));

struct reading {
	uint64_t count;
	char id[BRANT_ENTITY_ID_MAX + 1];
};
BRANT_MESSAGE(reading, 0x7511);

/** Over all lodgers. */
extern struct lodging {
	int64_t starts, stops, counted, children;
} lodging;

extern const brant_actor_type lodger;
/** What `lodge_module` registers. */
extern brant_entity_type lodgers;
extern const brant_module *const lodge;

/** Zero the counts, and make `lodgers` flat, with the rest as in @p type. */
void lodgers_reset(brant_entity_type type);
/** These last until the next call. */
const char *lodger_path(const char *id);
const char *lodger_numbered(unsigned number);
void lodger_tell(brant_ctx *ctx, const char *path, enum deed deed);
/** @return The reply, which must come. */
const brant_msg *lodger_ask(brant_ctx *ctx, const char *path);
uint64_t lodger_count(brant_ctx *ctx, const char *path);
/** @return Why the ask has failed, or none. */
brant_reason lodger_failure(brant_ctx *ctx, const char *path, uint64_t timeout_ns);
uint64_t dead_letters_at(brant_ctx *ctx, brant_reason reason);

#endif
