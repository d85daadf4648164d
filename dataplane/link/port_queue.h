/* The inside of a DPDK link: what its lcores share, and what each has to itself. */
#ifndef DATAPLANE_LINK_PORT_QUEUE_H
#define DATAPLANE_LINK_PORT_QUEUE_H

#include <rte_ring.h>

#include "dataplane/link/device.h"
#include "dataplane/link/neighbours.h"

#define PORT_BURST 32
#define PORT_HANDOVER_SLOTS 512
#define PORT_PREPARED_HOSTS 64
/* Received, staged, spare, and in a pool cache, which may grow by half. */
#define PORT_QUEUE_PACKETS_MAX (3 * PORT_BURST + 2 * DEVICE_POOL_CACHE)

/** A hardware queue pair. Whoever holds a latch may use that direction, if the port is up. */
struct queue_pair {
	struct latch receiving;
	struct latch transmitting;
	uint16_t id;
};

struct port {
	struct link base;
	struct station station;
	struct device device;
	struct log *log;
	struct link_queue *queues[LINK_QUEUES_MAX];
	/* Counts the link's changes, so it is odd while up. Written with every latch held. */
	_Atomic unsigned epoch;
	struct queue_pair pair;
	struct neighbours neighbours;
};

struct port_queue {
	alignas(CACHE_LINE_BYTES) struct link_queue base;
	struct port *port;
	struct queue_pair *pair;
	struct rte_ring *handover; /* Frames for this lcore, or NULL if it is the only one. */
	unsigned index;

	/* As of the last receive. */
	uint64_t now_ns;
	unsigned epoch;
	unsigned neighbours_version;

	unsigned lent_count, staged_count, spare_count;
	struct rte_mbuf *lent[PORT_BURST]; /* Behind the datagrams that the caller has. */
	struct rte_mbuf *staged[PORT_BURST];
	struct rte_mbuf *spare[PORT_BURST];
	struct frame_headers prepared[PORT_PREPARED_HOSTS]; /* By the low bits of the address. */
};

static inline bool epoch_is_up(unsigned epoch)
{
	return epoch & 1;
}

/** @return Queue @p index of @p port, or NULL without memory. */
struct link_queue *port_queue_open(struct port *port, unsigned index);
/** Free a queue, before its port's device is closed. */
void port_queue_close(struct link_queue *base);

#endif
