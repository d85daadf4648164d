/*
 * Client mode: a node that is in no cluster, and sends to entities through members. The management
 * thread meets those, and each lcore chooses among them.
 */
#ifndef MGMT_CLIENT_CLIENT_H
#define MGMT_CLIENT_CLIENT_H

#include <brant/node.h>

#include "actors/host.h"

/** Fill in what a client's config may leave out. Like the next two, it ignores other nodes. */
int client_complete_config(brant_node *node, brant_error *error);
/** Set `node->client`, once remoting exists. */
int client_open(brant_node *node, brant_error *error);
/** Call after system_halt(), and before remoting_destroy(). */
void client_close(brant_node *node);

/* Thread: management. */

/** Replace the seeds, after a look-up. */
void client_set_seeds(brant_node *node, const uint64_t *addresses, unsigned count);
/** Call before remoting_tick(). @return When it is next due. */
uint64_t client_call_members(brant_node *node, uint64_t now_ns);
/** Call after remoting_tick(). */
void client_review_peers(brant_node *node, uint64_t now_ns);
/** @return Whether it has met any member; if not, @p why says what to do. */
bool client_is_in_touch(const brant_node *node, brant_error *why);

/** As post_find_route(), for a path under /sharded that has lost its node. Thread: an lcore. */
brant_reason client_find_route(struct host *host, struct parcel *parcel, struct route **route);

#endif
