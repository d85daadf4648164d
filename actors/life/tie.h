/*
 * Ties: what an actor has with the rest of the system and must give up when it ends, such as a
 * watch, a timer or a subscription. Thread: the actor's worker.
 */
#ifndef ACTORS_LIFE_TIE_H
#define ACTORS_LIFE_TIE_H

#include "actors/host.h"

struct tie;

struct tie_kind {
	bool ends_at_restart;
	/** The actor is giving the tie up: tell the other side, and call tie_free(). */
	void (*end)(struct host *host, struct tie *tie);
	/** Free it without a word to anyone, as the system is destroyed. NULL if tie_free() does.
	 */
	void (*discard)(struct host *host, struct tie *tie);
};

/** The start of a larger record. */
struct tie {
	struct map_entry entry;
	LIST_ENTRY(tie) in_actor;
	const struct tie_kind *kind;
	uint32_t slot;
	uint32_t bytes;
};

/**
 * Make a zeroed record of @p bytes for the cell in @p slot, under an @p id that is new for that
 * cell and kind. @return NULL if the budget refuses.
 */
void *tie_create(struct host *host, uint32_t slot, const struct tie_kind *kind, brant_ref id,
		 size_t bytes, enum need need);
/** @return NULL if there is none. */
void *tie_find(const struct host *host, uint32_t slot, const struct tie_kind *kind, brant_ref id);
void tie_free(struct host *host, struct tie *tie);

/** End a bounded number of the ties in a list. @return Whether it is empty. */
bool ties_end_some(struct host *host, struct tie_list *ties);
void ties_discard(struct host *host, struct tie_list *ties);

#endif
