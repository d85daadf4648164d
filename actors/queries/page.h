/* The events that a query has read and not yet delivered. Thread: whichever has the query. */
#ifndef ACTORS_QUERIES_PAGE_H
#define ACTORS_QUERIES_PAGE_H

#include <brant/query.h>

#include "actors/queries/cursor.h"

/** Its payload and then its id follow, and the next is aligned to 8 bytes. */
struct page_entry {
	brant_recorded recorded;
	uint32_t type;
	uint32_t size;
	char bytes[];
};

/** Zero is empty. */
struct event_page {
	char *bytes;
	size_t size;
	size_t capacity;
	size_t taken_bytes;
	bool has_offsets;
};

/** Add what @p cursor reads next. @return As cursor_read(). */
int event_page_read(struct event_page *page, struct cursor *cursor, const struct store *store,
		    brant_error *error);
/** The next event, which lasts until the page is freed. There must be one. */
const struct page_entry *event_page_take(struct event_page *page);
void event_page_free(struct event_page *page);

static inline bool event_page_has_more(const struct event_page *page)
{
	return page->taken_bytes < page->size;
}

#endif
