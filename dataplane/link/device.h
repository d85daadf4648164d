/* Attaches, configures and watches one DPDK Ethernet device. Thread: management. */
#ifndef DATAPLANE_LINK_DEVICE_H
#define DATAPLANE_LINK_DEVICE_H

#include <rte_ethdev.h>

#include "dataplane/link/frame.h"
#include "dataplane/link/memif.h"

#define DEVICE_POOL_CACHE 128

struct device_config {
	const char *text; /* The name, then any arguments. */
	unsigned mtu_bytes;
	bool is_tagged;
	bool shuns_offloads;
	unsigned queue_pairs_max;
	unsigned packets_held; /* The most that the lcores keep outside the device's rings. */
	struct log *log;
};

struct device {
	char name[RTE_ETH_NAME_MAX_LEN];
	const char *driver;
	uint16_t port_id;
	int numa_node; /* Or SOCKET_ID_ANY. */
	unsigned queue_pairs;
	bool writes_checksums, checks_checksums; /* Of UDP. */
	struct mac mac;
	unsigned receive_slots; /* In each hardware queue. */
	struct rte_mempool *pool;
	struct rte_device *attached;
	struct memif *memif; /* NULL for any other driver. */
	/* The kernel's interface under af_packet, and a socket to ask about it; otherwise -1. */
	unsigned interface_index;
	int interface_fd;
};

/** @return 0, or a negative errno and nothing to close. */
int device_open(struct device *device, const struct device_config *config, brant_error *error);
/** No lcore may be using the device. */
void device_close(struct device *device);

/** While the link is down: try to bring it up. @return Whether lcores may now use the device. */
bool device_connect(struct device *device, uint64_t now_ns);
/** While it is up: whether it still is. If not, keep the lcores out and disconnect. */
bool device_is_connected(const struct device *device);
void device_disconnect(struct device *device);

#endif
