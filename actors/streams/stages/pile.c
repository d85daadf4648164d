#include "actors/streams/stages/pile.h"

#include <errno.h>

#include "dataplane/util.h"

#define FIRST_BYTES 64

static bool grow(brant_stage *stage, struct pile *pile, size_t size)
{
	size_t capacity = MAX(MAX(size, FIRST_BYTES), MIN(2 * pile->size, UINT32_MAX));
	brant_buffer *buffer =
		size <= UINT32_MAX ? brant_buffer_create(brant_stage_ctx(stage), capacity) : NULL;

	if (!buffer) {
		brant_stage_fail(stage, -ENOBUFS, "there is no room for an item of %zu bytes",
				 size);
		return false;
	}
	memcpy(brant_buffer_data(buffer), pile_item(pile).data, pile->size);
	brant_buffer_release(brant_stage_ctx(stage), pile->buffer);
	pile->buffer = buffer;
	return true;
}

bool pile_add(brant_stage *stage, struct pile *pile, const void *data, size_t size)
{
	if (!size)
		return true;
	if ((!pile->buffer || pile->size + size > brant_buffer_size(pile->buffer)) &&
	    !grow(stage, pile, pile->size + size))
		return false;
	memcpy((char *)brant_buffer_data(pile->buffer) + pile->size, data, size);
	pile->size += size;
	return true;
}

brant_item pile_item(const struct pile *pile)
{
	return (brant_item){ pile->buffer ? brant_buffer_data(pile->buffer) : "", pile->size, 0,
			     pile->buffer };
}

void pile_clear(brant_stage *stage, struct pile *pile)
{
	brant_item_release(stage, &(brant_item){ .buffer = pile->buffer });
	*pile = (struct pile){ 0 };
}
