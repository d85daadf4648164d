/*
 * An ordered set of records whose snapshot is a reference to its root. A change copies the nodes
 * on its path that are shared, and alters the others in place. Undoing changes, last first, meets
 * only nodes that they have made private, so it needs no memory and cannot fail.
 */
#ifndef REMOTING_CLUSTER_DATA_TYPES_TREAP_H
#define REMOTING_CLUSTER_DATA_TYPES_TREAP_H

#include "remoting/cluster/data/types/record.h"

/** Of some records. */
struct treap_sums {
	size_t count;
	uint64_t dots_hash;
	uint64_t contents_hash;
};

struct treap_node {
	atomic_uint references;
	/* The sums of its subtree, worked out when first wanted. 0 after a change there. */
	uint32_t count;
	uint64_t dots_hash;
	uint64_t contents_hash;
	uint64_t priority;
	struct treap_node *children[2];
	struct crdt_record *record;
};

struct treap {
	struct treap_node *root;
	bool is_by_name; /* And then by dot. Otherwise by dot alone. */
};

/** A place in the order. */
struct treap_key {
	brant_bytes name;
	struct crdt_dot dot;
	bool is_past_name; /* After every name that begins with `name`. */
};

/** The records on either side of a place, or NULL. */
struct treap_sides {
	struct crdt_record *before;
	struct crdt_record *after;
};

/** Takes a reference to @p record of its own. @return NULL without memory. */
struct treap_node *treap_node_create(struct crdt_record *record, uint64_t priority);
struct treap_node *treap_hold(struct treap_node *root);
void treap_release(struct treap_node *root);

/** A record that is at @p key counts as after it. */
struct treap_sides treap_seek(const struct treap *treap, const struct treap_key *key);
/** Visit records from @p from on, until a visit returns nonzero. @return That, or 0. */
int treap_each(const struct treap *treap, const struct treap_key *from,
	       int (*visit)(struct crdt_record *record, void *argument), void *argument);

/* These two write to nodes that snapshots share, so only one thread may call them on those. */

/** Of the records before @p key, and with @p is_inclusive of the one at it. */
struct treap_sums treap_sum_before(const struct treap *treap, const struct treap_key *key,
				   bool is_inclusive);
/** The record that has @p rank others before it, or NULL. */
struct crdt_record *treap_at_rank(const struct treap *treap, size_t rank);

/** Whether @p record is there, in a node that no snapshot can reach. It may then be altered. */
bool treap_holds_alone(const struct treap *treap, const struct crdt_record *record);

/** Its record must be new. @return false, with nothing changed, without memory. */
bool treap_insert(struct treap *treap, struct treap_node *node, struct treap_sides *sides);
/** @p record must be there. @return Its node, for the caller to own; NULL without memory. */
struct treap_node *treap_remove(struct treap *treap, const struct crdt_record *record,
				struct treap_sides *sides);
/** The node of @p record, made private so that it may be altered; NULL without memory. */
struct treap_node *treap_claim(struct treap *treap, const struct crdt_record *record);

#endif
