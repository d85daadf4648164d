/*
 * Member events. None is ever queued: each is made from two editions of the view at the moment when
 * its subscriber can handle it, so none can be refused. Thread: the host's, unless a call says so.
 */
#ifndef ACTORS_CLUSTER_MEMBER_FEED_H
#define ACTORS_CLUSTER_MEMBER_FEED_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "actors/system.h"

struct host;

/** One worker's subscribers. */
struct member_feed {
	_Atomic unsigned calls; /* Nonzero asks for member_feed_serve(). Written by any thread. */
	_Atomic bool has_followers;
	LIST_HEAD(, follower) followers;
	TAILQ_HEAD(, follower) due;
	struct timer retry;
};

/** Have the workers that have subscribers look at the editions. Thread: any. */
void member_feeds_alert(brant_system *system);
/** Deliver some events. Not inside a handler. @return Nonzero. */
unsigned member_feed_serve(struct host *host);

/**
 * Subscribe the calling actor. With a @p tag that is not 0 it gets no events, but for each view a
 * `brant_members_listed` with that tag. @return As brant_subscribe_members().
 */
int member_feed_subscribe(struct host *host, uint64_t tag);

#endif
