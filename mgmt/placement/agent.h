/*
 * A node's placement agent: the actor /system/placement, on a thread of its own. It reports to the
 * coordinator and publishes that one's tables to the lcores. On the oldest member it coordinates
 * too.
 */
#ifndef MGMT_PLACEMENT_AGENT_H
#define MGMT_PLACEMENT_AGENT_H

#include "actors/cluster/members.h"
#include "mgmt/placement/book.h"
#include "mgmt/placement/operator.h"

#define ASKERS_MAX 16
#define SURVEYS_MAX 16

enum {
	TAG_TICK = 1,
	TAG_STEP,
	TAG_FIRST_RANKING, /* One for each ward. */
	TAG_FIRST_SURVEY = TAG_FIRST_RANKING + KINDS_MAX,
};

/** Those who wait for one answer. */
struct askers {
	unsigned count;
	brant_ref refs[ASKERS_MAX];
};

struct gauge {
	uint64_t messages; /* Since `rate` was worked out. */
	uint64_t rate;     /* Messages a second. */
	uint32_t entities;
};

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

	struct gauge *gauges; /* One for each shard. */
	uint64_t uncounted;   /* A bit for each lcore whose census is awaited. */
	uint64_t rated_ns;
	bool is_rate_due;
	struct askers askers;
	struct ranking *ranking;
};

/** What the coordinator knows of a member. */
struct witness {
	uint64_t incarnation;
	bool has_sent_tables;
	struct strain strain;
};

struct coordinator {
	bool has_recovered;
	bool has_news; /* Since it last advanced. */
	bool has_ticked;
	struct balancer balancer;
	unsigned witness_count;
	struct witness *witnesses; /* One for each member of the view, in its order. */
	struct book *books;
	struct wish *wishes; /* The oldest first. */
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
	struct survey *surveys[SURVEYS_MAX];

	uint64_t ticked_ns;
	uint64_t busy_ns[SYSTEM_LCORES_MAX];
	uint8_t busy_percent[REPORT_LCORES];
};

/** The member with that incarnation, or NULL. */
const brant_member *agent_member(const struct agent *agent, uint64_t incarnation);
/** Send to the agent of @p member; with a tag, ask. @return As those, or -EHOSTUNREACH. */
int agent_send(brant_ctx *ctx, const brant_member *member, brant_letter letter);

static inline bool agent_coordinates(const struct agent *agent)
{
	return agent->self && agent->self == agent->view->members;
}

static inline uint64_t every_lcore(const brant_ctx *ctx)
{
	return UINT64_MAX >> (64 - brant_system_lcores(brant_system_of(ctx)));
}

/* wards.c */

/** @p name need not be terminated. @return NULL if there is none. */
struct ward *wards_find(struct agent *agent, const char name[TYPE_NAME_BYTES]);
/** The shards that the node has, or is being given. */
uint32_t ward_count_shards(const struct agent *agent, const struct ward *ward);
/** Take up new types. */
void wards_review(brant_ctx *ctx, struct agent *agent);
/** Publish anew, after the view has changed. With @p has_left, forget the tables first. */
void wards_follow_view(brant_ctx *ctx, struct agent *agent, bool has_left);
/** @return false if @p msg is not for them. */
bool wards_receive(brant_ctx *ctx, struct agent *agent, const brant_msg *msg);
void wards_report(brant_ctx *ctx, struct agent *agent, bool with_tables);
/** Whether the node has no shard left that is not closed, and keeps no message that could go on. */
bool wards_are_empty(const struct agent *agent);

/* gauges.c */

void gauges_tick(brant_ctx *ctx, struct agent *agent);
/** The ward's ids have been counted for long enough. */
void gauges_close_ranking(brant_ctx *ctx, struct ward *ward);
/** @return false if @p msg is not for them. */
bool gauges_receive(brant_ctx *ctx, struct agent *agent, const brant_msg *msg);

/* desk.c */

/** @return false if @p msg is no operator's request. */
bool desk_receive(brant_ctx *ctx, struct agent *agent, const brant_msg *msg);
void desk_refuse(brant_ctx *ctx, brant_ref asker, int error, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
struct brant_shard_row desk_row(const struct agent *agent,
				const struct brant_placement_table *table, uint32_t shard);

/* survey.c */

/** Send @p asker a list of shards or of ids, once their owners have answered. */
void survey_begin(brant_ctx *ctx, struct agent *agent, const struct ward *ward, brant_ref asker,
		  uint32_t top, bool is_for_ids);
void survey_take_answer(brant_ctx *ctx, struct agent *agent, unsigned slot, const brant_msg *msg);

/* wishes.c */

/** @p msg is a `brant_move_shard`. */
void wishes_add(brant_ctx *ctx, struct agent *agent, const brant_msg *msg);
/** Begin the moves that can begin, and answer for those that are over. */
void wishes_pursue(brant_ctx *ctx, struct agent *agent);
void wishes_drop(brant_ctx *ctx, struct coordinator *coordinator);

/* coordinator.c */

/** @return The link to that type's book, or the NULL at the end. */
struct book **coordinator_find_book(struct coordinator *coordinator,
				    const char type[TYPE_NAME_BYTES]);
void coordinator_follow_view(brant_ctx *ctx, struct agent *agent);
void coordinator_take_report(brant_ctx *ctx, struct agent *agent, const brant_msg *msg);
void coordinator_take_figures(struct agent *agent, const brant_msg *msg);
/** Once a second. It polls those who have not reported. */
void coordinator_tick(brant_ctx *ctx, struct agent *agent);
/** Decide what can be decided, and send the tables. */
void coordinator_advance(brant_ctx *ctx, struct agent *agent);

#endif
