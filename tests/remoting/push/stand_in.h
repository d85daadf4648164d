/*
 * The session tier on a simulated cluster. A stand-in takes the place of each gateway and of its
 * clients, and follows the rules of tiers.h. Each gateway's node has a handler of "/".
 */
#ifndef TESTS_REMOTING_PUSH_STAND_IN_H
#define TESTS_REMOTING_PUSH_STAND_IN_H

#include "remoting/edge/push/tiers.h"
#include "tests/mgmt/sim/fleet.h"

#define PHONES 12
#define GATEWAYS 2 /* The first nodes. */
#define TEXT_BYTES 2048

/* A client, and what its gateway knows of it. */
struct phone {
	char sid[PUSH_SID_ROOM];
	unsigned node;
	uint64_t link; /* 0 while it has no connection. */
	uint64_t last;
	uint64_t offset;
	uint64_t bind_at_ns;
	brant_ref entity;
	brant_ref handler;
	enum push_binding binding; /* 0 unless a bind is open. */
	bool is_recoverable;
	bool is_deaf; /* Its connection is dead, and nobody knows. */
	bool is_late; /* It begins to count at whichever number comes first. */
	int error;    /* Of its last bind. */
	enum push_cause cause;
	/* It counts ["own",N] and ["all",N], and fails the test unless each N is the next. */
	unsigned own;
	unsigned all;
	char heard[TEXT_BYTES]; /* Everything else. */
};

extern struct town {
	struct phone phones[PHONES];
	brant_ref gateways[FLEET_MAX];
	brant_ref handlers[FLEET_MAX];
	uint64_t links;
	char told[TEXT_BYTES]; /* What the handlers have got, but for knocks and connects. */
	unsigned confirmed;    /* Outcomes with TAG_COUNTED and no error. */
} town;

#define TAG_COUNTED 1000

/** Start the gateways' nodes and then @p hosts session nodes. */
void town_begin(uint64_t seed, unsigned hosts, const char *settings);
/** Have @p deed run in the handler or in the gateway of @p node, and let a little time pass. */
void as_handler(unsigned node, void (*deed)(brant_ctx *ctx));
void as_gateway(unsigned node, void (*deed)(brant_ctx *ctx));
/** As as_handler(), but no time passes. */
void handler_begin(unsigned node, void (*deed)(brant_ctx *ctx));

void phone_dial(struct phone *phone, unsigned node, enum push_binding binding);
/** As phone_dial(), but no time passes. */
void phone_begin_dialling(struct phone *phone, unsigned node, enum push_binding binding);
void phone_hang_up(struct phone *phone, bool is_final);
/** Answer the question whose ack id is @p number. */
void phone_answer(struct phone *phone, uint64_t number, const char *json);

/** Compare @p text, and empty it. */
#define CHECK_TAKEN(text, expected) (CHECK_TEXT(text, expected), (void)((text)[0] = '\0'))

#endif
