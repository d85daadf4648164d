/* A block of the C heap that grows as it is filled, off the fast path. */
#ifndef DATAPLANE_GROW_H
#define DATAPLANE_GROW_H

#include <errno.h>
#include <stdlib.h>

/**
 * Make @p block hold @p needed bytes. It grows by the @p used bytes besides, so that filling it
 * takes linear time. @return 0, or -ENOMEM with the block as it was.
 */
static inline int grow_block(char **block, size_t *capacity, size_t used, size_t needed)
{
	char *grown;

	if (needed <= *capacity)
		return 0;
	grown = realloc(*block, needed + used);
	if (!grown)
		return -ENOMEM;
	*block = grown;
	*capacity = needed + used;
	return 0;
}

#endif
