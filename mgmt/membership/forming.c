/*
 * Finding a cluster, or founding one. A free node probes its seeds and its last cluster's voters.
 * To found, it needs pledges from a majority of each, and a quorum of the latter. A node pledges to
 * one founder at a time, and never to one that remembers less than it does. With a witness the
 * charter says whose pledges it takes, and settles between founders.
 */
#include "mgmt/membership/state.h"

#define PROBES_PER_BEAT 2
#define CONTACTS_PER_PROBE_PERIOD 16 /* With more, the period is longer. */
#define ANSWER_LIFE_PERIODS 4
#define ATTEMPT_PERIODS 6
#define RECALL_BEATS 3 /* Within these a cluster calls a seed that has restarted. */
/* A new cluster's first epoch is above any that the old one can have reached without a trace. */
#define FOUNDING_EPOCHS 2

static int compare_ranks(struct rank a, struct rank b)
{
	if (a.epoch != b.epoch)
		return a.epoch < b.epoch ? -1 : 1;
	return (a.accepted > b.accepted) - (a.accepted < b.accepted);
}

static uint64_t period_ns(const struct membership *node)
{
	return node->config.beat_ns / PROBES_PER_BEAT *
	       (1 + node->forming.contact_count / CONTACTS_PER_PROBE_PERIOD);
}

static void probe(struct membership *node, uint64_t address)
{
	struct forming *forming = &node->forming;
	struct gossip request = { .kind = GOSSIP_PROBE,
				  .nonce = forming->nonces[0],
				  .rank = node->recollection.rank,
				  .attempt =
					  contacts_find(forming, address) ? forming->attempt : 0 };

	terms_write(node, &request.body);
	membership_say(node, address, 0, &request);
}

static void probe_all(struct membership *node)
{
	struct forming *forming = &node->forming;
	uint64_t others[] = { forming->hint, node->recollection.pledge.founder };

	forming->due_ns = node->now_ns + period_ns(node);
	forming->nonces[1] = forming->nonces[0];
	forming->nonces[0] = random_next(&node->random_state) | 1;
	for (unsigned i = 0; i < forming->contact_count; i++)
		probe(node, forming->contacts[i].address);
	for (unsigned i = 0; i < ARRAY_COUNT(others); i++)
		if (others[i] && !contacts_find(forming, others[i]))
			probe(node, others[i]);
}

static bool is_free(const struct membership *node, const struct contact *contact)
{
	return contact->answered_ns &&
	       node->now_ns - contact->answered_ns <= ANSWER_LIFE_PERIODS * period_ns(node);
}

static bool is_backer(const struct membership *node, const struct contact *contact)
{
	uint64_t attempt = node->forming.attempt;

	return contact && (attempt ? contact->pledged == attempt : is_free(node, contact));
}

static struct ballot_box count_backers(const struct membership *node, const uint64_t *addresses,
				       unsigned count)
{
	struct ballot_box box = { 0 };

	for (unsigned i = 0; i < count; i++)
		ballot_box_add(&box,
			       addresses[i] == node->config.address ||
				       is_backer(node, contacts_find(&node->forming, addresses[i])),
			       false);
	return box;
}

static struct ballot_box count_voters(const struct membership *node, const struct electorate *list)
{
	struct contact self = { .address = node->config.address,
				.rank = node->recollection.rank,
				.former = node->recollection.former };
	int own_seat = contact_seat(&self, list);
	bool is_strict = self.former, agrees[MEMBERS_MAX] = { 0 };
	struct ballot_box box = { 0 };

	for (unsigned i = 0; i < node->forming.contact_count; i++)
		is_strict |= node->forming.contacts[i].former != 0;
	for (unsigned i = 0; i < node->forming.contact_count; i++) {
		const struct contact *contact = &node->forming.contacts[i];
		int seat = is_backer(node, contact) ? contact_seat(contact, list) : -1;

		if (seat < 0 || (is_strict && contact->rank.epoch < list->joined_epochs[seat]))
			continue;
		agrees[seat] |= contact->rank.epoch || !node->witness.charter.stamp;
	}
	for (unsigned i = 0; i < list->count; i++)
		ballot_box_add(&box, agrees[i] || (int)i == own_seat,
			       list->addresses[i] == list->oldest);
	return box;
}

