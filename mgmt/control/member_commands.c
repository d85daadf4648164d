/* Commands that read the view of the cluster. */
#include "mgmt/control/command.h"

static json_t *describe_roles(const char *roles)
{
	json_t *list = json_array();

	for (const char *at = roles; *at; at += *at == ',') {
		size_t length = strcspn(at, ",");

		json_array_append_new(list, json_stringn(at, length));
		at += length;
	}
	return list;
}

json_t *describe_member(const brant_member *member)
{
	return json_pack("{s:o, s:s, s:s, s:b, s:o, s:o, s:b, s:b}", "name",
			 json_text(member->name), "address", member->address, "status",
			 brant_member_status_name(member->status), "reachable",
			 member->is_reachable, "roles", describe_roles(member->roles),
			 "incarnation", json_incarnation(member->incarnation), "leader",
			 member->is_leader, "self", member->is_self);
}

static json_t *explain_standing(const struct cluster *cluster)
{
	brant_error why;

	cluster_explain(cluster, &why);
	return json_text(why.text);
}

json_t *explain_emptiness(const struct cluster *cluster)
{
	return cluster_view(cluster)->count ? json_null() : explain_standing(cluster);
}

static json_t *describe_complaints(const struct cluster *cluster)
{
	json_t *list = json_array();

	for (unsigned problem = 0; problem < PROBLEM_COUNT; problem++) {
		struct cluster_complaint last = cluster_read_complaint(cluster, problem);

		if (last.count)
			json_array_append_new(
				list,
				json_pack("{s:s, s:I, s:o, s:o, s:o}", "problem", last.problem,
					  "count", (json_int_t)last.count, "last_from",
					  last.from.port ? json_address(last.from) : json_null(),
					  "last_at", json_moment(last.at_ns), "cause",
					  json_text(last.text)));
	}
	return list;
}

json_t *describe_membership(const struct cluster *cluster)
{
	const struct member_view *view = cluster_view(cluster);
	brant_member_status status = cluster_own_status(cluster);
	const char *leader = NULL;
	unsigned unreachable = 0;

	for (const brant_member *at = view->members; at < view->members + view->count; at++) {
		unreachable += !at->is_reachable;
		leader = at->is_leader ? at->name : leader;
	}
	return json_pack("{s:s?, s:o, s:i, s:i, s:o, s:o}", "status",
			 brant_member_status_name(status), "why_not_up",
			 status == BRANT_MEMBER_UP ? json_null() : explain_standing(cluster),
			 "members", view->count, "unreachable", unreachable, "leader",
			 json_text(leader), "refused_gossip", describe_complaints(cluster));
}

static void start_members(struct connection *connection, const json_t *request)
{
	const struct cluster *cluster = connection->node->cluster;
	const struct member_view *view = cluster_view(cluster);
	json_t *members = json_array();

	(void)request;
	for (unsigned i = 0; i < view->count; i++)
		json_array_append_new(members, describe_member(&view->members[i]));
	connection_answer(connection, json_pack("{s:o, s:o}", "members", members, "why_empty",
						explain_emptiness(cluster)));
}

const struct command member_commands[] = {
	{ .name = "members", .start = start_members },
	{ 0 },
};
