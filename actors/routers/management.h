/* The messages that a router handles itself. */
#ifndef ACTORS_ROUTERS_MANAGEMENT_H
#define ACTORS_ROUTERS_MANAGEMENT_H

#include "actors/routers/state.h"

/** @return false if the message being handled is not one of them. */
bool management_receive(struct router *router, const brant_msg *msg);

#endif
