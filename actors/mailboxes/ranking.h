/* Letters by priority: the lowest number first, and equals in the order they came. */
#ifndef ACTORS_MAILBOXES_RANKING_H
#define ACTORS_MAILBOXES_RANKING_H

#include "actors/memory/letter.h"

/** A binary heap. Zero is empty. */
struct ranking {
	struct rank *ranks;
	size_t count;
	size_t capacity;
	uint64_t arrivals;
	int last_priority; /* No letter in it has a greater one. */
};

/** Cannot fail: whoever paid for the letter has bounded the heap too. */
void ranking_push(struct ranking *ranking, struct pool *pool, struct letter *letter, int priority);
/** Take the first letter of a ranking that is not empty. */
struct letter *ranking_take(struct ranking *ranking, struct pool *pool);
/** Free an empty ranking. */
void ranking_close(struct ranking *ranking, struct pool *pool);

#endif
