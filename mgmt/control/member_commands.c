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

static void start_members(struct connection *connection, const json_t *request)
{
	const struct cluster *cluster = connection->node->cluster;
	const struct member_view *view = cluster_view(cluster);
	json_t *members = json_array();
	brant_error why;

	(void)request;
	for (unsigned i = 0; i < view->count; i++)
		json_array_append_new(members, describe_member(&view->members[i]));
	cluster_explain(cluster, &why);
	connection_answer(connection, json_pack("{s:o, s:o}", "members", members, "standing",
						json_text(why.text)));
}

const struct command member_commands[] = {
	{ .name = "members", .start = start_members },
	{ 0 },
};
