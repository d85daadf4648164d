/*
 * A decree: one order for all the children that a parent has, which goes out a few at a time. A
 * parent has one at most. Thread: the parent's worker.
 */
#ifndef ACTORS_SUPERVISION_DECREE_H
#define ACTORS_SUPERVISION_DECREE_H

#include "actors/supervision/recovery.h"

static inline bool decree_is_pending(const struct host *host, uint32_t parent)
{
	return host->cells.kin[parent].flags & KIN_IS_ORDERING;
}

/** Start one, to restart or to stop. Nothing is sent yet. */
void decree_begin(struct host *host, uint32_t parent, const struct order *order);
/** Send it to @p least children or a few more. @return Whether none is pending any more. */
bool decree_send_some(struct host *host, uint32_t parent, unsigned least);
/** Call before @p child leaves the ring of a parent whose decree is pending. */
void decree_skip(struct host *host, uint32_t parent, uint32_t child);

#endif
