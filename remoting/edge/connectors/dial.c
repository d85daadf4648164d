#include "dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#define FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

static void set(int socket, int level, int name, int value)
{
	setsockopt(socket, level, name, &value, sizeof(value));
}

/* An idle peer that has vanished is noticed within a minute. */
static int tune(int socket)
{
	set(socket, IPPROTO_TCP, TCP_NODELAY, 1);
	set(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
	set(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
	set(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
	set(socket, IPPROTO_TCP, TCP_KEEPCNT, 3);
	return 0;
}

static void shut(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}

static void forget_addresses(struct dial *dial)
{
	if (dial->addresses)
		freeaddrinfo(dial->addresses);
	dial->addresses = dial->untried = NULL;
}

static int resolve(brant_connection *connection, struct dial *dial)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	int rc;

	forget_addresses(dial);
	rc = getaddrinfo(dial->host, dial->port, &hints, &dial->addresses);
	if (rc != 0 || !dial->addresses) {
		brant_connection_lost(connection, -EHOSTUNREACH, "%s", gai_strerror(rc));
		return -EHOSTUNREACH;
	}
	dial->untried = dial->addresses;
	return 0;
}

int dial_error(const struct dial *dial)
{
	socklen_t size = sizeof(int);
	int error = 0;

	return getsockopt(dial->socket, SOL_SOCKET, SO_ERROR, &error, &size) < 0 ? -errno : -error;
}

/* @return 0 once connected, -EAGAIN, or why this address will not do. */
static int call_next(struct dial *dial)
{
	if (dial->socket < 0) {
		const struct addrinfo *address = dial->untried;

		dial->untried = address->ai_next;
		dial->socket = socket(address->ai_family, SOCK_STREAM | FLAGS, 0);
		if (dial->socket < 0 ||
		    (connect(dial->socket, address->ai_addr, address->ai_addrlen) < 0 &&
		     errno != EINPROGRESS))
			return -errno;
	}
	if (poll(&(struct pollfd){ .fd = dial->socket, .events = POLLOUT }, 1, 0) <= 0)
		return -EAGAIN;
	return dial_error(dial);
}

static int call(brant_connection *connection, struct dial *dial)
{
	int rc = dial->socket < 0 && !dial->untried ? resolve(connection, dial) : 0;

	if (rc < 0)
		return rc;
	while ((rc = call_next(dial)) < 0 && rc != -EAGAIN) {
		shut(&dial->socket);
		if (!dial->untried)
			return brant_connection_lost(connection, rc, "%s", strerror(-rc));
	}
	if (rc == -EAGAIN) {
		brant_connection_await(connection, dial->socket, BRANT_WRITABLE);
		return rc;
	}
	forget_addresses(dial);
	return tune(dial->socket);
}

static int start_listening(brant_connection *connection, struct dial *dial)
{
	int rc = resolve(connection, dial);

	if (rc < 0)
		return rc;
	dial->listener = socket(dial->addresses->ai_family, SOCK_STREAM | FLAGS, 0);
	if (dial->listener < 0)
		return brant_connection_lost(connection, -errno, "%m");
	set(dial->listener, SOL_SOCKET, SO_REUSEADDR, 1);
	if (bind(dial->listener, dial->addresses->ai_addr, dial->addresses->ai_addrlen) < 0 ||
	    listen(dial->listener, 16) < 0)
		return brant_connection_fail(connection, -errno, "cannot listen: %m");
	return 0;
}

static int answer(brant_connection *connection, struct dial *dial)
{
	int rc = dial->listener < 0 ? start_listening(connection, dial) : 0;

	if (rc < 0)
		return rc;
	dial->socket = accept4(dial->listener, NULL, NULL, FLAGS);
	if (dial->socket >= 0)
		return tune(dial->socket);
	if (errno != EAGAIN)
		return brant_connection_lost(connection, -errno, "cannot accept: %m");
	brant_connection_await(connection, dial->listener, BRANT_READABLE);
	return -EAGAIN;
}

int dial_connect(brant_connection *connection, struct dial *dial)
{
	return dial->listens ? answer(connection, dial) : call(connection, dial);
}

void dial_close(struct dial *dial, brant_closing reason)
{
	shut(&dial->socket);
	if (reason == BRANT_CLOSING_TO_RETRY)
		return;
	shut(&dial->listener);
	forget_addresses(dial);
}
