#include "actors/persistence/entity.h"

#define SCROLL_MIN_BYTES 64

void *scroll_extend(struct host *host, struct scroll *scroll, size_t size, size_t alignment,
		    enum need need)
{
	size_t start = align_up(scroll->size, alignment);

	if (!scroll->bytes || start + size > scroll->capacity) {
		size_t capacity = MAX(MAX(start + size, 2 * scroll->capacity), SCROLL_MIN_BYTES);
		char *bytes = pool_alloc(host_pool(host), capacity, need);

		if (!bytes)
			return NULL;
		if (scroll->bytes)
			memcpy(bytes, scroll->bytes, scroll->size);
		pool_free(host_pool(host), scroll->bytes, scroll->capacity);
		scroll->bytes = bytes;
		scroll->capacity = capacity;
	}
	memset(scroll->bytes + scroll->size, 0, start - scroll->size);
	scroll->size = start + size;
	return scroll->bytes + start;
}

void scroll_free(struct host *host, struct scroll *scroll)
{
	pool_free(host_pool(host), scroll->bytes, scroll->capacity);
	*scroll = (struct scroll){ 0 };
}
