/* A node's link and its remoting, as the config describes them. Without `listen` there are none. */
#ifndef MGMT_NODE_NETWORK_H
#define MGMT_NODE_NETWORK_H

#include "mgmt/config/key_file.h"
#include "mgmt/node/node.h"

/** Set `node->link`, starting the EAL if it is a DPDK port. Call it once the system exists. */
int network_open_link(brant_node *node, brant_error *error);
/** Give new keys to a link that proves them itself. Thread: not an lcore. */
void network_rekey_link(brant_node *node, const struct key_file *file);
/** Read the cluster key, and set `node->remoting`. Call it before the system starts. */
int network_open_remoting(brant_node *node, brant_error *error);
/** As brant_node_reload_keys(), and give the @p ids of the new keys. */
int network_reload_keys(brant_node *node, struct key_ids *ids, brant_error *error);

#endif
