/* What the links over kernel sockets share. */
#ifndef DATAPLANE_LINK_SOCKET_H
#define DATAPLANE_LINK_SOCKET_H

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "dataplane/error.h"
#include "dataplane/link/link.h"

/* How often a busy lcore asks the kernel about sockets that had nothing the last time. */
#define QUIET_POLL_NS BRANT_US(10)

static inline struct sockaddr_in to_socket_address(struct net_address address)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(address.port),
		.sin_addr.s_addr = htonl(address.ip),
	};
}

static inline struct net_address from_socket_address(const struct sockaddr_in *address)
{
	return (struct net_address){ ntohl(address->sin_addr.s_addr), ntohs(address->sin_port) };
}

static inline bool same_address(struct net_address a, struct net_address b)
{
	return a.ip == b.ip && a.port == b.port;
}

static inline bool socket_link_is_up(const struct link *link)
{
	(void)link;
	return true;
}

static inline void socket_link_maintain(struct link *link, uint64_t now_ns)
{
	(void)link;
	(void)now_ns;
}

/** Say why a port could not be taken, and what to do. @return @p rc. */
static inline int explain_port_failure(int rc, const char *protocol, struct net_address address,
				       brant_error *error)
{
	char text[NET_ADDRESS_TEXT_BYTES];
	const char *remedy = "";

	if (rc == -EADDRINUSE)
		remedy = "; stop the program that holds it, or listen on another port "
			 "(each lcore takes one port, counting up)";
	else if (rc == -EADDRNOTAVAIL)
		remedy = "; listen on an address that this host has";
	else if (rc == -EACCES)
		remedy = "; listen on a port above 1023";
	return error_set(error, rc, "cannot use %s port %s: %s%s", protocol,
			 net_address_format(address, text), strerror(-rc), remedy);
}

#endif
