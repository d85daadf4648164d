/* Monotonic time, real or simulated. */
#ifndef DATAPLANE_CLOCK_H
#define DATAPLANE_CLOCK_H

#include <time.h>

#include <brant/base.h>

#define TIME_NEVER UINT64_MAX

/** Time that moves only when its owner moves it. Several systems may share one. */
struct simulated_clock {
	uint64_t now_ns;
};

/** Read @p simulated, or the monotonic clock if it is NULL. */
static inline uint64_t clock_now_ns(const struct simulated_clock *simulated)
{
	struct timespec now;

	if (simulated)
		return simulated->now_ns;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return BRANT_SECONDS(now.tv_sec) + now.tv_nsec;
}

/** The time since 1970. */
static inline uint64_t clock_date_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return BRANT_SECONDS(now.tv_sec) + now.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t time_ns)
{
	return (struct timespec){ .tv_sec = (time_t)(time_ns / BRANT_SECONDS(1)),
				  .tv_nsec = (long)(time_ns % BRANT_SECONDS(1)) };
}

/** A sum that saturates, so that a huge delay means never. */
static inline uint64_t time_after(uint64_t now_ns, uint64_t delay_ns)
{
	return delay_ns > TIME_NEVER - now_ns ? TIME_NEVER : now_ns + delay_ns;
}

#endif
