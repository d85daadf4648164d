/* What a node keeps for those who watch it from other threads. */
#ifndef MGMT_NODE_MONITOR_H
#define MGMT_NODE_MONITOR_H

#include <pthread.h>

#include <brant/node.h>

#include "dataplane/link/statistics.h"
#include "dataplane/link/telemetry.h"
#include "remoting/remoting.h"

#define PEER_STATE_COUNT (PEER_QUARANTINED + 1)

/** The figures that only the management thread may read at their source. */
struct sounding {
	uint64_t peers[PEER_STATE_COUNT];
	uint64_t stuck_ns[SYSTEM_LCORES_MAX];
	bool has_nic;
	bool has_sockets;
	struct nic_status nic;
	struct socket_status sockets; /* Added up. */
};

struct monitor {
	uint64_t due_ns;      /* The management thread's. */
	pthread_mutex_t lock; /* For the sounding. It is held only to copy. */
	struct sounding sounding;
	struct telemetry_source telemetry;
	const char *telemetry_folder; /* NULL unless the node answers there. */
};

/** Take a new sounding. Thread: management. */
void monitor_sound(brant_node *node);
/** The same if the last is a second old. */
void monitor_review(brant_node *node, uint64_t now_ns);

/** Whether the config asks for DPDK telemetry. */
bool monitor_wants_telemetry(const brant_node *node);
/** Answer there, if it does, from when every part of the node is open until before one closes. */
void monitor_open_telemetry(brant_node *node);
void monitor_close_telemetry(brant_node *node);

#endif
