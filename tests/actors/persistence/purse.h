/* The persistent actor of these tests: a sum, whose commands can also misbehave. */
#ifndef TESTS_ACTORS_PERSISTENCE_PURSE_H
#define TESTS_ACTORS_PERSISTENCE_PURSE_H

#include "office.h"

#define PURSE_ID "purse/a"

/** Runs in `decide`, after the command's events and before its reply. */
typedef void deed_fn(brant_ctx *own);

struct add {
	int64_t amount;
	unsigned times; /* That many events. With none, it only reads. */
	deed_fn *deed;
};
BRANT_MESSAGE(add, 0x7200);

/* Amounts that `apply` cannot take. */
enum {
	AMOUNT_REFUSED = -1,
	AMOUNT_FAILS = -2
};

struct added {
	int64_t amount;
};
BRANT_MESSAGE(added, 0x7201);

struct total {
	int64_t value;
};
BRANT_MESSAGE(total, 0x7202);

struct purse {
	int64_t total;
};

/** Since purse_kind() was last called. */
extern struct purse_counts {
	_Atomic unsigned applied;
	_Atomic unsigned recovered;
} counts;

/** A new copy of the type, to be changed before its first spawn. */
brant_persistent_type *purse_kind(void);
/** With the id "a", unless the options have one. */
brant_ref spawn_with(const brant_persistent_type *type, brant_spawn_options options);
#define SPAWN(type, ...) spawn_with(type, (brant_spawn_options){ __VA_ARGS__ })

#define ADD(actor, ...) OK(BRANT_PROBE_TELL(probe, actor, add, .amount = __VA_ARGS__))
#define EXPECT_TOTAL(value) EXPECT(BRANT_BODY(total, value))

/** Ask. @return The total, or minus the reason why the ask failed. */
int64_t ask_add(brant_ref actor, struct add add);
#define ASK(actor, ...) ask_add(actor, (struct add){ .amount = __VA_ARGS__ })

/** Stop @p actor, and wait for that and for the journal. */
void retire(brant_ref actor);
/** Write @p count events of 1, each with a write of its own, from an actor that then stops. */
void write_history(const brant_persistent_type *type, unsigned count);
/** What a new actor of @p type answers to a read, as ask_add(). It then stops. */
int64_t recover(const brant_persistent_type *type);

void stop_itself(brant_ctx *own);
void fail_itself(brant_ctx *own);
void take_snapshot(brant_ctx *own);

/** Gives every failure the directive that this was last called with. */
const brant_supervision *always(brant_directive directive);

#endif
