/*
 * Death watch. Each side keeps a tie. The watcher's is what lets a death notice through, so one
 * arrives at most once, and never after an unwatch.
 */
#ifndef ACTORS_SUPERVISION_WATCH_H
#define ACTORS_SUPERVISION_WATCH_H

#include "actors/host.h"

/* The tag of a `brant_terminated` that a watch made. Only such a one can break a death pact. */
#define TAG_DEATH_NOTICE UINT64_MAX

/** Have SIGNAL_TERMINATED sent to the cell in @p slot. @return 0 or -ENOBUFS. */
int watch_start(struct host *host, uint32_t slot, brant_ref actor, enum need need);
/** Harmless if there is no such watch. @return Whether there was. */
bool watch_stop(struct host *host, uint32_t slot, brant_ref actor);

/* Whether @p tie is the watcher's side of a watch, or the other. */
bool tie_is_watching(const struct tie *tie);
bool tie_is_watched(const struct tie *tie);

/** Act on SIGNAL_WATCH and SIGNAL_UNWATCH, whether or not their cell still lives. */
void watch_signalled(struct host *host, const struct parcel *signal);
/** Answer a SIGNAL_WATCH that cannot reach its actor. */
void watch_refuse(struct host *host, const struct parcel *signal, brant_reason reason);

/** Have the actor in @p slot stop @p ward when it gives up its children. Cannot fail. */
void watch_own(struct host *host, uint32_t slot, brant_ref ward);
/** Undo that, since the ward has stopped. */
void watch_release(struct host *host, uint32_t slot, brant_ref ward);

struct lost_node {
	uint64_t incarnation;
	brant_reason reason;
};

/** End this worker's watches of that node's actors and asks to them, and forget its watchers. */
void watch_lose_node(struct host *host, const struct lost_node *lost);

/** The message that a SIGNAL_TERMINATED stands for. Its payload is put in @p terminated. */
struct parcel watch_notice(const struct parcel *signal, struct brant_terminated *terminated);
/** Hand that to the running actor in @p slot, if it still watches. */
void watch_deliver(struct host *host, uint32_t slot, const struct parcel *signal);

#endif
