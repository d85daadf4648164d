/* The end of a node: leaving its cluster, stopping its actors and freeing its parts. */
#ifndef MGMT_NODE_STOP_H
#define MGMT_NODE_STOP_H

#include "mgmt/node/node.h"

/**
 * Stop and free @p node, however much of it was made. Its phase says whether it leaves first.
 * @return 0, or an errno if a thread is stuck in it. It is then not freed.
 */
int node_dismantle(brant_node *node);
/** Join @p thread, which may be in a module's hook, within shutdown.timeout. Else -ETIMEDOUT. */
int node_join_thread(const brant_node *node, pthread_t thread);

#endif
