/* Address space that costs no memory until it is touched. */
#ifndef DATAPLANE_REGION_H
#define DATAPLANE_REGION_H

#include "dataplane/util.h"

#define REGION_ALIGN_BYTES MIB(2)

/**
 * Map zeroed memory at a multiple of REGION_ALIGN_BYTES. All but the first @p sparse_bytes asks
 * for transparent hugepages, so that a region stays small while little of it is used.
 * @return NULL on failure.
 */
void *region_map(size_t bytes, size_t sparse_bytes);
/** NULL is harmless. */
void region_unmap(void *region, size_t bytes);

#endif
