#include "actors/members.h"

#include "actors/host.h"
#include "dataplane/table.h"

static const char view_key[] = "view";

int members_compare(const void *a, const void *b)
{
	const brant_member *left = a, *right = b;

	return COMPARE(left->joined, right->joined)
		       ?: COMPARE(left->incarnation, right->incarnation);
}

static void diff_member(const brant_member *before, const brant_member *after,
			member_visitor *visit, void *argument)
{
	if (after->status != before->status)
		visit(argument, MEMBER_CHANGE_STATUS, after);
	if (after->is_reachable != before->is_reachable)
		visit(argument, MEMBER_CHANGE_REACHABILITY, after);
	if (after->is_leader && !before->is_leader)
		visit(argument, MEMBER_CHANGE_LEADER, after);
}

void members_diff(const struct member_view *from, const struct member_view *to,
		  member_visitor *visit, void *argument)
{
	static const brant_member stranger = { .is_reachable = true };
	const brant_member *before = from->members, *before_end = before + from->count;
	const brant_member *after = to->members, *after_end = after + to->count;

	while (before < before_end || after < after_end) {
		int order = before == before_end ? 1
			    : after == after_end ? -1
						 : members_compare(before, after);
		brant_member gone;

		if (order >= 0) {
			diff_member(order ? &stranger : before++, after++, visit, argument);
			continue;
		}
		gone = *before++;
		gone.status = BRANT_MEMBER_REMOVED;
		gone.is_leader = false;
		visit(argument, MEMBER_CHANGE_STATUS, &gone);
	}
}

bool members_publish(brant_system *system, const struct member_view *view)
{
	return table_put(system->members, view_key, sizeof(view_key), view,
			 member_view_bytes(view->count)) == 0;
}

const struct member_view *members_view(const brant_system *system)
{
	static const struct member_view nobody;

	return table_find(system->members, view_key, sizeof(view_key)) ?: &nobody;
}

int brant_members(brant_ctx *ctx, brant_member *members, unsigned max)
{
	bool entered = rcu_enter();
	const struct member_view *view = members_view(brant_system_of(ctx));
	unsigned count = view->count;

	for (unsigned i = 0; i < MIN(count, max); i++)
		members[i] = view->members[i];
	rcu_leave(entered);
	return (int)count;
}

bool brant_member_has_role(const brant_member *member, const char *role)
{
	for (const char *at = member->roles; role && *at; at += *at == ',') {
		size_t length = strcspn(at, ",");

		if (length == strlen(role) && memcmp(at, role, length) == 0)
			return true;
		at += length;
	}
	return !role;
}

const char *brant_member_status_name(brant_member_status status)
{
	static const char *const names[] = { NULL,      "joining", "up",     "leaving",
					     "exiting", "down",    "removed" };

	return (unsigned)status < ARRAY_COUNT(names) ? names[status] : NULL;
}
