/* Agreeing on the next amendment, which also says who leads after it. */
#include "mgmt/membership/state.h"

#define BALLOT_SEAT_BITS 16
#define ASKS_PER_BEAT 2
#define STAGGER_BEATS 2 /* The members stand for election in turn, within this time. */
#define LOYALTY_BEATS 5 /* A leader that was heard this lately is not voted out. */

static bool has_voted(const struct member *member, uint64_t poll)
{
	return member->rapport.voted == poll;
}

struct ballot_box consensus_count(const struct membership *node)
{
	return membership_count(node, has_voted, node->polls);
}

static void ask_voters(struct membership *node)
{
	struct consensus *consensus = &node->consensus;
	struct gossip request = { .kind = GOSSIP_PREPARE, .ballot = consensus->ballot };

	if (consensus->stage == PROPOSER_ACCEPTING) {
		request.kind = GOSSIP_ACCEPT;
		request.leader = consensus->proposal.leader;
		request.body = consensus->proposal.entries;
	}
	consensus->due_ns = node->now_ns + node->config.beat_ns / ASKS_PER_BEAT;
	ROSTER_FOREACH(member, &node->roster)
		if (member_votes(member) && !has_voted(member, node->polls))
			membership_tell(node, member, &request);
}

/* @return false without memory. */
static bool accept_amendment(struct membership *node, uint64_t ballot,
			     const struct amendment *amendment)
{
	struct consensus *consensus = &node->consensus;
	struct roster next = { 0 };
	bool is_known = consensus->has_accepted && consensus->accepted_ballot == ballot;
	bool is_done = is_known || (roster_copy(&next, &node->roster) &&
				    roster_apply(&next, &amendment->entries, node->now_ns));

	if (is_done && !is_known) {
		consensus->promised = consensus->accepted_ballot = ballot;
		consensus->has_accepted = true;
		consensus->accepted = *amendment;
		node->recollection.rank.accepted = ballot + 1;
		electorate_of(&next, &node->recollection.proposed);
		epoch_remember(node);
	}
	roster_free(&next);
	return is_done;
}

static void commit(struct membership *node)
{
	const struct amendment *proposal = &node->consensus.proposal;
	struct gossip news = { .kind = GOSSIP_COMMIT,
			       .attempt = node->roster.epoch + 1,
			       .leader = proposal->leader,
			       .body = proposal->entries };

	if (!epoch_amend(node, proposal))
		return;
	ROSTER_FOREACH(member, &node->roster)
		if (member != node->self && member->joined_epoch < node->roster.epoch)
			membership_say(node, member->address, member->incarnation, &news);
}

static void begin_poll(struct membership *node, unsigned stage)
{
	node->consensus.stage = stage;
	node->consensus.polled_ns = node->now_ns;
	node->self->rapport.voted = ++node->polls;
}

static void begin_accepting(struct membership *node)
{
	struct consensus *consensus = &node->consensus;

	consensus->stage = PROPOSER_IDLE;
	if (!accept_amendment(node, consensus->ballot, &consensus->proposal))
		return;
	begin_poll(node, PROPOSER_ACCEPTING);
	if (membership_is_quorum(node, has_voted, node->polls))
		commit(node);
	else
		ask_voters(node);
}

void consensus_propose(struct membership *node, const struct amendment *amendment)
{
	struct consensus *consensus = &node->consensus;

	if (consensus->promised || consensus->has_accepted)
		return;
	consensus->ballot = 0;
	consensus->proposal = *amendment;
	begin_accepting(node);
}

/* Of two ballots in one round, the lower address has the higher. */
/* Seek promises under a new ballot. */
static void consensus_stand(struct membership *node)
{
	struct consensus *consensus = &node->consensus;
	uint64_t seat = MEMBERS_MAX - (node->self - node->roster.members);
	uint64_t round = (MAX(consensus->highest, consensus->promised) >> BALLOT_SEAT_BITS) + 1;

	consensus->promised = consensus->ballot = round << BALLOT_SEAT_BITS | seat;
	consensus->inherited = consensus->has_accepted ? consensus->accepted_ballot + 1 : 0;
	consensus->proposal = consensus->has_accepted
				      ? consensus->accepted
				      : (struct amendment){ .leader = node->config.address };
	consensus->last_backed_ns = node->backed_ns;
	begin_poll(node, PROPOSER_PREPARING);
	if (membership_is_quorum(node, has_voted, node->polls))
		begin_accepting(node);
	else
		ask_voters(node);
}

static uint64_t turn_ns(const struct membership *node)
{
	uint64_t seat = node->self - node->roster.members;

	return MIN(node->config.beat_ns / 4,
		   STAGGER_BEATS * node->config.beat_ns / node->roster.count) *
	       seat;
}

/* Give the holder of a higher ballot time to finish. */
static void give_way(struct membership *node, uint64_t ballot)
{
	struct consensus *consensus = &node->consensus;

	consensus->highest = MAX(consensus->highest, ballot);
	consensus->stage = PROPOSER_IDLE;
	consensus->due_ns = node->now_ns + node->config.beat_ns + turn_ns(node) +
			    random_below(node, node->config.beat_ns / 2);
}

