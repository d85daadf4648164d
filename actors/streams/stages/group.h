/* Gathers the elements of a stage's inlet into one item, and holds them until that is emitted. */
#ifndef ACTORS_STREAMS_STAGES_GROUP_H
#define ACTORS_STREAMS_STAGES_GROUP_H

#include "actors/streams/stages/pile.h"

/** Set the first two, and leave the rest zero. */
struct group {
	size_t element_size; /* Or BRANT_ITEMS. */
	size_t capacity;
	size_t count;
	struct pile pile;
};

/** Take those that wait, as far as there is room. */
void group_take(brant_stage *stage, struct group *group);
/** Emit it and start another, unless it is empty or there is no demand. @return Whether it did. */
bool group_emit(brant_stage *stage, struct group *group);
void group_free(brant_stage *stage, struct group *group);

#endif
