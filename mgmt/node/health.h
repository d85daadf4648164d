/* Whether a node is live and ready. The management thread judges, and any thread may ask. */
#ifndef MGMT_NODE_HEALTH_H
#define MGMT_NODE_HEALTH_H

#include <pthread.h>

#include <brant/node.h>

#include "actors/system.h"

/** It changes whenever an lcore ends a pass or a handler. */
struct progress {
	uint64_t passes;
	uint64_t handled;
	const brant_msg *msg;
};

struct pulse {
	struct progress progress;
	uint64_t stuck_ns; /* In whole rounds, which unlike the clock stand still with the process.
			    */
};

struct health {
	_Atomic uint64_t timeout_ns; /* A reload may change it. */

	/* The management thread's. */
	uint64_t round_due_ns;
	struct pulse pulses[SYSTEM_LCORES_MAX];

	pthread_mutex_t lock;    /* For the rest. It is held only to copy. */
	uint64_t reviewed_ns;    /* 0 before the first review. */
	brant_error why_stuck;   /* Empty if no lcore is. */
	brant_error why_unready; /* Empty if the node is ready. */
};

/** Judge the node afresh. Thread: management, in each turn. */
void health_review(brant_node *node, uint64_t now_ns);

#endif
