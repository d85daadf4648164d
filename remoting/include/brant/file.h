/*
 * Regular files as sources and sinks. Link with brant-connectors.
 * Thread, ownership and errors: as <brant/graph.h>. A file's failure is the stream's, by its errno.
 */
#ifndef BRANT_FILE_H
#define BRANT_FILE_H

#include <brant/connector.h>

/** Only `path` is required. */
typedef struct brant_file_source_options {
	const char *path;
	bool lines;      /* Items are as brant_flow_lines() makes them. By default, up to 64 KiB. */
	bool follows;    /* Wait for the file and for more, and go on with one that replaces it. */
	uint64_t offset; /* Where to begin, unless `offset_path` says. */
	const char *offset_path; /* A file that keeps how far the stream has handled this one. */
	brant_connector_limits limits;
} brant_file_source_options;

/** brant_source_file(graph, options). With `offset_path`, at least once across runs. */
#define brant_source_file(graph, ...) \
	brant_source_file_sized(graph, __VA_ARGS__, sizeof(brant_file_source_options))
BRANT_API brant_flow brant_source_file_sized(brant_graph *graph,
					     const brant_file_source_options *options, size_t size);

/** Only `path` is required. */
typedef struct brant_file_sink_options {
	const char *path;
	bool lines;    /* Write "\n" after each element. One that holds a "\n" fails the stream. */
	bool appends;  /* By default the file is emptied first. */
	unsigned mode; /* Of a new file: 0666 by default, less the umask. */
	brant_connector_limits limits;
} brant_file_sink_options;

/** brant_sink_file(flow, options). An element is handled once fdatasync() has covered it. */
#define brant_sink_file(flow, ...) \
	brant_sink_file_sized(flow, __VA_ARGS__, sizeof(brant_file_sink_options))
BRANT_API void brant_sink_file_sized(brant_flow flow, const brant_file_sink_options *options,
				     size_t size);

#endif
