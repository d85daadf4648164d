/* What the device under a link has carried and dropped. Thread: management. */
#ifndef DATAPLANE_LINK_PORT_TRAFFIC_H
#define DATAPLANE_LINK_PORT_TRAFFIC_H

#include "dataplane/link/link.h"

#define PORT_COUNTED_QUEUES 16 /* DPDK counts no more of them apart. */

struct port_traffic {
	const char *driver;  /* Static. */
	unsigned speed_mbit; /* 0 if unknown, and for a virtual device, which makes one up. */
	uint64_t dropped;    /* Frames, in either direction. */
	unsigned queue_count;
	struct {
		uint64_t sent, received;
	} queues[PORT_COUNTED_QUEUES];
};

/** @return false, and zeros, if @p link is no DPDK port. */
bool port_read_traffic(const struct link *link, struct port_traffic *traffic);

#endif
