/* Reads and writes the Ethernet frames of a DPDK port: ARP, and UDP and ICMP over IPv4. No I/O. */
#ifndef DATAPLANE_LINK_FRAME_H
#define DATAPLANE_LINK_FRAME_H

#include <arpa/inet.h>
#include <assert.h>
#include <net/ethernet.h>
#include <string.h>

#include "dataplane/link/link.h"

#define FRAME_TAG_BYTES 4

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
	uint16_t vlan; /* Or 0 for no tag. */
};

struct arp_message {
	bool is_request;
	struct mac sender_mac;
	uint32_t sender_ip;
	uint32_t target_ip;
};

struct echo_request {
	struct mac from_mac;
	uint32_t from_ip;
	const uint8_t *message; /* From the ICMP header on. Points into the frame. */
	size_t size;
};

/** A router's word that one of the station's datagrams needed fragmenting. */
struct narrow_path {
	uint32_t router_ip;
	struct net_address to;
	unsigned mtu_bytes;
};

enum frame_kind {
	FRAME_DATAGRAM,
	FRAME_ARP,
	FRAME_ECHO_REQUEST,
	FRAME_NARROW_PATH,
	FRAME_DROPPED,
};

/** What a frame held, by its kind. */
union frame_content {
	struct {
		struct datagram datagram; /* Points into the frame. */
		unsigned queue;
	};
	struct arp_message arp;
	struct echo_request echo;
	struct narrow_path narrow;
	enum link_counter drop_reason;
};

/** Any bytes are safe. The UDP checksum is not checked, since a datagram's seal covers more. */
enum frame_kind frame_parse(const struct station *station, const uint8_t *frame, size_t size,
			    union frame_content *content);

/** Write ETH_ZLEN bytes that ask the host @p to for @p target_ip, or everyone if it is NULL. */
void frame_write_arp_request(const struct station *station, uint32_t target_ip,
			     const struct mac *to, uint8_t *frame);
/** Write ETH_ZLEN bytes that answer @p request. */
void frame_write_arp_reply(const struct station *station, const struct arp_message *request,
			   uint8_t *frame);

static inline size_t frame_echo_reply_size(const struct echo_request *request)
{
	return MAX(ETH_ZLEN, ETHER_HDR_LEN + sizeof(struct ipv4_header) + request->size);
}

void frame_write_echo_reply(const struct station *station, const struct echo_request *request,
			    uint8_t *frame);

/** Give a written frame the station's VLAN tag. It then starts FRAME_TAG_BYTES earlier. */
void frame_add_tag(const struct station *station, uint8_t *frame);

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

/** Whether the sender of a parsed datagram gave it a UDP checksum. */
static inline bool frame_has_udp_checksum(const struct datagram *datagram)
{
	return ((const struct udp_header *)datagram->data - 1)->checksum;
}

static inline bool mac_equal(const struct mac *a, const struct mac *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool ip_is_of_a_host(uint32_t ip)
{
	return ip && !IN_MULTICAST(ip) && ip != INADDR_BROADCAST;
}

/** Whether @p ip is another host in the station's subnet. */
static inline bool station_is_neighbour(const struct station *station, uint32_t ip)
{
	return ip && ip != station->address.ip && !((ip ^ station->address.ip) & station->netmask);
}

#endif
