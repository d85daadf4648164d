/* The split-brain resolver's choice: whom the leader downs so that the rest all hear each other. */
#include "mgmt/membership/state.h"

#define NEWCOMER_LEASES 15
#define QUARRELS_MAX ((ACCUSED_MAX + 1) * MEMBERS_MAX)

/* Two members, by their places in the roster, of whom one does not hear the other. */
struct quarrel {
	uint16_t accuser;
	uint16_t accused;
};

struct strife {
	unsigned count;
	struct quarrel quarrels[QUARRELS_MAX];
};

/* Whether it is known, through its neighbours, to be alive and not to hear the leader. */
static bool complains(const struct membership *node, const struct member *member)
{
	return is_recent(node, member->rapport.complained_ns);
}

static bool is_silent(const struct membership *node, const struct member *member)
{
	return member->rapport.is_suspected && !complains(node, member);
}

/* A new leader's own detectors start late, so for an accused member a short silence is enough. */
static bool is_quiet(const struct membership *node, const struct member *member)
{
	uint64_t heard_ns = MAX(member->rapport.stamped_ns, node->leading.began_ns);

	return member != node->self && !complains(node, member) &&
	       !is_recent(node, MAX(heard_ns, member->rapport.met_ns));
}

static bool accuses(const struct member *accuser, const struct member *accused)
{
	for (unsigned i = 0; i < accuser->rapport.accused_count; i++)
		if (accuser->rapport.accused[i] == accused->address)
			return true;
	return false;
}

/* The word of one who is leaving, perhaps because it is overloaded, counts against nobody. */
static bool is_credible(const struct membership *node, const struct member *member)
{
	return member->status < MEMBER_LEAVING && member->rapport.wish == WISH_STAY &&
	       !is_silent(node, member);
}

static void add_quarrel(const struct membership *node, struct strife *strife,
			const struct member *accuser, const struct member *accused)
{
	strife->quarrels[strife->count++] =
		(struct quarrel){ accuser - node->roster.members, accused - node->roster.members };
}

/* Each pair is listed once, and the leader is the accuser in all of its own. */
static void list_quarrels(const struct membership *node, struct strife *strife)
{
	strife->count = 0;
	ROSTER_FOREACH(member, &node->roster) {
		const struct rapport *rapport = &member->rapport;
		bool is_heeded = is_credible(node, member);

		if (member == node->self || member_is_going(member))
			continue;
		if (rapport->is_suspected || rapport->has_dead_path ||
		    (is_heeded && (complains(node, member) || accuses(member, node->self))))
			add_quarrel(node, strife, node->self, member);
		for (unsigned i = 0; is_heeded && i < rapport->accused_count; i++) {
			const struct member *other =
				roster_find(&node->roster, rapport->accused[i]);

			if (other && other != member && other != node->self &&
			    !member_is_going(other) &&
			    !(other < member && is_credible(node, other) && accuses(other, member)))
				add_quarrel(node, strife, member, other);
		}
	}
}

uint64_t downing_survey(struct membership *node)
{
	struct strife strife;
	uint64_t digest = 0;

	list_quarrels(node, &strife);
	ROSTER_FOREACH(member, &node->roster)
		member->rapport.is_said_accused = member->rapport.is_suspected;
	for (unsigned i = 0; i < strife.count; i++) {
		struct member *accused = &node->roster.members[strife.quarrels[i].accused];
		uint64_t state = accused->incarnation + complains(node, accused);

		/* More witnesses of a death change nothing. */
		if (!is_silent(node, accused))
			state += node->roster.members[strife.quarrels[i].accuser].address;
		else if (strife.quarrels[i].accuser != node->self - node->roster.members)
			continue;
		accused->rapport.is_said_accused = true;
		digest += random_next(&state);
	}
	return digest;
}

/* One that came in since the last downing may be the cause of that, back again. */
static bool is_newcomer(const struct membership *node, const struct member *member)
{
	return node->downing_seen_ns && member->rapport.met_ns >= node->downing_seen_ns &&
	       node->now_ns - member->rapport.met_ns < NEWCOMER_LEASES * node->lease_length_ns;
}

static bool is_open(struct quarrel quarrel, const bool is_doomed[MEMBERS_MAX])
{
	return !is_doomed[quarrel.accuser] && !is_doomed[quarrel.accused];
}

/* @return The place of the member in the most open quarrels, if it is in several; or else -1. */
static int find_worst(const struct membership *node, const struct strife *strife,
		      const bool is_doomed[MEMBERS_MAX])
{
	uint16_t counts[MEMBERS_MAX] = { 0 };
	unsigned most = 2;
	int worst = -1;

	for (unsigned i = 0; i < strife->count; i++) {
		counts[strife->quarrels[i].accuser] += is_open(strife->quarrels[i], is_doomed);
		counts[strife->quarrels[i].accused] += is_open(strife->quarrels[i], is_doomed);
	}
	for (unsigned i = 0; i < node->roster.count; i++) {
		if (counts[i] >= most) {
			most = counts[i];
			worst = (int)i;
		}
	}
	return worst;
}

/* Nothing says which of two is at fault, so both go, unless one is going or has just come. */
static void settle_pair(const struct membership *node, struct quarrel pair,
			bool is_doomed[MEMBERS_MAX])
{
	const struct member *accuser = &node->roster.members[pair.accuser];
	const struct member *accused = &node->roster.members[pair.accused];
	bool is_younger = accuser->joined_epoch > accused->joined_epoch;

	if (!is_credible(node, accused))
		is_doomed[pair.accused] = true;
	else if (is_newcomer(node, is_younger ? accuser : accused))
		is_doomed[is_younger ? pair.accuser : pair.accused] = true;
	else
		is_doomed[pair.accuser] = is_doomed[pair.accused] = true;
}

void downing_choose(const struct membership *node, bool is_doomed[MEMBERS_MAX])
{
	struct strife strife;

	list_quarrels(node, &strife);
	ROSTER_FOREACH(member, &node->roster)
		is_doomed[member - node->roster.members] |= is_silent(node, member);
	for (unsigned i = 0; i < strife.count; i++)
		is_doomed[strife.quarrels[i].accused] |=
			is_quiet(node, &node->roster.members[strife.quarrels[i].accused]);
	for (int worst; (worst = find_worst(node, &strife, is_doomed)) >= 0;)
		is_doomed[worst] = true;
	for (unsigned i = 0; i < strife.count; i++)
		if (is_open(strife.quarrels[i], is_doomed))
			settle_pair(node, strife.quarrels[i], is_doomed);
}
