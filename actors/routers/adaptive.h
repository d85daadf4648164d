/* The adaptive logic: the more load a member reports, the smaller its routees' share. */
#ifndef ACTORS_ROUTERS_ADAPTIVE_H
#define ACTORS_ROUTERS_ADAPTIVE_H

#include "actors/routers/state.h"

/** There is at least one routee. */
struct routee *adaptive_choose(struct router *router);

#endif
