/* The coordinator's record of one entity type. It does no I/O. */
#ifndef MGMT_PLACEMENT_BOOK_H
#define MGMT_PLACEMENT_BOOK_H

#include "actors/ref.h"
#include "actors/system.h"
#include "mgmt/placement/protocol.h"

/** The load on a member's lcores, from all types. */
struct strain {
	uint64_t rates[SYSTEM_LCORES_MAX];
	uint8_t busy_percent[REPORT_LCORES];
};
_Static_assert(SYSTEM_LCORES_MAX <= REPORT_LCORES, "a report covers every lcore");

/** The load on a shard. */
struct heat {
	uint32_t rate; /* Messages a second, smoothed. */
	uint32_t life; /* Ticks until it is forgotten. */
};

/** A member that has the type. */
struct party {
	uint64_t incarnation;
	uint64_t lcores; /* 0 if it hosts none. */
	uint64_t app_version;
	bool is_draining;
	bool is_leaving;
	bool keeps_state;
	bool is_absent; /* It is out of reach or on its way out, so it holds every move up. */
	bool is_open;   /* It is up, reachable and not draining, so it may be given shards. */
	bool is_going;  /* It leaves or drains, so its shards must go. */
	uint64_t settled;
	uint64_t sent; /* The version. */
	uint64_t sent_ns;

	/* The policy's own. */
	uint32_t count;
	uint32_t loose_count; /* Open, and not pinned. */
	uint16_t lcore_counts[SYSTEM_LCORES_MAX];

	/* The balancer's own. */
	struct strain *strain; /* Set before each tick. */
	uint64_t untried;      /* Bits of lcores, like the next. */
	uint64_t relieved;
};

struct book {
	struct book *next;
	unsigned party_count;
	struct party *parties; /* In the order of their incarnations. */
	bool has_changed;      /* Since `table->version`. */
	struct brant_placement_table *table;
	struct heat *heats; /* One for each shard. */
};

static inline uint64_t lcore_bit(uint64_t place)
{
	return UINT64_C(1) << place_worker(place) % SYSTEM_LCORES_MAX;
}

/** The last version that every party has settled. */
uint64_t book_settled(const struct book *book);
/** Whether no party is absent. */
bool book_is_whole(const struct book *book);
/** The party that has the lcore at @p place, or NULL. */
struct party *book_party(const struct book *book, uint64_t place);
/** Begin to move a shard that is open. */
void book_move(struct book *book, uint32_t shard, uint64_t target);
void book_pin(struct book *book, uint32_t shard, bool is_pinned);
/** The target has all of a shard's state. */
void book_note_arrival(struct book *book, uint64_t incarnation, struct arrival arrival);
/** Take every step that can be taken now, and raise the version if there was any. */
void book_advance(struct book *book);

/* policy.c */

/** Call book_move() for the shards that have no owner, and for those that would be better
 * elsewhere. */
void policy_place(struct book *book);
/** Of a party that hosts: the one with the fewest shards, as policy_place() last counted. */
unsigned policy_idlest_lcore(const struct party *party);
/** The highest version among the parties that stay. Shards go to no other. */
uint64_t policy_newest_version(const struct book *book);

/* balance.c */

/** Zero is the start. */
struct balancer {
	unsigned settling_ticks;
	unsigned uneven_ticks; /* In a row. */
	unsigned even_ticks;   /* Since the last round. */
	unsigned rounds;       /* Since the load was last even for long. */
};

/** That member has measured a shard's messages a second. */
void balance_note(struct book *book, uint64_t incarnation, struct shard_figure figure);
/** Once a second: call book_move() if the load has been uneven for long enough. */
void balance_tick(struct balancer *balancer, struct book *books, uint64_t hot_rate);

#endif
