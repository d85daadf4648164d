/*
 * Paging a query by its key. Pages and acknowledgements take turns on one connection, so a page is
 * fetched whole. It comes a row at a time, so that one past a limit is refused at once.
 */
#include <stdio.h>

#include "session.h"

#define PAGE_ROWS_MAX 65535

struct row {
	struct row *next;
	size_t size;
	char bytes[];
};

struct postgresql_source {
	struct session session;
	const char *after;
	bool follows;
	bool is_queue;
	unsigned page_rows;
	uint64_t poll_ns;

	bool is_fetching;
	unsigned fetched;         /* Rows of that page. */
	struct row *first, *last; /* Not yet emitted. */
	struct row *emitted;      /* Its key is the next $1. */
	bool is_at_end;           /* The last page was not full. */
	uint64_t poll_due_ns;
	size_t unacknowledged;
};

static const char *key_of(const struct row *row)
{
	return row->bytes + 1;
}

static brant_ctx *ctx_of(const struct postgresql_source *self)
{
	return brant_connection_ctx(self->session.connection);
}

static void replace_emitted(struct postgresql_source *self, struct row *row)
{
	if (self->emitted)
		brant_free(ctx_of(self), self->emitted);
	self->emitted = row;
}

static int add_row(struct postgresql_source *self, const PGresult *result)
{
	brant_connection *connection = self->session.connection;
	size_t max_bytes = brant_connection_limits(connection)->element_max_bytes, size;
	const struct row *previous = self->first ? self->last : self->emitted;
	int count = MIN(PQnfields(result), BRANT_ROW_VALUES_MAX);
	const char *values[BRANT_ROW_VALUES_MAX];
	struct row *row;

	for (int i = 0; i < count; i++)
		values[i] = PQgetisnull(result, 0, i) ? NULL : PQgetvalue(result, 0, i);
	if (++self->fetched > self->page_rows)
		return brant_connection_fail(connection, -EINVAL, "the query gave over $2 rows");
	if (count < 1 || !values[0] || (previous && strcmp(key_of(previous), values[0]) == 0))
		return brant_connection_fail(
			connection, -EINVAL,
			"the query gave a key that is NULL, or the same twice");
	size = row_size(values, count);
	if (size > max_bytes)
		return brant_connection_fail(
			connection, -EMSGSIZE,
			"a row of %zu bytes is over the limit of %zu, at the key %s", size,
			max_bytes, values[0]);
	row = brant_alloc(ctx_of(self), sizeof(*row) + size);
	if (!row)
		return brant_connection_lost(connection, -ENOBUFS, "the memory budget is spent");
	*row = (struct row){ .size = size };
	row_lay_out(row->bytes, values, count);
	if (self->first && self->last)
		self->last->next = row;
	else
		self->first = row;
	self->last = row;
	return 0;
}

/* @return 0 once the page is whole; or as session_next(). */
static int fetch(struct postgresql_source *self)
{
	PGresult *result;
	int rc;

	while ((rc = session_next(&self->session, &result)) == 0 && result) {
		rc = PQntuples(result) ? add_row(self, result) : 0;
		PQclear(result);
		if (rc < 0)
			break;
	}
	if (rc < 0)
		return rc;
	self->is_fetching = false;
	self->is_at_end = self->fetched < self->page_rows;
	self->poll_due_ns = brant_now(ctx_of(self)) + (self->fetched ? 0 : self->poll_ns);
	return 0;
}

/* @return 0 if it has begun, -EAGAIN if it is too soon, or a failure. */
static int begin_page(struct postgresql_source *self)
{
	uint64_t now_ns = brant_now(ctx_of(self));
	const char *values[2];
	char limit[12];

	if (self->session.batch_count)
		return -EAGAIN;
	if (self->is_at_end && now_ns < self->poll_due_ns) {
		brant_connection_wake_in(self->session.connection, self->poll_due_ns - now_ns);
		return -EAGAIN;
	}
	/* A row may be committed after one with a higher key. Starting over finds it. */
	if (self->is_at_end && self->is_queue) {
		if (self->unacknowledged)
			return -EAGAIN;
		replace_emitted(self, NULL);
	}
	snprintf(limit, sizeof(limit), "%u", self->page_rows);
	values[0] = self->emitted ? key_of(self->emitted) : self->after;
	values[1] = limit;
	if (!PQsendQueryPrepared(self->session.server, QUERY, 2, values, NULL, NULL, 0) ||
	    !PQsetSingleRowMode(self->session.server))
		return session_lost(&self->session);
	self->is_fetching = true;
	self->fetched = 0;
	return 0;
}

