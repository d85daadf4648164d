/*
 * PostgreSQL as a source and a sink. Values travel as parameters, in their text form and in UTF-8.
 * Link with brant-postgresql. Thread, ownership and errors: as <brant/graph.h>. A refused user
 * fails the stream with -EACCES, and a refused statement or value with -EINVAL.
 */
#ifndef BRANT_POSTGRESQL_H
#define BRANT_POSTGRESQL_H

#include <brant/connector.h>

/** The type of an item that holds a row. Its layout is private. */
#define BRANT_ROW 0x3a1
#define BRANT_ROW_VALUES_MAX 1664

/**
 * Point up to @p max of @p values into @p item, with NULL for SQL's. Thread: any.
 * @return How many the row has, or -EINVAL if it is not a row.
 */
BRANT_API int brant_row_unpack(const brant_item *item, const char **values, size_t max);
/** Make @p item as brant_stage_item() does. @return 0, -EMSGSIZE or -ENOBUFS. */
BRANT_API int brant_row_pack(brant_stage *stage, brant_item *item, const char *const *values,
			     size_t count);

/** The first three are required. */
typedef struct brant_postgresql_source_options {
	const char *url; /* Or any connection string of libpq's. */
	/* Gives up to $2 rows after the key $1, in the order of a unique key: its first column. */
	const char *query;
	const char *after; /* The first $1. */

	const char *acknowledge; /* Runs for each row that is handled, with its key as $1. */
	bool follows;            /* Wait for more rows, instead of ending after the last. */
	/* `acknowledge` takes a row out of the query. Following then starts over at each end. */
	bool is_queue;
	unsigned page_rows; /* $2: 256 by default. */
	uint64_t poll_ns;   /* How often following looks: 250 ms by default. */
	brant_connector_limits limits;
} brant_postgresql_source_options;

/** brant_source_postgresql(graph, options) emits rows. With `acknowledge`, at least once. */
#define brant_source_postgresql(graph, ...) \
	brant_source_postgresql_sized(graph, __VA_ARGS__, sizeof(brant_postgresql_source_options))
BRANT_API brant_flow brant_source_postgresql_sized(brant_graph *graph,
						   const brant_postgresql_source_options *options,
						   size_t size);

/** The first two are required. */
typedef struct brant_postgresql_sink_options {
	const char *url;
	/* Runs for each element: with a row's values as $1, $2..., or else its text as $1. */
	const char *statement;
	brant_connector_limits limits;
} brant_postgresql_sink_options;

/**
 * brant_sink_postgresql(flow, options) runs the elements that wait in one transaction, at least
 * once. They are handled at its commit.
 */
#define brant_sink_postgresql(flow, ...) \
	brant_sink_postgresql_sized(flow, __VA_ARGS__, sizeof(brant_postgresql_sink_options))
BRANT_API void brant_sink_postgresql_sized(brant_flow flow,
					   const brant_postgresql_sink_options *options,
					   size_t size);

#endif