static bool is_loyal(const struct membership *node, const struct member *candidate)
{
	uint64_t heard_ns = is_leader(node) ? node->leading.backed_round_ns : node->beat_heard_ns;

	return candidate->address != node->roster.leader && !node->consensus.promised && heard_ns &&
	       node->now_ns - heard_ns < LOYALTY_BEATS * node->config.beat_ns;
}

static void answer_prepare(struct membership *node, struct member *from, uint64_t ballot)
{
	struct consensus *consensus = &node->consensus;
	struct gossip promise = { .kind = GOSSIP_PROMISE,
				  .ballot = ballot,
				  .duration_ns = node->now_ns - node->backed_ns };

	if (!ballot || is_loyal(node, from))
		return;
	if (ballot > consensus->promised)
		give_way(node, ballot);
	consensus->promised = ballot;
	if (consensus->has_accepted) {
		promise.attempt = consensus->accepted_ballot + 1;
		promise.leader = consensus->accepted.leader;
		promise.body = consensus->accepted.entries;
	}
	membership_tell(node, from, &promise);
}

static void answer_accept(struct membership *node, struct member *from,
			  const struct gossip *request)
{
	if (!request->ballot && from->address != node->roster.leader)
		return;
	if (request->ballot > node->consensus.promised)
		give_way(node, request->ballot);
	if (accept_amendment(node, request->ballot,
			     &(struct amendment){ request->leader, request->body }))
		membership_tell(
			node, from,
			&(struct gossip){ .kind = GOSSIP_ACCEPTED, .ballot = request->ballot });
}

static void take_promise(struct membership *node, struct member *from, const struct gossip *promise)
{
	struct consensus *consensus = &node->consensus;

	if (promise->attempt > consensus->inherited) {
		consensus->inherited = promise->attempt;
		consensus->proposal = (struct amendment){ promise->leader, promise->body };
	}
	consensus->last_backed_ns = MAX(consensus->last_backed_ns,
					node->now_ns - MIN(node->now_ns, promise->duration_ns));
	from->rapport.voted = node->polls;
	if (membership_is_quorum(node, has_voted, node->polls))
		begin_accepting(node);
}

static void take_answer(struct membership *node, struct member *from, const struct gossip *answer)
{
	struct consensus *consensus = &node->consensus;

	if (consensus->stage == PROPOSER_IDLE)
		return;
	if (answer->kind == GOSSIP_OUTBID && answer->ballot > consensus->ballot)
		give_way(node, answer->ballot);
	if (answer->ballot != consensus->ballot)
		return;
	if (answer->kind == GOSSIP_PROMISE && consensus->stage == PROPOSER_PREPARING) {
		take_promise(node, from, answer);
	} else if (answer->kind == GOSSIP_ACCEPTED && consensus->stage == PROPOSER_ACCEPTING) {
		from->rapport.voted = node->polls;
		if (membership_is_quorum(node, has_voted, node->polls))
			commit(node);
	}
}

void consensus_receive(struct membership *node, struct member *from, const struct gossip *gossip)
{
	bool is_request = gossip->kind == GOSSIP_PREPARE || gossip->kind == GOSSIP_ACCEPT;

	if (is_request && gossip->epoch < node->roster.epoch)
		catching_up_offer(node, gossip);
	if (gossip->epoch != node->roster.epoch || !member_votes(from) || !member_votes(node->self))
		return;
	if (!is_request)
		take_answer(node, from, gossip);
	else if (gossip->ballot < node->consensus.promised)
		membership_tell(node, from,
				&(struct gossip){ .kind = GOSSIP_OUTBID,
						  .ballot = node->consensus.promised });
	else if (gossip->kind == GOSSIP_PREPARE)
		answer_prepare(node, from, gossip->ballot);
	else
		answer_accept(node, from, gossip);
}

/* A promise withholds backing, and only a new epoch ends it, so then the leader stands as well. */
static bool should_stand(const struct membership *node)
{
	const struct member *leader = roster_find(&node->roster, node->roster.leader);

	if (is_leader(node))
		return node->consensus.promised || node->consensus.highest;
	return member_votes(node->self) &&
	       (!leader || leader->rapport.is_suspected || node->leader_is_lame);
}

uint64_t consensus_tick(struct membership *node)
{
	struct consensus *consensus = &node->consensus;
	bool is_idle = consensus->stage == PROPOSER_IDLE;

	if (consensus->stage == PROPOSER_PREPARING && !should_stand(node))
		consensus->stage = PROPOSER_IDLE;
	if (consensus->stage == PROPOSER_IDLE && !should_stand(node)) {
		consensus->due_ns = consensus->due_ns > node->now_ns ? consensus->due_ns : 0;
		return TIME_NEVER;
	}
	if (is_idle && !consensus->due_ns)
		consensus->due_ns = node->now_ns + (is_leader(node) ? 0 : turn_ns(node));
	if (node->now_ns < consensus->due_ns)
		return consensus->due_ns;
	if (is_idle)
		consensus_stand(node);
	else if (!membership_is_quorum(node, has_voted, node->polls))
		ask_voters(node);
	else if (consensus->stage ==
		 PROPOSER_PREPARING) /* By an operator's or the witness's word. */
		begin_accepting(node);
	else
		commit(node);
	return MAX(consensus->due_ns, node->now_ns + BRANT_MS(1));
}
