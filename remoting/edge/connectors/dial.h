/* Getting a TCP connection, by calling or by listening, without waiting for the peer. */
#ifndef BRANT_CONNECTORS_DIAL_H
#define BRANT_CONNECTORS_DIAL_H

#include <brant/connector.h>

struct dial {
	const char *host;
	char port[8];
	bool listens;

	int socket;   /* Or -1. */
	int listener; /* The same. It outlasts its connections. */
	struct addrinfo *addresses;
	struct addrinfo *untried; /* After a timeout, the next attempt begins here. */
};

/* As a connector's `connect`. */
int dial_connect(brant_connection *connection, struct dial *dial);
void dial_close(struct dial *dial, brant_closing reason);
/* What has broken the connection, as a negative errno, or 0. */
int dial_error(const struct dial *dial);

#endif
