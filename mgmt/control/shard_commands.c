/* Where actors and entities live, and moving shards. */
#include <errno.h>

#include "actors/cluster/sharded.h"
#include "dataplane/error.h"
#include "mgmt/control/inquiry.h"
#include "mgmt/placement/operator.h"
#include "mgmt/placement/placement.h"

/* Another member's first report may be on its way, so a drain is not given up at once. */
#define STRANDED_REPEATS 50

static uint32_t number_in(const json_t *request, const char *key)
{
	return MIN((uint64_t)integer_at(request, key), UINT32_MAX);
}

/* Another node's text may lack its end. */
static json_t *json_field(const char *text, size_t capacity)
{
	char copy[sizeof(struct hot_row)];

	snprintf(copy, sizeof(copy), "%.*s", (int)capacity, text);
	return json_text(copy);
}

#define JSON_FIELD(array) json_field(array, sizeof(array))

/* For any answer but the one that was hoped for. @return As an inquiry_reader. */
static bool read_refusal(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_placement_refused *refused = BRANT_AS(msg, brant_placement_refused);
	int error = refused ? refused->error : -EPROTO;

	if (refused)
		error_format(&inquiry->why_late, "%.*s", (int)sizeof(refused->text), refused->text);
	if (error == -EAGAIN)
		return false;
	connection_fail(inquiry->connection, error == -ENOENT ? "not_found" : "refused", "%s",
			refused ? inquiry->why_late.text : "the answer was not the expected one");
	return true;
}

static json_t *describe_shard(const struct brant_shard_row *row)
{
	const char *state = row->phase ? "moving" : row->node[0] ? "open" : "unowned";

	return json_pack("{s:I, s:o, s:o, s:s, s:b}", "shard", (json_int_t)row->shard, "node",
			 JSON_FIELD(row->node), "lcore",
			 row->node[0] ? json_integer(row->lcore) : json_null(), "state", state,
			 "pinned", row->is_pinned);
}

static bool read_shard(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_shard_row *row = BRANT_AS(msg, brant_shard_row);

	return row ? inquiry_answer(inquiry, describe_shard(row)) : read_refusal(inquiry, msg);
}

static bool read_location(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_shard_row *row = BRANT_AS(msg, brant_shard_row);

	if (!row || row->node[0])
		return read_shard(inquiry, msg);
	error_format(&inquiry->why_late, "no member has taken that entity's shard, %u", row->shard);
	return false;
}

static bool read_identity(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_identity *identity = BRANT_AS(msg, brant_identity);
	char text[BRANT_PATH_MAX];
	struct path path;

	if (!identity)
		return read_refusal(inquiry, msg);
	snprintf(text, sizeof(text), "%.*s", (int)BRANT_TAIL_COUNT(msg, brant_identity),
		 identity->path);
	if (!path_parse(text, strlen(text), &path))
		return read_refusal(inquiry, msg);
	return inquiry_answer(
		inquiry, json_pack("{s:o, s:i, s:o}", "node", json_field(path.node, path.node_size),
				   "worker_number", place_worker(identity->actor.place), "path",
				   json_text(text)));
}

static bool read_types(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_type_list *list = BRANT_AS(msg, brant_type_list);
	json_t *rows;

	if (!list)
		return read_refusal(inquiry, msg);
	rows = json_array();
	for (size_t i = 0; i < BRANT_TAIL_COUNT(msg, brant_type_list); i++) {
		const struct type_row *row = &list->rows[i];

		json_array_append_new(
			rows,
			json_pack(
				"{s:o, s:i, s:i, s:i, s:i, s:I, s:o}", "type",
				JSON_FIELD(row->type), "shards", row->shards, "here", row->hosted,
				"moving", row->moving, "unowned", row->unowned, "oldest_version",
				(json_int_t)row->oldest_version, "refused",
				json_text(row->refusal ? brant_reason_name(row->refusal) : NULL)));
	}
	return inquiry_answer(inquiry, json_pack("{s:o}", "rows", rows));
}

