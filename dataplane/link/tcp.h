/* The link over kernel TCP sockets, for networks that block UDP. It needs no privilege or EAL. */
#ifndef DATAPLANE_LINK_TCP_H
#define DATAPLANE_LINK_TCP_H

#include "dataplane/link/link.h"
#include "dataplane/log.h"

#define TCP_KEY_BYTES 32
#define TCP_KEYS_MAX 2
#define TCP_DATAGRAM_MAX_BYTES (LINK_MTU_MAX_BYTES - LINK_IP_UDP_HEADER_BYTES)
#define TCP_STRANGERS_MAX 64 /* For the listening port, and again for the data ports together. */

/** Two ends trust each other if they have a key in common. With one key, give it twice. */
struct tcp_keys {
	uint8_t keys[TCP_KEYS_MAX][TCP_KEY_BYTES];
};

struct tcp_config {
	struct net_address listen; /* Lcore N has the port N + 1 above it. */
	unsigned lcores;
	uint64_t patience_ns; /* For a connection to prove itself, and for TCP to get bytes over. */
	struct log *log;      /* Borrowed, or NULL. */
};

/**
 * Listen on every port. The link has one queue for each lcore, and then tcp_control_queue().
 * Ownership: the caller ends @p link with its `close`.
 * @return 0 or a negative errno, such as -EADDRINUSE.
 */
int tcp_link_open(const struct tcp_config *config, const struct tcp_keys *keys, struct link **link,
		  brant_error *error);
/** Use these keys for connections from now on. Those that are open stay. Thread: not an lcore. */
void tcp_link_set_keys(struct link *link, const struct tcp_keys *keys);

/**
 * The queue of the listening port, for the management thread. It keeps datagrams while it dials.
 * It also passes up a few from an end with another key, so that they can be refused by name: they
 * come from that socket's own address, and an answer must be reserved before the next `receive`.
 */
static inline struct link_queue *tcp_control_queue(const struct link *link)
{
	return link->queues[link->queue_count - 1];
}

#endif
