#include "mgmt/control/data_walk.h"

#include <errno.h>

static void put_row(struct data_walk *walk, struct connection *connection, brant_bytes name,
		    const brant_value *value)
{
	struct {
		struct value_row row;
		char name[BRANT_DATA_ELEMENT_MAX];
	} head;
	brant_bytes bytes = brant_value_bytes(value);

	head.row = (struct value_row){ bytes.data || brant_value_is_enabled(value), name.size,
				       walk->depth, value->type };
	if (data_type_is_counter(value->type))
		walk->has_overflowed |= brant_value_number(value, &head.row.number) == -EOVERFLOW;
	memcpy(head.name, name.data, name.size);
	if (frame_put_parts(&connection->out, FRAME_ITEM, &head, sizeof(head.row) + name.size,
			    bytes.data ?: "", bytes.size) < 0)
		connection_answer(connection, NULL);
	if (data_type_is_collection(value->type) && walk->depth < DATA_ROW_DEPTHS) {
		walk->levels[walk->depth].value = *value;
		walk->levels[walk->depth++].last = (brant_bytes){ 0 };
	}
}

void data_walk_begin(struct data_walk *walk, struct connection *connection,
		     const brant_value *value, brant_bytes after, uint64_t limit)
{
	*walk = (struct data_walk){ .left = limit };
	put_row(walk, connection, brant_text(""), value);
	walk->levels[0].last = after;
}

bool data_walk_on(struct data_walk *walk, struct connection *connection)
{
	while (walk->depth && !connection->is_finished &&
	       bytes_size(&connection->out) < WIRE_BUFFER_BYTES) {
		const brant_value *outer = &walk->levels[walk->depth - 1].value;
		brant_bytes name = walk->levels[walk->depth - 1].last;
		bool has_next = brant_value_next(outer, &name);
		brant_value inner = { 0 };

		walk->has_more = has_next && walk->depth == 1 && !walk->left--;
		if (!has_next || walk->has_more) {
			walk->depth--;
			continue;
		}
		walk->levels[walk->depth - 1].last = name;
		if (!data_type_is_set(outer->type))
			inner = brant_value_at(outer, name);
		put_row(walk, connection, name, &inner);
	}
	return !walk->depth;
}
