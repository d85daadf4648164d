/*
 * TCP connections as sources and sinks, one connection at a time. Link with brant-connectors.
 * Thread, ownership and errors: as <brant/graph.h>.
 */
#ifndef BRANT_TCP_H
#define BRANT_TCP_H

#include <brant/connector.h>

/** `host` and `port` are required. */
typedef struct brant_tcp_options {
	const char *host; /* A name or an address. */
	unsigned port;
	bool listens; /* Wait there for a peer, instead of connecting. */
	bool lines;   /* As for a file. */
	/* A source goes on with the next connection. By default its first is its last. */
	bool follows;
	/* A source gives up a peer that is silent for so long: by default 5 minutes if it listens
	 * and follows, and otherwise never. */
	uint64_t idle_timeout_ns;
	brant_connector_limits limits;
} brant_tcp_options;

/** brant_source_tcp(graph, options). At most once, since TCP has no way to ask again. */
#define brant_source_tcp(graph, ...) \
	brant_source_tcp_sized(graph, __VA_ARGS__, sizeof(brant_tcp_options))
BRANT_API brant_flow brant_source_tcp_sized(brant_graph *graph, const brant_tcp_options *options,
					    size_t size);

/**
 * brant_sink_tcp(flow, options). An element is handled once the peer's kernel has acknowledged it.
 * The others go again, whole, on the next connection. A stream that fails resets the connection.
 */
#define brant_sink_tcp(flow, ...) brant_sink_tcp_sized(flow, __VA_ARGS__, sizeof(brant_tcp_options))
BRANT_API void brant_sink_tcp_sized(brant_flow flow, const brant_tcp_options *options, size_t size);

/** The sending direction of a source's connection. Ownership: the graph's. */
typedef struct brant_tcp_duplex brant_tcp_duplex;

/**
 * brant_source_tcp_duplex(graph, &duplex, options) is for one brant_sink_tcp_duplex() in the same
 * graph. Each direction ends by itself. They never reconnect: a broken connection fails them.
 */
#define brant_source_tcp_duplex(graph, ...) \
	brant_source_tcp_duplex_sized(graph, __VA_ARGS__, sizeof(brant_tcp_options))
BRANT_API brant_flow brant_source_tcp_duplex_sized(brant_graph *graph, brant_tcp_duplex **duplex,
						   const brant_tcp_options *options, size_t size);
BRANT_API void brant_sink_tcp_duplex(brant_flow flow, brant_tcp_duplex *duplex);

#endif
