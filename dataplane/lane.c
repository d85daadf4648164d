#include "dataplane/lane.h"

static struct lane_page *page_create(struct pool *pool, enum need need)
{
	struct lane_page *page = pool_take_page(pool, need);

	if (page) {
		atomic_init(&page->published, page->bytes);
		atomic_init(&page->next, NULL);
	}
	return page;
}

char *lane_open(struct lane *lane, struct pool *pool)
{
	struct lane_page *page = page_create(pool, NEED_PROMISED);

	*lane = (struct lane){ .tail.page = page, .head = { page, page->bytes } };
	return page->bytes;
}

void lane_close(struct lane *lane, struct pool *pool)
{
	while (lane->head.page) {
		struct lane_page *page = lane->head.page;

		lane->head.page = lane_page_next(page);
		pool_return_page(pool, page);
	}
}

char *lane_grow(struct lane *lane, struct pool *pool, char *cursor, enum need need)
{
	struct lane_page *page = page_create(pool, need);

	if (!page)
		return NULL;
	lane_publish(lane, cursor);
	counter_add(&lane->tail.pages_filled, 1);
	/* Hands the old page to the consumer. Pairs with the acquire load in lane_page_next(). */
	atomic_store_explicit(&lane->tail.page->next, page, memory_order_release);
	lane->tail.page = page;
	return page->bytes;
}

char *lane_peek(struct lane *lane, struct pool *pool)
{
	for (;;) {
		struct lane_page *page = lane->head.page;
		struct lane_page *next = lane_page_next(page);
		char *end = lane_page_end(page);

		if (end != lane->head.cursor || !next)
			return end;
		lane->head.page = next;
		lane->head.cursor = next->bytes;
		counter_add(&lane->pages_drained, 1);
		pool_return_page(pool, page);
	}
}
