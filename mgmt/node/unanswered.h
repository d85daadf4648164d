/*
 * Tells the operator of addresses that never answer a hello over UDP, where nothing else says that
 * nobody listens. Thread: management.
 */
#ifndef MGMT_NODE_UNANSWERED_H
#define MGMT_NODE_UNANSWERED_H

#include "mgmt/node/node.h"

#define UNANSWERED_MAX 16 /* More addresses wait until some of these have answered or gone. */

/** Zero is empty. */
struct unanswered {
	uint64_t due_ns;
	size_t count;
	struct unanswered_call {
		struct net_address address;
		unsigned looks;
	} calls[UNANSWERED_MAX];
};

/** Warn once of each address that has been called in vain for a while. Call it now and then. */
void unanswered_review(struct unanswered *unanswered, const brant_node *node, uint64_t now_ns);

#endif
