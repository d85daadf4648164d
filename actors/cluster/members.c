#include "actors/cluster/members.h"

#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/table.h"

static const char view_key[] = "view";

int members_compare(const void *a, const void *b)
{
	const brant_member *left = a, *right = b;

	return COMPARE(left->joined, right->joined)
		       ?: COMPARE(left->incarnation, right->incarnation);
}

const brant_member *members_find(const struct member_view *view, const brant_member *member)
{
	return bsearch(member, view->members, view->count, sizeof(*member), members_compare);
}

static bool differs(const brant_member *before, const brant_member *after,
		    enum member_change change)
{
	if (change == MEMBER_CHANGE_STATUS)
		return after->status != before->status;
	if (change == MEMBER_CHANGE_REACHABILITY)
		return after->is_reachable != before->is_reachable;
	return after->is_leader && !before->is_leader;
}

bool member_walk_next(struct member_walk *walk, enum member_change *change, brant_member *member)
{
	static const brant_member stranger = { .is_reachable = true };

	while (walk->from_index < walk->from->count || walk->to_index < walk->to->count) {
		const brant_member *before = &walk->from->members[walk->from_index];
		const brant_member *after = &walk->to->members[walk->to_index];
		int order = walk->from_index == walk->from->count ? 1
			    : walk->to_index == walk->to->count   ? -1
								  : members_compare(before, after);

		*change = walk->change;
		if (order < 0) {
			walk->from_index++;
			*member = *before;
			member->status = BRANT_MEMBER_REMOVED;
			member->is_leader = false;
			return true;
		}
		if (walk->change++ == MEMBER_CHANGE_LEADER) {
			walk->change = MEMBER_CHANGE_STATUS;
			walk->from_index += order == 0;
			walk->to_index++;
		}
		if (differs(order ? &stranger : before, after, *change)) {
			*member = *after;
			return true;
		}
	}
	return false;
}

void members_diff(const struct member_view *from, const struct member_view *to,
		  member_visitor *visit, void *argument)
{
	struct member_walk walk = { .from = from, .to = to };
	enum member_change change;
	brant_member member;

	while (member_walk_next(&walk, &change, &member))
		visit(argument, change, &member);
}

/* The table comes first, so that brant_members() is never behind an event. */
static bool is_text(const char *text, const char *bytes, size_t size)
{
	return strlen(text) == size && memcmp(text, bytes, size) == 0;
}

const brant_member *members_find_node(const struct member_view *view, const char *node, size_t size)
{
	for (const brant_member *at = view->members; at < view->members + view->count; at++)
		if (is_text(at->name, node, size) || is_text(at->address, node, size))
			return at;
	return NULL;
}

bool members_publish(brant_system *system, const struct member_view *view)
{
	bool is_published;

	pthread_mutex_lock(&system->lock);
	is_published = table_put(system->members, view_key, sizeof(view_key), view,
				 member_view_bytes(view->count)) == 0 &&
		       editions_append(&system->editions, view);
	pthread_mutex_unlock(&system->lock);
	member_feeds_alert(system);
	return is_published;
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
