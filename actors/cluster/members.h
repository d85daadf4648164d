/* The view of the cluster: the management plane publishes it, and workers read it under RCU. */
#ifndef ACTORS_CLUSTER_MEMBERS_H
#define ACTORS_CLUSTER_MEMBERS_H

#include <brant/cluster.h>

#include "actors/system.h"

/** It never changes once it is published. */
struct member_view {
	unsigned count;
	brant_member members[]; /* In the order of members_compare(). */
};

enum member_change {
	MEMBER_CHANGE_STATUS,       /* Also a new member, and one that has gone: as removed. */
	MEMBER_CHANGE_REACHABILITY, /* Also a new member that is unreachable. */
	MEMBER_CHANGE_LEADER,       /* The member is the new one. */
};

/** A place among the changes from one view to another. Zero, but for the views, is the start. */
struct member_walk {
	const struct member_view *from;
	const struct member_view *to;
	unsigned from_index;
	unsigned to_index;
	enum member_change change; /* The next to look for in that member. */
};

typedef void member_visitor(void *argument, enum member_change change, const brant_member *member);

static inline size_t member_view_bytes(unsigned count)
{
	return sizeof(struct member_view) + count * sizeof(brant_member);
}

/** The oldest first, for qsort(). */
int members_compare(const void *a, const void *b);
/** @return @p member as @p view has it, or NULL. */
const brant_member *members_find(const struct member_view *view, const brant_member *member);
/** The member with that name or "IP:PORT", which is not terminated; or NULL. */
const brant_member *members_find_node(const struct member_view *view, const char *node,
				      size_t size);
/** Take the next change. @return false if there is none. Thread: any. */
bool member_walk_next(struct member_walk *walk, enum member_change *change, brant_member *member);
/** Visit what leads from one view to the other. Thread: any. */
void members_diff(const struct member_view *from, const struct member_view *to,
		  member_visitor *visit, void *argument);

/**
 * Have the workers read a copy of @p view, and tell the subscribers. Thread: management.
 * @return false without memory. Try again then.
 */
bool members_publish(brant_system *system, const struct member_view *view);
/** Never NULL. Thread: any, inside a read section. */
const struct member_view *members_view(const brant_system *system);

#endif
