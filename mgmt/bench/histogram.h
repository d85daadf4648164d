/* Times, each kept to within 1 part in 64. All zeros is empty. Thread: any. */
#ifndef MGMT_BENCH_HISTOGRAM_H
#define MGMT_BENCH_HISTOGRAM_H

#include <stdatomic.h>
#include <stdint.h>

#define HISTOGRAM_STEP_BITS 6
#define HISTOGRAM_TIME_BITS 40 /* Longer times, from 18 minutes, count as that. */
#define HISTOGRAM_BUCKETS ((HISTOGRAM_TIME_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

struct histogram {
	_Atomic uint64_t counts[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t time_ns);
uint64_t histogram_count(const struct histogram *histogram);
/** The time that @p percent of them did not exceed, rounded up; or 0 if there are none. */
uint64_t histogram_percentile_ns(const struct histogram *histogram, unsigned percent);

#endif
