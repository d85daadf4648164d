/* The data paths to the other members: which are kept open, and what follows when they die. */
#include <inttypes.h>

#include "actors/cluster/loads.h"
#include "mgmt/cluster/state.h"

#define LOOK_PERIOD_NS BRANT_MS(200)
/* More than one, so that the node with the dead port is in more quarrels than any other. */
#define NEIGHBOURS_EACH_WAY 2
#define ABSENCE_FIRST_NS BRANT_SECONDS(1)
#define ABSENCE_MAX_NS BRANT_SECONDS(30)

static bool is_neighbour(const struct roster *roster, const struct member *self,
			 const struct member *member)
{
	size_t apart = member > self ? member - self : self - member;

	return MIN(apart, roster->count - apart) <= NEIGHBOURS_EACH_WAY;
}

static enum path_health look_at(struct cluster *cluster, const struct member *member,
				bool is_wanted)
{
	brant_node *node = cluster->node;
	struct peer_health health = remoting_read_health(node->remoting, member->incarnation);

	if (health.load >= 0)
		member_load_set(node->system, member->incarnation, health.load);
	else
		member_load_drop(node->system, member->incarnation);
	if (health.path == PATH_UNTRIED && is_wanted && member->status < MEMBER_EXITING &&
	    !member->rapport.is_suspected)
		remoting_dial(node->remoting, address_of_key(member->address), cluster->now_ns);
	if (member->rapport.has_dead_path != (health.path == PATH_DEAD))
		cluster_note_path(cluster, member->incarnation, health.path == PATH_DEAD);
	return health.path;
}

static void look(struct cluster *cluster)
{
	const struct roster *roster = membership_roster(cluster->membership);
	const struct member *self = roster_find(roster, cluster->address);
	unsigned counts[PATH_DEAD + 1] = { 0 };

	ROSTER_FOREACH(member, roster)
		if (member != self)
			counts[look_at(cluster, member, is_neighbour(roster, self, member))]++;
	cluster->paths.is_isolated = counts[PATH_DEAD] && !counts[PATH_SOUND];
}

/* Its port is probably still dead, and each return would draw work that it cannot do. */
static void stay_away(struct cluster *cluster)
{
	struct paths *paths = &cluster->paths;
	bool is_relapse = cluster->now_ns < paths->return_ns + ABSENCE_MAX_NS;

	paths->is_isolated = false;
	paths->absence_ns =
		MIN(MAX(is_relapse ? 2 * paths->absence_ns : 0, ABSENCE_FIRST_NS), ABSENCE_MAX_NS);
	paths->return_ns = cluster->now_ns + paths->absence_ns;
	log_write(cluster->node->log, BRANT_WARNING, LOG_SOURCE,
		  "no data path from this node worked, so it waits %" PRIu64
		  " s before it joins again; check its data ports",
		  paths->absence_ns / BRANT_SECONDS(1));
}

uint64_t paths_tick(struct cluster *cluster)
{
	struct paths *paths = &cluster->paths;

	if (!cluster->node->remoting || cluster->view_is_old || cluster->view->count < 2) {
		if (paths->is_isolated && !cluster_own_status(cluster) &&
		    !atomic_load(&cluster->departure))
			stay_away(cluster);
		paths->is_isolated &= cluster->view_is_old;
		return cluster->now_ns < paths->return_ns ? paths->return_ns : TIME_NEVER;
	}
	if (cluster->now_ns >= paths->look_ns && view_is_live(cluster)) {
		paths->look_ns = cluster->now_ns + LOOK_PERIOD_NS;
		look(cluster);
	}
	return view_is_live(cluster) ? paths->look_ns : TIME_NEVER;
}

static void forget_if_gone(void *argument, enum member_change change, const brant_member *member)
{
	brant_node *node = argument;

	(void)change;
	if (member->status != BRANT_MEMBER_REMOVED || member->is_self)
		return;
	member_load_drop(node->system, member->incarnation);
	remoting_release(node->remoting, member->incarnation);
}

void paths_follow_view(struct cluster *cluster, const struct member_view *last)
{
	if (!cluster->node->remoting)
		return;
	members_diff(last, cluster->view, forget_if_gone, cluster->node);
	remoting_review_members(cluster->node->remoting);
}
