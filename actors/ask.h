/* An ask is a cell of its own, the sender of the request, which passes on one outcome. */
#ifndef ACTORS_ASK_H
#define ACTORS_ASK_H

#include "actors/host.h"

/** End the ask in @p slot with @p reply. */
void ask_answered(struct host *host, uint32_t slot, const struct parcel *reply, enum need need);
void ask_fail(struct host *host, uint32_t slot, brant_reason reason);
/** End it with no outcome. */
void ask_discard(struct host *host, uint32_t slot);

#endif
