/* What an lcore does for its DPDK link off the fast path: ARP, ICMP and following changes. */
#ifndef DATAPLANE_LINK_PORT_UPKEEP_H
#define DATAPLANE_LINK_PORT_UPKEEP_H

#include "dataplane/link/port_queue.h"

/** Fill @p prepared for @p ip if its next hop is known, and ask for that when it is due. */
bool port_resolve(struct port_queue *queue, uint32_t ip, struct frame_headers *prepared);

/** Drop whatever time, or a change of the link or of a neighbour, has made stale. */
void port_catch_up(struct port_queue *queue);

/** Answer, log or count a frame that is no datagram. */
void port_handle_frame(struct port_queue *queue, enum frame_kind kind,
		       const union frame_content *content);

#endif
