/* Leader actions: letting nodes in, and moving members from each state to the next. */
#include "mgmt/membership/state.h"

#define TOKEN_LIFE_BEATS 10
#define LINGER_BEATS 2
/* Downing waits until the accusations stand still, but not for ever. */
#define SETTLE_BEATS 3
#define SETTLE_BEATS_MAX 10

static bool name_is_taken(const struct membership *node, const struct member *applicant)
{
	ROSTER_FOREACH(member, &node->roster)
		if (member->address != applicant->address && !strcmp(member->name, applicant->name))
			return true;
	return false;
}

/* @return false if an earlier applicant has its address or its name. */
static bool is_first(const struct leading *leading, const struct member *applicant)
{
	for (unsigned i = 0; i < leading->applicant_count; i++)
		if (leading->applicants[i].address == applicant->address ||
		    !strcmp(leading->applicants[i].name, applicant->name))
			return false;
	return true;
}

void actions_take_join(struct membership *node, const struct gossip *join)
{
	struct leading *leading = &node->leading;
	struct member *tenant = roster_find(&node->roster, join->from);
	struct member applicant;

	if (!entries_read_member(&join->body, &applicant) || applicant.address != join->from ||
	    applicant.incarnation != join->from_incarnation) {
		membership_complain(node, PROBLEM_MALFORMED, join->from, "");
	} else if (join->echo <= leading->removed_ns || join->echo > node->now_ns ||
		   node->now_ns - join->echo > TOKEN_LIFE_BEATS * node->config.beat_ns) {
		/* Only a request from after the last removal cannot be a removed member's. */
		membership_complain(node, PROBLEM_STALE, join->from, "an old request to join");
	} else if (epoch_is_outcast(node, applicant.incarnation)) {
		/* It never heard that it was let in, and is quarantined by now. */
		membership_say(node, join->from, join->from_incarnation,
			       &(struct gossip){ .kind = GOSSIP_OUTCAST });
	} else if (tenant) {
		if (tenant != node->self && tenant->incarnation != applicant.incarnation &&
		    join->echo > tenant->rapport.met_ns)
			leading->has_news = tenant->rapport.is_condemned = true;
	} else if (name_is_taken(node, &applicant)) {
		membership_complain(node, PROBLEM_NAME_TAKEN, join->from, applicant.name);
		membership_say(node, join->from, join->from_incarnation,
			       &(struct gossip){ .kind = GOSSIP_NAME_TAKEN, .echo = join->echo });
	} else if (leading->applicant_count < APPLICANTS_MAX && is_first(leading, &applicant)) {
		leading->applicants[leading->applicant_count++] = applicant;
		leading->has_news = true;
	}
}

static bool has_surely_stopped(const struct membership *node, const struct member *member)
{
	uint64_t lease_ns =
		MAX(member->rapport.leased_until_ns, node->leading.others_leases_end_ns);

	return member->rapport.wish == WISH_GONE || node->now_ns >= with_margin(node, lease_ns);
}

static enum member_status next_status(const struct membership *node, const struct member *member,
				      bool is_doomed)
{
	const struct rapport *rapport = &member->rapport;

	if (member_is_going(member))
		return has_surely_stopped(node, member) ? MEMBER_REMOVED : member->status;
	if (is_doomed || rapport->is_condemned || rapport->wish == WISH_GONE)
		return MEMBER_DOWN;
	if (member->status == MEMBER_JOINING && rapport->wish != WISH_STAY)
		return MEMBER_EXITING;
	if (member->status == MEMBER_JOINING)
		return rapport->stamp && member_is_reachable(member) &&
				       witness_has_listed(node, member)
			       ? MEMBER_UP
			       : MEMBER_JOINING;
	if (member->status == MEMBER_UP)
		return rapport->wish == WISH_STAY ? MEMBER_UP : MEMBER_LEAVING;
	return rapport->wish == WISH_EXIT ? MEMBER_EXITING : MEMBER_LEAVING;
}

static bool strife_has_settled(const struct membership *node)
{
	const struct leading *leading = &node->leading;

	return leading->strife_digest && !is_manual(node) &&
	       (node->now_ns - leading->strife_changed_ns >= SETTLE_BEATS * node->config.beat_ns ||
		node->now_ns - leading->strife_began_ns >= SETTLE_BEATS_MAX * node->config.beat_ns);
}

/*
 * The first voter that this node hears and that stays one, or NULL. One that nobody accuses is
 * best, but a leader whose own data port is dead accuses them all.
 */
