/*
 * What every other Brant header needs: versions, durations, bytes, errors and log levels.
 *
 * These hold in every header, and docs/compatibility.md has the rest:
 * - A name that ends in '_' is private. Macros and inline code need it; do not use it yourself.
 * - Fill a struct with an initialiser, so that what you leave out, `reserved` included, is zero.
 * - Call the macro, not the *_sized function behind it. It passes the size of your struct, so
 *   the struct can grow. A library that lacks a field which you have set fails with -ENOTSUP.
 * - Later versions may add values to an enum, and errors to a call.
 */
#ifndef BRANT_BASE_H
#define BRANT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BRANT_API __attribute__((visibility("default")))

/* Of these headers. brant_version() is that of the library, which may be later. */
#define BRANT_VERSION_MAJOR 0
#define BRANT_VERSION_MINOR 1
#define BRANT_VERSION_PATCH 0

/** For `#if BRANT_VERSION >= BRANT_VERSION_OF(0, 2, 0)`. */
#define BRANT_VERSION_OF(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))
#define BRANT_VERSION \
	BRANT_VERSION_OF(BRANT_VERSION_MAJOR, BRANT_VERSION_MINOR, BRANT_VERSION_PATCH)

/** Changes only if modules must be rebuilt. A module built for another one is refused. */
#define BRANT_ABI_VERSION 1

/* A duration is in nanoseconds, unless its name ends in another unit. */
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
