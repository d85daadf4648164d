/*
 * An HTTP/1.1 client: an actor on BRANT_IO with a pool of connections. Link with brant-http-client.
 *
 *	brant_fetch_options request = { .url = "https://example.org", .path = BRANT_TEXTS(name) };
 *
 *	brant_fetch(ctx, client, &request, NULL);
 *	...
 *	const struct brant_fetched *fetched = BRANT_AS(msg, brant_fetched);
 *
 * Thread: the context's own. Ownership: arguments are copied. Errors are negative errno values,
 * explained in `error`, which may be NULL.
 */
#ifndef BRANT_HTTP_CLIENT_H
#define BRANT_HTTP_CLIENT_H

#include <brant/graph.h>

/** Bytes in a request's URL and headers, and in all the heads and trailers that answer it. */
#define BRANT_FETCH_HEAD_MAX (64 << 10)

/** Zero means the default. */
typedef struct brant_http_client_options {
	const char *name;       /* Of the actor, as for brant_spawn(). */
	const char *dispatcher; /* BRANT_IO by default. It cannot be a group of lcores. */

	unsigned connections_max;      /* 256 by default. */
	unsigned host_connections_max; /* To one scheme, host and port: 8 by default. */
	unsigned queue_max;            /* Requests that wait for a connection: 1,024 by default. */
	uint64_t connect_timeout_ns;   /* With the name's look-up and TLS: 10 s by default. */
	uint64_t idle_timeout_ns;      /* For a server that moves no byte: 30 s by default. */

	const char *ca_file; /* PEM certificates to trust, instead of the system's. */
	const char *proxy;   /* Such as "http://proxy:3128". The environment's is never used. */
	bool trusts_anyone;  /* Check neither certificates nor their names. */
} brant_http_client_options;

/**
 * brant_http_client_spawn(ctx, options, &client, error) starts a client, which any actor of this
 * node may use until it is stopped like any other. `options` may be NULL.
 * @return As brant_spawn(); or why `ca_file` cannot be read.
 */
#define brant_http_client_spawn(ctx, ...) \
	brant_http_client_spawn_sized(ctx, __VA_ARGS__, sizeof(brant_http_client_options))
BRANT_API int brant_http_client_spawn_sized(brant_ctx *ctx,
					    const brant_http_client_options *options,
					    brant_ref *client, brant_error *error, size_t size);

/** Zero means the default. */
typedef struct brant_fetch_options {
	const char *method;  /* GET by default, or POST with a body. */
	const char *url;     /* http:// or https://, escaped already. Users' text goes below. */
	brant_texts path;    /* Segments to escape and add. None may be "", "." or "..". */
	brant_texts query;   /* Names and values in turn, to escape and add. */
	brant_texts headers; /* Names and values in turn, with no control character but a tab. */

	const void *body;
	size_t body_size;
	brant_ref upload;     /* Instead of `body`: an offer of items, from brant_sink_offer(). */
	uint64_t upload_size; /* Its bytes, if they are known. Otherwise it goes in chunks. */

	bool streams_response;     /* The outcome comes with the head, and the body follows. */
	unsigned redirects;        /* The most to follow, for GET, HEAD and POST with no upload. */
	size_t response_max_bytes; /* Bytes in its body: 1 MiB by default, or any number if
				      streamed. */
	/* For all of it, with the wait in the queue: 30 s by default, or none with a stream. */
	uint64_t timeout_ns;
	uint64_t tag; /* What brant_tag() returns with the outcome. */
} brant_fetch_options;

/**
 * A response, whatever its status, or a failure:
 *   -ENXIO            the host's name does not resolve
 *   -ECONNREFUSED     no connection could be made
 *   -EKEYREJECTED     the certificate is not trusted, or is for another name
 *   -ETIMEDOUT        one of the timeouts, which `text` names
 *   -ECONNRESET       the connection ended early
 *   -EPROTO           the server broke the rules of HTTP or TLS
 *   -EMSGSIZE         the head or the body is over its limit
 *   -ELOOP            too many redirects
 *   -EPROTONOSUPPORT  a redirect to another protocol, or from https to http
 *   -EBUSY            the queue is full
 *   -ECANCELED        it was cancelled, or the client stopped
 *   -EINVAL           a malformed URL, a useless `ca_file`, or an upload of the wrong size
 *   -ENOBUFS, -EIO, or the failure of the upload's stream
 */
struct brant_fetched {
	int32_t error;
	uint32_t status;
	brant_ref stream; /* With `streams_response`: items of bytes, for brant_source_ref(). */
	uint32_t body_size;
	uint32_t headers_size; /* They follow the body. */
	char text[256];        /* Of a failure. */
	char body[];           /* With a NUL after it. */
};
BRANT_MESSAGE(brant_fetched, 0x341, BRANT_TAIL(brant_fetched, body));

/**
 * brant_fetch(ctx, client, options, error) makes a request. The calling actor then receives exactly
 * one outcome under the tag: `brant_fetched`, or `brant_ask_failed` if the client did not take the
 * request. If the actor stops before that, the request is cancelled.
 * @return 0; -EINVAL; -EMSGSIZE past the limit above or that of a message; or as brant_ask().
 */
#define brant_fetch(ctx, ...) brant_fetch_sized(ctx, __VA_ARGS__, sizeof(brant_fetch_options))
BRANT_API int brant_fetch_sized(brant_ctx *ctx, brant_ref client,
				const brant_fetch_options *options, brant_error *error,
				size_t size);

/**
 * brant_fetch_wait(ctx, client, options, &fetched, error) is the same for an attached thread, which
 * blocks. Ownership: as for the outcome of brant_ask_wait().
 * @return 0 with a response. Otherwise the failure, or as brant_fetch() and brant_ask_wait().
 */
#define brant_fetch_wait(ctx, ...) \
	brant_fetch_wait_sized(ctx, __VA_ARGS__, sizeof(brant_fetch_options))
BRANT_API int brant_fetch_wait_sized(brant_ctx *ctx, brant_ref client,
				     const brant_fetch_options *options,
				     const struct brant_fetched **fetched, brant_error *error,
				     size_t size);

/**
 * Cancel the calling actor's requests that have @p tag. Each still has its one outcome, and a
 * response's stream that is under way fails. @return As brant_tell().
 */
BRANT_API int brant_fetch_cancel(brant_ctx *ctx, brant_ref client, uint64_t tag);

/** The first header called @p name, in any case, or NULL. Thread: any. It is borrowed. */
BRANT_API const char *brant_fetched_header(const struct brant_fetched *fetched, const char *name);
/** Step to the next header, or to the first if `*value` is NULL. @return false after the last. */
BRANT_API bool brant_fetched_next_header(const struct brant_fetched *fetched, const char **name,
					 const char **value);

/**
 * Write @p text with all but letters, digits and "-._~" as %XX, and a NUL. Thread: any.
 * @return Its length, or -ENOSPC, and then @p out is empty.
 */
BRANT_API int brant_url_escape(char *out, size_t size, const char *text);

#endif
