/* Reads a stage's inlet as one run of bytes, and holds the elements of a frame that is not whole.
 */
#ifndef ACTORS_STREAMS_STAGES_READER_H
#define ACTORS_STREAMS_STAGES_READER_H

#include "actors/streams/stages/pile.h"

/** Set the first, and leave the rest zero. */
struct reader {
	size_t element_size; /* Or BRANT_ITEMS. */
	size_t offset;       /* Into the first element that waits. */
	uint64_t held;
	struct pile pile; /* The start of a frame that was cut. */
};

/** Find some of the next bytes, if there are any, and demand for a frame. */
bool reader_peek(brant_stage *stage, struct reader *reader, brant_item *bytes);
/** Be done with @p size of those, as a part of the present frame. */
void reader_advance(brant_stage *stage, struct reader *reader, size_t size);
/** The same, keeping them in the pile. @return false if the stage has failed. */
bool reader_gather(brant_stage *stage, struct reader *reader, brant_item bytes);
/**
 * Make @p bytes, which end a frame, into all of it. One that was not cut needs no copy.
 * @return false if the stage has failed.
 */
bool reader_join(brant_stage *stage, struct reader *reader, brant_item *bytes);
/** Emit @p frame, which ends within the next @p size bytes, and be done with it and them. */
void reader_emit(brant_stage *stage, struct reader *reader, brant_item frame, size_t size);
/** The `stop` of a stage whose state begins with a reader. */
void reader_stop(brant_stage *stage, void *state, const brant_stream_fault *fault);

#endif