static bool answer_with_census(struct inquiry *inquiry, json_t *rows, uint64_t silent)
{
	return inquiry_answer(inquiry,
			      json_pack("{s:o, s:I}", "rows", rows, "silent", (json_int_t)silent));
}

static bool read_shards(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_shard_list *list = BRANT_AS(msg, brant_shard_list);
	json_t *rows;

	if (!list)
		return read_refusal(inquiry, msg);
	rows = json_array();
	for (size_t i = 0; i < BRANT_TAIL_COUNT(msg, brant_shard_list); i++) {
		json_t *row = describe_shard(&list->rows[i]);

		set_integer(row, "entities", list->rows[i].entities);
		set_integer(row, "load", (json_int_t)list->rows[i].load);
		json_array_append_new(rows, row);
	}
	return answer_with_census(inquiry, rows, list->silent);
}

static bool read_hot_ids(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_hot_list *list = BRANT_AS(msg, brant_hot_list);
	json_t *rows;

	if (!list)
		return read_refusal(inquiry, msg);
	rows = json_array();
	for (size_t i = 0; i < BRANT_TAIL_COUNT(msg, brant_hot_list); i++) {
		const struct hot_row *row = &list->rows[i];

		json_array_append_new(
			rows, json_pack("{s:i, s:o, s:i, s:I, s:o}", "shard", row->shard, "node",
					JSON_FIELD(row->node), "lcore", row->lcore, "load",
					(json_int_t)row->load, "id", JSON_FIELD(row->id)));
	}
	return answer_with_census(inquiry, rows, list->silent);
}

static bool read_drain(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_drain_status *status = BRANT_AS(msg, brant_drain_status);
	struct brant_drain *order = (struct brant_drain *)inquiry->body;

	if (!status)
		return read_refusal(inquiry, msg);
	if (order->is_undone || (status->is_draining && status->is_empty && !status->shards))
		return inquiry_answer(inquiry,
				      json_pack("{s:b, s:i}", "draining", status->is_draining,
						"shards", status->shards));
	order->only_asks = true;
	error_format(&inquiry->why_late, "the node still has %u shards, and goes on draining",
		     status->shards);
	if (!status->is_draining)
		connection_fail(inquiry->connection, "undone",
				"the drain was undone, or the node has started again");
	else if (status->stranded && inquiry->repeats >= STRANDED_REPEATS)
		connection_fail(inquiry->connection, "stranded",
				"no other member can take %u of the node's shards; start one that "
				"has their type, or run 'brantctl drain --undo'",
				status->stranded);
	return inquiry->connection->is_finished;
}

/* With no @p node_size, this node's. */
static void ask_placement(struct inquiry *plan, const json_t *request, const char *node,
			  size_t node_size)
{
	struct connection *connection = plan->connection;
	struct path path;

	snprintf(plan->path, sizeof(plan->path), "%s%.*s" PLACEMENT_PATH,
		 node_size ? PATH_SCHEME : "", (int)node_size, node);
	if (!path_parse(plan->path, strlen(plan->path), &path) || path.node_size != node_size) {
		connection_fail(connection, "unknown_node", "that is no node's name or address");
	} else if (connection->node->client && !node_size) {
		connection_fail(connection, "refused",
				"this node is a client, and knows no shards; ask a member");
	} else {
		if (!connection->node->client)
			placement_summon(connection->ctx);
		inquiry_start(plan, request);
	}
}

static void *compose(struct inquiry *plan, uint32_t type, size_t size, inquiry_reader *read)
{
	plan->type = type;
	plan->size = size;
	plan->read = read;
	return plan->body;
}

#define COMPOSE(plan, tag, read) \
	((struct tag *)compose(plan, BRANT_ID(tag), sizeof(struct tag), read))

/* @return false if the command has failed. */
static bool copy_name(struct inquiry *plan, char to[OPERATOR_NAME_BYTES], const char *name,
		      size_t size)
{
	if (size < OPERATOR_NAME_BYTES)
		return memcpy(to, name, size);
	connection_fail(plan->connection, "not_found",
			"no entity type or member has a name of over %d bytes",
			OPERATOR_NAME_BYTES - 1);
	return false;
}

