/* A system for one test, which checks the ledger and the budget as it closes. */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "actors/system.h"
#include "tests/support/suite.h"

struct number {
	uint64_t value;
};
BRANT_MESSAGE(number, 0x7000, BRANT_FIELDS(BRANT_FIELD(number, value)));
BRANT_EMPTY_MESSAGE(go, 0x7001);

/** Answers any message with the same message. */
extern const brant_actor_type rig_echo;

struct rig {
	brant_system *system;
	brant_ctx *ctx; /* The test's own. */
	struct simulated_clock clock;
	bool has_threads;
	uint64_t mark; /* The sum of the fences' last answers. */
	brant_ref fences[SYSTEM_LCORES_MAX];
};

/** With no threads, on a simulated clock. */
void rig_open(struct rig *rig, struct system_config config);
void rig_open_threads(struct rig *rig, struct system_config config);
void rig_close(struct rig *rig);

/** Run until nothing moves. What the actors wrote is then safe to read. */
void rig_settle(struct rig *rig);
/** Let @p duration_ns pass, and settle. */
void rig_sleep(struct rig *rig, uint64_t duration_ns);

/** Spawn a top-level actor, which must succeed. */
brant_ref rig_spawn(struct rig *rig, const brant_actor_type *type, unsigned worker,
		    const void *state);
brant_ledger rig_ledger(struct rig *rig);
uint64_t rig_dead(struct rig *rig, brant_reason reason);
/** The number of live actors, without the rig's own. */
uint64_t rig_actors(struct rig *rig);

void rig_run(void (*test)(struct rig *rig), bool with_threads);

#define RIG_TEST_(name, with_threads)             \
	static void name##_on(struct rig *rig);   \
	TEST(name)                                \
	{                                         \
		rig_run(name##_on, with_threads); \
	}                                         \
	static void name##_on(struct rig *rig)

/** A test that runs on one worker, on two, and on two threads. */
#define RIG_TEST(name) RIG_TEST_(name, true)
/** One that needs exact times, and so leaves out the threads. */
#define CLOCK_TEST(name) RIG_TEST_(name, false)

/** The head of a handler that may leave its arguments unused. */
#define RECEIVE(name)                                            \
	static void name(__attribute__((unused)) brant_ctx *ctx, \
			 __attribute__((unused)) void *state,    \
			 __attribute__((unused)) const brant_msg *msg)

#endif
