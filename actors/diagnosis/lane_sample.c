#include "actors/diagnosis/lane_sample.h"

#include "actors/messaging/route.h"

#define SAMPLED_PAGES 32

/* The worker's own lane comes first. */
static struct route *next_lane(const struct host *host, const struct route *route)
{
	/* Pairs with the release in route_to_worker(). */
	return route == host->home ? atomic_load_explicit(&host->inbound, memory_order_acquire)
				   : route->next_inbound;
}

uint64_t lanes_waiting_pages(const struct host *host)
{
	uint64_t pages = 0;

	/* A third thread may read one counter before a page passes, and the other after. */
	for (const struct route *route = host->home; route; route = next_lane(host, route))
		pages += MAX((int64_t)lane_backlog_pages(&route->lane), 0);
	return pages;
}

static void visit_entries(const struct host *host, const char *at, const char *end, uint64_t weight,
			  lane_visitor *visit, void *argument)
{
	while (at != end) {
		struct parcel parcel;

		at += envelope_read((const void *)at, host->ctx.self.place, &parcel);
		if (!parcel.is_signal)
			visit(argument, &parcel, weight);
	}
}

/* The two ends are part full, so they stand only for themselves. */
static void sample_lane(struct host *host, struct lane *lane, uint64_t stride, lane_visitor *visit,
			void *argument)
{
	uint64_t left = lane_backlog_pages(lane);
	struct lane_page *page = lane->head.page;

	visit_entries(host, lane->head.cursor, lane_page_end(page), 1, visit, argument);
	while (left && (page = lane_page_next(page))) {
		uint64_t weight = MAX(MIN(stride, left - 1), 1);

		visit_entries(host, page->bytes, lane_page_end(page), weight, visit, argument);
		left -= weight;
		for (uint64_t i = 1; i < weight && lane_page_next(page); i++)
			page = lane_page_next(page);
	}
}

void lanes_sample(struct host *host, lane_visitor *visit, void *argument)
{
	uint64_t stride = lanes_waiting_pages(host) / SAMPLED_PAGES + 1;

	route_publish(host->home);
	for (struct route *route = host->home; route; route = next_lane(host, route))
		sample_lane(host, &route->lane, stride, visit, argument);
}
