/*
 * An HTTP/1.1 server whose routes lead to actors. Link with libbrant-http.
 *
 * A request is one message, and its sender takes one answer, from any actor on any node:
 *
 *	if (msg->type == BRANT_ID(brant_http_request))
 *		brant_http_respond(ctx, msg->sender, .text = brant_http_param(msg, "name"));
 *
 * Thread: the context's own; calls without one, any. Ownership: arguments are copied, and what is
 * read from a request is borrowed like the message. Errors are negative errno values.
 */
#ifndef BRANT_HTTP_H
#define BRANT_HTTP_H

#include <brant/websocket.h>

#define BRANT_HTTP_PARAMS_MAX 16           /* In a pattern. */
#define BRANT_HTTP_ANSWER_HEADERS_MAX 8192 /* Bytes of names and values in an answer. */

/** Give exactly one of `to`, `path` and `entity`. Otherwise zero means the default. */
typedef struct brant_http_route {
	const char *methods; /* "GET" or "GET,PUT". GET brings HEAD. By default, any. */
	/* "/users/:id": ":NAME" takes a segment that is not empty, and a last "*NAME" the rest. */
	const char *pattern;

	brant_ref to;
	const char *path;   /* As in a letter, from the root. */
	const char *entity; /* A sharded type's name. */
	const char *id;     /* The parameter that is the entity's id; "id" by default. */

	uint64_t tag;            /* For the request. */
	bool streams_body;       /* The request comes at once, and its body as a stream. */
	bool announces_body;     /* `brant_http_begun` comes before a body. Only with `to`. */
	bool ignores_congestion; /* A congested target is asked all the same: no 503. */
	uint64_t body_max_bytes; /* Instead of the server's. */
	uint64_t timeout_ns;     /* Instead of the server's. */

	const void *reserved[4]; /* Zero. */
} brant_http_route;

/** Zero means the default. docs/http.md says what happens at each limit. */
typedef struct brant_http_options {
	const char *listen;             /* "IP:PORT", or "[IP]:PORT" for IPv6. Required. */
	const brant_http_route *routes; /* The first that fits wins. Ends with a zeroed one. */
	const char *certificate_file;   /* With both of these PEM files it speaks TLS alone. */
	const char *key_file;

	const char *name; /* Of the server's actor. */
	uint64_t worker;  /* Which thread of BRANT_IO runs it; the first by default. */

	uint64_t connections_max;   /* WebSockets included: 16,384. */
	uint64_t header_max_bytes;  /* With the request line: 16 KiB. From 1 KiB to 1 MiB. */
	uint64_t body_max_bytes;    /* Of a body that travels in its request: 1 MiB. */
	uint64_t stream_max_bytes;  /* Of a streamed request body: 64 GiB. */
	uint64_t message_max_bytes; /* Of a WebSocket message from a client: 1 MiB. */
	uint64_t backlog_max_bytes; /* Of what waits for one WebSocket's client: 8 MiB. */
	uint64_t header_timeout_ns; /* For all of a request's headers: 10 s. */
	uint64_t idle_timeout_ns;   /* For a client that neither sends nor reads: 60 s. */
	uint64_t timeout_ns;        /* For a handler's answer: 30 s. */
} brant_http_options;

/** The options as a module's settings, if its state begins with a `brant_http_options`. */
#define BRANT_HTTP_SETTINGS                                                                       \
	BRANT_SETTING(brant_http_options, listen, TEXT, "listen"),                                \
		BRANT_SETTING(brant_http_options, certificate_file, PATH, "certificate_file"),    \
		BRANT_SETTING(brant_http_options, key_file, PATH, "key_file"),                    \
		BRANT_SETTING(brant_http_options, connections_max, COUNT, "max_connections"),     \
		BRANT_SETTING(brant_http_options, header_max_bytes, SIZE, "max_header"),          \
		BRANT_SETTING(brant_http_options, body_max_bytes, SIZE, "max_body"),              \
		BRANT_SETTING(brant_http_options, stream_max_bytes, SIZE, "max_stream"),          \
		BRANT_SETTING(brant_http_options, message_max_bytes, SIZE, "max_message"),        \
		BRANT_SETTING(brant_http_options, backlog_max_bytes, SIZE, "max_backlog"),        \
		BRANT_SETTING(brant_http_options, header_timeout_ns, DURATION, "header_timeout"), \
		BRANT_SETTING(brant_http_options, idle_timeout_ns, DURATION, "idle_timeout"),     \
		BRANT_SETTING(brant_http_options, timeout_ns, DURATION, "timeout")

/**
 * brant_http_serve(ctx, options, server, error) listens, and spawns the server's actor as
 * brant_spawn() would. Stopping that closes every connection. It reads files, so call it off the
 * lcores, as in a module's start. `server` may be NULL; so may `error`, and then a failure is
 * logged.
 * @return 0; -EINVAL for a wrong option, route, certificate or key; why a file cannot be read; as
 *         bind(), such as -EADDRINUSE; or as brant_spawn().
 */
