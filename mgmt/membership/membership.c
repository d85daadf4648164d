#include <stdio.h>
#include <stdlib.h>

#include "mgmt/membership/state.h"

#define BEATS_PER_SPREAD 2 /* The detector allows for half a beat of jitter at least. */
/* A lease outlasts the detector by the time that an election and two rounds take. */
#define LEASE_BEATS 13.5
#define COURTING_NS BRANT_SECONDS(30)

void membership_say(struct membership *node, uint64_t to, uint64_t incarnation,
		    struct gossip *gossip)
{
	uint8_t bytes[GOSSIP_MAX_BYTES];

	gossip->from = node->config.address;
	gossip->from_incarnation = node->config.incarnation;
	gossip->to_incarnation = incarnation;
	gossip->cluster = node->cluster;
	gossip->epoch = node->roster.epoch;
	gossip->former = node->recollection.former;
	node->config.effects->send(node->config.argument, to, bytes, gossip_write(gossip, bytes));
}

void membership_tell(struct membership *node, struct member *member, struct gossip *gossip)
{
	gossip->sequence = ++member->rapport.sent;
	membership_say(node, member->address, member->incarnation, gossip);
}

void membership_complain(struct membership *node, enum membership_problem problem, uint64_t address,
			 const char *detail)
{
	node->config.effects->complain(node->config.argument, problem, address, detail);
}

void membership_enter(struct membership *node, enum standing standing)
{
	node->standing = standing;
	node->entered_ns = node->now_ns;
	node->config.effects->changed(node->config.argument);
}

struct ballot_box membership_count(const struct membership *node, voter_test *agrees,
				   uint64_t argument)
{
	uint64_t tiebreaker = witness_tiebreaker(node);
	struct ballot_box box = { 0 };

	ROSTER_FOREACH(member, &node->roster) {
		if (!member_votes(member))
			continue;
		ballot_box_add(&box, agrees(member, argument), member == node->oldest);
		box.has_tiebreaker |= member->address == tiebreaker && agrees(member, argument);
	}
	return box;
}

static bool is_unopposed(const struct membership *node, voter_test *agrees, uint64_t argument)
{
	ROSTER_FOREACH(member, &node->roster)
		if (member_votes(member) && !member->rapport.is_condemned &&
		    !agrees(member, argument))
			return false;
	return true;
}

bool membership_is_quorum(const struct membership *node, voter_test *agrees, uint64_t argument)
{
	struct ballot_box box = membership_count(node, agrees, argument);

	/* Only a write of its own shows that what it has read is durable. */
	box.has_tiebreaker &= node->witness.sided_epoch == node->roster.epoch;
	/*
	 * With nothing else to end a partition, an operator's word has to count for the absent.
	 * Then it takes all the rest, since any one of them may have been in a quorum with those.
	 */
	return policy_is_quorum(node->config.policy, box) ||
	       (is_manual(node) && box.ayes && is_unopposed(node, agrees, argument));
}

struct membership *membership_create(const struct membership_config *config, uint64_t now_ns)
{
	struct membership *node = calloc(1, sizeof(*node));
	uint64_t beat_ns = config->beat_ns ?: MEMBERSHIP_DEFAULT_BEAT_NS;
	uint64_t pause_ns = config->pause_ns ?: MEMBERSHIP_DEFAULT_PAUSE_NS;

	if (!node)
		return NULL;
	node->config = *config;
	node->config.beat_ns = beat_ns;
	node->phi = (struct phi_config){ beat_ns, pause_ns, beat_ns / BEATS_PER_SPREAD,
					 config->threshold ?: MEMBERSHIP_DEFAULT_THRESHOLD };
	node->lease_length_ns = pause_ns + (uint64_t)(LEASE_BEATS * (double)beat_ns);
	node->profile = (struct member){ .address = config->address,
					 .incarnation = config->incarnation,
					 .status = MEMBER_JOINING };
	snprintf(node->profile.name, sizeof(node->profile.name), "%s", config->name);
	snprintf(node->profile.roles, sizeof(node->profile.roles), "%s", config->roles ?: "");
	snprintf(node->terms, sizeof(node->terms), "%s", config->terms ?: "");
	if (config->recollection)
		node->recollection = *config->recollection;
	node->random_state = config->incarnation;
	node->now_ns = node->entered_ns = now_ns;
	node->catching_up.history = calloc(HISTORY_EPOCHS, sizeof(struct amendment));
	if (node->catching_up.history)
		return node;
	free(node);
	return NULL;
}

