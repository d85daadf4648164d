/* One reading of a node, and the ways in which the table of metrics takes samples from it. */
#ifndef MGMT_NODE_SCRAPE_H
#define MGMT_NODE_SCRAPE_H

#include "mgmt/node/metrics.h"
#include "mgmt/node/node.h"
#include "remoting/cluster/data/operator.h"
#include "remoting/cluster/topics/listing.h"

struct scrape {
	brant_node *node;
	const struct metric *metric; /* The one that is being collected. */
	void (*visit)(void *argument, const struct sample *sample);
	void *argument;

	brant_ledger ledger;
	struct system_status system;
	struct journal_status journal;
	struct topic_totals topics;
	struct data_status data;
	struct sounding sounding;
	uint64_t remoting[REMOTING_COUNTER_COUNT];
	uint64_t members[BRANT_MEMBER_REMOVED]; /* By status. */
	uint64_t uptime_ns, is_live, is_ready, log_lines_dropped;
	uint64_t budget_bytes, used_bytes;
	uint64_t stalls, stalls_ongoing;
	uint64_t members_unreachable, is_leader;
	uint64_t link_is_up, journal_recoveries;
};

enum shard_measure {
	SHARDS_ALL,
	SHARDS_HERE,
	SHARDS_MOVING,
	SHARDS_UNOWNED,
};

/** Fill in the figures of `scrape->node`. */
void scrape_read(struct scrape *scrape);

/* For these the metric's key is the offset of a uint64_t in the scrape. */

void collect_figure(struct scrape *scrape);
/** Each of these gives nothing on a node without that part. */
void collect_link_figure(struct scrape *scrape);
void collect_nic_figure(struct scrape *scrape);
void collect_socket_figure(struct scrape *scrape);
/** The first of an array. */
void collect_by_reason(struct scrape *scrape);
/** That of lcore 0 in `system.lcores`. */
void collect_by_lcore(struct scrape *scrape);

/* For these it is a value of the part's own enum. */

void collect_link_counter(struct scrape *scrape);
void collect_nic_counter(struct scrape *scrape);
/** Nothing for the reasons to drop a datagram, which collect_remoting_drops() gives. */
void collect_remoting_counter(struct scrape *scrape);
void collect_shards(struct scrape *scrape);

/* These need none. */

void collect_node_info(struct scrape *scrape);
void collect_nic_info(struct scrape *scrape);
void collect_stuck_lcores(struct scrape *scrape);
void collect_members(struct scrape *scrape);
void collect_peers(struct scrape *scrape);
void collect_remoting_drops(struct scrape *scrape);

#endif
