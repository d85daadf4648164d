/*
 * The management thread: one libuv loop for the listening socket, the clocks of remoting and the
 * link, and the control socket. It is attached to the system, and never blocks.
 *
 * Thread: the one that starts or stops the node, unless a call says otherwise.
 */
#ifndef MGMT_NODE_MANAGEMENT_H
#define MGMT_NODE_MANAGEMENT_H

#include "mgmt/node/node.h"

/** Take the node's sockets, and set `node->management`. Call management_destroy() even on failure.
 */
int management_create(brant_node *node, brant_error *error);
/** Start the thread, once the system runs. */
int management_start(struct management *management, brant_error *error);
/** Say goodbye to the peers, close the control socket and end the thread, if it runs. */
void management_stop(struct management *management);
/** Call after management_stop(), once no lcore can call management_wake(). */
void management_destroy(struct management *management);

/** Have the thread look at the node again. The argument is the management. Thread: any. */
void management_wake(void *argument);
/** Send a datagram from the listening socket. Thread: management. */
void management_send(void *argument, struct net_address to, const void *data, size_t size);

#endif
