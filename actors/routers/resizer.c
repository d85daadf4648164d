#include "actors/routers/resizer.h"

#include "actors/routers/pool.h"

#define TICK_NS BRANT_MS(50)
/* Routees that cannot start are not replaced in a tight loop. */
#define REFILL_GAP_NS BRANT_SECONDS(1)

/* A step either way leaves a steady load well short of the opposite mark. */
#define GROW_FROM_PERCENT 75 /* Of the routees have a message waiting behind another. */
#define GROW_AFTER_TICKS 2
#define GROW_BY_PERCENT 50
#define SHRINK_BELOW_PERCENT 30 /* Of the routees have anything to do. */
#define SHRINK_AFTER_TICKS 20
#define SHRINK_BY_PERCENT 25

void resizer_wake(struct router *router)
{
	router->resizer.is_ticking =
		brant_schedule(router_ctx(router),
			       &(brant_letter){ BRANT_BODY(brant_router_tick), .tag = TAG_RESIZE,
						.delay_ns = TICK_NS }) == 0;
}

static void resize(struct router *router, unsigned size)
{
	int rc = routee_pool_resize(router, size);

	router->resizer.pressed_ticks = router->resizer.calm_ticks = 0;
	if (rc < 0)
		brant_log(router_ctx(router), BRANT_WARNING, "cannot grow to %u routees: %s", size,
			  strerror(-rc));
}

void resizer_refill(struct router *router)
{
	router->resizer.next_refill_ns = host_clock_ns(router->host) + REFILL_GAP_NS;
	resize(router, router->settings->router.size_min);
}

/* @return How many routees have anything to do. */
static unsigned sample(struct router *router)
{
	struct resizer *resizer = &router->resizer;
	unsigned pressed = 0;
	unsigned busy = 0;

	for (unsigned i = 0; i < router->routees.count; i++) {
		struct routee *routee = router->routees.all[i];
		uint64_t backlog = routee->number ? routee_load(routee) : 0;

		busy += backlog > 0;
		pressed += backlog > 1;
	}
	resizer->pressed_ticks = 100 * pressed >= GROW_FROM_PERCENT * router->own_count
					 ? resizer->pressed_ticks + 1
					 : 0;
	resizer->calm_ticks =
		100 * busy < SHRINK_BELOW_PERCENT * router->own_count ? resizer->calm_ticks + 1 : 0;
	return busy;
}

static unsigned step(unsigned size, unsigned percent)
{
	return howmany(size * percent, 100);
}

void resizer_tick(struct router *router)
{
	const brant_router *bounds = &router->settings->router;
	struct resizer *resizer = &router->resizer;
	unsigned size = router->own_count;
	/* Those that are retiring still count toward the most. */
	unsigned most = bounds->size_max - MIN(router->retiring_count, bounds->size_max);
	unsigned busy = sample(router);

	resizer->is_ticking = false;
	if (router->is_draining)
		return;
	if (size < bounds->size_min) {
		if (host_clock_ns(router->host) >= resizer->next_refill_ns)
			resizer_refill(router);
	} else if (resizer->pressed_ticks >= GROW_AFTER_TICKS && size < most) {
		resize(router, MIN(size + step(size, GROW_BY_PERCENT), most));
	} else if (resizer->calm_ticks >= SHRINK_AFTER_TICKS) {
		resize(router, MAX(size - step(size, SHRINK_BY_PERCENT), bounds->size_min));
	}
	if (busy || resizer->has_routed || router->own_count != bounds->size_min)
		resizer_wake(router);
	resizer->has_routed = false;
}
