/* topics: merges a page of every node's registry. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <brant/topics.h>

#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/brantctl/topic_commands.h"
#include "mgmt/config/text.h"

#define LIMIT_DEFAULT 100
#define LIMIT_MAX 250 /* A node gives one row more, which shows that there is a next page. */

/*
 * A cursor is NAME or NAME,GROUP, after '@' for a path. Whatever else is not safe in a shell is
 * written as %XX.
 */
#define CURSOR_BYTES (2 * (3 * BRANT_TOPIC_NAME_MAX + 1) + 1)

static char *put_cursor_part(char *at, const char *text)
{
	for (size_t i = 0; text[i] && i < BRANT_TOPIC_NAME_MAX; i++) {
		unsigned char byte = text[i];

		at += sprintf(at, isalnum(byte) || strchr("-_./:", byte) ? "%c" : "%%%02X", byte);
	}
	return at;
}

static bool is_path(const json_t *row)
{
	return flag_at(row, "is_path");
}

static json_t *cursor_of(const json_t *row)
{
	char cursor[CURSOR_BYTES];
	char *at = put_cursor_part(stpcpy(cursor, is_path(row) ? "@" : ""), text_at(row, "name"));

	if (*text_at(row, "group"))
		put_cursor_part(stpcpy(at, ","), text_at(row, "group"));
	return json_string(cursor);
}

/* @return NULL if it is too long, or no UTF-8. */
static json_t *take_cursor_part(const char **cursor)
{
	char part[BRANT_TOPIC_NAME_MAX];
	const char *at = *cursor;
	size_t size = 0;

	for (; *at && *at != ','; size++) {
		bool is_escape = at[0] == '%' && isxdigit((unsigned char)at[1]) &&
				 isxdigit((unsigned char)at[2]);

		if (size == sizeof(part))
			return NULL;
		part[size] =
			(char)(is_escape ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : *at);
		at += is_escape ? 3 : 1;
		if (!part[size])
			return NULL;
	}
	*cursor = at + (*at == ',');
	return json_stringn(part, size);
}

static json_t *row_of_cursor(const char *cursor)
{
	bool is_of_path = *cursor == '@';
	json_t *name;

	cursor += is_of_path;
	name = take_cursor_part(&cursor);
	return json_pack("{s:b, s:o, s:o}", "is_path", is_of_path, "name", name, "group",
			 take_cursor_part(&cursor));
}

struct report {
	const json_t *row;
	const char *node;
};

static int compare_rows(const json_t *a, const json_t *b)
{
	return (is_path(a) - is_path(b))
		       ?: strcmp(text_at(a, "name"), text_at(b, "name"))
		       ?: strcmp(text_at(a, "group"), text_at(b, "group"));
}

static int compare_reports(const void *left, const void *right)
{
	const struct report *a = left, *b = right;

	return compare_rows(a->row, b->row) ?: strcmp(a->node, b->node);
}

static bool collect_reports(const json_t *nodes, struct bytes *reports)
{
	const json_t *node, *row;
	size_t i, j;

	json_array_foreach(nodes, i, node)
		json_array_foreach(answer_member(node, "rows"), j, row) {
			struct report *report = bytes_extend(reports, sizeof(*report));

			if (!report)
				return false;
			*report = (struct report){ row, text_at(node, "node") };
		}
	return true;
}

/* Each node speaks for its own subscribers; only a silent node's are known by hearsay. */
static json_t *merge_row(const struct report **at, const struct report *end, bool is_whole)
{
	const json_t *first = (*at)->row;
	json_t *nodes = json_object();
	uint64_t sum = 0, heard = 0;

	for (; *at < end && !compare_rows((*at)->row, first); (*at)++) {
		json_int_t here = integer_at((*at)->row, "here");

		if (here)
			set_integer(nodes, (*at)->node, here);
		sum += here;
		heard = MAX(heard, (uint64_t)integer_at((*at)->row, "subscribers"));
	}
	return json_pack("{s:s, s:s?, s:b, s:I, s:o}", "name", text_at(first, "name"), "group",
			 *text_at(first, "group") ? text_at(first, "group") : NULL, "is_path",
			 is_path(first), "subscribers",
			 (json_int_t)(is_whole ? sum : MAX(sum, heard)), "nodes", nodes);
}

