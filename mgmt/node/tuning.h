/* The keys that can change while a node runs, and how each takes effect. Thread: not a node's own.
 */
#ifndef MGMT_NODE_TUNING_H
#define MGMT_NODE_TUNING_H

#include "mgmt/node/node.h"

/** Whether the running node could work with those keys of @p fresh. @return 0 or -EINVAL. */
int tuning_check(brant_node *node, const brant_config *fresh, brant_error *error);
/** Put the value of @p key in @p fresh in force. @return false if that takes a restart. */
bool tuning_apply(brant_node *node, const brant_config *fresh, const struct layout *layout,
		  const char *key);

#endif