void membership_destroy(struct membership *node)
{
	if (!node)
		return;
	roster_free(&node->roster);
	roster_free(&node->catching_up.lent);
	roster_free(&node->catching_up.borrowed);
	free(node->catching_up.history);
	free(node->forming.contacts);
	free(node);
}

/* A member that has just arrived has as long to get a lease as one would last. */
static uint64_t deadline_ns(const struct membership *node)
{
	if (node->standing == STANDING_MEMBER && is_manual(node) && member_votes(node->self))
		return TIME_NEVER;
	if (has_witness(node) && node->cluster == node->config.incarnation)
		return node->lease_ns; /* A founder has one from the start. */
	return MAX(node->lease_ns, node->entered_ns + node->lease_length_ns);
}

void membership_return_to_free(struct membership *node)
{
	roster_free(&node->catching_up.lent);
	roster_free(&node->roster);
	roster_free(&node->catching_up.borrowed);
	node->cluster = node->lease_ns = 0;
	node->oldest = node->self = NULL;
	membership_enter(node, STANDING_FREE);
}

/* Before anything else, since the node may be waking from a pause. */
static void follow_clock(struct membership *node, uint64_t now_ns)
{
	bool was_away = now_ns - node->now_ns > 3 * node->config.beat_ns;

	node->now_ns = now_ns;
	if (node->standing == STANDING_ADMITTED && now_ns >= deadline_ns(node))
		membership_return_to_free(node);
	if (node->standing != STANDING_MEMBER)
		return;
	if (was_away)
		monitoring_forgive(node);
	if (is_leader(node) && now_ns >= deadline_ns(node))
		leading_count_backing(node);
	if (now_ns >= deadline_ns(node))
		membership_enter(node, STANDING_CUT_OFF);
}

static bool is_fresh(struct rapport *rapport, uint64_t sequence)
{
	uint64_t behind = rapport->highest - sequence;

	if (sequence > rapport->highest) {
		rapport->seen = (-behind < 64 ? rapport->seen << -behind : 0) | 1;
		rapport->highest = sequence;
		return true;
	}
	if (!sequence || behind >= 64 || rapport->seen >> behind & 1)
		return false;
	rapport->seen |= UINT64_C(1) << behind;
	return true;
}

static void receive_as_member(struct membership *node, const struct gossip *gossip)
{
	struct member *from = roster_find(&node->roster, gossip->from);

	if (!from || from == node->self || from->incarnation != gossip->from_incarnation) {
		if (gossip->epoch < node->roster.epoch)
			membership_say(node, gossip->from, gossip->from_incarnation,
				       &(struct gossip){ .kind = GOSSIP_OUTCAST });
	} else if (!is_fresh(&from->rapport, gossip->sequence)) {
		membership_complain(node, PROBLEM_STALE, gossip->from, "replayed");
	} else if (gossip->kind == GOSSIP_FAREWELL) {
		from->rapport.wish = WISH_GONE;
		node->leading.has_news = true;
	} else if (gossip->kind == GOSSIP_DISMISS) {
		node->is_dismissed = true;
	} else if (gossip->kind >= GOSSIP_PREPARE) {
		consensus_receive(node, from, gossip);
	} else {
		monitoring_receive(node, from, gossip);
	}
}

