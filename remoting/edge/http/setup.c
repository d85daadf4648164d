/* All that can fail at a server's start, done on the caller's thread so that it can be told. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <gnutls/gnutls.h>

#include "../explain.h"
#include "../sized.h"
#include "state.h"

#define PEM_MAX_BYTES (1 << 20)
#define LIMIT_MAX_BYTES (1U << 30)

static int settle_limits(brant_http_options *options, brant_error *error)
{
	options->connections_max = options->connections_max ?: 16384;
	options->header_max_bytes = options->header_max_bytes ?: 16 << 10;
	options->body_max_bytes = options->body_max_bytes ?: 1 << 20;
	options->stream_max_bytes = options->stream_max_bytes ?: UINT64_C(64) << 30;
	options->message_max_bytes = options->message_max_bytes ?: 1 << 20;
	options->backlog_max_bytes = options->backlog_max_bytes ?: 8 << 20;
	options->header_timeout_ns = options->header_timeout_ns ?: BRANT_SECONDS(10);
	options->idle_timeout_ns = options->idle_timeout_ns ?: BRANT_SECONDS(60);
	options->timeout_ns = options->timeout_ns ?: BRANT_SECONDS(30);
	if (options->header_max_bytes < 1 << 10 || options->header_max_bytes > 1 << 20)
		return explain(error, -EINVAL, "the limit on headers must be from 1KiB to 1MiB");
	if (MAX(options->body_max_bytes, options->message_max_bytes) > LIMIT_MAX_BYTES)
		return explain(error, -EINVAL,
			       "the limits on a body and a message must be at most 1GiB");
	if (MAX(options->header_timeout_ns, options->idle_timeout_ns) > BRANT_SECONDS(86400))
		return explain(error, -EINVAL, "the timeouts for a client must be at most 24h");
	return 0;
}

static int read_pem(const char *path, char **text, brant_error *error)
{
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), rc = 0;
	struct stat status = { 0 };

	if (file < 0 || fstat(file, &status) < 0)
		rc = -errno;
	else if (status.st_size > PEM_MAX_BYTES)
		rc = -EFBIG;
	else if (!(*text = calloc(1, status.st_size + 1)))
		rc = -ENOMEM;
	if (rc == 0 && read(file, *text, status.st_size) < 0)
		rc = -errno;
	if (file >= 0)
		close(file);
	return rc < 0 ? explain(error, rc, "cannot read %.500s: %s", path, strerror(-rc)) : 0;
}

static gnutls_datum_t datum_of(char *text)
{
	return (gnutls_datum_t){ (unsigned char *)text, text ? strlen(text) : 0 };
}

/* libmicrohttpd would only say that it cannot start. */
static int load_tls(struct server *server, brant_error *error)
{
	const brant_http_options *options = &server->options;
	gnutls_certificate_credentials_t trial;
	gnutls_datum_t certificate, key;
	int rc;

	if (!options->certificate_file && !options->key_file)
		return 0;
	if (!options->certificate_file || !options->key_file)
		return explain(error, -EINVAL, "TLS needs both certificate_file and key_file");
	rc = read_pem(options->certificate_file, &server->certificate, error)
		     ?: read_pem(options->key_file, &server->key, error);
	if (rc < 0)
		return rc;
	if (gnutls_certificate_allocate_credentials(&trial) < 0)
		return explain(error, -ENOMEM, "no memory for TLS");
	certificate = datum_of(server->certificate);
	key = datum_of(server->key);
	rc = gnutls_certificate_set_x509_key_mem(trial, &certificate, &key, GNUTLS_X509_FMT_PEM);
	gnutls_certificate_free_credentials(trial);
	if (rc >= 0)
		return 0;
	return explain(error, -EINVAL,
		       "%.300s and %.300s must be a certificate and its key, in PEM and with no "
		       "password: %s",
		       options->certificate_file, options->key_file, gnutls_strerror(rc));
}

