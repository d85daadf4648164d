/*
 * A shard's roll lists the entities that should run. The one in the owner's memory is the truth,
 * and moves with the shard. The journal's copy follows it, and nothing waits for that.
 * Thread: the region's lcore.
 */
#ifndef REMOTING_CLUSTER_ROLL_H
#define REMOTING_CLUSTER_ROLL_H

#include "remoting/cluster/region.h"

#define ROLL_TICK_NS BRANT_MS(2)

TAILQ_HEAD(roll_entries, roll_entry);

struct roll_entry {
	struct map_entry in_map;
	struct roll *roll;
	TAILQ_ENTRY(roll_entry) in_roll;
	struct roll_entries *list; /* One of its roll's three. */
	TAILQ_ENTRY(roll_entry) in_list;
	struct roll_entries *queue; /* While it waits to be started. */
	TAILQ_ENTRY(roll_entry) in_queue;
	uint64_t started_ns;
	uint64_t due_ns;   /* While it rests. */
	uint8_t stumbles;  /* Short lives in a row. */
	bool is_forgotten; /* It stays until the journal knows. */
	bool is_running;
	bool may_be_stored;
	uint32_t id_size;
	char id[]; /* Terminated. */
};

enum roll_state {
	ROLL_AWAY, /* The shard's entities are not here. */
	ROLL_UNSEEN,
	ROLL_IN_SURVEY,
	ROLL_BLANK,  /* Nothing is stored, so it is claimed only at its first change. */
	ROLL_UNREAD, /* It has to be claimed and read. */
	ROLL_CLAIMED,
};

struct roll {
	enum roll_state state;
	bool is_known; /* Whatever is stored has an entry. */
	bool is_queued;
	struct roll_entries entries; /* All, in an order that holds from step to step. */
	struct roll_entry *cursor;   /* The next for the shard's duty. */
	struct roll_entries settled;
	struct roll_entries changed;
	struct roll_entries writing;
	uint64_t entry_count;

	TAILQ_ENTRY(roll) in_queue;
	struct errand *errand; /* At the journal. */
	uint64_t retry_ns;
	uint64_t epoch;
	uint64_t last;
	uint64_t stored_lines;
};

enum keeping {
	KEEPING_UNDECIDED,
	KEEPING_NEEDLESS, /* For a singleton. */
	KEEPING_NO_JOURNAL,
	KEEPING_LOCAL_JOURNAL,
	KEEPING_STORED,
};

/** A region's rolls. */
struct remembered {
	struct region *region;
	struct timer tick;
	struct map entries;
	uint64_t forgotten_count;
	struct roll_entries waking;
	struct roll_entries resting;

	enum keeping keeping;
	TAILQ_HEAD(, roll) queue; /* Of those that have business with the journal. */
	unsigned errand_count;
	struct errand *survey;
	bool wants_survey;
	bool is_failing;
	bool has_told_of_reshaping;
	uint64_t quiet_until_ns; /* About failures. */

	struct roll rolls[]; /* By shard. */
};

static inline uint32_t roll_shard(const struct remembered *self, const struct roll *roll)
{
	return roll - self->rolls;
}

/* roll.c */

/** Have the tick come soon. */
void rolls_rouse(struct remembered *self);
void roll_open(struct remembered *self, struct roll *roll);
/** Leave the journal's copy as it is. Its entries must be freed before it opens again. */
void roll_close(struct remembered *self, struct roll *roll);
void roll_entry_free(struct remembered *self, struct roll_entry *entry);

struct roll_entry *roll_find(const struct remembered *self, const char *id, size_t size);
/** Put an entity on the roll, unless it is. */
struct roll_entry *roll_enter(struct remembered *self, struct roll *roll, const char *id,
			      size_t size);
/** This may free @p entry. */
void roll_forget(struct remembered *self, struct roll_entry *entry);
/** Put it in one of its roll's lists. A forgotten one that is settled is freed. */
void roll_entry_file(struct remembered *self, struct roll_entry *entry, struct roll_entries *list);
/** Put it in `waking`, in `resting`, or with NULL in neither. */
void roll_entry_queue(struct roll_entry *entry, struct roll_entries *queue);

/* roll_store.c */

/** Queue it, if it has business with the journal. */
void roll_store_review(struct remembered *self, struct roll *roll);
/** Give up its claim and its business. */
void roll_store_leave(struct remembered *self, struct roll *roll);
/** Hand the journal some of the business that waits. */
void roll_store_tick(struct remembered *self);
/** See whether the journal can be used, and try again what has failed. */
void roll_store_sweep(struct remembered *self);
/** Whether there are changes that are not stored, and soon may be. */
bool roll_store_is_behind(const struct remembered *self);
void roll_store_close(struct remembered *self);

#endif
