/* Addresses and settings that all links share. */
#include "dataplane/link/link.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "dataplane/error.h"
#include "dataplane/link/port.h"

/* Read an IP, @p separator and a number up to @p max. */
static int parse_ip_and_number(const char *text, size_t size, char separator, unsigned max,
			       uint32_t *ip, unsigned *number)
{
	const char *split = memchr(text, separator, size);
	const char *end = text + size;
	char dotted[INET_ADDRSTRLEN] = "";
	struct in_addr parsed;

	if (!split || split + 1 == end || split - text >= INET_ADDRSTRLEN || memchr(text, 0, size))
		return -EINVAL;
	memcpy(dotted, text, split - text);
	if (inet_pton(AF_INET, dotted, &parsed) != 1)
		return -EINVAL;
	*ip = ntohl(parsed.s_addr);
	*number = 0;
	for (const char *digit = split + 1; digit < end; digit++) {
		*number = *number * 10 + (*digit - '0');
		if (!isdigit((unsigned char)*digit) || *number > max)
			return -EINVAL;
	}
	return 0;
}

int net_address_parse(const char *text, size_t size, struct net_address *address)
{
	unsigned port;
	uint32_t ip;

	if (parse_ip_and_number(text, size, ':', UINT16_MAX, &ip, &port) < 0)
		return -EINVAL;
	*address = (struct net_address){ .ip = ip, .port = port };
	return 0;
}

const char *net_address_format(struct net_address address, char text[NET_ADDRESS_TEXT_BYTES])
{
	snprintf(text, NET_ADDRESS_TEXT_BYTES, "%u.%u.%u.%u:%u", address.ip >> 24,
		 address.ip >> 16 & 0xff, address.ip >> 8 & 0xff, address.ip & 0xff, address.port);
	return text;
}

const char *net_ip_format(uint32_t ip, char text[NET_ADDRESS_TEXT_BYTES])
{
	return inet_ntop(AF_INET, &(struct in_addr){ htonl(ip) }, text, NET_ADDRESS_TEXT_BYTES);
}

int port_address_parse(const char *text, struct port_config *config)
{
	unsigned bits;
	uint32_t ip;

	if (parse_ip_and_number(text, strlen(text), '/', 32, &ip, &bits) < 0)
		return -EINVAL;
	config->address.ip = ip;
	config->prefix_bits = bits;
	return 0;
}

int link_describe(struct link *link, struct net_address address, unsigned queue_count,
		  unsigned mtu_bytes, brant_error *error)
{
	if (!mtu_bytes)
		mtu_bytes = LINK_DEFAULT_MTU_BYTES;
	if (mtu_bytes < LINK_MTU_MIN_BYTES || mtu_bytes > LINK_MTU_MAX_BYTES)
		return error_set(error, -EINVAL, "the MTU is %u bytes; set it from %u to %u",
				 mtu_bytes, LINK_MTU_MIN_BYTES, LINK_MTU_MAX_BYTES);
	if (queue_count < 1 || queue_count > LINK_QUEUES_MAX)
		return error_set(error, -EINVAL, "a link serves 1 to %u lcores, not %u",
				 LINK_QUEUES_MAX, queue_count);
	if (address.port + queue_count - 1 > UINT16_MAX)
		return error_set(error, -EINVAL,
				 "%u lcores need UDP ports %u to %u, but the last is 65535; "
				 "choose a lower port",
				 queue_count, address.port, address.port + queue_count - 1);
	link->address = address;
	link->queue_count = queue_count;
	link->datagram_max_bytes = mtu_bytes - LINK_IP_UDP_HEADER_BYTES;
	return 0;
}
