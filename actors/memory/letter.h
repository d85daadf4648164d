/* A letter: one message that waits outside any lane. */
#ifndef ACTORS_MEMORY_LETTER_H
#define ACTORS_MEMORY_LETTER_H

#include "actors/messaging/envelope.h"

struct letter {
	struct letter *next;
	uint64_t tag;
	bool is_signal;
	uint64_t mark : PARCEL_MARK_BITS;
	brant_msg msg; /* Followed by its payload. */
};

/** @return A copy of @p parcel, or NULL if the budget refuses. */
struct letter *letter_create(struct pool *pool, const struct parcel *parcel, uint64_t tag,
			     enum need need);
/** NULL is harmless. */
void letter_free(struct pool *pool, struct letter *letter);
struct parcel letter_parcel(const struct letter *letter, brant_ref to);

/** A letter that several workers read. Any of them may hold or release it. */
struct shared_letter {
	_Atomic size_t holders;
	struct letter *letter;
};

/** @return One with one holder, or NULL if the budget refuses. */
struct shared_letter *shared_letter_create(struct pool *pool, const struct parcel *parcel,
					   enum need need);
void shared_letter_hold(struct shared_letter *shared);
void shared_letter_release(struct pool *pool, struct shared_letter *shared);

/* A queue of letters is a ring, held by its last letter, and NULL when empty. */

static inline void letters_append(struct letter **last, struct letter *letter)
{
	letter->next = *last ? (*last)->next : letter;
	if (*last)
		(*last)->next = letter;
	*last = letter;
}

/** Put the queue that @p front holds before the one at @p last. */
static inline void letters_prepend(struct letter **last, struct letter *front)
{
	struct letter *first = front ? front->next : NULL;

	if (!*last) {
		*last = front;
	} else if (front) {
		front->next = (*last)->next;
		(*last)->next = first;
	}
}

static inline struct letter *letters_take(struct letter **last)
{
	struct letter *first = *last ? (*last)->next : NULL;

	if (first == *last)
		*last = NULL;
	else
		(*last)->next = first->next;
	return first;
}

#endif
