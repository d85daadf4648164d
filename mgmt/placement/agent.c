#include "mgmt/placement/agent.h"

#include <errno.h>
#include <stdio.h>

#include "actors/cluster/sharded.h"
#include "actors/life/spawn.h"
#include "dataplane/error.h"
#include "dataplane/table.h"
#include "mgmt/placement/placement.h"

#define TICK_NS BRANT_SECONDS(1)

const brant_member *agent_member(const struct agent *agent, uint64_t incarnation)
{
	for (unsigned i = 0; i < agent->view->count; i++)
		if (agent->view->members[i].incarnation == incarnation)
			return &agent->view->members[i];
	return NULL;
}

int agent_send(brant_ctx *ctx, const brant_member *member, brant_letter letter)
{
	char path[BRANT_PATH_MAX];

	snprintf(path, sizeof(path), PATH_SCHEME "%s" PLACEMENT_PATH, member->name);
	letter.path = path;
	if (!member->is_reachable || member->status >= BRANT_MEMBER_EXITING)
		return -EHOSTUNREACH;
	return letter.tag ? brant_ask(ctx, &letter) : brant_send(ctx, &letter);
}

static void copy_view(brant_ctx *ctx, struct agent *agent, bool has_left)
{
	bool entered = rcu_enter();
	const struct member_view *view = members_view(brant_system_of(ctx));
	struct member_view *copy = brant_realloc(ctx, agent->view, member_view_bytes(view->count));

	agent->view_is_old = !copy;
	if (copy) {
		agent->view = memcpy(copy, view, member_view_bytes(view->count));
		copy->count = has_left ? 0 : copy->count;
	}
	rcu_leave(entered);
}

static void follow_view(brant_ctx *ctx, struct agent *agent, bool has_left)
{
	copy_view(ctx, agent, has_left);
	if (agent->view_is_old && !has_left)
		return;
	if (has_left) {
		agent->view->count = 0;
		agent->reported_to = 0;
	}
	agent->self = agent_member(agent, system_incarnation(brant_system_of(ctx)));
	wards_follow_view(ctx, agent, has_left);
	coordinator_follow_view(ctx, agent);
}

static int agent_start(brant_ctx *ctx, void *state)
{
	struct agent *agent = state;

	copy_view(ctx, agent, true);
	if (!agent->view)
		return -ENOBUFS;
	return brant_subscribe_members(ctx) ?: brant_on_leave(ctx, BRANT_LEAVE_HAND_OVER)
		?: brant_schedule(ctx, &(brant_letter){ BRANT_BODY(brant_placement_review, 0),
							.tag = TAG_TICK,
							.period_ns = TICK_NS });
}

/* Once for all the mail that is waiting. */
static void step(brant_ctx *ctx, struct agent *agent)
{
	if (agent->view_is_old)
		follow_view(ctx, agent, false);
	if (agent->self && agent->reported_to != agent->view->members[0].incarnation)
		wards_report(ctx, agent, true);
	else if (agent->self && agent->has_news)
		wards_report(ctx, agent, false);
	if (agent_coordinates(agent))
		coordinator_advance(ctx, agent);
	if (agent->is_leaving && wards_are_empty(agent))
		brant_leave_done(ctx, BRANT_LEAVE_HAND_OVER);
}

static bool is_from_coordinator(const struct agent *agent, const brant_msg *msg)
{
	return agent->self &&
	       agent->view->members[0].incarnation == place_incarnation(msg->sender.place);
}

static void take(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	switch (msg->type) {
	case BRANT_ID(brant_member_changed):
	case BRANT_ID(brant_members_listed):
		agent->view_is_old = true;
		break;
	case BRANT_ID(brant_cluster_left):
		follow_view(ctx, agent, true);
		break;
	case BRANT_ID(brant_leave):
		agent->is_leaving = agent->has_news = true;
		/* A new edition, so that the lcores send on all that they keep by now. */
		wards_follow_view(ctx, agent, false);
		break;
	case BRANT_ID(brant_placement_review):
		wards_review(ctx, agent);
		agent->has_news |= agent->ward_count != 0;
		if (brant_tag(ctx) == TAG_TICK)
			gauges_tick(ctx, agent);
		if (brant_tag(ctx) == TAG_TICK && agent_coordinates(agent))
			coordinator_tick(ctx, agent);
		break;
	case BRANT_ID(brant_placement_poll):
		if (is_from_coordinator(agent, msg))
			agent->reported_to = 0;
		break;
	case BRANT_ID(brant_placement_report):
		if (agent_coordinates(agent))
			coordinator_take_report(ctx, agent, msg);
		break;
	case BRANT_ID(brant_placement_figures):
		coordinator_take_figures(agent, msg);
		break;
	case BRANT_ID(brant_placement_table):
		if (is_from_coordinator(agent, msg))
			wards_receive(ctx, agent, msg);
		break;
	default:
		if (!wards_receive(ctx, agent, msg) && !gauges_receive(ctx, agent, msg) &&
		    !desk_receive(ctx, agent, msg))
			brant_unhandled(ctx);
	}
}

