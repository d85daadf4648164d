/* A member's side of client mode: the actor /system/reception, which the first client starts. */
#ifndef MGMT_CLIENT_RECEPTION_H
#define MGMT_CLIENT_RECEPTION_H

#include <brant/actor.h>
#include <brant/node.h>

/** Start it, unless it runs. Thread: an lcore. @return As brant_spawn(). */
int reception_summon(brant_ctx *ctx);
/** Wait, up to `shutdown.timeout`, until no client sends here. Thread: the one that stops it. */
void reception_close(brant_node *node);

#endif
