/* Error text for the operator, off the fast path. */
#ifndef DATAPLANE_ERROR_H
#define DATAPLANE_ERROR_H

#include <brant/base.h>

#include "dataplane/util.h"

/** Describe a failure in @p error, which may be NULL. */
void error_format(brant_error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/** Describe a failure and yield @p code, a negative errno: `return error_set(...)`. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))

/**
 * Copy an option struct from a caller that was built against an older or a newer header.
 * Fields that the caller lacks become zero, and a NULL @p given is all defaults.
 * @return 0, or -ENOTSUP if the caller set a field that this library does not have.
 */
int options_read(void *options, size_t size, const void *given, size_t given_size);

#endif
