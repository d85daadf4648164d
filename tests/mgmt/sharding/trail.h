/*
 * Two entity types under traffic in a fleet, and their judge. A hiker keeps its state in memory,
 * and a diarist in the journal. On each lcore a caller sends them numbered steps in every form of
 * address. The fleet fails at once if a step is handled twice, or two instances overlap.
 */
#ifndef TESTS_MGMT_SHARDING_TRAIL_H
#define TESTS_MGMT_SHARDING_TRAIL_H

#include <brant/sharding.h>

#include "tests/mgmt/sim/strikes.h"

#define TRAIL_SHARDS 8
#define TRAIL_IDS 10                   /* Of each type. Id N is in shard N modulo TRAIL_SHARDS. */
#define TRAIL_ENTITIES (2 * TRAIL_IDS) /* The hikers, and then the diarists. */
#define TRAIL_DIARIST TRAIL_IDS        /* The first. */
#define TRAIL_SENDERS_MAX 256
#define TRAIL_NODES_MAX 5

struct step {
	uint64_t sent_ns;
	uint32_t id;
	uint32_t sender;
	uint32_t number; /* Of that sender's steps to this entity, from 1. With 0 it only asks. */
	uint32_t life;   /* As an event: which of the diarist's recoveries wrote it. */
};
BRANT_MESSAGE(step, 0x7580, BRANT_FIELDS(BRANT_FIELD(step, id)));

/** An entity's state. */
struct tally {
	uint64_t count;
	uint64_t digest; /* Of all its steps, in order. */
};

/** The answer to a step. */
struct milepost {
	struct tally tally;
	uint64_t entity;
};
BRANT_MESSAGE(milepost, 0x7581);

extern struct trail {
	/* The test's to set. */
	bool is_gentle;      /* Then nothing may be lost or reordered, and states must last. */
	uint64_t calm_ns;    /* The longest between a caller's steps; with 0 it sends none. */
	uint64_t hurried_ns; /* The same after trail_hurry(), or a change of members. */
	bool has_errands;    /* Entities ask each other, and stash their steps meanwhile. */
	unsigned focus;      /* If not 0, the one entity that callers send to. */

	uint64_t handled;
	uint64_t moved_errands;   /* Asks whose outcome another instance has had. */
	uint64_t moves;           /* How often an entity has turned up on another lcore. */
	uint64_t longest_wait_ns; /* From a send to its handler. */
	uint64_t places[TRAIL_ENTITIES];
	uint64_t asks[TRAIL_NODES_MAX]; /* Each has a second. */
	uint64_t failed_asks[TRAIL_NODES_MAX];
	uint64_t acknowledged[TRAIL_NODES_MAX]; /* Writes, by the node that was told. */
} trail;

extern const brant_module trail_module;

/* entities.c */

extern const brant_entity_type trail_hikers, trail_diarists;

static inline const brant_entity_type *trail_type_of(unsigned entity)
{
	return entity < TRAIL_DIARIST ? &trail_hikers : &trail_diarists;
}

static inline struct tally tally_after(struct tally tally, const struct step *step)
{
	return (struct tally){ tally.count + 1,
			       (tally.digest ^ step->sender ^ (uint64_t)step->number << 32) *
				       0x9e3779b97f4a7c15 };
}

/** Forget the errands of the last fleet. */
void entities_begin(void);

/* trail.c */

/** As fleet_begin(), with the module and a shared journal. */
void trail_begin(uint64_t seed, unsigned seed_count, const char *settings);
/** Send a step from the test's thread on @p node, unless that is down or paused. */
void trail_send(unsigned node, unsigned entity);
/** The same for a step that changes nothing. */
void trail_peek(unsigned node, unsigned entity);
/** Have every caller send a run of steps. */
void trail_hurry(void);
/** Ask any node to move the shard of @p entity to any lcore of @p node, and do not wait. */
void trail_move(unsigned entity, unsigned node);
/** Have @p node give its shards away, or take shards again. */
void trail_drain(unsigned node, bool is_undone);
/** Let the shards that have been moved be balanced again. */
void trail_unpin(void);
/** Stop a node gracefully. What it sends from now on may be lost, but only from some point on. */
void trail_stop(unsigned node);
/** @return The state of @p entity; the test fails without an answer. */
struct tally trail_ask(unsigned node, unsigned entity);
/** Whether no move of a shard would make the nodes' shares of their lcores more even. */
bool trail_is_even(void);
/** End the traffic, have every entity answer, judge the histories, and end the fleet. */
void trail_end(void);

/* judge.c */

void judge_begin(void);
unsigned judge_add_sender(unsigned node);
/** @return The number for the sender's next step to @p entity. */
uint32_t judge_next_number(unsigned sender, unsigned entity);
void judge_note_sent(unsigned sender, unsigned entity);
void judge_note_leaving(unsigned node);
/** The calling entity handles @p step. @return Which of its recoveries it is in. */
uint32_t judge_step(brant_ctx *ctx, unsigned entity, const struct tally *state,
		    const struct step *step);
void judge_recovery(brant_ctx *ctx, unsigned entity, const struct tally *state);
void judge_stop(brant_ctx *ctx, unsigned entity);
void judge_acknowledgement(const struct milepost *milepost);
/** At rest: compare what @p entity says with what was sent, stored and acknowledged. */
void judge_outcome(unsigned entity, struct tally answer);

#endif
