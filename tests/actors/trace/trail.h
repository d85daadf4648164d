/* A node's trace, started and read with no management plane. */
#ifndef TESTS_ACTORS_TRACE_TRAIL_H
#define TESTS_ACTORS_TRACE_TRAIL_H

#include "actors/trace/session.h"

#define TRAIL_ID 7

void trail_start(brant_ctx *ctx, const char *target, uint32_t type, unsigned count);
void trail_end(brant_ctx *ctx);
/**
 * The node's events, a message at a time: "sent handling handled; (1) sent dead_letter:stale_ref",
 * where 1 is the cause's place in the list. It leaves out "posted". The text is static.
 */
const char *trail_read(brant_ctx *ctx);
unsigned trail_count(brant_ctx *ctx, enum trace_step step);

#endif