static void receive_in_cluster(struct membership *node, const struct gossip *gossip)
{
	/* The leader's first beat is how a node learns that it has been let in. */
	if (node->standing == STANDING_FREE && gossip->kind == GOSSIP_BEAT && gossip->cluster &&
	    gossip->cluster != node->forming.abandoned && node->wish == WISH_STAY) {
		node->cluster = gossip->cluster;
		node->forming.attempt = 0;
		membership_enter(node, STANDING_ADMITTED);
	}
	if (node->standing < STANDING_MEMBER && gossip->kind == GOSSIP_OUTCAST)
		membership_enter(node, STANDING_DOWNED);
	if (node->standing == STANDING_FREE || node->standing > STANDING_MEMBER)
		return;
	if (gossip->cluster != node->cluster) {
		membership_complain(node, PROBLEM_STALE, gossip->from, "from another cluster");
	} else if (gossip->kind <= GOSSIP_OUTCAST) {
		catching_up_receive(node, gossip);
	} else {
		if (node->standing == STANDING_MEMBER)
			receive_as_member(node, gossip);
		if (gossip->epoch > node->roster.epoch && node->standing <= STANDING_MEMBER)
			catching_up_ask(node, gossip);
	}
}

/* A cluster that still counts on this node's predecessor is as good as inviting it. */
static void receive_for_another(struct membership *node, const struct gossip *gossip)
{
	bool has_nobody =
		node->standing == STANDING_FREE ? !node->forming.contact_count : is_alone(node);

	membership_complain(node, PROBLEM_STALE, gossip->from, "for another incarnation");
	if (has_nobody && gossip->cluster)
		forming_take_invitation(node, gossip);
}

void membership_receive(struct membership *node, const void *data, size_t size, uint64_t now_ns)
{
	struct gossip gossip;

	follow_clock(node, now_ns);
	if (!gossip_read(data, size, &gossip))
		membership_complain(node, PROBLEM_MALFORMED, 0, "");
	else if (node->standing > STANDING_MEMBER || !gossip.kind || gossip.kind > GOSSIP_DISMISS)
		return;
	else if (gossip.kind != GOSSIP_PROBE && gossip.to_incarnation != node->config.incarnation)
		receive_for_another(node, &gossip);
	else if (gossip.kind < GOSSIP_SYNC)
		forming_receive(node, &gossip);
	else
		receive_in_cluster(node, &gossip);
}

bool membership_hear_witness(struct membership *node, const struct charter *found, uint64_t now_ns)
{
	follow_clock(node, now_ns);
	if (witness_hear(node, found))
		return true;
	membership_enter(node, STANDING_CUT_OFF);
	return false;
}

/* With a witness, another node may found anew without a word to this one. */
static bool needs_no_lease(const struct membership *node)
{
	return is_alone(node) && !has_witness(node);
}

static uint64_t tick_as_member(struct membership *node)
{
	uint64_t due_ns;

	if (node->now_ns >= node->beat_due_ns) {
		node->beat_due_ns = node->now_ns + node->config.beat_ns;
		monitoring_beat(node);
		if (is_leader(node)) {
			leading_beat(node);
			merging_beat(node);
		} else {
			merging_call_late_leader(node);
			catching_up_prompt_leader(node);
		}
	}
	/* A leader that is its own quorum gets through each amendment at once. */
	while (is_leader(node) && node->leading.has_news && node->consensus.stage == PROPOSER_IDLE)
		actions_take(node);
	due_ns = node->standing == STANDING_MEMBER ? consensus_tick(node) : TIME_NEVER;
	if (node->standing != STANDING_MEMBER || (needs_no_lease(node) && !merging_has_calls(node)))
		return TIME_NEVER;
	return MIN(MIN(due_ns, node->beat_due_ns), deadline_ns(node));
}

uint64_t membership_tick(struct membership *node, uint64_t now_ns)
{
	uint64_t due_ns = TIME_NEVER;

	follow_clock(node, now_ns);
	if (node->standing < STANDING_MEMBER && node->wish != WISH_STAY)
		membership_enter(node, STANDING_LEFT);
	if (node->standing == STANDING_FREE)
		due_ns = forming_tick(node);
	if (node->standing == STANDING_ADMITTED)
		due_ns = deadline_ns(node);
	return node->standing == STANDING_MEMBER ? tick_as_member(node) : due_ns;
}

