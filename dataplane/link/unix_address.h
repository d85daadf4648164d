/* The address of a Unix socket: a file, or an abstract name that dies with its holder. */
#ifndef DATAPLANE_LINK_UNIX_ADDRESS_H
#define DATAPLANE_LINK_UNIX_ADDRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define UNIX_NAME_MAX_BYTES 106

struct unix_address {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
	};
	socklen_t size;
};

/** @p name is cut at UNIX_NAME_MAX_BYTES. */
static inline struct unix_address unix_address_of(const char *name, bool abstract)
{
	size_t size = strnlen(name, UNIX_NAME_MAX_BYTES);
	struct unix_address address = {
		.local.sun_family = AF_UNIX,
		.size = offsetof(struct sockaddr_un, sun_path) + size + 1,
	};

	memcpy(address.local.sun_path + abstract, name, size);
	return address;
}

#endif
