#include "actors/routers/sizes.h"

#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"
#include "actors/routers/pool.h"
#include "actors/routers/postings.h"
#include "actors/routers/resizer.h"
#include "actors/routers/state.h"

_Static_assert(BRANT_ROUTEES_MAX <= UINT16_MAX, "four sizes are stored as one word");

bool routers_are_alike(const brant_router *a, const brant_router *b)
{
	return a->routing && a->routing == b->routing && !a->path_count && !b->path_count &&
	       !a->size_max == !b->size_max && a->members == b->members &&
	       !a->node_count == !b->node_count;
}

void deployment_read_sizes(const struct deployment *deployment, brant_router *router)
{
	uint64_t sizes = deployment ? atomic_load(&deployment->new_sizes) : 0;

	if (!sizes)
		return;
	router->size = (uint16_t)sizes;
	router->size_min = (uint16_t)(sizes >> 16);
	router->size_max = (uint16_t)(sizes >> 32);
	router->size_per_member = (uint16_t)(sizes >> 48);
}

void router_follow_sizes(struct router *router)
{
	/* The block is the router's own arguments. */
	brant_router *bounds = (brant_router *)&router->settings->router;
	unsigned size;
	int rc;

	deployment_read_sizes(router->settings->deployment, bounds);
	if (router->is_draining)
		return;
	if (router_follows_members(router)) {
		postings_continue(router, TAG_MEMBERS, NULL);
		return;
	}
	if (router_resizes(router))
		bounds->size_min = bounds->size_min ?: 1;
	size = router_resizes(router)
		       ? MIN(MAX(router->own_count, bounds->size_min), bounds->size_max)
		       : bounds->size;
	rc = routee_pool_resize(router, size);
	if (rc < 0)
		brant_log(router_ctx(router), BRANT_WARNING, "cannot grow to %u routees: %s", size,
			  strerror(-rc));
	if (router_resizes(router) && !router->resizer.is_ticking)
		resizer_wake(router);
}

static void tell_routers(struct host *host, void *deployment, bool is_discarded)
{
	struct router *router, *next;

	if (is_discarded)
		return;
	LIST_FOREACH_SAFE(router, &host->routers, in_host, next) {
		if (router->settings->deployment != deployment ||
		    !phase_takes_mail(cell_phase(&host->cells, router->tie.slot)))
			continue;
		counter_add(&host->tally.sent, 1);
		deliver_here(host,
			     &(struct parcel){ .to = host_ref(host, router->tie.slot),
					       .is_owed = true,
					       .sender = host_nobody(host),
					       BRANT_BODY(brant_router_tick) },
			     TAG_SIZES, NEED_PROMISED);
	}
}

void deployment_resize(brant_ctx *ctx, struct deployment *deployment, const brant_router *wanted)
{
	struct host *host = host_of(ctx);
	uint64_t sizes = wanted->size | (uint64_t)wanted->size_min << 16 |
			 (uint64_t)wanted->size_max << 32 | (uint64_t)wanted->size_per_member << 48;

	if (atomic_exchange(&deployment->new_sizes, sizes) == sizes)
		return;
	for (unsigned i = 0; i < system_host_count(host->system); i++)
		signal_call(host, i, tell_routers, deployment);
}
