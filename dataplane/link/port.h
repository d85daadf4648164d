/* The link over a DPDK Ethernet device. It speaks Ethernet, ARP, IPv4, ICMP and UDP itself. */
#ifndef DATAPLANE_LINK_PORT_H
#define DATAPLANE_LINK_PORT_H

#include "dataplane/link/link.h"
#include "dataplane/log.h"

struct port_config {
	const char *device;         /* Such as "net_memif0,role=server,socket=/run/a.sock". */
	struct net_address address; /* Of queue 0. */
	unsigned prefix_bits;       /* Other peers are reached through the gateway. */
	uint32_t gateway;           /* Or 0. */
	unsigned vlan;              /* Or 0 for no tag. */
	bool shuns_offloads;        /* Ask the device for no flow rules and no checksums. */
	unsigned queue_count;
	unsigned mtu_bytes; /* 0 means LINK_DEFAULT_MTU_BYTES. */
	struct log *log;    /* Borrowed; told of choices and changes. NULL discards. */
};

/** Read "IP/PREFIX" into `address.ip` and `prefix_bits`. @return 0 or -EINVAL. */
int port_address_parse(const char *text, struct port_config *config);

/**
 * Attach the device, after eal_start(). It succeeds even if the other end is not there yet:
 * `maintain` brings the link up, and must be called for as long as the link is open.
 * Ownership: the caller ends @p link with its `close`, which detaches the device.
 * @return 0 or a negative errno.
 */
int port_link_open(const struct port_config *config, struct link **link, brant_error *error);

#endif
