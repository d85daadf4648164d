/*
 * Stands between DPDK's memif driver and its peer, on the control socket only.
 *
 * Left alone, the driver unmaps the rings on the EAL's interrupt thread the moment that the peer
 * goes, under any lcore that is reading them. It also never frees a server's socket name, and it
 * turns away a client that calls between the server's probe and its start. So Brant holds the
 * real socket, passes the handshake on to the driver through a private one, and lets the driver
 * learn of the end only once the lcores are out of it. Thread: management.
 */
#ifndef DATAPLANE_LINK_MEMIF_H
#define DATAPLANE_LINK_MEMIF_H

#include "dataplane/log.h"

struct memif;

bool memif_is_named_by(const char *device);

/** Read @p device and, for a server, take its socket. @return 0 or a negative errno. */
int memif_open(const char *device, size_t frame_max_bytes, struct log *log, struct memif **opened,
	       brant_error *error);
/** Call after memif_hang_up(), once the device is detached. NULL is allowed. */
void memif_close(struct memif *memif);

/** What to attach in place of the user's device string. */
const char *memif_device(const struct memif *memif);
/** How many frames a ring holds. */
unsigned memif_ring_slots(const struct memif *memif);
/** Call once the device is attached. @return 0 or a negative errno. */
int memif_attached(struct memif *memif, uint16_t port_id, brant_error *error);

/** Move towards a connection, starting the device when there is a peer. @return True once up. */
bool memif_connect(struct memif *memif, uint64_t now_ns);
/** Whether the peer of a connection that was up is still there. */
bool memif_peer_is_there(const struct memif *memif);
/** End any connection and stop the device. No lcore may be using it. */
void memif_hang_up(struct memif *memif);

#endif