static const struct member *find_heir(const struct membership *node, const uint8_t *next)
{
	const struct member *heir = NULL;
	unsigned best = 0;

	ROSTER_FOREACH(member, &node->roster) {
		enum member_status status = next[member - node->roster.members];
		bool is_self = member == node->self;
		unsigned rating =
			1 + (status == MEMBER_UP) + 2 * (is_self || member_is_reachable(member));

		if (!member_votes(member) || status > MEMBER_LEAVING || rating <= best ||
		    (!is_self && (!member->rapport.stamp || member->rapport.is_suspected)))
			continue;
		heir = member;
		best = rating;
	}
	return heir;
}

/* A leader that is leaving, perhaps because it is overloaded, lets another judge who is down. */
static bool hand_over(struct membership *node)
{
	uint8_t next[MEMBERS_MAX];
	const struct member *heir;
	struct amendment amendment = { 0 };

	if (node->wish == WISH_STAY)
		return false;
	for (unsigned i = 0; i < node->roster.count; i++)
		next[i] = next_status(node, &node->roster.members[i], false);
	heir = find_heir(node, next);
	if (!heir || next[heir - node->roster.members] != MEMBER_UP)
		return false;
	amendment.leader = heir->address;
	entries_add_status(&amendment.entries, node->config.address, MEMBER_LEAVING);
	consensus_propose(node, &amendment);
	return true;
}

/* A change of leader delays removals, so it waits for calm unless the leader itself must go. */
static uint64_t choose_leader(struct membership *node, uint8_t *next)
{
	uint8_t *own = &next[node->self - node->roster.members];
	const struct member *heir = find_heir(node, next);
	bool is_calm = !node->leading.strife_digest && !node->leading.applicant_count;

	ROSTER_FOREACH(member, &node->roster)
		is_calm &= member->status == next[member - node->roster.members] &&
			   member_votes(member);
	if (heir && (is_calm || *own > MEMBER_LEAVING))
		return heir->address;
	if (*own > MEMBER_LEAVING)
		*own = node->self->status;
	return node->config.address;
}

static void admit_applicants(struct membership *node, struct entries_block *entries)
{
	struct leading *leading = &node->leading;

	for (unsigned count = node->roster.count; leading->applicant_count;
	     leading->applicant_count--) {
		struct member *applicant = &leading->applicants[leading->applicant_count - 1];

		applicant->status = MEMBER_JOINING;
		applicant->joined_epoch = node->roster.epoch + 1;
		if (count == MEMBERS_MAX || roster_find(&node->roster, applicant->address) ||
		    name_is_taken(node, applicant))
			continue;
		if (!entries_add_member(entries, applicant))
			return;
		count++;
	}
}

/* With others left in its last list, the next founding would have to wait out their leases. */
static bool awaits_farewells(struct membership *node)
{
	struct leading *leading = &node->leading;

	if (!leading->lingers_until_ns)
		leading->lingers_until_ns = node->now_ns + LINGER_BEATS * node->config.beat_ns;
	return node->roster.count > 1 && node->now_ns < leading->lingers_until_ns;
}

/* The last voter has nobody to hand over to, or to remove it. @return Whether it has gone. */
static bool go_alone(struct membership *node)
{
	const struct member *self = node->self;

	ROSTER_FOREACH(member, &node->roster)
		if (member != self && member_votes(member))
			return false;
	if (self->rapport.is_condemned)
		membership_enter(node, STANDING_DOWNED);
	else if (self->status == MEMBER_LEAVING && node->wish == WISH_EXIT &&
		 !awaits_farewells(node))
		membership_enter(node, STANDING_LEFT);
	return node->standing != STANDING_MEMBER;
}

void actions_take(struct membership *node)
{
	bool is_doomed[MEMBERS_MAX] = { 0 };
	struct amendment amendment = { 0 };
	uint8_t next[MEMBERS_MAX] = { 0 };

	node->leading.has_news = false;
	node->self->rapport.wish = node->wish;
	if (go_alone(node) || hand_over(node))
		return;
	if (strife_has_settled(node))
		downing_choose(node, is_doomed);
	for (unsigned i = 0; i < node->roster.count; i++)
		next[i] = next_status(node, &node->roster.members[i], is_doomed[i]);
	amendment.leader = choose_leader(node, next);
	for (unsigned i = 0; i < node->roster.count; i++) {
		const struct member *member = &node->roster.members[i];

		if (next[i] != member->status &&
		    entries_add_status(&amendment.entries, member->address, next[i]) &&
		    next[i] == MEMBER_REMOVED)
			node->leading.removed_ns = node->now_ns;
	}
	if (node->wish == WISH_STAY)
		admit_applicants(node, &amendment.entries);
	if (amendment.entries.size || amendment.leader != node->config.address ||
	    witness_wants_new_epoch(node))
		consensus_propose(node, &amendment);
}
