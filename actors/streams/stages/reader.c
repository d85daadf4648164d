#include "actors/streams/stages/reader.h"

bool reader_peek(brant_stage *stage, struct reader *reader, brant_item *bytes)
{
	const void *elements;
	size_t count;

	if (!brant_stage_demand(stage, 0))
		return false;
	while ((count = brant_stage_peek(stage, 0, &elements))) {
		*bytes = reader->element_size == BRANT_ITEMS
				 ? *(const brant_item *)elements
				 : (brant_item){ .data = elements,
						 .size = count * reader->element_size };
		bytes->data = (const char *)bytes->data + reader->offset;
		bytes->size -= reader->offset;
		if (bytes->size)
			return true;
		brant_stage_consume(stage, 0, 1);
		if (reader->held)
			brant_stage_hold(stage, 0, ++reader->held);
	}
	brant_stage_pull(stage, 0, SIZE_MAX);
	return false;
}

void reader_advance(brant_stage *stage, struct reader *reader, size_t size)
{
	size_t element_size = reader->element_size;
	const void *first;
	size_t count;

	if (!size || !brant_stage_peek(stage, 0, &first))
		return;
	if (element_size == BRANT_ITEMS)
		element_size = ((const brant_item *)first)->size;
	count = (reader->offset + size) / element_size;
	reader->offset = (reader->offset + size) % element_size;
	brant_stage_consume(stage, 0, count);
	brant_stage_hold(stage, 0, reader->held += count);
}

bool reader_gather(brant_stage *stage, struct reader *reader, brant_item bytes)
{
	if (!pile_add(stage, &reader->pile, bytes.data, bytes.size))
		return false;
	reader_advance(stage, reader, bytes.size);
	return true;
}

bool reader_join(brant_stage *stage, struct reader *reader, brant_item *bytes)
{
	if (!reader->pile.size)
		return true;
	if (!pile_add(stage, &reader->pile, bytes->data, bytes->size))
		return false;
	*bytes = pile_item(&reader->pile);
	return true;
}

void reader_emit(brant_stage *stage, struct reader *reader, brant_item frame, size_t size)
{
	frame.type = 0;
	if (!brant_stage_emit(stage, 0, &frame, 1))
		return;
	pile_clear(stage, &reader->pile);
	reader_advance(stage, reader, size);
	brant_stage_hold(stage, 0, reader->held = 0);
}

void reader_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	(void)fault;
	pile_clear(stage, &((struct reader *)state)->pile);
}
