/*
 * The lease strategy. A witness holds one charter, which changes only by compare-and-set. Its clock
 * is never read, and a write that lands late was made from the charter that it replaces.
 *
 * One history: a cluster's charter never goes back in epoch, and names at most one tiebreaker for
 * each. A quorum is a majority, or a half with the tiebreaker, so any two share a member.
 *
 * One cluster: a half, or a lone voter, serves only for a lease from when it sent its last write.
 * Nobody becomes a voter without a write that lists it, sent after it was seen to be a member. A
 * founder reads the charter, then gathers pledges that leave the old cluster no majority of two or
 * more, waits out a lease, and replaces that same charter. If it succeeds, the old cluster has
 * neither renewed nor grown meanwhile, so it has stopped, and it can never write again.
 */
#include "mgmt/membership/state.h"

#define RENEWAL_BEATS 2
/* More than a cluster gets through unrecorded, so that no memory of it outranks the next one. */
#define FOUNDING_LEAP_EPOCHS (UINT64_C(1) << 24)

static bool is_current(const struct membership *node, const struct charter *charter)
{
	return charter->cluster == node->cluster && charter->epoch == node->roster.epoch;
}

uint64_t witness_tiebreaker(const struct membership *node)
{
	return is_current(node, &node->witness.charter) ? node->witness.charter.tiebreaker : 0;
}

static bool has_lately_backed(const struct member *member, uint64_t since_ns)
{
	return member->rapport.round_ns > since_ns;
}

/* A leader turns to the witness before the others would stand against it, and so mostly wins. */
static struct ballot_box count_followers(const struct membership *node)
{
	return membership_count(node, has_lately_backed,
				node->now_ns - MIN(node->now_ns, node->phi.pause_ns));
}

/* @return Whether this node has had exactly half behind it, with a beat for the rest to answer. */
static bool find_tie(const struct membership *node, struct ballot_box *half)
{
	const struct consensus *consensus = &node->consensus;
	uint64_t beat_ns = node->config.beat_ns;

	if (consensus->stage != PROPOSER_IDLE && node->now_ns - consensus->polled_ns >= beat_ns) {
		*half = consensus_count(node);
		if (ballot_box_is_tied(*half))
			return true;
	}
	if (!is_leader(node) || node->now_ns - node->leading.began_ns < beat_ns)
		return false;
	*half = count_followers(node);
	return ballot_box_is_tied(*half);
}

bool witness_wants_new_epoch(const struct membership *node)
{
	return node->witness.claimed_epoch == node->roster.epoch &&
	       ballot_box_has_majority(count_followers(node));
}

bool witness_has_listed(const struct membership *node, const struct member *member)
{
	return !has_witness(node) || member->rapport.greeted_ns < node->witness.renewed_ns;
}

static bool is_renewal_due(const struct membership *node)
{
	return node->now_ns - node->witness.renewed_ns >= RENEWAL_BEATS * node->config.beat_ns;
}

static bool leader_should_write(const struct membership *node)
{
	unsigned voters = 0;

	ROSTER_FOREACH(member, &node->roster) {
		if (member->status == MEMBER_JOINING && member->rapport.stamp &&
		    !witness_has_listed(node, member))
			return true;
		voters += member_votes(member);
	}
	return !is_current(node, &node->witness.charter) || (voters == 1 && is_renewal_due(node));
}

static void draft(struct membership *node, struct charter *wanted, uint64_t cluster, uint64_t epoch)
{
	wanted->stamp = random_next(&node->random_state) >> 1 | 1;
	wanted->cluster = cluster;
	wanted->epoch = epoch;
}

static bool ask_as_member(struct membership *node, struct charter *wanted)
{
	struct witness *witness = &node->witness;
	uint64_t tiebreaker = witness_tiebreaker(node);
	struct ballot_box half = { 0 };
	bool is_tied = find_tie(node, &half);

	if (!is_tied && !(is_leader(node) && leader_should_write(node)))
		return false;
	if (witness->charter.cluster != node->cluster)
		return true;
	if (witness->charter.epoch > node->roster.epoch)
		return false;
	if (is_tied && tiebreaker &&
	    (!half.has_tiebreaker ||
	     (witness->sided_epoch == node->roster.epoch && !is_renewal_due(node))))
		return false;
	if (is_tied && !tiebreaker) {
		tiebreaker = node->config.address;
		witness->claimed_epoch = node->roster.epoch;
	}
	draft(node, wanted, node->cluster, node->roster.epoch);
	wanted->tiebreaker = tiebreaker;
	ROSTER_FOREACH(member, &node->roster)
		wanted->addresses[wanted->count++] = member->address;
	return true;
}

static bool ask_as_free(struct membership *node, struct charter *wanted)
{
	const struct witness *witness = &node->witness;
	uint64_t epoch = MAX(witness->charter.epoch, node->recollection.rank.epoch);

	if (!forming_is_ripe(node))
		return !witness->has_answered ||
		       node->now_ns - witness->asked_ns >= RENEWAL_BEATS * node->config.beat_ns;
	draft(node, wanted, node->config.incarnation, epoch + FOUNDING_LEAP_EPOCHS);
	wanted->addresses[wanted->count++] = node->config.address;
	return true;
}

bool membership_ask_witness(struct membership *node, struct charter *wanted, uint64_t *expected)
{
	struct witness *witness = &node->witness;

	if (node->now_ns < witness->rest_ends_ns)
		return false;
	wanted->stamp = wanted->tiebreaker = wanted->count = 0;
	if (!(node->standing == STANDING_FREE && ask_as_free(node, wanted)) &&
	    !(node->standing == STANDING_MEMBER && ask_as_member(node, wanted)))
		return false;
	*expected = witness->charter.stamp;
	witness->asked_ns = node->now_ns;
	witness->asked_stamp = wanted->stamp;
	witness->asked_cluster = node->cluster;
	return true;
}

static void take_success(struct membership *node)
{
	struct witness *witness = &node->witness;

	witness->renewed_ns = witness->asked_ns;
	if (witness->charter.tiebreaker)
		witness->sided_epoch = witness->charter.epoch;
	if (node->consensus.stage != PROPOSER_IDLE)
		node->consensus.due_ns = node->now_ns;
	if (is_leader(node)) {
		leading_count_backing(node);
		node->leading.has_news = true;
	}
}

bool witness_hear(struct membership *node, const struct charter *found)
{
	struct witness *witness = &node->witness;
	bool is_own, has_changed;

	if (!found) {
		witness->rest_ends_ns = node->now_ns + node->config.beat_ns / 2;
		return true;
	}
	is_own = found->stamp && found->stamp == witness->asked_stamp;
	has_changed = found->stamp != witness->charter.stamp;
	witness->has_answered = true;
	witness->charter = *found;
	if (node->standing == STANDING_MEMBER && witness->asked_cluster == node->cluster) {
		if (found->cluster != node->cluster)
			return false;
		if (is_own)
			take_success(node);
	} else if (node->standing == STANDING_FREE && is_own && !witness->asked_cluster &&
		   node->now_ns - witness->asked_ns < node->lease_length_ns) {
		witness->renewed_ns = witness->asked_ns;
		forming_found(node, found->epoch);
	} else if (has_changed) {
		/* This also ends any attempt to found, whose pledges are older than the charter. */
		contacts_list(node);
	}
	return true;
}
