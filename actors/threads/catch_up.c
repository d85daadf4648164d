#include "actors/threads/catch_up.h"

#include "actors/host.h"
#include "actors/messaging/signal.h"

#define LOOK_PERIOD_NS BRANT_US(200)

static struct route *first_inbound(struct host *host)
{
	return atomic_load_explicit(&host->inbound, memory_order_acquire);
}

static bool is_behind(struct route *route)
{
	struct lane *lane = &route->lane;

	if (lane->head.cursor == lane_page_end(lane->head.page) && !lane_page_next(lane->head.page))
		route->catch_up_pages = 0;
	return counter_read(&lane->pages_drained) < route->catch_up_pages;
}

/* It goes through the lcore's own lane, and so is behind all that waits there. */
static void look(struct host *host, void *argument, bool is_discarded)
{
	bool has_more = false;

	if (is_discarded)
		return;
	for (struct route *route = first_inbound(host); route; route = route->next_inbound)
		has_more |= is_behind(route);
	if (has_more)
		signal_call(host, host->index, look, argument);
	else
		atomic_fetch_add(&host->system->lcores_caught_up, 1);
}

static void begin(struct host *host, void *argument, bool is_discarded)
{
	if (is_discarded)
		return;
	for (struct route *route = first_inbound(host); route; route = route->next_inbound)
		route->catch_up_pages = counter_read(&route->lane.tail.pages_filled) + 1;
	signal_call(host, host->index, look, argument);
}

bool lcores_catch_up(brant_system *system, uint64_t timeout_ns)
{
	uint64_t deadline_ns = time_after(clock_now_ns(system->config.clock), timeout_ns);
	brant_ctx *ctx;

	if (brant_attach(system, &ctx) < 0)
		return false;
	for (unsigned i = 0; i < system->config.lcores; i++)
		signal_call(host_of(ctx), i, begin, NULL);
	brant_detach(ctx);
	while (atomic_load(&system->lcores_caught_up) < system->config.lcores) {
		if (clock_now_ns(system->config.clock) >= deadline_ns)
			return false;
		system_sleep(system, LOOK_PERIOD_NS);
	}
	return true;
}
