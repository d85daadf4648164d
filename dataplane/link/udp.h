/* The link over kernel UDP sockets. It needs no privilege and no EAL. */
#ifndef DATAPLANE_LINK_UDP_H
#define DATAPLANE_LINK_UDP_H

#include "dataplane/link/link.h"

#define UDP_SOCKET_BUFFER_BYTES MIB(4) /* What each socket asks for, in each direction. */

struct udp_config {
	struct net_address address; /* Of queue 0. Port 0 picks a free run of ports. */
	unsigned queue_count;
	unsigned mtu_bytes; /* 0 means LINK_DEFAULT_MTU_BYTES. */
};

/**
 * Bind one socket for each queue.
 * Ownership: the caller ends @p link with its `close`.
 * @return 0 or a negative errno, such as -EADDRINUSE.
 */
int udp_link_open(const struct udp_config *config, struct link **link, brant_error *error);

#endif