static bool take_name(struct inquiry *plan, char to[OPERATOR_NAME_BYTES], const json_t *request,
		      const char *key)
{
	return copy_name(plan, to, text_at(request, key), strlen(text_at(request, key)));
}

static void locate_entity(struct inquiry *plan, const json_t *request, const struct path *path)
{
	struct brant_locate_entity *locate = COMPOSE(plan, brant_locate_entity, read_location);
	const char *type = path->local + strlen(SHARDED_PREFIX);
	const char *slash = strchrnul(type, '/');
	const char *id = slash + (*slash == '/');

	plan->size += stpcpy(locate->id, id) - locate->id;
	if (copy_name(plan, locate->type, type, slash - type))
		ask_placement(plan, request, path->node, path->node_size);
}

static void start_locate(struct connection *connection, const json_t *request)
{
	struct inquiry plan = { .connection = connection };
	const char *target = text_at(request, "target");
	struct path path;

	if (!path_parse(target, strlen(target), &path) || path.has_wildcard) {
		connection_fail(connection, brant_reason_name(BRANT_REASON_BAD_PATH),
				"write /user/NAME or brant://NODE/user/NAME with no wildcard, or "
				"/sharded/TYPE/ID with an id of 1 to %d bytes",
				BRANT_ENTITY_ID_MAX);
	} else if (path.is_sharded) {
		locate_entity(&plan, request, &path);
	} else {
		compose(&plan, BRANT_ID(brant_identify), sizeof(struct brant_identify),
			read_identity);
		snprintf(plan.path, sizeof(plan.path), "%s", target);
		inquiry_start(&plan, request);
	}
}

static void start_types(struct connection *connection, const json_t *request)
{
	struct inquiry plan = { .connection = connection };

	compose(&plan, BRANT_ID(brant_list_types), sizeof(struct brant_list_types), read_types);
	ask_placement(&plan, request, "", 0);
}

static void start_shards(struct connection *connection, const json_t *request)
{
	struct inquiry plan = { .connection = connection };
	struct brant_list_shards *list = COMPOSE(&plan, brant_list_shards, read_shards);

	list->top = number_in(request, "top");
	if (take_name(&plan, list->type, request, "type"))
		ask_placement(&plan, request, "", 0);
}

static void start_hot_ids(struct connection *connection, const json_t *request)
{
	struct inquiry plan = { .connection = connection };
	struct brant_list_hot_ids *list = COMPOSE(&plan, brant_list_hot_ids, read_hot_ids);

	list->top = number_in(request, "top");
	if (take_name(&plan, list->type, request, "type"))
		ask_placement(&plan, request, "", 0);
}

static void start_move(struct connection *connection, const json_t *request)
{
	struct inquiry plan = { .connection = connection };
	struct brant_move_shard *move = COMPOSE(&plan, brant_move_shard, read_shard);

	move->shard = number_in(request, "shard");
	move->lcore = number_in(request, "lcore");
	move->has_lcore = json_object_get(request, "lcore");
	if (take_name(&plan, move->type, request, "type") &&
	    take_name(&plan, move->node, request, "node"))
		ask_placement(&plan, request, "", 0);
}

static void start_drain(struct connection *connection, const json_t *request)
{
	struct inquiry plan = { .connection = connection };
	const char *node = text_at(request, "node");

	COMPOSE(&plan, brant_drain, read_drain)->is_undone = flag_at(request, "undo");
	ask_placement(&plan, request, node, strlen(node));
}

#define INQUIRY(name, start)                                                 \
	{                                                                    \
		name, start, inquiry_advance, inquiry_interrupt, inquiry_end \
	}

const struct command shard_commands[] = {
	INQUIRY("locate", start_locate),
	INQUIRY("types", start_types),
	INQUIRY("shards", start_shards),
	INQUIRY("hot_ids", start_hot_ids),
	INQUIRY("move", start_move),
	INQUIRY("drain", start_drain),
	{ 0 },
};
