/* A worker's actors: an array of cells, which refs index. Thread: that worker, unless noted. */
#ifndef ACTORS_CELL_H
#define ACTORS_CELL_H

#include <assert.h>
#include <bsd/sys/queue.h>

#include <brant/actor.h>

#include "actors/ref.h"
#include "dataplane/pool.h"

/* Slot 0 is nobody. The guardians are in the order in which they stop, but for the root. */
enum {
	SLOT_NONE,
	SLOT_ROOT_GUARDIAN,
	SLOT_USER_GUARDIAN,
	SLOT_SYSTEM_GUARDIAN,
	SLOT_FIRST_FREE
};

enum phase {
	PHASE_FREE,
	PHASE_RESERVED, /* Its ref is out, and its birth is still in a lane. */
	PHASE_STARTING, /* pre_start has yet to run. */
	PHASE_RUNNING,
	PHASE_SUSPENDED,  /* It has failed, and waits for its supervisor. */
	PHASE_RESTARTING, /* It waits for its children to stop, or for its backoff. */
	PHASE_STOPPING,   /* It waits for its children to stop. */
	PHASE_LEAVING,    /* It has stopped, and is giving up its ties. */
	PHASE_ASK,        /* No actor: it waits for one reply. */
	PHASE_ALIAS,      /* No actor: it passes replies on to a path. */
	PHASE_STUB, /* No actor: it stands, among its siblings, for a child on another worker. */
};

/** Whether it is an actor that has started, and has not begun to stop. */
static inline bool phase_takes_mail(enum phase phase)
{
	return phase >= PHASE_RUNNING && phase <= PHASE_RESTARTING;
}

LIST_HEAD(tie_list, tie);

/** What an actor has taken up since it started. */
struct affairs {
	struct tie_list lasting_ties;
	struct tie_list passing_ties; /* These end at a restart. */
	struct vigil *vigil;          /* While it has to see each message. */
	union {
		struct behaviour *kept_behaviour;
		struct entity *entity; /* Instead, if `is_persistent`. */
	};
	LIST_HEAD(, ask) asks;
	LIST_ENTRY(affairs) in_askers; /* While it has any. */
	uint32_t ask_count : 31;
	uint32_t is_persistent : 1;
	uint32_t slot;
};
_Static_assert(sizeof(struct affairs) <= 64, "every watched actor pays for this");

/** What a plain actor does without. */
struct side {
	struct name *name;
	struct origin *origin; /* For a child whose parent is on another worker. */
	void *initial_state;   /* Unless that fits in the cell. */
	struct traits *traits;
	struct mailbox *mailbox;
	struct affairs *affairs;
	struct recovery *recovery;
	LIST_HEAD(, allocation) allocations;
};

/** State that is too big for the cell. */
struct outer_state {
	void *state;
	brant_receive_fn *receive;
};

/** All that a delivery touches. */
struct cell {
	/*
	 * The ref's `cell` word while messages may go straight to `receive`. Otherwise it names the
	 * neighbouring slot, which no message that arrives here can, so one comparison checks all.
	 */
	uint64_t gate;
	brant_receive_fn *receive;
	const brant_actor_type *type;
	struct side *side;
	union {
		alignas(16) char state[BRANT_STATE_INLINE_MAX];
		struct outer_state outer;
		struct ask *ask;
		struct alias *alias;
		brant_ref far_child;
		struct letter *last_early; /* A ring of what overtook the birth. */
	};
};
static_assert(sizeof(struct cell) == 1 << CELL_SLOT_SHIFT, "a ref's word is a cell's offset");

#define GATE_SHUT ((uint64_t)1 << CELL_SLOT_SHIFT)

enum kin_flag {
	KIN_HAS_CHORE = 1,
	KIN_TOLD_TO_STOP = 2,   /* By its parent. */
	KIN_INITIAL_INLINE = 4, /* The initial state follows the state in the cell. */
	KIN_NOT_STARTED = 8,    /* Its start failed, or a restart has ended its old state. */
	KIN_IS_ORDERING = 16,   /* An order for all its children has yet to reach some. */
};

/** The cold half of a cell, in an array of its own. Links are slots. */
struct kin {
	uint32_t parent; /* SLOT_NONE if the parent is on another worker. */
	uint32_t first_child;
	uint32_t next; /* Siblings form a ring. */
	uint32_t previous;
	uint32_t next_chore;
	uint16_t flags : 5;
	uint16_t path_size : 11; /* At most. */
	uint8_t depth;
	_Atomic uint8_t phase; /* Another worker may move it from free to reserved. */
};

/* One may lie across two cache lines. */
static inline void kin_prefetch(const struct kin *kin)
{
	__builtin_prefetch(kin, 1);
	__builtin_prefetch((const char *)(kin + 1) - 1, 1);
}

