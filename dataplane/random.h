/* Quick, repeatable random numbers. Not for secrets. */
#ifndef DATAPLANE_RANDOM_H
#define DATAPLANE_RANDOM_H

#include <xxhash.h>

#include "dataplane/util.h"

/** The hash of a counter. Any @p state will do as a seed. */
static inline uint64_t random_next(uint64_t *state)
{
	*state += UINT64_C(0x9e3779b97f4a7c15);
	return XXH3_64bits(state, sizeof(*state));
}

#endif
