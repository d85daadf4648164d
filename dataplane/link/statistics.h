/* What a link's device, or the kernel, says of it. Thread: management. */
#ifndef DATAPLANE_LINK_STATISTICS_H
#define DATAPLANE_LINK_STATISTICS_H

#include "dataplane/link/link.h"

/* Each with its field in DPDK's struct rte_eth_stats. */
#define NIC_COUNTERS(X)                                                                           \
	X(ipackets, "received_frames", "frames that the NIC put in a receive ring")               \
	X(opackets, "sent_frames", "frames that the NIC sent")                                    \
	X(ibytes, "received_bytes", "bytes of the received frames")                               \
	X(obytes, "sent_bytes", "bytes of the sent frames")                                       \
	X(imissed, "missed",                                                                      \
	  "dropped since a receive ring was full: an lcore was slow or held up")                  \
	X(rx_nombuf, "no_mbuf", "times that the packet pool had no buffer to refill a ring with") \
	X(ierrors, "receive_errors", "damaged or oversized frames: check the cable and the MTU")  \
	X(oerrors, "send_errors", "frames that the NIC failed to send")

#define NIC_COUNTER_ENUM(field, name, help) NIC_##field,
enum nic_counter {
	NIC_COUNTERS(NIC_COUNTER_ENUM) NIC_COUNTER_COUNT
};

#define NIC_COUNTED_QUEUES 16 /* DPDK counts no more of them apart. */

struct nic_status {
	const char *name; /* These two last as long as the link. */
	const char *driver;
	char mac[sizeof("00:00:00:00:00:00")];
	uint64_t speed_mbps; /* 0 if it is not known. */
	bool is_virtual;     /* Then its speed is made up. */
	int numa_node;       /* Negative for any. */
	unsigned queue_pairs;
	unsigned receive_slots;
	unsigned buffers;
	uint64_t free_buffers;
	bool has_counters; /* Not every driver has. */
	uint64_t counters[NIC_COUNTER_COUNT];
	uint64_t sent_by_queue[NIC_COUNTED_QUEUES]; /* In frames. */
	uint64_t received_by_queue[NIC_COUNTED_QUEUES];
};

typedef void nic_counter_visitor(void *argument, const char *name, uint64_t value);

/** @return false if @p link is no DPDK port. */
bool nic_read_status(struct link *link, struct nic_status *status);
/** Visit the driver's own counters, of a link that is a DPDK port. */
void nic_read_extended(struct link *link, nic_counter_visitor *visit, void *argument);

struct socket_status {
	uint64_t waiting_bytes; /* Both as the kernel charges them, with its bookkeeping. */
	uint64_t buffer_bytes;
	uint64_t
		missed; /* Dropped, nearly always since the buffer was full. A train counts once. */
};

/** @return false if @p link has no UDP socket for each queue. */
bool socket_read_status(const struct link *link, unsigned queue, struct socket_status *status);

/** The sum over the queues. Thread: any. */
uint64_t link_read_counter(const struct link *link, enum link_counter counter);

#endif
