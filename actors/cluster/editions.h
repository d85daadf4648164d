/*
 * The recent views of the cluster, kept so that subscribers can go through each at their own pace.
 * There are none while nobody reads. Thread: any. Every call takes the system's lock.
 */
#ifndef ACTORS_CLUSTER_EDITIONS_H
#define ACTORS_CLUSTER_EDITIONS_H

#include "actors/cluster/members.h"

/* A reader that is further behind than either of these skips editions. */
#define EDITIONS_MAX 1024
#define EDITIONS_MAX_BYTES MIB(16)

struct edition;

/** Zero is empty. Under the system's lock. */
struct editions {
	struct edition *oldest;
	struct edition *newest;
	unsigned count;
	unsigned readers;
	size_t bytes;
};

/** Keep a copy of @p view if anybody reads. With the lock held. @return false without memory. */
bool editions_append(struct editions *editions, const struct member_view *view);

/** Become a reader, which holds the present view. @return NULL without memory. */
struct edition *editions_enter(brant_system *system);
/** Give up the reader's last edition. */
void editions_leave(brant_system *system, struct edition *held);

/** Also hold the next edition that is still kept. @return NULL if @p held is the newest. */
struct edition *edition_hold_next(brant_system *system, const struct edition *held);
/** NULL is harmless. */
void edition_release(brant_system *system, struct edition *held);
/** Takes no lock. */
const struct member_view *edition_view(const struct edition *held);

#endif
