/* journal list, show and feed. The rows are written here, off the management thread. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include <openssl/evp.h>

#include "actors/queries/cursor.h"
#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"
#include "mgmt/control/pager.h"

#define LIST_PAGE_HISTORIES 512
#define TIME_TEXT_BYTES 48

struct listing {
	struct pager pager;
	char from[BRANT_JOURNAL_ID_MAX + 1];
	size_t from_size;
	uint64_t visited;
	bool has_heading;
	int rc;
};

struct showing {
	struct pager pager;
	struct cursor cursor;
	struct type_registry *types;
	bool has_heading;
	char key[BRANT_JOURNAL_ID_MAX + 1];
};

static int print_history(struct listing *listing, const brant_history *history)
{
	struct pager *pager = &listing->pager;
	char id[SPELLING_BYTES];

	if (pager->prints_json)
		return pager_print_json(pager, json_pack("{s:o, s:I, s:I, s:I}", "id",
							 json_spelling(history->id), "last",
							 (json_int_t)history->last, "deleted",
							 (json_int_t)history->trimmed, "epoch",
							 (json_int_t)history->epoch));
	if (!listing->has_heading && pager_print(pager, FRAME_ITEM, "%-10s  %-10s  %-6s  ID",
						 "LAST", "DELETED", "EPOCH") < 0)
		return -ENOMEM;
	listing->has_heading = true;
	return pager_print(pager, FRAME_ITEM, "%-10" PRIu64 "  %-10" PRIu64 "  %-6" PRIu64 "  %s",
			   history->last, history->trimmed, history->epoch, spell(history->id, id));
}

static bool list_history(void *argument, const brant_history *history)
{
	struct listing *listing = argument;
	size_t size = MIN(history->id.size, BRANT_JOURNAL_ID_MAX);

	*(char *)mempcpy(listing->from, history->id.data, size) = '\0';
	listing->from_size = size + 1;
	listing->visited++;
	listing->rc = history->last ? print_history(listing, history) : 0;
	return listing->rc == 0;
}

static int read_list(struct pager *pager, const struct store *store, brant_error *error)
{
	struct listing *listing = (struct listing *)pager;
	char from[sizeof(listing->from)];
	int rc;

	memcpy(from, listing->from, listing->from_size);
	listing->visited = 0;
	rc = store->backend->list(store->self, (brant_bytes){ from, listing->from_size },
				  LIST_PAGE_HISTORIES, list_history, listing, error);
	if (rc < 0 || listing->rc < 0 || listing->visited == LIST_PAGE_HISTORIES)
		return rc ?: listing->rc;
	return pager_conclude(pager, json_object());
}

static void start_list(struct connection *connection, const json_t *request)
{
	pager_start(connection, request, sizeof(struct listing), read_list);
}

/** An event, in the pieces that both forms of a row need. */
struct row {
	const brant_stored *stored;
	const struct record *record;
	const brant_message_type *type;
	char *body; /* JSON if `is_json`, and otherwise base64. */
	bool is_json;
	char time[TIME_TEXT_BYTES];
	char offset[OFFSET_TEXT_BYTES];
};

static void write_time(uint64_t time_ns, char text[TIME_TEXT_BYTES])
{
	time_t seconds = (time_t)(time_ns / BRANT_SECONDS(1));
	struct tm date;
	size_t size = strftime(text, TIME_TEXT_BYTES, "%FT%T", gmtime_r(&seconds, &date));

	snprintf(text + size, TIME_TEXT_BYTES - size, ".%06uZ",
		 (unsigned)(time_ns % BRANT_SECONDS(1) / BRANT_US(1)));
}

static bool write_body(struct row *row)
{
	const struct record *record = row->record;
	size_t size;

	row->is_json = row->type && payload_to_json(row->type, record->payload, record->size,
						    &row->body, &size, NULL) == 0;
	if (row->is_json)
		return true;
	row->body = malloc(((size_t)record->size + 2) / 3 * 4 + 1);
	if (row->body)
		EVP_EncodeBlock((uint8_t *)row->body, record->payload, (int)record->size);
	return row->body;
}

static json_t *describe_tags(const struct record *record)
{
	brant_bytes tags = record_tags(record);
	const char *end = (const char *)tags.data + tags.size;
	json_t *names = json_array();

	for (const char *tag = tags.data; tag < end; tag += strlen(tag) + 1)
		json_array_append_new(names, json_spelling((brant_bytes){ tag, strlen(tag) }));
	return names;
}

/* The body is spliced in as text, since jansson cannot hold every number that it may have. */
static int print_object(struct showing *showing, const struct row *row)
{
	json_t *head = json_pack(
		"{s:o, s:I, s:s, s:s?, s:I, s:I, s:o, s:s*}", "id", json_spelling(row->stored->id),
		"sequence", (json_int_t)row->stored->sequence, "time", row->time, "type",
		row->type ? row->type->name : NULL, "type_id", (json_int_t)row->record->type,
		"version", (json_int_t)row->record->version, "tags", describe_tags(row->record),
		"offset", showing->cursor.tag ? row->offset : NULL);
	char *text = json_dumps(head, JSON_COMPACT | JSON_EMBED);
	int rc = -ENOMEM;

	if (text)
		rc = pager_print(&showing->pager, FRAME_ITEM,
				 row->is_json ? "{%s,\"event\":%s}" : "{%s,\"base64\":\"%s\"}",
				 text, row->body);
	free(text);
	json_decref(head);
	return rc;
}

