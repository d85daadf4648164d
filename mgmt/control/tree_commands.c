/* The command that lists actors. After a first result, each item is an array of rows. */
#include <stdlib.h>

#include "actors/diagnosis/path_order.h"
#include "actors/diagnosis/tree_page.h"
#include "actors/naming/names.h"
#include "mgmt/control/spelling.h"
#include "mgmt/control/waiting.h"

#define ROWS_PER_ITEM 200

struct tree_listing {
	struct waiting waiting;
	struct tree_query query;
	bool is_gathered;
	size_t left;
	char last[BRANT_PATH_MAX];
	json_t *silent;
	size_t page_count;
	struct tree_page pages[];
};

/* A name may hold any bytes, and a cursor must bring them back through JSON and a shell. */
static json_t *write_cursor(const char *path)
{
	char cursor[4 * BRANT_PATH_MAX], *end = cursor;

	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		if (*at <= ' ' || *at > '~' || strchr("'\"\\", *at))
			end += sprintf(end, "\\x%02x", *at);
		else
			*end++ = (char)*at;
	return json_stringn(cursor, end - cursor);
}

static bool read_cursor(const char *cursor, char path[BRANT_PATH_MAX])
{
	int size = spelling_read(cursor, path, BRANT_PATH_MAX - 1);

	return !size || (size > 0 && *path == '/');
}

/* Unlike a target, a pattern may have wildcards under /sharded, and a '/' at its end. */
static bool read_pattern(struct connection *connection, const char *text,
			 char pattern[BRANT_PATH_MAX])
{
	struct path path = { .local = text };
	size_t size;

	if (!strncmp(text, PATH_SCHEME, strlen(PATH_SCHEME))) {
		path.node = text + strlen(PATH_SCHEME);
		path.local = strchrnul(path.node, '/');
		path.node_size = path.local - path.node;
	}
	for (size = strlen(path.local); size && path.local[size - 1] == '/';)
		size--;
	if (!names_is_local(connection->node->system, &path))
		connection_fail(connection, "elsewhere",
				"a node lists only its own actors; run this on that node");
	else if (size >= BRANT_PATH_MAX || (size && *path.local != '/'))
		connection_fail(connection, brant_reason_name(BRANT_REASON_BAD_PATH),
				"write a path of under %d bytes, such as /user or '/sharded/*/a*'",
				BRANT_PATH_MAX);
	else
		memcpy(pattern, path.local, size);
	return !connection->is_finished;
}

static bool read_query(struct connection *connection, const json_t *request,
		       struct tree_query *query)
{
	json_int_t limit = integer_at(request, "limit");
	const json_t *depth = json_object_get(request, "depth");

	/* One more tells whether there is another page. */
	query->count = MIN(MAX(limit, 1), ACTORS_LIMIT_MAX) + 1;
	query->depth = depth ? (unsigned)json_integer_value(depth) : UINT_MAX;
	snprintf(query->type, sizeof(query->type), "%s", text_at(request, "type"));
	if (read_cursor(text_at(request, "after"), query->after))
		return read_pattern(connection, text_at(request, "path"), query->pattern);
	connection_fail(connection, brant_reason_name(BRANT_REASON_BAD_PATH),
			"--after takes a path, such as the last page gave, with \\x5c for a '\\'");
	return false;
}

static void start_actors(struct connection *connection, const json_t *request)
{
	brant_system *system = connection->node->system;
	unsigned workers = system_host_count(system);
	struct tree_listing *listing =
		calloc(1, sizeof(*listing) + workers * sizeof(struct tree_page));

	if (!listing) {
		connection_answer(connection, NULL);
		return;
	}
	connection->state = listing;
	waiting_open(&listing->waiting, connection, request, 0);
	if (!read_query(connection, request, &listing->query))
		return;
	listing->left = listing->query.count - 1;
	listing->silent = json_array();
	for (unsigned i = 0; i < workers; i++) {
		struct tree_page *page = &listing->pages[listing->page_count];

		if (!worker_is_of_interest(system->hosts[i]))
			continue;
		page->lookup.step = tree_page_step;
		page->query = &listing->query;
		lookup_post(&page->lookup, system->hosts[i]);
		listing->page_count++;
	}
	connection_answer(connection, json_object());
}

static void empty_page(struct tree_page *page)
{
	lookup_take_back(&page->lookup);
	while (tree_page_first(page))
		tree_page_drop_first(page);
}

/* @return Whether every worker has answered, or been given up. */
static bool gather(struct connection *connection, struct tree_listing *listing)
{
	struct tree_page *end = listing->pages + listing->page_count;
	bool goes_on = false;

	for (struct tree_page *page = listing->pages; page < end; page++)
		goes_on |= waiting_goes_on(&listing->waiting, &page->lookup);
	for (struct tree_page *page = listing->pages; page < end && !goes_on; page++) {
		lookup_take_back(&page->lookup);
		if (!lookup_is_done(&page->lookup)) {
			json_array_append_new(listing->silent, describe_silence(&listing->waiting,
										page->lookup.host));
			empty_page(page);
		}
		if (page->is_short_of_memory && !connection->is_finished)
			connection_answer(connection, NULL);
	}
	return !goes_on && !connection->is_finished;
}

/* The page whose first row comes next, or NULL. */
static struct tree_page *next_page(struct tree_listing *listing)
{
	const struct outline *least = NULL;
	struct tree_page *next = NULL;

	for (size_t i = 0; i < listing->page_count; i++) {
		const struct outline *first = tree_page_first(&listing->pages[i]);

		if (first && (!least || path_order(first->path, least->path) < 0)) {
			least = first;
			next = &listing->pages[i];
		}
	}
	return next;
}

static void put_rows(struct connection *connection, struct tree_listing *listing)
{
	json_t *rows = json_array();
	struct tree_page *page;

	for (size_t i = 0; i < ROWS_PER_ITEM && listing->left && (page = next_page(listing)); i++) {
		json_array_append_new(
			rows, describe_outline(connection->node->system, tree_page_first(page)));
		snprintf(listing->last, sizeof(listing->last), "%s", tree_page_first(page)->path);
		tree_page_drop_first(page);
		listing->left--;
	}
	connection_put_json(connection, FRAME_ITEM, rows);
}

static void advance_actors(struct connection *connection)
{
	struct tree_listing *listing = connection->state;
	struct system_status status;

	listing->is_gathered = listing->is_gathered || gather(connection, listing);
	if (!listing->is_gathered || bytes_size(&connection->out) >= WIRE_BUFFER_BYTES)
		return;
	put_rows(connection, listing);
	if (listing->left && next_page(listing))
		return;
	system_read_status(connection->node->system, &status);
	connection_answer(connection,
			  json_pack("{s:o, s:I, s:O}", "next",
				    next_page(listing) ? write_cursor(listing->last) : json_null(),
				    "on_node", (json_int_t)status.actors, "silent_workers",
				    listing->silent));
	connection_finish(connection);
}

static void end_actors(struct connection *connection)
{
	struct tree_listing *listing = connection->state;

	for (size_t i = 0; i < listing->page_count; i++)
		empty_page(&listing->pages[i]);
	waiting_close(&listing->waiting);
	json_decref(listing->silent);
	free(listing);
}

const struct command tree_commands[] = {
	{ "actors", start_actors, advance_actors, waiting_interrupt, end_actors },
	{ 0 },
};
