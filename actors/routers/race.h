/*
 * Scatter-gather and tail-chopping. Each message is a race: the router asks routees, and passes on
 * the first reply, so that the other replies end at the router.
 */
#ifndef ACTORS_ROUTERS_RACE_H
#define ACTORS_ROUTERS_RACE_H

#include "actors/routers/state.h"

/** Begin a race for the message being handled. There is at least one routee. */
void race_begin(struct router *router, const brant_msg *msg);
/** Handle the outcome of an ask, or a timer, whose @p tag is from TAG_FIRST_RACE up. */
void race_continue(struct router *router, uint64_t tag, const brant_msg *msg);
/** Free every race, after failing it if @p tells_senders. */
void races_close(struct router *router, bool tells_senders);

#endif
