/* Counts and sizes that are lower under a sanitizer, where the same paths cost many times more. */
#ifndef TESTS_SUPPORT_SIZES_H
#define TESTS_SUPPORT_SIZES_H

#if defined(__SANITIZE_THREAD__)
#define BY_BUILD(plain, address, thread) (thread)
#elif defined(__SANITIZE_ADDRESS__)
#define BY_BUILD(plain, address, thread) (address)
#else
#define BY_BUILD(plain, address, thread) (plain)
#endif

/** For a loop that only fills a test's own buffer, over which ThreadSanitizer would take long. */
#define FILLS_BYTES __attribute__((no_sanitize("thread")))

#endif
