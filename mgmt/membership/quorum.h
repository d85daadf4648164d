/*
 * Who may act for the cluster. Under each strategy any two quorums of the same voters share a
 * member, and that is what keeps a partition from leaving two clusters.
 */
#ifndef MGMT_MEMBERSHIP_QUORUM_H
#define MGMT_MEMBERSHIP_QUORUM_H

#include <stdbool.h>

enum strategy {
	STRATEGY_KEEP_MAJORITY, /* A tie goes to the side with the lowest address. */
	STRATEGY_STATIC_QUORUM, /* Never less than a majority, nor more than everyone. */
	STRATEGY_KEEP_OLDEST,   /* Unless the oldest is alone against two or more. */
	STRATEGY_MANUAL,        /* As the first, but only an operator downs a member. */
	STRATEGY_LEASE,         /* A tie goes to the side that a witness has chosen. */
};

struct policy {
	enum strategy strategy;
	unsigned quorum_size;
};

/** A count of voters, taken in the order of their addresses. Zero is empty. */
struct ballot_box {
	unsigned voters;
	unsigned ayes;
	bool has_lowest;
	bool has_oldest;
	bool has_tiebreaker;
};

static inline void ballot_box_add(struct ballot_box *box, bool agrees, bool is_oldest)
{
	box->has_lowest |= agrees && box->voters == 0;
	box->has_oldest |= agrees && is_oldest;
	box->ayes += agrees;
	box->voters++;
}

static inline bool ballot_box_has_majority(struct ballot_box box)
{
	return 2 * box.ayes > box.voters;
}

static inline bool ballot_box_is_tied(struct ballot_box box)
{
	return 2 * box.ayes == box.voters;
}

static inline bool policy_is_quorum(struct policy policy, struct ballot_box box)
{
	switch (policy.strategy) {
	case STRATEGY_STATIC_QUORUM:
		return ballot_box_has_majority(box) &&
		       (box.ayes >= policy.quorum_size || box.ayes == box.voters);
	case STRATEGY_KEEP_OLDEST:
		if (box.voters <= 2)
			return box.has_oldest;
		return box.has_oldest ? box.ayes > 1 : box.ayes == box.voters - 1;
	case STRATEGY_LEASE:
		return ballot_box_has_majority(box) ||
		       (ballot_box_is_tied(box) && box.has_tiebreaker);
	default:
		return ballot_box_has_majority(box) || (ballot_box_is_tied(box) && box.has_lowest);
	}
}

#endif
