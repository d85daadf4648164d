/* Sends a replicated value to a client, a bufferful of rows at a time. Thread: management. */
#ifndef MGMT_CONTROL_DATA_WALK_H
#define MGMT_CONTROL_DATA_WALK_H

#include "mgmt/control/command.h"
#include "mgmt/control/data_rows.h"

struct data_walk {
	/* The collections that it is inside, and the last element or key of each that was sent. */
	struct {
		brant_value value;
		brant_bytes last;
	} levels[DATA_ROW_DEPTHS];
	unsigned depth;
	uint64_t left; /* Of the outermost's elements or keys. */
	bool has_more; /* Than the limit allowed. */
	bool has_overflowed;
};

/** @p value and @p after, whose data is NULL for the start, are borrowed until the walk ends. */
void data_walk_begin(struct data_walk *walk, struct connection *connection,
		     const brant_value *value, brant_bytes after, uint64_t limit);
/** @return Whether it has ended. */
bool data_walk_on(struct data_walk *walk, struct connection *connection);

#endif
