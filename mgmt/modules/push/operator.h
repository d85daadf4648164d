/* The actor that `brantctl push emit` asks. */
#ifndef MODULES_PUSH_OPERATOR_H
#define MODULES_PUSH_OPERATOR_H

#include <brant/actor.h>

/** Spawn /user/push-operator. @return As brant_spawn(). */
int operator_start(brant_ctx *ctx);

#endif
