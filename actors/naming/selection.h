/*
 * Sending to a wildcard path. Only an actor's own worker may look at its children, so the search
 * walks the tree as signals. The message stays in flight until it has matched, or the search ends.
 */
#ifndef ACTORS_NAMING_SELECTION_H
#define ACTORS_NAMING_SELECTION_H

#include "actors/host.h"

/** Deliver an accepted parcel, whose path is well formed, local and has a wildcard. */
void selection_start(struct host *host, const struct parcel *parcel);
/** Act on SIGNAL_SELECT, whether or not its cell still lives. */
void selection_visit(struct host *host, const struct parcel *signal);
/** Free what that signal owns. */
void selection_discard(struct host *host, const struct parcel *signal);

#endif
