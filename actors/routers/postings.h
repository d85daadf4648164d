/*
 * Routees that follow the cluster's members. A posting is a place for one routee on one member.
 * Which there are follows from the view alone, so routers on different nodes agree.
 */
#ifndef ACTORS_ROUTERS_POSTINGS_H
#define ACTORS_ROUTERS_POSTINGS_H

#include "actors/routers/state.h"

/** At the router's start and each restart. @return As brant_subscribe_members(). */
int postings_start(struct router *router);
/** Take word of a new view, the timer's message, or the outcome of a spawn. */
void postings_continue(struct router *router, uint64_t tag, const brant_msg *msg);
void postings_note_stop(struct router *router, brant_ref actor);
/** Give them all up for good. Each goes once its actor has handled its mail and stopped. */
void postings_withdraw(struct router *router);
/** Free them, but not their routees. */
void postings_close(struct host *host, struct postings *postings);

#endif
