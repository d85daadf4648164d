/*
 * Connectors join a stream to something outside the node. A connector supplies five hooks. The
 * stages here add demand, reconnecting, sending again and the log. Link with brant-connectors.
 *
 * Thread: building is as in <brant/graph.h>. Hooks run one at a time on BRANT_BLOCKING, so they may
 * resolve a name or use a disk. That thread may be shared, so they wait for a peer by returning.
 * Errors: a hook fails through brant_connection_lost() or brant_connection_fail(). Any other
 * negative errno, but for -EAGAIN, is a final failure too.
 */
#ifndef BRANT_CONNECTOR_H
#define BRANT_CONNECTOR_H

#include <brant/io.h>
#include <brant/stage.h>

#define BRANT_CONNECTOR_WINDOW_MAX 65535
#define BRANT_CONNECTOR_ELEMENT_MAX (16 << 20)

/** What every connector takes, as `.limits` in its options. Zero means the default. */
typedef struct brant_connector_limits {
	unsigned attempts; /* So many failures in a row fail the stream. By default, no number. */
	unsigned window;   /* The most elements that await acknowledgement: 1,024 by default. */
	size_t element_max_bytes; /* A larger one fails the stream: 1 MiB by default. */
	uint64_t backoff_min_ns;  /* 100 ms by default. It doubles, plus up to a fifth at random. */
	uint64_t backoff_max_ns;  /* 10 s by default. */
	/* For one attempt, and for a peer that holds up a stream that is over: 10 s by default. */
	uint64_t connect_timeout_ns;

	uint64_t reserved[4];
} brant_connector_limits;

/** What a hook is called with. It may be used only there. */
typedef struct brant_connection brant_connection;

typedef enum brant_closing {
	BRANT_CLOSING_TO_RETRY, /* The stage goes on, so keep what outlasts a connection. */
	BRANT_CLOSING_DONE,
	BRANT_CLOSING_FAILED,
} brant_closing;

/** It must outlive its streams. A source needs `read`, a sink `write`; the rest are optional. */
typedef struct brant_connector {
	size_t state_size;

	/** @return 0 once connected, or -EAGAIN to be called again after a wait. */
	int (*connect)(brant_connection *connection, void *state);
	/**
	 * Point @p element at the next one, and @p receipt at what `acknowledge` needs to know of
	 * it, if anything. Both are copied before the next hook runs.
	 * @return 1; 0 at the end; or -EAGAIN to be called again after a wait.
	 */
	int (*read)(brant_connection *connection, void *state, brant_item *element,
		    brant_item *receipt);
	/**
	 * The stream has handled the elements of these receipts, perhaps from an earlier
	 * connection. It runs in every step while connected, even with none, so it can keep a
	 * connection alive.
	 * @return How many, from the first, are now acknowledged. The rest are offered again.
	 */
	int (*acknowledge)(brant_connection *connection, void *state, const brant_item *receipts,
			   size_t count);
	/**
	 * These are all the elements that the far side does not have for sure, oldest first. Some
	 * may be on their way already. It also runs in every step while connected.
	 * @return How many, from the first, it now has. The rest are offered again.
	 */
	int (*write)(brant_connection *connection, void *state, const brant_item *elements,
		     size_t count);
	/**
	 * Runs after each failed attempt and lost connection. Then it runs a last time with another
	 * reason, even if nothing is open, or the stream never started and this is another thread.
	 */
	void (*close)(brant_connection *connection, void *state, brant_closing reason);

	const void *reserved[4];
} brant_connector;

/** Zero means the default. All of it is copied. */
typedef struct brant_connector_options {
	const char *label;  /* Names the far side, in the log and in failures. */
	const char *secret; /* Is blanked out of both. */
	const void *state;  /* `state_size` bytes to start from. By default, zeros. */
	brant_connector_limits limits;
} brant_connector_options;

/** brant_source_connector(graph, connector, options) emits items. */
#define brant_source_connector(graph, ...) \
	brant_source_connector_sized(graph, __VA_ARGS__, sizeof(brant_connector_options))
BRANT_API brant_flow brant_source_connector_sized(brant_graph *graph,
						  const brant_connector *connector,
						  const brant_connector_options *options,
						  size_t size);

/** brant_sink_connector(flow, connector, options) takes items, or any elements as their bytes. */
#define brant_sink_connector(flow, ...) \
	brant_sink_connector_sized(flow, __VA_ARGS__, sizeof(brant_connector_options))
BRANT_API void brant_sink_connector_sized(brant_flow flow, const brant_connector *connector,
					  const brant_connector_options *options, size_t size);

/*
 * Waits. Each lasts until the next step, which may come sooner. No watch is in place while a hook
 * runs, so it may close its descriptor.
 */

/** Have a step once @p descriptor has any of @p events. A step awaits one descriptor. */
BRANT_API void brant_connection_await(brant_connection *connection, int descriptor,
				      unsigned events);
/** Have a step within @p delay_ns. */
BRANT_API void brant_connection_wake_in(brant_connection *connection, uint64_t delay_ns);

/** Have the connection closed, and made again. @return @p error, a negative errno. */
BRANT_API int brant_connection_lost(brant_connection *connection, int error, const char *format,
				    ...) __attribute__((format(printf, 3, 4)));
/** Fail the stream, for what no further attempt would mend. @return @p error. */
BRANT_API int brant_connection_fail(brant_connection *connection, int error, const char *format,
				    ...) __attribute__((format(printf, 3, 4)));

/** The limits, with the defaults filled in. */
BRANT_API const brant_connector_limits *brant_connection_limits(const brant_connection *connection);
/** For the time, and for brant_alloc(). */
BRANT_API brant_ctx *brant_connection_ctx(const brant_connection *connection);

#endif
