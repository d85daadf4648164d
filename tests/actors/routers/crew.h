/* Routees that record what they get, and ways to question a router. */
#ifndef TESTS_ACTORS_ROUTERS_CREW_H
#define TESTS_ACTORS_ROUTERS_CREW_H

#include "tests/support/rig.h"

#define CREW_MAX 64
#define PATIENCE_NS BRANT_SECONDS(60)

/* A hand answers a `go` or a `keyed` with its place in the crew, and counts any other message. */
struct keyed {
	uint32_t noise;
	int16_t key;
	char text[10];
};
BRANT_MESSAGE(keyed, 0x7100,
	      BRANT_FIELDS(BRANT_FIELD(keyed, noise), BRANT_FIELD(keyed, key),
			   BRANT_ARRAY_FIELD(keyed, text)));
BRANT_EMPTY_MESSAGE(stumble, 0x7101);
BRANT_EMPTY_MESSAGE(collapse, 0x7102);

struct hand {
	_Atomic uint64_t handled;
	_Atomic uint64_t bytes;
	_Atomic unsigned starts;
	_Atomic unsigned stops;
	_Atomic uint32_t last_type;
	_Atomic uint64_t place;
	_Atomic bool is_silent;
	_Atomic uint64_t delay_ns; /* Before it answers. */
};

/** The actor whose name ends in "-N" is hand N - 1. */
struct crew {
	struct hand hands[CREW_MAX];
	struct simulated_clock *clock;
	uint64_t cost_ns; /* Of each message, on that clock. */
};

/** Its state is a pointer to the crew. */
extern const brant_actor_type hand_type;
/** Keeps a hand that has stumbled away from its mail for CREW_PAUSE_NS. */
extern const brant_supervision crew_pause;
#define CREW_PAUSE_NS BRANT_MS(100)

/** Spawn /user/pool with these options and this router. */
brant_ref crew_pool_with(struct rig *rig, struct crew *crew, brant_spawn_options options,
			 brant_router router);
#define crew_pool(rig, crew, ...) \
	crew_pool_with(rig, crew, (brant_spawn_options){ 0 }, (brant_router){ __VA_ARGS__ })
/** Spawn hand @p index as /user/hand-N. */
brant_ref crew_hire(struct rig *rig, struct crew *crew, unsigned index);
brant_ref spawn_group(struct rig *rig, brant_router router);

enum shape {
	SHAPE_POOL,
	SHAPE_REFS,
	SHAPE_PATHS,
	SHAPE_COUNT
};
/** Run @p check on a router of @p size hands in each shape, and stop them all after each. */
void crew_each_shape(struct rig *rig, brant_router router, unsigned size,
		     void (*check)(struct rig *rig, struct crew *crew, brant_ref router));

uint64_t crew_handled(const struct crew *crew);
void send_numbers(struct rig *rig, brant_ref to, unsigned count);
/** Ask, patiently unless the letter says otherwise. @return The outcome. */
const brant_msg *ask(struct rig *rig, brant_letter letter);
/** Why that ask fails, or none. */
brant_reason failure_of_ask(struct rig *rig, brant_letter letter);
/** Which hand answers it. */
unsigned ask_who(struct rig *rig, brant_letter letter);
unsigned routee_count(struct rig *rig, brant_ref router);
brant_ref routee_at(struct rig *rig, brant_ref router, unsigned index);

/** Settle again and again until @p condition holds. */
#define AWAIT(rig, condition)                                                        \
	for (uint64_t end_ns = brant_now((rig)->ctx) + PATIENCE_NS; !(condition);) { \
		REQUIRE(brant_now((rig)->ctx) < end_ns);                             \
		rig_sleep(rig, BRANT_MS(5));                                         \
	}

#endif
