/* Bytes that a stage gathers into one item. Zeros are an empty pile. */
#ifndef ACTORS_STREAMS_STAGES_PILE_H
#define ACTORS_STREAMS_STAGES_PILE_H

#include <brant/stage.h>

struct pile {
	brant_buffer *buffer;
	size_t size;
};

/** @return false if there is no room, and then the stage has failed. */
bool pile_add(brant_stage *stage, struct pile *pile, const void *data, size_t size);
/** Its bytes, borrowed until it changes. */
brant_item pile_item(const struct pile *pile);
void pile_clear(brant_stage *stage, struct pile *pile);

#endif
