/* The parts of a running node, for the rest of the management plane. */
#ifndef MGMT_NODE_NODE_H
#define MGMT_NODE_NODE_H

#include <stdatomic.h>

#include "dataplane/link/cpus.h"
#include "mgmt/config/config.h"
#include "mgmt/config/layout.h"
#include "mgmt/node/modules.h"
#include "remoting/remoting.h"

enum node_phase {
	NODE_STARTING,
	NODE_SERVING, /* Its modules have started. */
	NODE_STOPPING,
};

/** But for `phase`, `modules` and `settings`, nothing changes while the management thread runs. */
struct brant_node {
	brant_config *config;
	uint64_t started_ns;
	struct log *log;
	struct cpu_choice cpus; /* Empty if the lcores are not pinned. */
	struct layout layout;
	brant_system *system;
	bool system_runs;
	struct management *management;
	struct link *link; /* With `remoting`, NULL if the node does not listen. */
	struct remoting *remoting;
	struct module_set modules;
	pthread_mutex_t settings_lock;
	struct section *settings; /* What the modules' states borrow. Under that lock. */
	_Atomic enum node_phase phase;
};

#endif
