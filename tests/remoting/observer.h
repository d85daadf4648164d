/* An actor for the lab that watches refs and notes the events about peers. */
#ifndef TESTS_REMOTING_OBSERVER_H
#define TESTS_REMOTING_OBSERVER_H

#include "tests/remoting/lab.h"

/** Keep it for as long as its actor lives. */
struct observer {
	brant_ref ref;
	struct lab_node *node;
	unsigned terminations;
	brant_reason last_reason;
	struct brant_peer_changed last_change;
	char story[512]; /* Such as "b gated silent; b idle silent; ". */
};

/** Spawn it on the node's last lcore. */
void observer_spawn(struct observer *observer, struct lab *lab, unsigned node);
/** Have it watch, and run the lab for a millisecond. */
void observer_watch(struct observer *observer, brant_ref actor);

#endif
