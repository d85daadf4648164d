/* Pressure through a router: while its routees have no room, nor has it. */
#ifndef ACTORS_ROUTERS_FLOW_H
#define ACTORS_ROUTERS_FLOW_H

#include "actors/routers/state.h"

/** Call after passing @p size bytes from @p sender on to @p routee. */
void flow_note_send(struct router *router, struct routee *routee, brant_ref sender, size_t size);
/** The router has received `brant_room`. */
void flow_note_room(struct router *router);
/** Release every sender that is held back. */
void flow_release(struct router *router);

#endif
