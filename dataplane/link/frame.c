#include "dataplane/link/frame.h"

#include <net/if_arp.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>

#include "dataplane/util.h"

#define VLAN_ID_MASK 0xfff

/* What follows an Ethernet header whose type is ETHERTYPE_VLAN. */
struct __attribute__((packed)) vlan_header {
	uint16_t priority_and_id;
	uint16_t type;
};

struct __attribute__((packed)) icmp_header {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	uint16_t id;
	uint16_t mtu; /* An echo has its sequence number here. */
};

struct __attribute__((packed)) arp_packet {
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

static inline uint16_t fold(uint64_t sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	return sum + (sum >> 16);
}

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
	return fold(sum);
}

/* The same for any size. */
static uint16_t message_sum(const uint8_t *message, size_t size)
{
	size_t whole = size - size % sizeof(uint32_t);
	uint32_t rest = 0;

	memcpy(&rest, message + whole, size - whole);
	return fold((uint64_t)header_sum(message, whole) + rest);
}

static inline size_t ipv4_header_size(const struct ipv4_header *ip)
{
	return (ip->version_and_length & 0xf) * sizeof(uint32_t);
}

static bool is_group(const struct mac *mac)
{
	return mac->bytes[0] & 1;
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

/* The message quotes the headers of the datagram that did not fit. */
static enum frame_kind parse_narrow_path(const struct station *station, uint32_t router_ip,
					 const struct icmp_header *icmp, size_t quoted_size,
					 union frame_content *content)
{
	const struct ipv4_header *ip = (const struct ipv4_header *)(icmp + 1);
	const struct udp_header *udp;

	if (quoted_size < sizeof(*ip) || ipv4_header_size(ip) < sizeof(*ip) ||
	    quoted_size < ipv4_header_size(ip) + sizeof(*udp))
		return drop(content, LINK_MALFORMED);
	udp = (const struct udp_header *)((const uint8_t *)ip + ipv4_header_size(ip));
	if (ip->from != htonl(station->address.ip) || ip->protocol != IPPROTO_UDP ||
	    (unsigned)(ntohs(udp->from) - station->address.port) >= station->queue_count)
		return drop(content, LINK_NOT_OURS);
	content->narrow = (struct narrow_path){
		.router_ip = router_ip,
		.to = { ntohl(ip->to), ntohs(udp->to) },
		.mtu_bytes = ntohs(icmp->mtu),
	};
	return FRAME_NARROW_PATH;
}

static __attribute__((noinline)) enum frame_kind
parse_icmp(const struct station *station, const struct mac *from_mac, const struct ipv4_header *ip,
	   size_t size, union frame_content *content)
{
	const uint8_t *message = (const uint8_t *)ip + ipv4_header_size(ip);
	const struct icmp_header *icmp = (const struct icmp_header *)message;
	uint32_t from_ip = ntohl(ip->from);

	if (size < sizeof(*icmp) || message_sum(message, size) != 0xffff || is_group(from_mac) ||
	    !ip_is_of_a_host(from_ip))
		return drop(content, LINK_MALFORMED);
	if (icmp->type == ICMP_DEST_UNREACH && icmp->code == ICMP_FRAG_NEEDED)
		return parse_narrow_path(station, from_ip, icmp, size - sizeof(*icmp), content);
	if (icmp->type != ICMP_ECHO || icmp->code)
		return drop(content, LINK_NOT_OURS);
	content->echo = (struct echo_request){ *from_mac, from_ip, message, size };
	return FRAME_ECHO_REQUEST;
}

static enum frame_kind parse_ipv4(const struct station *station, const struct mac *from_mac,
				  const uint8_t *packet, size_t size, union frame_content *content)
{
	const struct ipv4_header *ip = (const struct ipv4_header *)packet;
	size_t header_size, total_size;

	if (UNLIKELY(size < sizeof(*ip) || ip->version_and_length >> 4 != IPVERSION))
		return drop(content, LINK_MALFORMED);
	header_size = ipv4_header_size(ip);
	total_size = ntohs(ip->size);
	if (UNLIKELY(header_size < sizeof(*ip) || header_size > MIN(size, total_size)))
		return drop(content, LINK_MALFORMED);
	if (UNLIKELY((LIKELY(header_size == sizeof(*ip)) ? header_sum(ip, sizeof(*ip))
							 : header_sum(ip, header_size)) != 0xffff))
		return drop(content, LINK_MALFORMED);
	if (UNLIKELY(ip->to != htonl(station->address.ip) ||
		     (ip->protocol != IPPROTO_UDP && ip->protocol != IPPROTO_ICMP)))
		return drop(content, LINK_NOT_OURS);
	/* A fragment is part of a datagram that was too big for some hop. */
	if (UNLIKELY(total_size - header_size >
			     station->datagram_max_bytes + sizeof(struct udp_header) ||
		     ip->fragment & htons(IP_MF | IP_OFFMASK)))
		return drop(content, LINK_OVERSIZED);
	if (UNLIKELY(total_size > size))
		return drop(content, LINK_MALFORMED);
	if (UNLIKELY(ip->protocol == IPPROTO_ICMP))
		return parse_icmp(station, from_mac, ip, total_size - header_size, content);
	return parse_udp(station, ip, (const struct udp_header *)(packet + header_size),
			 total_size - header_size, content);
}

static enum frame_kind parse_arp(const struct station *station, const uint8_t *packet, size_t size,
				 union frame_content *content)
{
	const struct arp_packet *arp = (const struct arp_packet *)packet;

	if (size < sizeof(*arp))
		return drop(content, LINK_MALFORMED);
	if (arp->hardware != htons(ARPHRD_ETHER) || arp->protocol != htons(ETHERTYPE_IP) ||
	    (arp->operation != htons(ARPOP_REQUEST) && arp->operation != htons(ARPOP_REPLY)))
		return drop(content, LINK_NOT_OURS);
	if (arp->hardware_size != sizeof(struct mac) || arp->protocol_size != sizeof(uint32_t) ||
	    is_group(&arp->sender_mac))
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
	size_t header_size = sizeof(*ethernet);
	uint16_t type, vlan = 0;
	bool to_us;

	if (UNLIKELY(size < header_size))
		return drop(content, LINK_MALFORMED);
	type = ethernet->type;
	if (UNLIKELY(type == htons(ETHERTYPE_VLAN))) {
		const struct vlan_header *tag = (const struct vlan_header *)(ethernet + 1);

		header_size += sizeof(*tag);
		if (size < header_size)
			return drop(content, LINK_MALFORMED);
		vlan = ntohs(tag->priority_and_id) & VLAN_ID_MASK;
		type = tag->type;
	}
	if (UNLIKELY(vlan != station->vlan))
		return drop(content, LINK_NOT_OURS);
	to_us = mac_equal(&ethernet->to, &station->mac);
	if (LIKELY(to_us && type == htons(ETHERTYPE_IP)))
		return parse_ipv4(station, &ethernet->from, frame + header_size, size - header_size,
				  content);
	if (type == htons(ETHERTYPE_ARP) && (to_us || mac_equal(&ethernet->to, &everyone)))
		return parse_arp(station, frame + header_size, size - header_size, content);
	return drop(content, LINK_NOT_OURS);
}

static void write_arp(const struct station *station, uint16_t operation, uint32_t target_ip,
		      const struct mac *to, uint8_t *frame)
{
	struct ethernet_header ethernet = { *to, station->mac, htons(ETHERTYPE_ARP) };
	struct arp_packet arp = {
		.hardware = htons(ARPHRD_ETHER),
		.protocol = htons(ETHERTYPE_IP),
		.hardware_size = sizeof(struct mac),
		.protocol_size = sizeof(uint32_t),
		.operation = htons(operation),
		.sender_mac = station->mac,
		.sender_ip = htonl(station->address.ip),
		.target_ip = htonl(target_ip),
	};

	if (operation == ARPOP_REPLY)
		arp.target_mac = *to;
	memset(frame, 0, ETH_ZLEN);
	memcpy(frame, &ethernet, sizeof(ethernet));
	memcpy(frame + sizeof(ethernet), &arp, sizeof(arp));
}

void frame_write_arp_request(const struct station *station, uint32_t target_ip,
			     const struct mac *to, uint8_t *frame)
{
	write_arp(station, ARPOP_REQUEST, target_ip, to ? to : &everyone, frame);
}

void frame_write_arp_reply(const struct station *station, const struct arp_message *request,
			   uint8_t *frame)
{
	write_arp(station, ARPOP_REPLY, request->sender_ip, &request->sender_mac, frame);
}

void frame_write_echo_reply(const struct station *station, const struct echo_request *request,
			    uint8_t *frame)
{
	struct frame_headers *headers = (struct frame_headers *)frame;
	uint8_t *message = frame + offsetof(struct frame_headers, udp);
	struct icmp_header *icmp = (struct icmp_header *)message;

	memset(frame, 0, ETH_ZLEN);
	frame_prepare(station, 0, request->from_ip, &request->from_mac, headers);
	headers->ip.protocol = IPPROTO_ICMP;
	headers->ip.size = htons(sizeof(headers->ip) + request->size);
	headers->ip.checksum = 0;
	headers->ip.checksum = ~header_sum(&headers->ip, sizeof(headers->ip));
	memcpy(message, request->message, request->size);
	icmp->type = ICMP_ECHOREPLY;
	icmp->checksum = 0;
	icmp->checksum = ~message_sum(message, request->size);
}

void frame_add_tag(const struct station *station, uint8_t *frame)
{
	const uint16_t tag[] = { htons(ETHERTYPE_VLAN), htons(station->vlan) };
	size_t macs_size = offsetof(struct ethernet_header, type);

	memmove(frame - sizeof(tag), frame, macs_size);
	memcpy(frame - sizeof(tag) + macs_size, tag, sizeof(tag));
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
