/* Each doubling of the time has the same number of buckets. */
#include "mgmt/bench/histogram.h"

#include "dataplane/util.h"

#define STEPS (1U << HISTOGRAM_STEP_BITS)

void histogram_add(struct histogram *histogram, uint64_t time_ns)
{
	uint64_t kept_ns = MIN(time_ns, (UINT64_C(1) << HISTOGRAM_TIME_BITS) - 1);
	unsigned shift = 63 - __builtin_clzll(kept_ns | STEPS) - HISTOGRAM_STEP_BITS;

	atomic_fetch_add_explicit(&histogram->counts[(size_t)shift * STEPS + (kept_ns >> shift)], 1,
				  memory_order_relaxed);
}

uint64_t histogram_count(const struct histogram *histogram)
{
	uint64_t count = 0;

	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
		count += atomic_load_explicit(&histogram->counts[i], memory_order_relaxed);
	return count;
}

static uint64_t longest_in(unsigned bucket)
{
	unsigned shift = MAX(bucket / STEPS, 1) - 1;

	return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

uint64_t histogram_percentile_ns(const struct histogram *histogram, unsigned percent)
{
	uint64_t rank = howmany(histogram_count(histogram) * percent, 100), seen = 0;

	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += atomic_load_explicit(&histogram->counts[i], memory_order_relaxed);
		if (seen >= rank)
			return longest_in(i);
	}
	return 0;
}
