/* Moving from one roster to a later one. */
#include "mgmt/membership/state.h"

void electorate_of(const struct roster *roster, struct electorate *electorate)
{
	const struct member *oldest = roster_oldest(roster);

	electorate->count = 0;
	electorate->oldest = oldest ? oldest->address : 0;
	ROSTER_FOREACH(member, roster) {
		if (!member_votes(member))
			continue;
		electorate->joined_epochs[electorate->count] = member->joined_epoch;
		electorate->addresses[electorate->count++] = member->address;
	}
	electorate->has_others = electorate->count < roster->count;
}

void epoch_remember(struct membership *node)
{
	node->config.effects->remember(node->config.argument, &node->recollection);
}

static enum standing standing_in_roster(const struct membership *node)
{
	if (!node->self && node->standing != STANDING_MEMBER)
		return STANDING_ADMITTED;
	if (node->self && !member_is_going(node->self))
		return STANDING_MEMBER;
	/* One that lagged may never see itself exiting, only gone. */
	return node->wish == WISH_EXIT && !(node->self && node->self->status == MEMBER_DOWN)
		       ? STANDING_LEFT
		       : STANDING_DOWNED;
}

bool epoch_is_outcast(const struct membership *node, uint64_t incarnation)
{
	for (unsigned i = 0; i < OUTCASTS_KEPT; i++)
		if (node->outcasts[i] == incarnation)
			return true;
	return false;
}

static void note_goings(struct membership *node)
{
	ROSTER_FOREACH(member, &node->roster) {
		struct rapport *rapport = &member->rapport;

		if (member->status == MEMBER_DOWN)
			node->downing_seen_ns = node->now_ns;
		/* A leader that came later cannot know that this one has been here before. */
		if (member->status == MEMBER_JOINING && member->joined_epoch == node->roster.epoch)
			rapport->is_condemned |= epoch_is_outcast(node, member->incarnation);
		if (member_is_going(member) && !rapport->is_outcast)
			node->outcasts[node->outcast_count++ % OUTCASTS_KEPT] = member->incarnation;
		rapport->is_outcast = member_is_going(member);
	}
}

/* @p leases_end_ns is when those of the leaders so far end, should this node be the next. */
static void begin_epoch(struct membership *node, bool was_leader, uint64_t leases_end_ns)
{
	struct recollection *recollection = &node->recollection;
	struct member *self = roster_find(&node->roster, node->config.address);
	enum standing standing;

	node->self = self && self->incarnation == node->config.incarnation ? self : NULL;
	node->oldest = roster_oldest(&node->roster);
	node->consensus = (struct consensus){ 0 };
	node->backed_ns = node->now_ns;
	node->leader_is_lame = false;
	node->leading.has_news = true;
	note_goings(node);
	standing = standing_in_roster(node);
	if (standing != STANDING_ADMITTED) {
		recollection->rank = (struct rank){ node->roster.epoch, 0 };
		electorate_of(&node->roster, &recollection->committed);
		recollection->proposed.count = 0;
		recollection->former = 0;
		recollection->pledge = (struct pledge){ 0 };
		epoch_remember(node);
	}
	if (standing == STANDING_MEMBER)
		monitoring_plan(node);
	if (standing != node->standing)
		membership_enter(node, standing);
	else
		node->config.effects->changed(node->config.argument);
	if (is_leader(node) && !was_leader)
		leading_begin(node, leases_end_ns);
}

bool epoch_amend(struct membership *node, const struct amendment *amendment)
{
	const struct consensus *consensus = &node->consensus;
	struct amendment *kept =
		&node->catching_up.history[(node->roster.epoch + 1) % HISTORY_EPOCHS];
	bool was_elected = consensus->stage == PROPOSER_ACCEPTING && consensus->ballot &&
			   amendment == &consensus->proposal;
	bool was_leader = is_leader(node);

	if (!roster_apply(&node->roster, &amendment->entries, node->now_ns))
		return false;
	*kept = *amendment;
	node->roster.leader = amendment->leader;
	node->roster.epoch++;
	begin_epoch(node, was_leader,
		    (was_elected ? consensus->last_backed_ns : node->now_ns) +
			    node->lease_length_ns);
	return true;
}

void epoch_replace(struct membership *node, struct roster *roster)
{
	ROSTER_FOREACH(member, roster) {
		const struct member *known = roster_find(&node->roster, member->address);

		if (known && known->incarnation == member->incarnation)
			member->rapport = known->rapport;
	}
	roster_free(&node->roster);
	node->roster = *roster;
	*roster = (struct roster){ 0 };
	node->catching_up.history_from = node->roster.epoch + 1;
	begin_epoch(node, false, node->now_ns + node->lease_length_ns);
}
