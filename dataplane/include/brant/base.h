/* What every other Brant header needs: versions, durations, bytes, errors and log levels. */
#ifndef BRANT_BASE_H
#define BRANT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BRANT_API __attribute__((visibility("default")))

/** Changes only if modules must be rebuilt. A module built for another one is refused. */
#define BRANT_ABI_VERSION 1

/* Every duration is in nanoseconds. */
#define BRANT_US(n) (UINT64_C(1000) * (n))
#define BRANT_MS(n) (UINT64_C(1000000) * (n))
#define BRANT_SECONDS(n) (UINT64_C(1000000000) * (n))

typedef struct brant_bytes {
	const void *data;
	size_t size;
} brant_bytes;

/**
 * Why a set-up call failed: one line that names the cause and, where there is one, the remedy.
 * The caller owns it, and may pass NULL instead.
 */
typedef struct brant_error {
	char text[1024];
} brant_error;

typedef enum brant_log_level {
	BRANT_DEBUG = 1,
	BRANT_INFO,
	BRANT_WARNING,
	BRANT_ERROR,
} brant_log_level;

/** The library's version, such as "0.1.0". Thread: any. Ownership: static. */
BRANT_API const char *brant_version(void);

#endif
