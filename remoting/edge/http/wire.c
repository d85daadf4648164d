/* Writing and reading past libmicrohttpd, with or without TLS. */
#include <errno.h>

#include "state.h"

static ssize_t plain_result(ssize_t size)
{
	return size >= 0 ? size : errno == EAGAIN || errno == EINTR ? 0 : -1;
}

static ssize_t tls_result(ssize_t size)
{
	return size >= 0 ? size : size == GNUTLS_E_AGAIN || size == GNUTLS_E_INTERRUPTED ? 0 : -1;
}

ssize_t wire_write(const struct connection *connection, const void *data, size_t size)
{
	size_t total = 0;
	ssize_t written = 1;

	if (!connection->tls)
		return plain_result(send(connection->descriptor, data, size, MSG_NOSIGNAL));
	/* A call takes one record. One that is cut short counts at the next, which repeats it. The
	 * manual asks for the same arguments then, but GnuTLS sends its own copy and reads none. */
	for (; total < size && written > 0; total += written) {
		written = tls_result(gnutls_record_send(connection->tls, (const char *)data + total,
							size - total));
		if (written < 0)
			return -1;
	}
	return total;
}

/* Undocumented: GnuTLS reads no further than one record. So with room for the largest it keeps
 * nothing back, and the descriptor alone tells when to read. */
ssize_t wire_read(const struct connection *connection, void *room, size_t size)
{
	ssize_t got = connection->tls ? gnutls_record_recv(connection->tls, room, size)
				      : recv(connection->descriptor, room, size, 0);

	return !got ? -1 : connection->tls ? tls_result(got) : plain_result(got);
}

void wire_shut(const struct connection *connection)
{
	if (connection->tls)
		gnutls_bye(connection->tls, GNUTLS_SHUT_WR);
	shutdown(connection->descriptor, SHUT_WR);
}

void wire_reset(const struct connection *connection)
{
	/* See connect(2). The descriptor stays open, for libmicrohttpd to close. */
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	if (connect(connection->descriptor, &nowhere, sizeof(nowhere)) < 0)
		shutdown(connection->descriptor, SHUT_RDWR);
}

static enum MHD_Result print_header(void *text, enum MHD_ValueKind kind, const char *name,
				    const char *value)
{
	(void)kind;
	bytes_print(text, name);
	bytes_print(text, ": ");
	bytes_print(text, value);
	bytes_print(text, "\r\n");
	return MHD_YES;
}

void wire_print_headers(struct bytes *text, struct MHD_Response *response)
{
	MHD_get_response_headers(response, print_header, text);
	bytes_print(text, "\r\n");
}
