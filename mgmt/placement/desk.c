/* The operator's requests, on the node that is asked. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "mgmt/placement/agent.h"
#include "remoting/cluster/region.h"

_Static_assert(OPERATOR_NAME_BYTES == TYPE_NAME_BYTES &&
		       OPERATOR_NAME_BYTES == sizeof(((brant_member *)0)->name),
	       "names are copied whole");

void desk_refuse(brant_ctx *ctx, brant_ref asker, int error, const char *format, ...)
{
	struct brant_placement_refused refusal = { .error = error };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(refusal.text, sizeof(refusal.text), format, arguments);
	va_end(arguments);
	brant_tell(ctx, asker, BRANT_ID(brant_placement_refused), &refusal, sizeof(refusal));
}

struct brant_shard_row desk_row(const struct agent *agent,
				const struct brant_placement_table *table, uint32_t shard)
{
	struct seat seat = table->version ? table->seats[shard] : (struct seat){ 0 };
	const brant_member *owner = agent_member(agent, place_incarnation(seat.owner));
	struct brant_shard_row row = { .shard = shard,
				       .phase = seat.phase,
				       .is_pinned = seat.is_pinned };

	if (owner) {
		memcpy(row.node, owner->name, sizeof(row.node));
		row.lcore = place_worker(seat.owner);
	}
	return row;
}

static struct type_row describe(const struct agent *agent, const struct ward *ward)
{
	const struct brant_placement_table *table = ward->table;
	struct type_row row = { .shards = table->shards,
				.unowned = table->shards,
				.refusal = ward->refusal };

	memcpy(row.type, ward->kind->name, TYPE_NAME_BYTES);
	if (!table->version || !agent->self)
		return row;
	row.oldest_version = table->oldest_app_version;
	for (const struct seat *at = table->seats; at < table->seats + table->shards; at++) {
		row.hosted += place_incarnation(at->owner) == agent->self->incarnation;
		row.moving += at->phase != SEAT_OPEN;
		row.unowned -= at->owner != 0;
	}
	return row;
}

static void list_types(brant_ctx *ctx, const struct agent *agent, const brant_msg *msg)
{
	uint64_t app_version = brant_system_of(ctx)->config.sharding.app_version;
	struct type_row rows[KINDS_MAX];

	for (unsigned i = 0; i < agent->ward_count; i++)
		rows[i] = describe(agent, &agent->wards[i]);
	brant_send(ctx, &(brant_letter){ .to = msg->sender,
					 BRANT_BODY(brant_type_list, app_version),
					 .tail = rows,
					 .tail_size = agent->ward_count * sizeof(*rows) });
}

static void drain(brant_ctx *ctx, struct agent *agent, const struct brant_drain *request)
{
	struct brant_drain_status status;

	if (!request->only_asks && agent->is_draining == request->is_undone) {
		agent->is_draining = !agent->is_draining;
		agent->has_news = true;
		brant_log(ctx, BRANT_INFO,
			  agent->is_draining ? "draining: this node gives its shards away"
					     : "this node takes shards again");
	}
	memset(&status, 0, sizeof(status));
	for (struct ward *ward = agent->wards; ward < agent->wards + agent->ward_count; ward++) {
		uint32_t count = ward_count_shards(agent, ward);

		status.shards += count;
		status.stranded += ward->table->flags & TABLE_HAS_NO_HEIR ? count : 0;
	}
	status.is_draining = agent->is_draining || agent->is_leaving;
	status.is_empty = !status.shards && wards_are_empty(agent);
	brant_reply(ctx, BRANT_ID(brant_drain_status), &status, sizeof(status));
}

static void locate(brant_ctx *ctx, const struct agent *agent, const struct ward *ward,
		   const brant_msg *msg)
{
	const struct brant_locate_entity *request = brant_msg_data(msg);
	size_t size = BRANT_TAIL_COUNT(msg, brant_locate_entity);
	bool is_singleton = ward->kind->is_singleton;
	struct brant_shard_row row;

	if (is_singleton && size &&
	    (size != strlen(SINGLETON_ID) || memcmp(request->id, SINGLETON_ID, size) != 0)) {
		desk_refuse(ctx, msg->sender, -ENOENT, "%s is a singleton, so leave the id out",
			    ward->kind->name);
		return;
	}
	if ((!size && !is_singleton) || size > BRANT_ENTITY_ID_MAX ||
	    memchr(request->id, '\0', size)) {
		desk_refuse(ctx, msg->sender, -EINVAL, "an id has from 1 to %d bytes, and no NUL",
			    BRANT_ENTITY_ID_MAX);
		return;
	}
	row = desk_row(agent, ward->table, kind_shard_of(ward->kind, request->id, size));
	brant_reply(ctx, BRANT_ID(brant_shard_row), &row, sizeof(row));
}

static void move(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	brant_letter letter = { .type = msg->type,
				.data = brant_msg_data(msg),
				.size = msg->size,
				.sender = &msg->sender };

	if (agent_coordinates(agent))
		wishes_add(ctx, agent, msg);
	else if (!agent->self || agent_send(ctx, agent->view->members, letter) < 0)
		desk_refuse(ctx, msg->sender, -EAGAIN,
			    "the oldest member, which places shards, is out of reach");
}

/* Each of these begins with its type. */
static void answer_for_type(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	const struct brant_list_shards *shards = BRANT_AS(msg, brant_list_shards);
	const struct brant_list_hot_ids *ids = BRANT_AS(msg, brant_list_hot_ids);
	const char *type = brant_msg_data(msg);
	const struct ward *ward = wards_find(agent, type);

	if (!ward)
		desk_refuse(ctx, msg->sender, -ENOENT, "this node has no entity type '%.*s'",
			    TYPE_NAME_BYTES, type);
	else if (shards)
		survey_begin(ctx, agent, ward, msg->sender, shards->top, false);
	else if (!ids)
		locate(ctx, agent, ward, msg);
	else if (ids->top && ids->top <= OPERATOR_TOP_MAX)
		survey_begin(ctx, agent, ward, msg->sender, ids->top, true);
	else
		desk_refuse(ctx, msg->sender, -EINVAL, "from 1 to %d ids can be listed",
			    OPERATOR_TOP_MAX);
}

bool desk_receive(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	const struct brant_drain *request = BRANT_AS(msg, brant_drain);

	if (request)
		drain(ctx, agent, request);
	else if (msg->type == BRANT_ID(brant_list_types))
		list_types(ctx, agent, msg);
	else if (BRANT_AS(msg, brant_move_shard))
		move(ctx, agent, msg);
	else if (BRANT_AS(msg, brant_list_shards) || BRANT_AS(msg, brant_list_hot_ids) ||
		 BRANT_AS(msg, brant_locate_entity))
		answer_for_type(ctx, agent, msg);
	else
		return false;
	return true;
}