static bool has_last_voters(const struct membership *node, bool *is_unanimous)
{
	const struct electorate *lists[] = { &node->recollection.committed,
					     &node->recollection.proposed };

	*is_unanimous = true;
	for (unsigned i = 0; i < ARRAY_COUNT(lists); i++) {
		struct ballot_box box = count_voters(node, lists[i]);

		if (!box.voters)
			continue;
		*is_unanimous &= box.ayes == box.voters && !lists[i]->has_others;
		/* With no leases, only a member's own word shows that it has stopped. */
		if (!ballot_box_has_majority(box) || !policy_is_quorum(node->config.policy, box) ||
		    (is_manual(node) && box.ayes < box.voters))
			return false;
	}
	return true;
}

/*
 * The chartered cluster has no majority of two or more if all but one of its members have pledged,
 * or a majority of a later roster who would remember any later still.
 */
static bool may_replace_charter(const struct membership *node)
{
	const struct recollection *last = &node->recollection;
	const struct charter *charter = &node->witness.charter;
	struct ballot_box box = count_backers(node, charter->addresses, charter->count);
	bool is_unanimous;

	return box.voters - box.ayes <= 1 ||
	       (last->rank.epoch >= charter->epoch && last->committed.count > 1 &&
		has_last_voters(node, &is_unanimous));
}

/* During an attempt it counts pledges, and before one, who is free. */
static bool has_backing(const struct membership *node, bool *is_unanimous)
{
	const struct forming *forming = &node->forming;

	*is_unanimous = false;
	if (has_witness(node) && !node->witness.has_answered)
		return false;
	if (forming->is_ordered)
		return true;
	if (node->witness.charter.stamp)
		return may_replace_charter(node);
	return forming->has_all_seeds && has_last_voters(node, is_unanimous) &&
	       ballot_box_has_majority(count_backers(node, forming->seeds, forming->seed_count));
}

static bool outranks(const struct membership *node, struct rank rank, uint64_t address)
{
	int order = compare_ranks(rank, node->recollection.rank);

	return order > 0 || (order == 0 && address < node->config.address);
}

bool forming_is_seed(const struct membership *node, uint64_t address)
{
	for (unsigned i = 0; i < node->forming.seed_count; i++)
		if (node->forming.seeds[i] == address)
			return true;
	return false;
}

static bool is_pledged(const struct membership *node)
{
	return node->recollection.pledge.founder && !has_witness(node);
}

/* It has nobody to ask whether its old cluster still runs. */
static bool is_clueless(const struct membership *node)
{
	return !node->forming.contact_count && !node->recollection.rank.epoch && !has_witness(node);
}

static bool awaits_recall(const struct membership *node)
{
	return is_clueless(node) && !node->forming.is_seedless &&
	       node->now_ns - node->entered_ns < RECALL_BEATS * node->config.beat_ns;
}

static bool should_try(const struct membership *node)
{
	const struct forming *forming = &node->forming;
	bool is_entitled =
		node->recollection.rank.epoch || forming_is_seed(node, node->config.address);
	bool is_unanimous;

	for (unsigned i = 0; i < forming->contact_count && !forming->is_ordered; i++)
		if (is_free(node, &forming->contacts[i]) &&
		    outranks(node, forming->contacts[i].rank, forming->contacts[i].address))
			return false;
	return (is_entitled || forming->is_ordered) && !is_pledged(node) && !awaits_recall(node) &&
	       node->now_ns >= forming->quiet_until_ns && has_backing(node, &is_unanimous);
}

void forming_found(struct membership *node, uint64_t epoch)
{
	struct roster roster = { .epoch = epoch, .leader = node->config.address };
	struct member founder = node->profile;
	struct entries_block entries = { 0 };

	founder.status = MEMBER_UP;
	founder.joined_epoch = roster.epoch;
	entries_add_member(&entries, &founder);
	if (!roster_apply(&roster, &entries, node->now_ns))
		return;
	node->cluster = node->config.incarnation;
	node->forming.attempt = 0;
	node->forming.is_ordered = false;
	if (has_witness(node))
		node->lease_ns = node->witness.renewed_ns + node->lease_length_ns;
	epoch_replace(node, &roster);
	node->leading.others_leases_end_ns = 0;
	leading_count_backing(node);
}