static int source_read(brant_connection *connection, void *state, brant_item *element,
		       brant_item *receipt)
{
	struct postgresql_source *self = state;
	struct row *row;

	while (self->is_fetching || !self->first) {
		int rc;

		if (!self->is_fetching && self->is_at_end && !self->follows)
			return 0;
		rc = self->is_fetching ? fetch(self) : begin_page(self);
		if (rc < 0)
			return rc;
		/* Acknowledgements may have waited for the page. */
		if (!self->is_fetching && self->unacknowledged)
			brant_connection_wake_in(connection, 0);
	}
	row = self->first;
	self->first = row->next;
	replace_emitted(self, row);
	self->unacknowledged += self->session.each != NULL;
	*element = (brant_item){ row->bytes, row->size, BRANT_ROW, NULL };
	*receipt = (brant_item){ .data = key_of(row), .size = strlen(key_of(row)) };
	return 1;
}

static int source_acknowledge(brant_connection *connection, void *state, const brant_item *keys,
			      size_t count)
{
	struct postgresql_source *self = state;
	int rc = self->is_fetching ? fetch(self) : 0;

	if (rc == 0)
		rc = session_run_each(connection, state, keys, count);
	if (rc > 0)
		self->unacknowledged -= rc;
	return rc;
}

static void source_close(brant_connection *connection, void *state, brant_closing reason)
{
	struct postgresql_source *self = state;

	session_close(connection, state, reason);
	if (self->first || self->is_fetching)
		self->is_at_end = self->is_fetching = false;
	while (self->first) {
		struct row *row = self->first;

		self->first = row->next;
		brant_free(ctx_of(self), row);
	}
	if (reason != BRANT_CLOSING_TO_RETRY)
		replace_emitted(self, NULL);
}

static const brant_connector plain = { .state_size = sizeof(struct postgresql_source),
				       .connect = session_connect,
				       .read = source_read,
				       .close = source_close };

static const brant_connector acknowledging = { .state_size = sizeof(struct postgresql_source),
					       .connect = session_connect,
					       .read = source_read,
					       .acknowledge = source_acknowledge,
					       .close = source_close };

static const char *find_mistake(const brant_postgresql_source_options *options)
{
	if (!options->query || !options->after)
		return "needs a query, and the key to begin after";
	if (options->is_queue && !options->acknowledge)
		return "needs `acknowledge` for a queue";
	if (options->page_rows > PAGE_ROWS_MAX || options->poll_ns > BRANT_SECONDS(86400))
		return "has pages of up to 65535 rows, and polls at least daily";
	return NULL;
}

brant_flow brant_source_postgresql_sized(brant_graph *graph,
					 const brant_postgresql_source_options *given, size_t size)
{
	brant_postgresql_source_options options;
	brant_connector_options common;
	struct postgresql_source self;
	char label[LABEL_MAX];

	if (!options_take(graph, &options, sizeof(options), given, size) || find_mistake(&options))
		return brant_graph_fail(graph, -EINVAL, "a PostgreSQL source %s",
					find_mistake(&options) ?: "has wrong options");
	self = (struct postgresql_source){
		.session = { .url = options.url,
			     .query = options.query,
			     .each = options.acknowledge },
		.after = options_copy_text(graph, options.after),
		.follows = options.follows,
		.is_queue = options.is_queue,
		.page_rows = options.page_rows ?: 256,
		.poll_ns = options.poll_ns ?: BRANT_MS(250),
	};
	common = (brant_connector_options){ .limits = options.limits };
	if (!session_configure(graph, &self.session, &common, label))
		return (brant_flow){ .graph = graph };
	return brant_source_connector(graph, options.acknowledge ? &acknowledging : &plain,
				      &common);
}