#define CELL_CHARGE_BYTES (sizeof(struct cell) + sizeof(struct kin))
#define CELLS_CACHED_MAX 256

struct cells {
	char *base;
	uint64_t offset_mask;
	struct kin *kin;
	uint32_t capacity;
	uint32_t cached_count;
	uint32_t cached[CELLS_CACHED_MAX]; /* Free slots that need no lock. */

	alignas(CACHE_LINE_BYTES) pthread_mutex_t lock; /* Guards the rest. */
	uint32_t *freed; /* A stack. A list would cost a cache miss for each slot. */
	uint32_t freed_count;
	uint32_t first_unused;
};

/** @return 0 or -ENOMEM. */
int cells_open(struct cells *cells, uint32_t at_least);
void cells_close(struct cells *cells);

/** @return A free slot, or SLOT_NONE. */
uint32_t cells_take(struct cells *cells);
/** The same from any other thread; the slot is reserved. */
uint32_t cells_reserve(struct cells *cells);
/** Undo cells_reserve(), if the ref never left that thread. */
void cells_unreserve(struct cells *cells, uint32_t slot);
/** Free a slot, so that every ref to it is stale. */
void cells_release(struct cells *cells, uint32_t slot);

static inline struct cell *cell_at(const struct cells *cells, uint32_t slot)
{
	return (struct cell *)cells->base + slot;
}

/** The slot that @p word would be in. Any word is safe. */
static inline uint32_t slot_of(const struct cells *cells, uint64_t word)
{
	return (word & cells->offset_mask) >> CELL_SLOT_SHIFT;
}

static inline enum phase cell_phase(const struct cells *cells, uint32_t slot)
{
	return atomic_load_explicit(&cells->kin[slot].phase, memory_order_relaxed);
}

/** The `cell` word of refs to the tenant of @p slot. */
static inline uint64_t cell_word(const struct cells *cells, uint32_t slot)
{
	return (cell_at(cells, slot)->gate & ~(uint64_t)UINT32_MAX) |
	       (uint64_t)slot << CELL_SLOT_SHIFT |
	       (cell_phase(cells, slot) == PHASE_ASK ? CELL_IS_ASK : 0);
}

/** The phase of whoever @p word names: PHASE_FREE if it is stale. */
static inline enum phase word_phase(const struct cells *cells, uint64_t word)
{
	uint32_t slot = slot_of(cells, word);

	return cell_word(cells, slot) == word ? cell_phase(cells, slot) : PHASE_FREE;
}

/* Parts of the side record, or NULL. */

static inline struct mailbox *cell_mailbox(const struct cells *cells, uint32_t slot)
{
	const struct side *side = cell_at(cells, slot)->side;

	return side ? side->mailbox : NULL;
}

static inline struct affairs *cell_affairs(const struct cells *cells, uint32_t slot)
{
	const struct side *side = cell_at(cells, slot)->side;

	return side ? side->affairs : NULL;
}

static inline const struct traits *cell_traits(const struct cells *cells, uint32_t slot)
{
	const struct side *side = cell_at(cells, slot)->side;

	return side ? side->traits : NULL;
}

/** Open or shut the gate, after anything that it depends on has changed. */
static inline void cell_update_gate(struct cells *cells, uint32_t slot)
{
	struct cell *cell = cell_at(cells, slot);
	const struct side *side = cell->side;
	bool is_direct = cell_phase(cells, slot) == PHASE_RUNNING &&
			 !(side && (side->mailbox || (side->affairs && side->affairs->vigil)));

	cell->gate = cell_word(cells, slot) ^ (is_direct ? 0 : GATE_SHUT);
}

static inline void cell_set_phase(struct cells *cells, uint32_t slot, enum phase phase)
{
	atomic_store_explicit(&cells->kin[slot].phase, phase, memory_order_relaxed);
	cell_update_gate(cells, slot);
}

static inline bool type_has_outer_state(const brant_actor_type *type)
{
	return type->state_size > BRANT_STATE_INLINE_MAX;
}

static inline void *cell_state(struct cell *cell)
{
	return type_has_outer_state(cell->type) ? cell->outer.state : cell->state;
}

/** Make the side record at @p side if there is none. @return It, or NULL if the budget refuses. */
struct side *side_ensure(struct side **side, struct pool *pool, enum need need);
/** The same for the affairs of the cell in @p slot. */
struct affairs *affairs_ensure(struct cells *cells, uint32_t slot, struct pool *pool,
			       enum need need);
/** Free those two records, but nothing that they point to. NULL is harmless. */
void side_free(struct pool *pool, struct side *side);

void kin_adopt(struct cells *cells, uint32_t parent, uint32_t child);
void kin_disown(struct cells *cells, uint32_t child);

#endif
