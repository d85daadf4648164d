/* Reads and writes the Ethernet frames of a DPDK port: UDP over IPv4, and ARP. It does no I/O. */
#ifndef DATAPLANE_LINK_FRAME_H
#define DATAPLANE_LINK_FRAME_H

#include <arpa/inet.h>
#include <assert.h>
#include <net/ethernet.h>
#include <string.h>

#include "dataplane/link/link.h"

struct mac {
	uint8_t bytes[ETHER_ADDR_LEN];
};

/* The layouts on the wire, in network order. */
struct __attribute__((packed)) ethernet_header {
	struct mac to;
	struct mac from;
	uint16_t type;
};

struct __attribute__((packed)) ipv4_header {
	uint8_t version_and_length;
	uint8_t service;
	uint16_t size;
	uint16_t id;
	uint16_t fragment;
	uint8_t hops;
	uint8_t protocol;
	uint16_t checksum;
	uint32_t from;
	uint32_t to;
};

struct __attribute__((packed)) udp_header {
	uint16_t from;
	uint16_t to;
	uint16_t size;
	uint16_t checksum;
};

struct __attribute__((packed)) frame_headers {
	struct ethernet_header ethernet;
	struct ipv4_header ip;
	struct udp_header udp;
};

static_assert(sizeof(struct frame_headers) == ETHER_HDR_LEN + LINK_IP_UDP_HEADER_BYTES,
	      "the headers have padding");

/** Who a port is on its network. */
struct station {
	struct mac mac;
	struct net_address address; /* Of queue 0. */
	uint32_t netmask;
	unsigned queue_count;
	size_t datagram_max_bytes;
};

struct arp_message {
	bool is_request;
	struct mac sender_mac;
	uint32_t sender_ip;
	uint32_t target_ip;
};

enum frame_kind {
	FRAME_DATAGRAM,
	FRAME_ARP,
	FRAME_DROPPED,
};

/** What a frame held, by its kind. */
union frame_content {
	struct {
		struct datagram datagram; /* Points into the frame. */
		unsigned queue;
	};
	struct arp_message arp;
	enum link_counter drop_reason;
};

/** Any bytes are safe. The UDP checksum is not checked, since a datagram's seal covers more. */
enum frame_kind frame_parse(const struct station *station, const uint8_t *frame, size_t size,
			    union frame_content *content);

/** Write an ARP frame of ETH_ZLEN bytes: a reply to @p asker, or a request if that is NULL. */
void frame_write_arp(const struct station *station, uint32_t target_ip, const struct mac *asker,
		     uint8_t *frame);

/** Prepare the headers that all of a queue's datagrams to one host share. */
void frame_prepare(const struct station *station, unsigned queue, uint32_t to_ip,
		   const struct mac *next_hop, struct frame_headers *prepared);

/** Write the headers of a datagram of @p size bytes. @return Where its payload goes. */
static inline uint8_t *frame_write_headers(const struct frame_headers *prepared, uint16_t to_port,
					   size_t size, uint8_t *frame)
{
	struct frame_headers *headers = (struct frame_headers *)frame;
	uint16_t ip_size = htons(size + LINK_IP_UDP_HEADER_BYTES);
	/* A prepared checksum is the plain sum of every field but the size. */
	uint32_t sum = prepared->ip.checksum + ip_size;

	*headers = *prepared;
	headers->ip.size = ip_size;
	headers->ip.checksum = ~(sum + (sum >> 16));
	headers->udp.to = htons(to_port);
	headers->udp.size = htons(size + sizeof(struct udp_header));
	return frame + sizeof(*headers);
}

static inline bool mac_equal(const struct mac *a, const struct mac *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/** Whether @p ip is another host in the station's subnet. */
static inline bool station_is_neighbour(const struct station *station, uint32_t ip)
{
	return ip && ip != station->address.ip && !((ip ^ station->address.ip) & station->netmask);
}

#endif
