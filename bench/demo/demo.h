/* The demo's module, which both of its nodes load. */
#ifndef BENCH_DEMO_DEMO_H
#define BENCH_DEMO_DEMO_H

#include <brant/actor.h>

/** Passes each JSON request to the node `app`, and answers "ok" or what went wrong. */
extern const brant_actor_type gateway_type;

/** Plays a timed rally against a wall, on this node or another. */
extern const brant_actor_type player_type;
extern const brant_actor_type wall_type;

#endif
