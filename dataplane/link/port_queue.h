/* The inside of a DPDK link: what its lcores share, and what each has to itself. */
#ifndef DATAPLANE_LINK_PORT_QUEUE_H
#define DATAPLANE_LINK_PORT_QUEUE_H

#include <rte_ring.h>

#include "dataplane/link/device.h"
#include "dataplane/link/neighbours.h"

#define PORT_BURST 32
#define PORT_HANDOVER_SLOTS 512
#define PORT_PREPARED_HOSTS 64
#define PORT_NAP_NS BRANT_MS(1)
#define PORT_QUIET_NAP_NS BRANT_MS(3)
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
	uint32_t gateway;
	/* Each lcore has a hardware queue that the device fills with its frames. */
	bool is_steered;
	/* So it needs no fence at its latches, if the kernel can run one for it when asked. */
	bool pairs_are_private;
	struct device device;
	struct log *log;
	struct link_queue *queues[LINK_QUEUES_MAX];
	/* Counts the link's changes, so it is odd while up. */
	_Atomic unsigned epoch;
	struct queue_pair pairs[LINK_QUEUES_MAX];
	struct neighbours neighbours;
	/* When the rate limits will have recovered in full. */
	_Atomic uint64_t echoes_rested_ns, warnings_rested_ns;
	struct rte_eth_stats statistics; /* As the management thread last read them. */
};

struct port_queue {
	alignas(CACHE_LINE_BYTES) struct link_queue base;
	struct port *port;
	struct queue_pair *pair;
	struct rte_ring *handover; /* Frames for this lcore, or NULL if it is the only one. */
	unsigned index;
	unsigned visited_pair; /* The last that it read on behalf of other lcores. */
	bool finishes_frames;  /* With a tag, or a request for a checksum. */

	/* As of the last receive. */
	uint64_t now_ns;
	unsigned epoch;
	unsigned neighbours_version;

	uint64_t review_due_ns;
	uint64_t reviewed_traffic; /* Datagrams in and out, as of the last review. */

	unsigned lent_count, staged_count, spare_count;
	unsigned finished_count;           /* The first of the staged. */
	struct rte_mbuf *lent[PORT_BURST]; /* Behind the datagrams that the caller has. */
	struct rte_mbuf *staged[PORT_BURST];
	struct rte_mbuf *spare[PORT_BURST];
	struct frame_headers prepared[PORT_PREPARED_HOSTS]; /* By the low bits of the address. */

	struct latch handing_over; /* Keeps the writers of `handover` apart. */
};

static inline bool epoch_is_up(unsigned epoch)
{
	return epoch & 1;
}

/* While a latch is held, an epoch that was read under it keeps the device as it is. */
static inline unsigned port_epoch(const struct port *port)
{
	return atomic_load_explicit(&port->epoch, memory_order_seq_cst);
}

/** Stage a frame that is no datagram. @return Where to write it, or NULL if there is no room. */
uint8_t *port_queue_stage(struct port_queue *queue, size_t size);
/** Give up what is staged, and count it. */
void port_queue_discard(struct port_queue *queue);

/** @return Queue @p index of @p port, or NULL without memory. */
struct link_queue *port_queue_open(struct port *port, unsigned index);
/** Free a queue, before its port's device is closed. */
void port_queue_close(struct link_queue *base);

#endif