static void agent_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct agent *agent = state;
	uint64_t tag = brant_tag(ctx);

	if (tag == TAG_STEP) {
		step(ctx, agent);
		return;
	}
	if (agent->view_is_old && msg->type > BRANT_ID(brant_cluster_left))
		follow_view(ctx, agent, false);
	if (tag >= TAG_FIRST_SURVEY)
		survey_take_answer(ctx, agent, tag - TAG_FIRST_SURVEY, msg);
	else if (tag >= TAG_FIRST_RANKING)
		gauges_close_ranking(ctx, &agent->wards[tag - TAG_FIRST_RANKING]);
	else
		take(ctx, agent, msg);
	if (!brant_is_scheduled(ctx, TAG_STEP) &&
	    brant_schedule(ctx, &(brant_letter){ BRANT_BODY(brant_placement_review, 0),
						 .tag = TAG_STEP }) < 0)
		step(ctx, agent);
}

static const brant_actor_type agent_type = { .name = PLACEMENT_NAME,
					     .state_size = sizeof(struct agent),
					     .receive = agent_receive,
					     .pre_start = agent_start };

int placement_summon(brant_ctx *ctx)
{
	return spawn_unless_present(ctx, PLACEMENT_PATH, &agent_type,
				    &(brant_spawn_options){ .name = PLACEMENT_NAME,
							    .dispatcher = BRANT_PINNED,
							    .is_system = true });
}

static size_t section_max_bytes(uint32_t shards)
{
	return sizeof(struct report_section) +
	       shards * (sizeof(struct arrival) + sizeof(struct seat));
}

size_t placement_report_max_bytes(brant_system *system)
{
	size_t bytes = 0;
	unsigned index = 0;

	for (const struct kind *kind; (kind = kinds_next(system, &index));)
		bytes += section_max_bytes(kind->type.shards);
	return bytes ? bytes + sizeof(struct brant_placement_report) : 0;
}

/* What else is wrong with the type is for kinds_add() to say. */
int placement_check_room(brant_system *system, const brant_entity_type *type, brant_error *error)
{
	size_t bytes = placement_report_max_bytes(system) ?: sizeof(struct brant_placement_report);
	unsigned index = 0;

	if (!type || !type->actor || !type->actor->name || type->shards > BRANT_SHARDS_MAX)
		return 0;
	for (const struct kind *kind; (kind = kinds_next(system, &index));)
		if (strcmp(kind->name, type->actor->name) == 0)
			return 0;
	bytes += section_max_bytes(type->shards ?: SHARDS_DEFAULT);
	if (bytes <= system_message_max_bytes(system))
		return 0;
	return error_set(
		error, -EINVAL,
		"with the entity type %s, the tables of shards take a message of %zu bytes; "
		"raise limits.message_size, or use fewer shards",
		type->actor->name, bytes);
}

int placement_request_review(brant_ctx *ctx)
{
	return placement_summon(ctx)
		       ?: brant_send(ctx, &(brant_letter){ .path = PLACEMENT_PATH,
							   BRANT_BODY(brant_placement_review, 0) });
}

int brant_shard(brant_ctx *ctx, const brant_entity_type *type)
{
	brant_error error;
	int rc;

	if (!host_is_mine(host_of(ctx)))
		return -EPERM;
	rc = placement_check_room(brant_system_of(ctx), type, &error)
		     ?: kinds_add(host_of(ctx), type, &error);
	if (rc < 0)
		brant_log(ctx, BRANT_ERROR, "%s", error.text);
	return rc ?: placement_request_review(ctx);
}