/* @return The page with its cursor, or NULL without memory. */
static json_t *merge_page(const json_t *nodes, size_t limit, bool is_whole)
{
	json_t *page = NULL, *rows = json_array(), *next = NULL;
	struct bytes reports = { 0 };

	if (collect_reports(nodes, &reports)) {
		size_t count = bytes_size(&reports) / sizeof(struct report);
		const struct report *at = (struct report *)reports.data;
		const struct report *end = count ? at + count : at;

		if (count)
			qsort(reports.data, count, sizeof(*at), compare_reports);
		while (at != end && json_array_size(rows) < limit)
			json_array_append_new(rows, merge_row(&at, end, is_whole));
		if (at != end)
			next = cursor_of(at[-1].row);
		page = json_pack("{s:O, s:o?}", "topics", rows, "next", next);
	}
	json_decref(rows);
	bytes_free(&reports);
	return page;
}

static json_t *on_node(const json_t *node, json_t *members)
{
	json_t *row = json_pack("{s:s}", "node", text_at(node, "node"));

	json_object_update_missing(row, members);
	return row;
}

static void add_nodes(json_t *page, json_t *answers)
{
	json_t *nodes = json_array(), *laggards = json_array(), *silent = json_array();
	json_t *node, *laggard;
	size_t i, j;

	json_array_foreach(answers, i, node) {
		if (json_object_get(node, "answer"))
			json_array_append_new(nodes, on_node(node, answer_member(node, "totals")));
		else
			json_array_append(silent, node);
		json_array_foreach(answer_member(node, "laggards"), j, laggard)
			json_array_append_new(laggards, on_node(node, laggard));
	}
	json_object_set_new(page, "laggards", laggards);
	json_object_set_new(page, "nodes", nodes);
	json_object_set_new(page, "silent", silent);
}

static void word_topic(json_t *row)
{
	json_t *words = json_array(), *count;
	const char *node;

	json_object_foreach(json_object_get(row, "nodes"), node, count)
		json_array_append_new(words, json_sprintf("%s %" JSON_INTEGER_FORMAT, node,
							  json_integer_value(count)));
	json_object_set_new(row, "nodes", words);
	if (is_path(row))
		json_object_set_new(row, "group", json_string("(a path)"));
	json_object_del(row, "is_path");
}

static json_t *word_laggard(const json_t *row)
{
	bool is_node = flag_at(row, "is_node");

	return json_pack("{s:o, s:s, s:s, s:o, s:I, s:I}", "laggard",
			 json_sprintf("%s%s", is_node ? "the node " : "", text_at(row, "name")),
			 "seen by", text_at(row, "node"), "topic", text_at(row, "topic"), "stalled",
			 json_sprintf("%.1f s", (double)integer_at(row, "stalled_ms") / 1000),
			 "backlog_bytes", integer_at(row, "backlog_bytes"), "lost",
			 integer_at(row, "lost"));
}

static void print_topics(json_t *page)
{
	json_t *topics = json_object_get(page, "topics"), *row;
	json_t *laggards = json_object_get(page, "laggards");
	size_t i;

	json_array_foreach(topics, i, row)
		word_topic(row);
	json_array_foreach(laggards, i, row)
		json_array_set_new(laggards, i, word_laggard(row));
	table_print_rows(topics);
	puts(json_array_size(topics) ? "" : "no subscribers\n");
	table_print_rows(json_object_get(page, "nodes"));
	if (json_array_size(laggards))
		putchar('\n');
	table_print_rows(laggards);
	if (*text_at(page, "next"))
		printf("\nFor the next page, add: --after '%s'\n", text_at(page, "next"));
}

enum exit_status run_topics(const struct invocation *invocation)
{
	const char *cursor = option_text(invocation, "after");
	const char *only = option_text(invocation, "node");
	uint64_t limit = LIMIT_DEFAULT;
	json_t *after = NULL, *answers;
	enum exit_status status;
	struct client client;
	bool is_partial;

	if (!option_number(invocation, "limit", 1, LIMIT_MAX, &limit))
		return STATUS_USAGE;
	if (cursor && !(after = row_of_cursor(cursor))) {
		text_complain("--after takes a topic, or the cursor that a page ended with");
		return STATUS_USAGE;
	}
	status = client_canvass(
		&client, invocation, "topics",
		json_pack("{s:I, s:o*}", "limit", (json_int_t)limit + 1, "after", after), only);
	answers = client.result;
	is_partial = canvass_report_silent(answers);
	client.result = merge_page(answers, limit, !is_partial && !only);
	add_nodes(client.result, answers);
	json_decref(answers);
	if (status == STATUS_DONE && !client.result) {
		failure_set(&client.failure, "no_memory", "out of memory");
		status = STATUS_FAILED;
	}
	status = client_conclude(&client, invocation, status, print_topics);
	return is_partial ? STATUS_FAILED : status;
}
