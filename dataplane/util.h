/* Small helpers that every layer uses. */
#ifndef DATAPLANE_UTIL_H
#define DATAPLANE_UTIL_H

#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#define CACHE_LINE_BYTES 64
#define KIB(n) ((size_t)(n) << 10)
#define MIB(n) ((size_t)(n) << 20)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TREE_FUNCTIONS __attribute__((unused)) static /* For RB_GENERATE_INTERNAL. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/** @p unit is a power of two. */
static inline size_t align_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

#endif
