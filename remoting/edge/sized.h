/* Option structs from a caller that was built against an older or a newer header. */
#ifndef REMOTING_EDGE_SIZED_H
#define REMOTING_EDGE_SIZED_H

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

/**
 * Fields that the caller lacks become zero, and a NULL @p given is all defaults.
 * @return false if it set one that this library does not have.
 */
static inline bool sized_copy(void *own, size_t own_size, const void *given, size_t given_size)
{
	memset(own, 0, own_size);
	if (!given)
		return true;
	memcpy(own, given, MIN(own_size, given_size));
	while (given_size > own_size && !((const char *)given)[given_size - 1])
		given_size--;
	return given_size <= own_size;
}

#endif
