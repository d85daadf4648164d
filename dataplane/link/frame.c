#include "dataplane/link/frame.h"

#include <net/if_arp.h>
#include <netinet/ip.h>

#include "dataplane/util.h"

struct __attribute__((packed)) arp_frame {
	struct ethernet_header ethernet;
	uint16_t hardware;
	uint16_t protocol;
	uint8_t hardware_size;
	uint8_t protocol_size;
	uint16_t operation;
	struct mac sender_mac;
	uint32_t sender_ip;
	struct mac target_mac;
	uint32_t target_ip;
};

static const struct mac everyone = { { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } };

/* The ones' complement sum of a header, whose size is a multiple of 4. */
static inline uint16_t header_sum(const void *header, size_t size)
{
	uint64_t sum = 0;

#pragma GCC unroll 5
	for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, (const char *)header + at, sizeof(word));
		sum += word;
	}
	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	return sum + (sum >> 16);
}

static enum frame_kind drop(union frame_content *content, enum link_counter reason)
{
	content->drop_reason = reason;
	return FRAME_DROPPED;
}

/* @p size is what the IP header leaves for UDP. */
static enum frame_kind parse_udp(const struct station *station, const struct ipv4_header *ip,
				 const struct udp_header *udp, size_t size,
				 union frame_content *content)
{
	unsigned queue;

	if (UNLIKELY(size < sizeof(*udp) || ntohs(udp->size) != size))
		return drop(content, LINK_MALFORMED);
	queue = ntohs(udp->to) - station->address.port;
	if (UNLIKELY(queue >= station->queue_count))
		return drop(content, LINK_NOT_OURS);
	content->queue = queue;
	content->datagram = (struct datagram){
		.data = (const uint8_t *)(udp + 1),
		.size = size - sizeof(*udp),
		.from = { .ip = ntohl(ip->from), .port = ntohs(udp->from) },
	};
	return FRAME_DATAGRAM;
}

static enum frame_kind parse_ipv4(const struct station *station, const uint8_t *packet, size_t size,
				  union frame_content *content)
{
	const struct ipv4_header *ip = (const struct ipv4_header *)packet;
	size_t header_size, total_size;

	if (UNLIKELY(size < sizeof(*ip) || ip->version_and_length >> 4 != IPVERSION))
		return drop(content, LINK_MALFORMED);
	header_size = (ip->version_and_length & 0xf) * sizeof(uint32_t);
	total_size = ntohs(ip->size);
	if (UNLIKELY(header_size < sizeof(*ip) || header_size > MIN(size, total_size)))
		return drop(content, LINK_MALFORMED);
	if (UNLIKELY((LIKELY(header_size == sizeof(*ip)) ? header_sum(ip, sizeof(*ip))
							 : header_sum(ip, header_size)) != 0xffff))
		return drop(content, LINK_MALFORMED);
	if (UNLIKELY(ip->to != htonl(station->address.ip) || ip->protocol != IPPROTO_UDP))
		return drop(content, LINK_NOT_OURS);
	/* A fragment is part of a datagram that was too big for some hop. */
	if (UNLIKELY(total_size - header_size >
			     station->datagram_max_bytes + sizeof(struct udp_header) ||
		     ip->fragment & htons(IP_MF | IP_OFFMASK)))
		return drop(content, LINK_OVERSIZED);
	if (UNLIKELY(total_size > size))
		return drop(content, LINK_MALFORMED);
	return parse_udp(station, ip, (const struct udp_header *)(packet + header_size),
			 total_size - header_size, content);
}

static enum frame_kind parse_arp(const struct station *station, const uint8_t *frame, size_t size,
				 union frame_content *content)
{
	const struct arp_frame *arp = (const struct arp_frame *)frame;

	if (size < sizeof(*arp))
		return drop(content, LINK_MALFORMED);
	if (arp->hardware != htons(ARPHRD_ETHER) || arp->protocol != htons(ETHERTYPE_IP) ||
	    (arp->operation != htons(ARPOP_REQUEST) && arp->operation != htons(ARPOP_REPLY)))
		return drop(content, LINK_NOT_OURS);
	if (arp->hardware_size != sizeof(struct mac) || arp->protocol_size != sizeof(uint32_t) ||
	    arp->sender_mac.bytes[0] & 1 /* A group cannot be a sender. */)
		return drop(content, LINK_MALFORMED);
	/* A host announces itself by asking for its own address. */
	if (arp->target_ip != htonl(station->address.ip) && arp->target_ip != arp->sender_ip)
		return drop(content, LINK_NOT_OURS);
	if (mac_equal(&arp->sender_mac, &station->mac))
		return drop(content, LINK_NOT_OURS);
	content->arp = (struct arp_message){
		.is_request = arp->operation == htons(ARPOP_REQUEST),
		.sender_mac = arp->sender_mac,
		.sender_ip = ntohl(arp->sender_ip),
		.target_ip = ntohl(arp->target_ip),
	};
	return FRAME_ARP;
}

enum frame_kind frame_parse(const struct station *station, const uint8_t *frame, size_t size,
			    union frame_content *content)
{
	const struct ethernet_header *ethernet = (const struct ethernet_header *)frame;
	bool to_us;

	if (UNLIKELY(size < sizeof(*ethernet)))
		return drop(content, LINK_MALFORMED);
	to_us = mac_equal(&ethernet->to, &station->mac);
	if (LIKELY(to_us && ethernet->type == htons(ETHERTYPE_IP)))
		return parse_ipv4(station, frame + sizeof(*ethernet), size - sizeof(*ethernet),
				  content);
	if (ethernet->type == htons(ETHERTYPE_ARP) &&
	    (to_us || mac_equal(&ethernet->to, &everyone)))
		return parse_arp(station, frame, size, content);
	return drop(content, LINK_NOT_OURS);
}

void frame_write_arp(const struct station *station, uint32_t target_ip, const struct mac *asker,
		     uint8_t *frame)
{
	struct arp_frame arp = {
		.ethernet = { asker ? *asker : everyone, station->mac, htons(ETHERTYPE_ARP) },
		.hardware = htons(ARPHRD_ETHER),
		.protocol = htons(ETHERTYPE_IP),
		.hardware_size = sizeof(struct mac),
		.protocol_size = sizeof(uint32_t),
		.operation = htons(asker ? ARPOP_REPLY : ARPOP_REQUEST),
		.sender_mac = station->mac,
		.sender_ip = htonl(station->address.ip),
		.target_ip = htonl(target_ip),
	};

	if (asker)
		arp.target_mac = *asker;
	memset(frame, 0, ETH_ZLEN);
	memcpy(frame, &arp, sizeof(arp));
}

void frame_prepare(const struct station *station, unsigned queue, uint32_t to_ip,
		   const struct mac *next_hop, struct frame_headers *prepared)
{
	*prepared = (struct frame_headers){
		.ethernet = { *next_hop, station->mac, htons(ETHERTYPE_IP) },
		.ip.version_and_length = IPVERSION << 4 | sizeof(struct ipv4_header) / 4,
		.ip.fragment = htons(IP_DF),
		.ip.hops = IPDEFTTL,
		.ip.protocol = IPPROTO_UDP,
		.ip.from = htonl(station->address.ip),
		.ip.to = htonl(to_ip),
		.udp.from = htons(station->address.port + queue),
	};
	prepared->ip.checksum = header_sum(&prepared->ip, sizeof(prepared->ip));
}