static int print_line(struct showing *showing, const struct row *row)
{
	int id_width = showing->cursor.tag ? 24 : 0;
	const char *gap = showing->cursor.tag ? "  " : "";
	char id[SPELLING_BYTES], number[sizeof("0xffffffff")];

	if (!showing->has_heading &&
	    pager_print(&showing->pager, FRAME_ITEM, "%-*s%s%-8s  %-27s  %-7s  %-16s  EVENT",
			id_width, id_width ? "ID" : "", gap, "SEQUENCE", "TIME", "VERSION",
			"TYPE") < 0)
		return -ENOMEM;
	showing->has_heading = true;
	snprintf(number, sizeof(number), "%#x", row->record->type);
	return pager_print(&showing->pager, FRAME_ITEM,
			   "%-*s%s%-8" PRIu64 "  %s  %-7u  %-16s  %s%s", id_width,
			   id_width ? spell(row->stored->id, id) : "", gap, row->stored->sequence,
			   row->time, row->record->version, row->type ? row->type->name : number,
			   row->is_json ? "" : "base64:", row->body);
}

static int print_event(void *argument, const brant_stored *stored, const struct record *head)
{
	struct showing *showing = argument;
	struct record *aligned = malloc(stored->bytes.size);
	struct row row = { .stored = stored,
			   .record = aligned,
			   .type = type_by_id(showing->types, head->type) };
	int rc = -ENOMEM;

	if (!aligned)
		return -ENOMEM;
	memcpy(aligned, stored->bytes.data, stored->bytes.size);
	write_time(head->time_ns, row.time);
	offset_spell(&stored->offset, row.offset);
	if (write_body(&row))
		rc = (showing->pager.prints_json ? print_object : print_line)(showing, &row);
	free(row.body);
	free(aligned);
	return rc;
}

static int open_history(struct showing *showing, const struct store *store, brant_error *error)
{
	brant_history *history = &showing->cursor.history;
	int rc = history_read(store, history, error);
	char id[ID_TEXT_BYTES];

	if (rc < 0)
		return rc;
	if (!history->last)
		return error_set(error, -ENOMSG,
				 "the journal has no events for %s; see brantctl journal list",
				 id_text(history->id, id));
	if (showing->cursor.next)
		return 0;
	showing->cursor.next = history->trimmed + 1;
	if (!history->trimmed)
		return 0;
	return pager_print(&showing->pager, FRAME_NOTE,
			   "the events up to %" PRIu64 " have been deleted", history->trimmed);
}

static int read_events(struct pager *pager, const struct store *store, brant_error *error)
{
	struct showing *showing = (struct showing *)pager;
	struct cursor *cursor = &showing->cursor;
	int rc = cursor->tag || cursor->history.last ? 0 : open_history(showing, store, error);

	rc = rc ?: cursor_read(cursor, store, print_event, showing, error);
	pager->is_idle = cursor->is_at_end;
	if (rc < 0 || !cursor->is_at_end || pager->follows)
		return rc;
	return pager_conclude(pager, json_object());
}

/* @return NULL if the command has failed. */
static struct showing *start_showing(struct connection *connection, const json_t *request,
				     size_t key_max_bytes)
{
	const char *text = text_at(request, "key");
	char key[BRANT_JOURNAL_ID_MAX];
	int size = spelling_read(text, key, key_max_bytes);
	struct showing *showing;

	if (size <= 0) {
		connection_fail(connection, "bad_request", "that is no id or tag; use brantctl");
		return NULL;
	}
	showing = pager_start(connection, request, sizeof(*showing), read_events);
	if (!showing)
		return NULL;
	showing->types = system_types(connection->node->system);
	showing->cursor = (struct cursor){ .history.id = { memcpy(showing->key, key, size), size },
					   .to = UINT64_MAX,
					   .left = UINT64_MAX };
	return showing;
}

static void start_show(struct connection *connection, const json_t *request)
{
	struct showing *showing = start_showing(connection, request, BRANT_JOURNAL_ID_MAX);

	if (showing)
		showing->cursor.next = integer_at(request, "from");
}

static void start_feed(struct connection *connection, const json_t *request)
{
	const char *after = json_string_value(json_object_get(request, "after"));
	brant_offset offset = { 0 };
	struct showing *showing;

	if (after && !offset_read(after, &offset)) {
		connection_fail(connection, "bad_request", "that is no offset; use brantctl");
		return;
	}
	showing = start_showing(connection, request, BRANT_TAG_MAX);
	if (!showing)
		return;
	showing->cursor.tag = showing->key;
	showing->cursor.after = offset;
	showing->pager.follows = flag_at(request, "follow");
}

const struct command journal_commands[] = {
	PAGER_COMMAND("journal list", start_list),
	PAGER_COMMAND("journal show", start_show),
	PAGER_COMMAND("journal feed", start_feed),
	{ 0 },
};