#define brant_http_serve(ctx, ...) \
	brant_http_serve_sized(ctx, __VA_ARGS__, sizeof(brant_http_options))
BRANT_API int brant_http_serve_sized(brant_ctx *ctx, const brant_http_options *options,
				     brant_ref *server, brant_error *error, size_t size);

struct brant_http_request {
	/* It stops when the client has gone, so watch it. After an upgrade it is the WebSocket. */
	brant_ref connection;
	/* With `streams_body`, for brant_source_ref() with BRANT_ITEMS. Answer once it is read. */
	brant_ref stream;
	uint64_t tag; /* The route's. */
	uint32_t body_size;
	bool wants_websocket; /* Then `brant_ws_accept` is an answer too. */
	bool is_secure;
	/* Only with `announces_body`: the body passed its limit and is left out. Answer 413. */
	bool is_too_large;
	uint8_t reserved[1];
	uint8_t data[]; /* For the calls below. */
};
BRANT_MESSAGE(brant_http_request, 0x360, BRANT_TAIL(brant_http_request, data));

/**
 * With `announces_body`: the headers of a request have come, and its body is on its way. The calls
 * below read it like the request, which follows unless the client fails. It takes no answer.
 */
struct brant_http_begun {
	brant_ref connection;
	uint64_t reserved[4];
	uint8_t data[];
};
BRANT_MESSAGE(brant_http_begun, 0x36a, BRANT_TAIL(brant_http_begun, data));

/* The numbers are on the wire. */
typedef enum brant_http_part {
	/* "method", "path", "target" as it was sent, and the client's "peer". */
	BRANT_HTTP_LINE = 1,
	BRANT_HTTP_PARAM,
	BRANT_HTTP_QUERY,
	BRANT_HTTP_HEADER,
} brant_http_part;

/** A header, a parameter or a part of the query. Both texts are terminated. */
typedef struct brant_http_field {
	const char *name;
	const char *value;
} brant_http_field;

/**
 * The first value of that name, or NULL, also if @p msg is no request. The path, parameters and
 * the query are percent-decoded, and may hold any byte but NUL. Headers' names match in any case.
 */
BRANT_API const char *brant_http_find(const brant_msg *msg, brant_http_part part, const char *name);
/** Step @p field, which starts zeroed, through a part in order. @return false at its end. */
BRANT_API bool brant_http_next(const brant_msg *msg, brant_http_part part, brant_http_field *field);
/** The body, which a NUL follows. It is empty if it is streamed. */
BRANT_API brant_bytes brant_http_body(const brant_msg *msg);

#define brant_http_method(msg) brant_http_find(msg, BRANT_HTTP_LINE, "method")
#define brant_http_path(msg) brant_http_find(msg, BRANT_HTTP_LINE, "path")
#define brant_http_param(msg, name) brant_http_find(msg, BRANT_HTTP_PARAM, name)
#define brant_http_query(msg, name) brant_http_find(msg, BRANT_HTTP_QUERY, name)
#define brant_http_header(msg, name) brant_http_find(msg, BRANT_HTTP_HEADER, name)

/** Give at most one of `text`, `body` and `stream`. Zero means the default. */
typedef struct brant_http_answer {
	unsigned status;                 /* From 200, the default, to 599. */
	const char *type;                /* The Content-Type. That of `text` is plain UTF-8. */
	const brant_http_field *headers; /* Ends with a zeroed one. */

	const char *text;
	const void *body;
	size_t body_size;
	brant_ref stream; /* From brant_sink_offer() of items. Its failure cuts the client off. */
	uint64_t stream_bytes; /* Its length, if that is known. Otherwise it is sent in chunks. */
} brant_http_answer;

/** In an answer: `.headers = BRANT_HTTP_HEADERS({ "Location", "/new" })` */
#define BRANT_HTTP_HEADERS(...) ((const brant_http_field[]){ __VA_ARGS__, { 0 } })

/**
 * brant_http_respond(ctx, msg->sender, .status = 404, .text = "no such book\n") answers a request.
 * A reply of the type `json` does too. Past an error, it tries to answer with status 500 instead.
 * @return As brant_send(); -EINVAL for a wrong status, a header's name that is no token, a value
 *         with a control character such as CR or LF, or a header that frames the body; -E2BIG past
 *         BRANT_HTTP_ANSWER_HEADERS_MAX.
 */
#define brant_http_respond(ctx, to, ...)                                       \
	brant_http_respond_sized(ctx, to, &(brant_http_answer){ __VA_ARGS__ }, \
				 sizeof(brant_http_answer))
BRANT_API int brant_http_respond_sized(brant_ctx *ctx, brant_ref to,
				       const brant_http_answer *answer, size_t size);

/** What brant_http_respond() sends. */
struct brant_http_response {
	brant_ref stream;
	uint64_t stream_bytes;
	uint32_t status;
	uint32_t headers_size;
	uint8_t data[]; /* Names and values in turn, each with its NUL, and then the body. */
};
BRANT_MESSAGE(brant_http_response, 0x361, BRANT_TAIL(brant_http_response, data));

#endif