void membership_set_seeds(struct membership *node, const uint64_t *seeds, unsigned count,
			  bool is_complete)
{
	struct forming *forming = &node->forming;

	forming->has_seeds = true;
	forming->has_all_seeds = is_complete;
	forming->is_seedless = !count;
	forming->seed_count = 0;
	for (unsigned i = 0; i < count && forming->seed_count < MEMBERSHIP_SEEDS_MAX; i++) {
		unsigned at = 0;

		while (at < forming->seed_count && forming->seeds[at] != seeds[i])
			at++;
		forming->seeds[at] = seeds[i];
		forming->seed_count += at == forming->seed_count;
	}
	if (!count)
		forming->seeds[forming->seed_count++] = node->config.address;
	contacts_list(node);
}

void membership_join(struct membership *node, uint64_t address, uint64_t now_ns)
{
	follow_clock(node, now_ns);
	if (is_alone(node) && address != node->config.address) {
		node->forming.hint = address;
		node->forming.courting_ends_ns = now_ns + COURTING_NS;
		node->beat_due_ns = node->forming.due_ns = 0;
	}
	if (node->standing != STANDING_FREE)
		return;
	if (address == node->config.address) {
		forming_obey(node);
		return;
	}
	node->forming.hint = address;
	contacts_list(node);
}

bool membership_down(struct membership *node, uint64_t address)
{
	struct member *member = roster_find(&node->roster, address);

	if (!member || node->standing != STANDING_MEMBER)
		return false;
	member->rapport.is_condemned = true;
	node->leading.has_news = true;
	return true;
}

bool membership_dismiss(struct membership *node, uint64_t address)
{
	struct member *member = roster_find(&node->roster, address);

	if (!member || node->standing != STANDING_MEMBER)
		return false;
	member->rapport.is_dismissed = true;
	node->is_dismissed |= member == node->self;
	return true;
}

bool membership_is_dismissed(const struct membership *node)
{
	return node->is_dismissed;
}

void membership_note_path(struct membership *node, uint64_t address, bool is_dead)
{
	struct member *member = roster_find(&node->roster, address);

	if (!member || member == node->self || member->rapport.has_dead_path == is_dead)
		return;
	member->rapport.has_dead_path = is_dead;
	node->config.effects->changed(node->config.argument);
}

static void wish(struct membership *node, enum wish wish)
{
	if (wish <= node->wish)
		return;
	node->leading.has_news = true;
	node->wish = wish;
	if (node->standing == STANDING_MEMBER)
		monitoring_tell_wish(node);
}

void membership_leave(struct membership *node)
{
	wish(node, WISH_LEAVE);
}

void membership_exit(struct membership *node)
{
	wish(node, WISH_EXIT);
}

void membership_give_up(struct membership *node)
{
	if (node->standing <= STANDING_MEMBER)
		membership_enter(node, STANDING_CUT_OFF);
}

/* Any voter may be the leader by the time that this node can be removed. */
void membership_farewell(struct membership *node)
{
	ROSTER_FOREACH(member, &node->roster)
		if (node->standing > STANDING_MEMBER && member_votes(member) &&
		    member->address != node->config.address)
			membership_tell(node, member, &(struct gossip){ .kind = GOSSIP_FAREWELL });
}

enum standing membership_standing(const struct membership *node)
{
	return node->standing;
}

uint64_t membership_lease_ns(const struct membership *node)
{
	if (node->standing != STANDING_MEMBER)
		return 0;
	return needs_no_lease(node) ? TIME_NEVER : deadline_ns(node);
}

uint64_t membership_cluster(const struct membership *node)
{
	return node->cluster;
}

const struct roster *membership_roster(const struct membership *node)
{
	return &node->roster;
}
