/* From membership's roster to the view that the workers and the operator see. */
#include <stdio.h>
#include <stdlib.h>

#include "mgmt/cluster/state.h"

_Static_assert((int)BRANT_MEMBER_JOINING == MEMBER_JOINING &&
		       (int)BRANT_MEMBER_REMOVED == MEMBER_REMOVED &&
		       sizeof(((brant_member *)0)->name) == SYSTEM_NAME_MAX + 1 &&
		       sizeof(((brant_member *)0)->roles) == MEMBER_ROLES_MAX + 1,
	       "the public member follows the roster's");

static void describe(const struct cluster *cluster, const struct member *member,
		     brant_member *description)
{
	description->incarnation = member->incarnation;
	description->joined = member->joined_epoch;
	description->status = member->status;
	description->is_self = member->address == cluster->address;
	description->is_reachable = description->is_self || member_is_reachable(member);
	description->is_leader = member->address == membership_roster(cluster->membership)->leader;
	snprintf(description->name, sizeof(description->name), "%s", member->name);
	snprintf(description->roles, sizeof(description->roles), "%s", member->roles);
	net_address_format(address_of_key(member->address), description->address);
}

bool view_is_live(const struct cluster *cluster)
{
	return cluster->membership && membership_standing(cluster->membership) == STANDING_MEMBER;
}

static struct member_view *make_view(const struct cluster *cluster)
{
	const struct roster *roster = view_is_live(cluster) ? membership_roster(cluster->membership)
							    : &(struct roster){ 0 };
	struct member_view *view = calloc(1, member_view_bytes(roster->count));

	if (!view)
		return NULL;
	ROSTER_FOREACH(member, roster)
		describe(cluster, member, &view->members[view->count++]);
	qsort(view->members, view->count, sizeof(brant_member), members_compare);
	return view;
}

static void log_change(const struct cluster *cluster, enum member_change change,
		       const brant_member *member)
{
	bool is_bad = member->status == BRANT_MEMBER_DOWN;
	const char *state = brant_member_status_name(member->status);

	if (change == MEMBER_CHANGE_LEADER)
		state = "the leader";
	if (change == MEMBER_CHANGE_REACHABILITY) {
		is_bad = !member->is_reachable;
		state = is_bad ? "unreachable" : "reachable again";
	}
	log_write(cluster->node->log, is_bad ? BRANT_WARNING : BRANT_INFO, LOG_SOURCE,
		  "%s at %s is %s", member->name, member->address, state);
}

/* When this node is the one that went, the others were not removed: only its view of them was. */
static void act_on(void *argument, enum member_change change, const brant_member *member)
{
	struct cluster *cluster = argument;
	brant_node *node = cluster->node;

	if (!view_is_live(cluster) && !member->is_self)
		return;
	if (node->config->seeds.count || cluster->view->count > 1 || !member->is_self)
		log_change(cluster, change, member);
	if (member->status == BRANT_MEMBER_REMOVED && !member->is_self)
		remoting_quarantine(node->remoting, member->incarnation, TIME_NEVER,
				    cluster->now_ns);
	if (cluster->observer)
		cluster->observer(cluster->observer_argument, change, member);
}

static brant_member_status own_status(const struct member_view *view)
{
	for (unsigned i = 0; i < view->count; i++)
		if (view->members[i].is_self)
			return view->members[i].status;
	return 0;
}

void view_update(struct cluster *cluster)
{
	struct member_view *last = cluster->view;
	struct member_view *view = make_view(cluster);
	bool is_same = view && view->count == last->count &&
		       memcmp(view, last, member_view_bytes(view->count)) == 0;

	cluster->view_is_old = !is_same && !(view && members_publish(cluster->node->system, view));
	if (is_same || cluster->view_is_old) {
		free(view);
		return;
	}
	cluster->view = view;
	atomic_store(&cluster->own_status, own_status(view));
	paths_follow_view(cluster, last);
	members_diff(last, view, act_on, cluster);
	free(last);
}

uint64_t view_address_of(const struct cluster *cluster, uint64_t incarnation)
{
	if (!view_is_live(cluster))
		return 0;
	ROSTER_FOREACH(member, membership_roster(cluster->membership))
		if (member->incarnation == incarnation)
			return member->address;
	return 0;
}

const struct member_view *cluster_view(const struct cluster *cluster)
{
	return cluster->view;
}

brant_member_status cluster_own_status(const struct cluster *cluster)
{
	return atomic_load(&cluster->own_status);
}

void cluster_observe(struct cluster *cluster, member_visitor *visit, void *argument)
{
	cluster->observer = visit;
	cluster->observer_argument = argument;
}
