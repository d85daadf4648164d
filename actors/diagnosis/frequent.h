/*
 * The frequent keys of a stream, in fixed memory. A newcomer wears down the weakest key of its set
 * before it takes that place, so rare keys pass through and frequent ones stay.
 */
#ifndef ACTORS_DIAGNOSIS_FREQUENT_H
#define ACTORS_DIAGNOSIS_FREQUENT_H

#include <brant/message.h>

#define FREQUENT_SET_BITS 7
#define FREQUENT_WAYS 4
#define FREQUENT_MAX (FREQUENT_WAYS << FREQUENT_SET_BITS)

struct frequency {
	uint64_t word;   /* The key is an actor's `cell` word, */
	brant_ref other; /* and whatever else is counted for it. */
	uint64_t count;  /* Since it took this place, so never too many. 0 for a free place. */
	uint64_t strength;
	uint64_t example; /* The caller's own. */
};

/** Zero is empty. */
struct frequent {
	struct frequency places[FREQUENT_MAX];
};

/** @return The key's place, or NULL if it has none yet. */
struct frequency *frequent_add(struct frequent *frequent, uint64_t word, brant_ref other,
			       uint64_t count);
uint64_t frequent_count(const struct frequent *frequent, uint64_t word, brant_ref other);
/** Copy the @p most most frequent for @p word, or with 0 for any, in order. @return How many. */
size_t frequent_rank(const struct frequent *frequent, uint64_t word, struct frequency *ranked,
		     size_t most);

#endif
