/*
 * The dot store that all ten types share: the entries that count, and the dots that have been
 * seen. A dot that was seen and has no entry was removed, and a run of those is a gap. So to merge
 * is to learn the other's entries and gaps, and each of them is a delta by itself.
 */
#ifndef REMOTING_CLUSTER_DATA_TYPES_STORE_H
#define REMOTING_CLUSTER_DATA_TYPES_STORE_H

#include "remoting/cluster/data/types/crdt.h"
#include "remoting/cluster/data/types/treap.h"

#define EDIT_STEPS_INLINE 32

struct crdt_totals {
	uint64_t digest; /* The sum of all records' hashes. */
	size_t entries;
	size_t entry_bytes;
	size_t elements; /* Distinct first segments of names. */
	size_t spans;
	unsigned __int128 dots;
};

struct crdt {
	brant_data_type type;
	uint64_t seed;
	struct treap by_name;
	struct treap by_dot;
	struct treap spans; /* No two overlap or touch. */
	struct crdt_totals totals;
};

/** One change to a treap, which owns whatever that took out. */
struct crdt_step {
	enum {
		STEP_INSERTED,
		STEP_REMOVED,
		STEP_REPLACED
	} kind;
	struct treap *treap;
	struct treap_node *node;
	struct crdt_record *replaced;
};

/** Changes to one replica that are kept or undone together. */
struct crdt_edit {
	struct crdt *crdt;
	struct crdt_totals before;
	struct crdt_step *steps;
	size_t count;
	size_t capacity;
	struct crdt_step first_steps[EDIT_STEPS_INLINE];
};

/** With a NULL @p crdt, whatever the edit learns is ignored. */
void edit_begin(struct crdt_edit *edit, struct crdt *crdt);
/**
 * Keep the edit, or undo it if @p rc is negative. Records that it removed stay valid until here.
 * @return @p rc if negative, or else whether anything changed.
 */
int edit_end(struct crdt_edit *edit, int rc);

/* These return 0 or -ENOMEM, and take references of their own. */
int edit_learn_entry(struct crdt_edit *edit, struct crdt_record *entry);
int edit_learn_gap(struct crdt_edit *edit, struct crdt_dot first, uint64_t last);
int edit_remove_entry(struct crdt_edit *edit, const struct crdt_record *entry);
int edit_remove_span(struct crdt_edit *edit, const struct crdt_record *span);
/** The same as removing @p old and learning @p entry: its name and node, and a later new dot. */
int edit_succeed_entry(struct crdt_edit *edit, const struct crdt_record *old,
		       struct crdt_record *entry);

/** The first record of the dot's node, at or after it; or NULL. */
struct crdt_record *store_first_from(const struct treap *treap, struct crdt_dot dot);
/** The span with the highest dot that has been seen from @p node, or NULL. */
struct crdt_record *store_last_span(const struct crdt *crdt, uint64_t node);
/**
 * Visit gaps that start at or after @p from, as treap_each() does. With @p until, it stops
 * there, and may then return 1.
 */
int store_each_gap(const struct crdt *crdt, struct crdt_dot from, const struct crdt_dot *until,
		   int (*visit)(struct crdt_dot first, uint64_t last, void *argument),
		   void *argument);

#endif
