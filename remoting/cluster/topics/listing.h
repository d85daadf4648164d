/* What the management plane sees of a node's topics. Thread: any. Each call takes a brief lock. */
#ifndef REMOTING_CLUSTER_TOPICS_LISTING_H
#define REMOTING_CLUSTER_TOPICS_LISTING_H

#include <brant/actor.h>
#include <brant/topics.h>

#define TOPIC_ROWS_MAX 256 /* In one call. */

/** A topic's subscribers that are in no group, or one of its groups, or a registered path. */
struct topic_row {
	char name[BRANT_TOPIC_NAME_MAX + 1];
	char group[BRANT_TOPIC_NAME_MAX + 1]; /* Or empty. */
	bool is_path;
	uint32_t nodes;       /* That have subscribers, with this one. */
	uint64_t here;        /* Subscribers on this node. */
	uint64_t subscribers; /* In the cluster, as far as this node knows. */
};

/** A subscriber, a worker or a node that has stalled, or is losing copies. */
struct topic_laggard {
	char name[BRANT_TOPIC_NAME_MAX + 1];  /* An actor's path, "lcore N", or a node's name. */
	char topic[BRANT_TOPIC_NAME_MAX + 1]; /* The one at which it fell behind. */
	bool is_node;
	uint64_t stalled_ns; /* For how long it has taken nothing. */
	uint64_t backlog_bytes;
	uint64_t lost;
};

struct topic_totals {
	uint64_t topics; /* Rows with a subscriber on this node. */
	uint64_t known;  /* Rows in all. */
	uint64_t subscriptions;
	uint64_t laggards;
	uint64_t tombstones;

	/* Since the node started. */
	uint64_t published;   /* By this node's actors and threads. */
	uint64_t delivered;   /* Copies for its subscribers. */
	uint64_t forwarded;   /* Copies for other nodes. */
	uint64_t delta_bytes; /* Of the registry's messages to other nodes. */
};

/** Have the system answer other nodes. The public calls do it too. @return 0 or -ENOMEM. */
int topics_open(brant_system *system);

/**
 * Copy up to @p max rows that follow @p after, or with NULL the first. Topics come before paths,
 * each in the order of their names and then groups. @return How many.
 */
unsigned topics_list(brant_system *system, const struct topic_row *after, struct topic_row *rows,
		     unsigned max);
/** Copy up to @p max laggards, the earliest first. @return How many. */
unsigned topics_list_laggards(brant_system *system, struct topic_laggard *laggards, unsigned max);
/** A subscriber on this thread is still at work on what it has taken, so it has not stalled. */
void topics_note_progress(brant_ctx *ctx, brant_ref subscriber);
void topics_read_totals(brant_system *system, struct topic_totals *totals);

#endif
