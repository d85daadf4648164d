#ifndef MGMT_CONTROL_INSPECT_COMMANDS_H
#define MGMT_CONTROL_INSPECT_COMMANDS_H

#include <brant/node.h>

/** End the inspections that other nodes have left unfinished, before the system is destroyed. */
void inspections_close(brant_node *node);

#endif
