/* Getting a parcel onto the right route. */
#ifndef ACTORS_MESSAGING_POST_H
#define ACTORS_MESSAGING_POST_H

#include "actors/host.h"

/* Not a reason: the path is local and has a wildcard, so selection_start() takes the parcel. */
#define POST_IS_SELECTION ((brant_reason)BRANT_REASON_LIMIT)

/* Nor this: the path is an entity's, which has yet to start or to be placed. */
#define POST_MUST_WAIT ((brant_reason)(BRANT_REASON_LIMIT + 1))

/* Nor this: the path is a topic's, and the host is an lcore. */
#define POST_IS_TOPICAL ((brant_reason)(BRANT_REASON_LIMIT + 2))

/**
 * Choose the route, and rewrite the address as its next reader wants it: a local path becomes a
 * ref, and a path that leaves the node loses its node.
 * @return BRANT_REASON_NONE, one of the three above, or why the parcel can go nowhere.
 */
brant_reason post_find_route(struct host *host, struct parcel *parcel, struct route **route);

/** Send a new message for a caller, within the limits. @return As brant_send(). */
int post_new(struct host *host, const struct parcel *given);
/** Pass on a parcel that was accepted earlier. If that fails it is a dead letter. */
void post_onward(struct host *host, const struct parcel *given, enum need need);

#endif