void forming_obey(struct membership *node)
{
	node->forming.is_ordered = has_witness(node);
	if (!has_witness(node))
		forming_found(node, node->recollection.rank.epoch + FOUNDING_EPOCHS);
}

bool forming_is_ripe(const struct membership *node)
{
	return node->forming.attempt && node->forming.attempt == node->forming.ripe;
}

/* Any of the last cluster who have not pledged may serve on until their leases end. */
static uint64_t pursue_attempt(struct membership *node)
{
	struct forming *forming = &node->forming;
	uint64_t ready_ns;
	bool is_unanimous;

	if (!has_backing(node, &is_unanimous)) {
		if (node->now_ns < forming->attempt_ends_ns)
			return forming->attempt_ends_ns;
		forming->attempt = 0;
		forming->quiet_until_ns =
			node->now_ns + (2 + random_below(node, 4)) * period_ns(node);
		return TIME_NEVER;
	}
	forming->backed_ns = forming->backed_ns ?: node->now_ns;
	ready_ns = is_unanimous ? 0 : with_margin(node, forming->backed_ns + node->lease_length_ns);
	if (node->now_ns < ready_ns)
		return ready_ns;
	forming->ripe = forming->attempt;
	if (has_witness(node))
		return TIME_NEVER;
	/* It has not waited. Its old cluster may yet call, and it can go back only alone. */
	if (is_clueless(node) && forming->is_seedless)
		forming->opens_ns = node->now_ns + RECALL_BEATS * node->config.beat_ns;
	forming_found(node, node->recollection.rank.epoch + FOUNDING_EPOCHS);
	return TIME_NEVER;
}

/* An invitation may be a replay, so it only leads to a fresh question. */
void forming_take_invitation(struct membership *node, const struct gossip *gossip)
{
	if (node->standing != STANDING_FREE) {
		merging_take_invitation(node, gossip);
		return;
	}
	node->forming.hint = node->forming.hint ?: gossip->from;
	if (!contacts_find(&node->forming, gossip->from))
		probe(node, gossip->from);
}

static void set_pledge(struct membership *node, struct pledge pledge)
{
	node->recollection.pledge = pledge;
	epoch_remember(node);
	/* An answer to an earlier probe cannot speak of this pledge. */
	node->forming.nonces[0] = random_next(&node->random_state) | 1;
	node->forming.nonces[1] = 0;
}

/* A pledge follows the founder's recollection, or stays at its address should that be lost. */
static bool is_from_founder(const struct pledge *pledge, const struct gossip *gossip)
{
	if (!gossip->former && gossip->from == pledge->founder)
		return true;
	return (gossip->former ?: gossip->from) == (pledge->former ?: pledge->founder) &&
	       gossip->rank.epoch == pledge->rank.epoch;
}

/* A founder that got through would remember more than it did. */
static void review_pledge(struct membership *node, const struct gossip *answer)
{
	const struct pledge *pledge = &node->recollection.pledge;

	if (is_from_founder(pledge, answer) && answer->attempt != pledge->attempt &&
	    compare_ranks(answer->rank, pledge->rank) <= 0)
		set_pledge(node, (struct pledge){ 0 });
}

uint64_t forming_tick(struct membership *node)
{
	struct forming *forming = &node->forming;
	bool is_due = node->now_ns >= forming->due_ns;
	uint64_t due_ns;

	if (!forming->has_seeds && !forming->hint && !forming->is_ordered)
		return TIME_NEVER;
	/* After a move this node may itself be the founder, by its recollection or its address. */
	if (is_due)
		review_pledge(node, &(struct gossip){ .from = node->config.address,
						      .former = node->recollection.former,
						      .rank = node->recollection.rank });
	if (is_due && !forming->attempt && should_try(node)) {
		forming->attempt = random_next(&node->random_state) | 1;
		forming->attempt_ends_ns = node->now_ns + ATTEMPT_PERIODS * period_ns(node);
		forming->backed_ns = 0;
	}
	if (is_due)
		probe_all(node);
	due_ns = forming->attempt ? pursue_attempt(node) : TIME_NEVER;
	return MIN(due_ns, forming->due_ns);
}

