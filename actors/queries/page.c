#include "actors/queries/page.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/grow.h"

static size_t entry_bytes(size_t payload_size, size_t id_size)
{
	return align_up(sizeof(struct page_entry) + payload_size + id_size, 8);
}

static int add_entry(void *argument, const brant_stored *stored, const struct record *head)
{
	struct event_page *page = argument;
	size_t end = page->size + entry_bytes(head->size, stored->id.size);
	struct page_entry *entry;

	if (grow_block(&page->bytes, &page->capacity, page->size, end) < 0)
		return -ENOMEM;
	entry = (struct page_entry *)(page->bytes + page->size);
	*entry = (struct page_entry){ .recorded = { .id.size = stored->id.size,
						    .sequence = stored->sequence,
						    .time_ns = head->time_ns,
						    .version = head->version },
				      .type = head->type,
				      .size = head->size };
	if (page->has_offsets)
		entry->recorded.offset = stored->offset;
	memcpy(mempcpy(entry->bytes, (const char *)stored->bytes.data + sizeof(*head), head->size),
	       stored->id.data, stored->id.size);
	page->size = end;
	return 0;
}

int event_page_read(struct event_page *page, struct cursor *cursor, const struct store *store,
		    brant_error *error)
{
	int rc;

	page->has_offsets = cursor->tag;
	rc = cursor_read(cursor, store, add_entry, page, error);
	/* A repeat would add to the page without bound. */
	if (rc != -ENOTCONN || !page->size)
		return rc;
	cursor->is_at_end = false;
	return 0;
}

const struct page_entry *event_page_take(struct event_page *page)
{
	struct page_entry *entry = (struct page_entry *)(page->bytes + page->taken_bytes);

	entry->recorded.id.data = entry->bytes + entry->size;
	page->taken_bytes += entry_bytes(entry->size, entry->recorded.id.size);
	return entry;
}

void event_page_free(struct event_page *page)
{
	free(page->bytes);
	*page = (struct event_page){ 0 };
}
