/* An entity that stashes and asks, in one shard that the tests move about a crowd. */
#ifndef TESTS_MGMT_SHARDING_TENANT_H
#define TESTS_MGMT_SHARDING_TENANT_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/behaviour.h>
#include <brant/module.h>
#include <brant/sharding.h>
#include <brant/system.h>

#include "actors/ref.h"
#include "dataplane/util.h"
#include "mgmt/placement/operator.h"
#include "remoting/cluster/roll.h"
#include "tests/mgmt/sim/crowd.h"

#define ASK_TAG 77
#define AT_ONCE_NS BRANT_MS(20)

enum deed {
	READ,
	NOTE,  /* Its number must be the next. Stashed while the entity holds. */
	QUERY, /* As READ, but stashed too. */
	HOLD,
	RELEASE,
	STOP,
	ASK_CLERK, /* With a timeout of `number` ms. It holds until the outcome. */
	ASK_OTHER, /* The same, of the entity with that number. */
	PASSIVATE, /* And then send itself `number` notes by id. */
};

struct task {
	uint32_t deed;
	uint32_t number;
	uint8_t ballast[];
};
BRANT_MESSAGE(task, 0x7520, BRANT_TAIL(task, ballast));

struct tenant {
	uint32_t notes;
	uint32_t is_holding;
};
BRANT_MESSAGE(tenant, 0x7521);

extern struct seen {
	unsigned starts, stops, notes, disorders, outcomes, loads;
	brant_reason failure;
	brant_ref note_sender, outcome_sender;
	brant_ref clerk, asker; /* The clerk notes who has asked, and answers when told to. */
	brant_ref earlier_asker;
	uint64_t instant_ns;
	unsigned in_instant, most_in_instant;
	size_t saved_size;
	unsigned sender; /* The node that tells. */
} seen;

extern brant_entity_type tenants;
extern const brant_actor_type tenant;

void begin_move(const char *node);
/** By the sender of its reply. @return The entity's state. */
struct tenant read_at(unsigned id, const char *node);
/** It must be over long before any timer could end it. */
void move_to(const char *node);
/** The one shard is on b. The test's own node, a, hosts none. */
void form_of(unsigned nodes, brant_entity_type type, const char *const *settings);
void form(brant_entity_type type, const char *const *settings);
void tell_sized(unsigned id, enum deed deed, uint32_t number, size_t ballast_size);
void tell(unsigned id, enum deed deed, uint32_t number);
void answer_after(uint32_t delay_ms);
uint64_t dead_letters(unsigned node, brant_reason reason);
void finish(unsigned notes, unsigned outcomes);
void ask_clerk(uint32_t timeout_ms);
const struct region *region_on(unsigned node);

#endif
