#include "actors/routers/adaptive.h"

#include <math.h>

#include "actors/cluster/loads.h"

#define WEIGH_EVERY_NS BRANT_MS(250)

/*
 * A report shows what the router did a second or two before. A weight that followed the spare
 * capacity would swing hardest when that is scarce. This one halves with each sixth of full load,
 * so the loop's gain has a bound, and the smoothing keeps it to about a quarter for each second.
 */
#define HALVINGS 6
#define SMOOTHING_NS BRANT_SECONDS(16)
#define IDLE_WEIGHT 65536

/* 2^32 over the golden ratio: its multiples spread evenly, so that shares hold in short runs. */
#define STRIDE 0x9e3779b9U

/* @return The mean load of the routees that have one. */
static float smooth_loads(struct router *router, uint64_t now_ns)
{
	float kept = expf(-(float)(now_ns - router->adaptive.smoothed_ns) / SMOOTHING_NS);
	unsigned known = 0;
	float sum = 0;

	router->adaptive.smoothed_ns = now_ns;
	for (unsigned i = 0; i < router->routees.count; i++) {
		struct share *share = &router->routees.all[i]->share;
		float report = (float)member_load(router->host->system, share->member);

		if (report >= 0) {
			share->load =
				report + (share->has_load ? kept * (share->load - report) : 0);
			share->has_load = true;
		}
		known += share->has_load;
		sum += share->load;
	}
	return known ? sum / (float)known : 0;
}

static void weigh(struct router *router, uint64_t now_ns)
{
	float mean = smooth_loads(router, now_ns);
	uint32_t sum = 0;

	for (unsigned i = 0; i < router->routees.count; i++) {
		struct share *share = &router->routees.all[i]->share;
		float load = share->has_load ? share->load : mean;

		sum += (uint32_t)(IDLE_WEIGHT * exp2f(-HALVINGS * load / BRANT_LOAD_MAX));
		share->end = sum;
	}
	router->adaptive.weigh_due_ns = now_ns + WEIGH_EVERY_NS;
}

struct routee *adaptive_choose(struct router *router)
{
	struct routee *const *all = router->routees.all;
	uint64_t now_ns = router->host->worker.now_ns;
	unsigned high = router->routees.count - 1;
	unsigned low = 0;
	uint32_t point;

	if (now_ns >= router->adaptive.weigh_due_ns)
		weigh(router, now_ns);
	router->adaptive.position += STRIDE;
	point = (uint64_t)router->adaptive.position * all[high]->share.end >> 32;
	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (all[middle]->share.end <= point)
			low = middle + 1;
		else
			high = middle;
	}
	return all[low];
}
