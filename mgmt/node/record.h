/* The node's record of incidents: its starts and stops, and what its parts log. */
#ifndef MGMT_NODE_RECORD_H
#define MGMT_NODE_RECORD_H

#include "mgmt/node/node.h"

/** Before the workers start. Trouble with the file is only logged. @return 0 or -ENOMEM. */
int record_open(brant_node *node, brant_error *error);
/** The node is ready as a new incarnation. */
void record_note_rebirth(brant_node *node);
/** Record the stop, which @p is_stuck if a worker runs on, and close the file. */
void record_end(brant_node *node, bool is_stuck);
/** Once the system and the log are gone. */
void record_close(brant_node *node);

#endif