static struct addrinfo *parse_address(const char *text)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *port = strrchr(text, ':');
	size_t brackets = *text == '[';
	char host[PEER_MAX] = "", *end;
	struct addrinfo *found;
	unsigned long number;

	if (!port || (size_t)(port - text) >= sizeof(host) ||
	    (port[-(port > text)] == ']') != brackets)
		return NULL;
	number = strtoul(port + 1, &end, 10);
	if (*end || number < 1 || number > UINT16_MAX)
		return NULL;
	memcpy(host, text + brackets, port - text - 2 * brackets);
	return getaddrinfo(host, port + 1, &hints, &found) == 0 ? found : NULL;
}

static int listen_on(struct server *server, const char *text, brant_error *error)
{
	struct addrinfo *address = text ? parse_address(text) : NULL;
	int on = 1, rc = 0, listener;

	if (!address)
		return explain(error, -EINVAL,
			       "the HTTP server needs `listen` as IP:PORT, such as 127.0.0.1:8080, "
			       "and has '%.100s'",
			       text ?: "");
	listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(listener, address->ai_addr, address->ai_addrlen) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		rc = -errno;
	server->listener = listener;
	freeaddrinfo(address);
	if (rc == 0)
		return 0;
	return explain(error, rc, "cannot serve HTTP on %s: %s%s", text, strerror(-rc),
		       rc == -EADDRINUSE ? "; stop what listens there, or choose another port"
					 : "");
}

static int start_engine(struct server *server, brant_error *error)
{
	server->hangups = epoll_create1(EPOLL_CLOEXEC);
	if (server->hangups >= 0 && engine_create(server))
		return 0;
	return explain(error, -EIO, "libmicrohttpd cannot start: %s", strerror(errno));
}

void server_free(struct server *server)
{
	engines_free(server);
	if (server->listener >= 0)
		close(server->listener);
	if (server->hangups >= 0)
		close(server->hangups);
	if (server->key)
		explicit_bzero(server->key, strlen(server->key));
	free(server->key);
	free(server->certificate);
	reader_free(&server->spare_reader);
	routes_free(&server->routes);
	free(server);
}

static int launch(brant_ctx *ctx, struct server *server, brant_ref *ref, brant_error *error)
{
	brant_http_options *options = &server->options;
	int rc = settle_limits(options, error);

	rc = rc ?: routes_copy(&server->routes, options, error);
	rc = rc ?: load_tls(server, error);
	rc = rc ?: listen_on(server, options->listen, error);
	rc = rc ?: start_engine(server, error);
	if (rc < 0)
		return rc;
	rc = brant_spawn(ctx, &server_type,
			 &(brant_spawn_options){ .name = options->name,
						 .state = &server,
						 .dispatcher = BRANT_IO,
						 .placement = BRANT_PLACE_WORKER,
						 .worker = options->worker },
			 ref);
	return rc < 0 ? explain(error, rc, "cannot spawn the HTTP server: %s", strerror(-rc)) : 0;
}

int brant_http_serve_sized(brant_ctx *ctx, const brant_http_options *options, brant_ref *ref,
			   brant_error *error, size_t size)
{
	struct server *server = calloc(1, sizeof(*server));
	brant_error own, *why = error ?: &own;
	int rc;

	if (!server)
		return explain(why, -ENOMEM, "no memory for the HTTP server");
	server->listener = server->hangups = -1;
	if (sized_copy(&server->options, sizeof(server->options), options, size))
		rc = launch(ctx, server, ref, why);
	else
		rc = explain(why, -ENOTSUP, "an option of the HTTP server needs a newer Brant");
	if (rc == 0) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the server's actor owns it now. */
		brant_log(ctx, BRANT_INFO, "serving http%s://%s", options->key_file ? "s" : "",
			  options->listen);
		return 0;
	}
	if (!error)
		brant_log(ctx, BRANT_ERROR, "%s", own.text);
	server_free(server);
	return rc;
}