static void consider_pledge(struct membership *node, const struct gossip *request)
{
	const struct pledge *pledge = &node->recollection.pledge;
	bool is_bound = is_pledged(node) && !is_from_founder(pledge, request) &&
			request->rank.epoch < pledge->rank.epoch + FOUNDING_EPOCHS;

	if (is_bound || pledge->attempt == request->attempt ||
	    compare_ranks(request->rank, node->recollection.rank) < 0 ||
	    (is_pledged(node) && compare_ranks(request->rank, pledge->rank) < 0) ||
	    (node->forming.attempt && !outranks(node, request->rank, request->from)))
		return;
	node->forming.attempt = 0;
	set_pledge(node, (struct pledge){ request->from, request->attempt, request->rank,
					  request->former });
}

static void answer_probe(struct membership *node, const struct gossip *request)
{
	const struct pledge *pledge = &node->recollection.pledge;
	struct gossip answer = { .kind = GOSSIP_ANSWER,
				 .nonce = request->nonce,
				 .rank = node->recollection.rank,
				 .stamp = node->now_ns,
				 .total = node->roster.count,
				 .flag = forming_is_seed(node, request->from) };

	if (node->standing == STANDING_ADMITTED || request->from == node->config.address)
		return;
	if (request->flag) {
		forming_take_invitation(node, request);
		return;
	}
	if (terms_agree(node, request) && node->standing == STANDING_FREE) {
		if (request->attempt)
			consider_pledge(node, request);
		if (request->former && (node->recollection.rank.epoch || is_pledged(node)))
			contacts_learn(node, request->from);
		/* Any that has moved may be the one to found, and may know only the seeds. */
		answer.index = contacts_pick_moved(node);
	}
	if (node->standing == STANDING_MEMBER)
		answer.leader = node->roster.leader;
	answer.attempt = node->forming.attempt;
	answer.echo = is_from_founder(pledge, request) ? pledge->attempt : 0;
	terms_write(node, &answer.body);
	membership_say(node, request->from, request->from_incarnation, &answer);
}

static void approach_cluster(struct membership *node, const struct gossip *answer)
{
	struct gossip join = { .kind = GOSSIP_JOIN, .echo = answer->stamp };
	struct forming *forming = &node->forming;

	forming->attempt = 0;
	forming->is_ordered = false;
	forming->quiet_until_ns = node->now_ns + ANSWER_LIFE_PERIODS * period_ns(node);
	if (!terms_agree(node, answer))
		return;
	if (answer->leader == answer->from) {
		entries_add_member(&join.body, &node->profile);
		membership_say(node, answer->from, answer->from_incarnation, &join);
	} else if (answer->leader != forming->hint && answer->leader != node->config.address) {
		forming->hint = answer->leader;
		probe(node, forming->hint);
	}
}

static void take_answer(struct membership *node, const struct gossip *answer)
{
	struct contact *contact = contacts_find(&node->forming, answer->from);

	if (!answer->nonce ||
	    (answer->nonce != node->forming.nonces[0] && answer->nonce != node->forming.nonces[1]))
		return;
	if (node->standing != STANDING_FREE) {
		merging_take_answer(node, answer);
		return;
	}
	if (contact)
		contact->answered_ns = 0;
	if (answer->leader) {
		approach_cluster(node, answer);
		return;
	}
	review_pledge(node, answer);
	if (!contact || !terms_agree(node, answer))
		return;
	contact->answered_ns = node->now_ns;
	contact->rank = answer->rank;
	/* Another node has come to the address, and has pledged nothing. */
	if (contact->former != answer->former)
		contact->pledged = 0;
	contact->former = answer->former;
	if (answer->echo && answer->echo == node->forming.attempt)
		contact->pledged = answer->echo;
	if (node->recollection.rank.epoch)
		contacts_learn(node, answer->index);
}

void forming_receive(struct membership *node, const struct gossip *gossip)
{
	if (gossip->kind == GOSSIP_PROBE)
		answer_probe(node, gossip);
	else if (gossip->kind == GOSSIP_JOIN && is_leader(node) &&
		 node->now_ns >= node->forming.opens_ns)
		actions_take_join(node, gossip);
	else if (gossip->kind == GOSSIP_ANSWER)
		take_answer(node, gossip);
	else if (gossip->kind == GOSSIP_NAME_TAKEN && node->standing == STANDING_FREE)
		membership_complain(node, PROBLEM_NAME_TAKEN, gossip->from, node->profile.name);
}
