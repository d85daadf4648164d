/* The routing logics: who gets a message. */
#ifndef ACTORS_ROUTERS_LOGIC_H
#define ACTORS_ROUTERS_LOGIC_H

#include "actors/routers/state.h"

/** Route the message being handled. There is at least one routee. */
void logic_route(struct router *router, const brant_msg *msg);
/** Send a copy of @p parcel to every routee. */
void logic_broadcast(struct router *router, struct parcel parcel);

#endif
