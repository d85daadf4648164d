/* Choosing a node's journal from its config. */
#ifndef MGMT_NODE_JOURNAL_H
#define MGMT_NODE_JOURNAL_H

#include "actors/persistence/journal.h"
#include "mgmt/node/node.h"

/** Give the system its journal, once the modules are open. A configured one is opened now. */
int node_open_journal(brant_node *node, brant_error *error);
/** The platform's `open_store` on a real machine. Thread: any, one at a time. */
int node_open_store(void *argument, struct store *store, brant_error *error);
/** Name the entity types that need a journal, if the node has none. */
void node_warn_of_no_journal(brant_node *node);

#define NO_JOURNAL_ADVICE                                                                       \
	"this node has no journal; start it with --data-dir DIR or --journal memory:, or in a " \
	"cluster with --journal postgresql://..."
/** Whether the config's kind of journal exists. It opens no store. */
int node_check_journal(brant_node *node, brant_error *error);

#endif
