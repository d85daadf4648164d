/* An actor's queries. Thread: the actor's worker. */
#ifndef ACTORS_QUERIES_QUERY_H
#define ACTORS_QUERIES_QUERY_H

#include "actors/host.h"

/** A query that found its actor busy has come to the front of the mail. */
void query_take_turn(struct host *host, uint32_t slot, const brant_msg *signal);

#endif
