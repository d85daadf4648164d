/*
 * A node's placement agent: the actor /system/placement, on a thread of its own. It reports to the
 * coordinator and publishes that one's tables to the lcores. On the oldest member it coordinates
 * too.
 */
#ifndef MGMT_PLACEMENT_AGENT_H
#define MGMT_PLACEMENT_AGENT_H

#include "actors/members.h"
#include "mgmt/placement/book.h"
#include "remoting/cluster/sharding.h"

/** What the node knows of one of its own types. */
struct ward {
	struct kind *kind;
	struct brant_placement_table *table; /* Its version is 0 until one has come. */
	uint32_t other_shards;               /* The cluster's count, if that differs. */
	brant_reason refusal;
	uint64_t edition;
	uint64_t reviewed_edition;
	bool is_unpublished;
	uint64_t unsettled; /* A bit for each lcore that has yet to follow that. */
	bool has_waiting;
	uint64_t settled;  /* A version. */
	uint64_t *arrived; /* For each shard, the move whose state is here, or 0. */
};

/** What the coordinator knows of a member. */
struct witness {
	uint64_t incarnation;
	bool has_sent_tables;
};

struct coordinator {
	bool has_recovered;
	unsigned witness_count;
	struct witness *witnesses; /* One for each member of the view, in its order. */
	struct book *books;
};

/** All its memory is the actor's. */
struct agent {
	struct member_view *view;
	const brant_member *self; /* In the view, or NULL. */
	uint64_t reported_to;     /* The coordinator that has had the tables. */
	bool view_is_old;
	bool has_news;
	bool is_draining;
	bool is_leaving;
	unsigned ward_count;
	struct ward wards[KINDS_MAX];
	struct coordinator coordinator;
};

/** The member with that incarnation, or NULL. */
const brant_member *agent_member(const struct agent *agent, uint64_t incarnation);
/** Send a letter to the agent of @p member. */
void agent_send(brant_ctx *ctx, const brant_member *member, brant_letter letter);

static inline bool agent_coordinates(const struct agent *agent)
{
	return agent->self && agent->self == agent->view->members;
}

/* wards.c */

/** Take up new types. */
void wards_review(brant_ctx *ctx, struct agent *agent);
/** Publish anew, after the view has changed. With @p has_left, forget the tables first. */
void wards_follow_view(brant_ctx *ctx, struct agent *agent, bool has_left);
/** @return false if @p msg is not for them. */
bool wards_receive(brant_ctx *ctx, struct agent *agent, const brant_msg *msg);
void wards_report(brant_ctx *ctx, struct agent *agent, bool with_tables);
/** Whether the node has no shard left, and keeps no message. */
bool wards_are_empty(const struct agent *agent);

/* coordinator.c */

void coordinator_follow_view(brant_ctx *ctx, struct agent *agent);
void coordinator_take_report(brant_ctx *ctx, struct agent *agent, const brant_msg *msg);
/** Poll those who have not reported. */
void coordinator_poll(brant_ctx *ctx, struct agent *agent);
/** Decide what can be decided, and send the tables. */
void coordinator_advance(brant_ctx *ctx, struct agent *agent);

#endif
