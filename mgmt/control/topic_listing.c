/* A node's answer to `topics`: a page of its registry, and its laggards. */
#include <stdlib.h>

#include "mgmt/canvass/canvass.h"
#include "mgmt/control/command.h"
#include "remoting/cluster/topics/listing.h"

#define LAGGARDS_SHOWN_MAX 64

static json_t *describe_row(const struct topic_row *row)
{
	return json_pack("{s:o, s:s, s:b, s:I, s:I}", "name", json_text(row->name), "group",
			 row->group, "is_path", row->is_path, "here", (json_int_t)row->here,
			 "subscribers", (json_int_t)row->subscribers);
}

static json_t *list_rows(brant_system *system, const json_t *question)
{
	const json_t *cursor = json_object_get(question, "after");
	unsigned limit = MIN((uint64_t)integer_at(question, "limit"), TOPIC_ROWS_MAX);
	struct topic_row after = { .is_path = flag_at(cursor, "is_path") };
	struct topic_row *rows = malloc(TOPIC_ROWS_MAX * sizeof(*rows));
	json_t *list = rows ? json_array() : NULL;
	unsigned count;

	snprintf(after.name, sizeof(after.name), "%s", text_at(cursor, "name"));
	snprintf(after.group, sizeof(after.group), "%s", text_at(cursor, "group"));
	count = list ? topics_list(system, cursor ? &after : NULL, rows, limit) : 0;
	for (unsigned i = 0; i < count; i++)
		json_array_append_new(list, describe_row(&rows[i]));
	free(rows);
	return list;
}

static json_t *list_laggards(brant_system *system)
{
	struct topic_laggard laggards[LAGGARDS_SHOWN_MAX];
	unsigned count = topics_list_laggards(system, laggards, LAGGARDS_SHOWN_MAX);
	json_t *list = json_array();

	for (const struct topic_laggard *at = laggards; at < laggards + count; at++)
		json_array_append_new(list,
				      json_pack("{s:o, s:b, s:o, s:I, s:I, s:I}", "name",
						json_text(at->name), "is_node", at->is_node,
						"topic", json_text(at->topic), "stalled_ms",
						(json_int_t)(at->stalled_ns / BRANT_MS(1)),
						"backlog_bytes", (json_int_t)at->backlog_bytes,
						"lost", (json_int_t)at->lost));
	return list;
}

json_t *answer_topics(brant_node *node, brant_ctx *ctx, const json_t *question)
{
	struct topic_totals totals;

	(void)ctx;
	topics_read_totals(node->system, &totals);
	return json_pack("{s:o, s:o, s:{s:I, s:I, s:I, s:I, s:I}}", "rows",
			 list_rows(node->system, question), "laggards", list_laggards(node->system),
			 "totals", "subscriptions", (json_int_t)totals.subscriptions, "published",
			 (json_int_t)totals.published, "delivered", (json_int_t)totals.delivered,
			 "forwarded", (json_int_t)totals.forwarded, "laggards",
			 (json_int_t)totals.laggards);
}
