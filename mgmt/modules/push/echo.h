/* push.example=echo */
#ifndef MODULES_PUSH_ECHO_H
#define MODULES_PUSH_ECHO_H

#include <brant/actor.h>

/** Spawn /user/push-echo, which handles "/" and "/custom". @return As brant_spawn(). */
int echo_start(brant_ctx *ctx);

#endif
