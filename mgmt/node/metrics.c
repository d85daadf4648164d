#include "mgmt/node/metrics.h"

#include "mgmt/node/scrape.h"

const char *const metric_groups[] = { "node",     "ledger",  "workers", "cluster", "link", "nic",
				      "remoting", "journal", "shards",  "topics",  "data", NULL };

#define FROM(collector, field) .collect = collect_##collector, .key = offsetof(struct scrape, field)
#define FIGURE(field) FROM(figure, field)
#define BY_LCORE(field) FROM(by_lcore, system.lcores[0].field), .labels = { "lcore" }
#define BY_REASON(field) FROM(by_reason, ledger.field), .labels = { "reason" }
#define BY_TYPE(measure) .collect = collect_shards, .key = (measure), .labels = { "type" }

/* The parts' own lists of counters, so that a new one is a metric at once. */
#define PART_ROW(part, name, help, ...) \
	{ #part, #part "_" name, METRIC_COUNTER, help, __VA_ARGS__ },
#define LINK_ROW(id, name, help) \
	PART_ROW(link, name, help, .collect = collect_link_counter, .key = LINK_##id)
#define NIC_ROW(id, name, help) \
	PART_ROW(nic, name, help, .collect = collect_nic_counter, .key = NIC_##id)
#define REMOTING_ROW(id, name, help) \
	PART_ROW(remoting, name, help, .collect = collect_remoting_counter, .key = REMOTING_##id)
#define JOURNAL_ROW(id, name, help) \
	PART_ROW(journal, name, help, FIGURE(journal.counters[JOURNAL_##id]))
#define DATA_ROW(id, name, help) PART_ROW(data, name, help, FIGURE(data.counters[DATA_##id]))

/* clang-format off */
static const struct metric metrics[] = {
	{ "node", "node_info", METRIC_INFO, "who the node is",
	  .collect = collect_node_info, .labels = { "name", "cluster", "version", "link" } },
	{ "node", "uptime", METRIC_GAUGE, "time since the node started",
	  FIGURE(uptime_ns), .is_time = true },
	{ "node", "live", METRIC_GAUGE, "1 unless an lcore or the management thread is stuck",
	  FIGURE(is_live) },
	{ "node", "ready", METRIC_GAUGE, "1 while the node is live and up", FIGURE(is_ready) },
	{ "node", "memory_budget_bytes", METRIC_GAUGE, "the memory budget", FIGURE(budget_bytes) },
	{ "node", "memory_used_bytes", METRIC_GAUGE, "what is taken of the budget",
	  FIGURE(used_bytes) },
	{ "node", "log_lines_dropped", METRIC_COUNTER, "lines that came faster than they were written",
	  FIGURE(log_lines_dropped) },

	{ "ledger", "messages_sent", METRIC_COUNTER, "accepted from this node's actors and threads",
	  FIGURE(ledger.sent) },
	{ "ledger", "messages_received", METRIC_COUNTER, "accepted from other nodes",
	  FIGURE(ledger.received) },
	{ "ledger", "messages_handled", METRIC_COUNTER, "given to a handler", FIGURE(ledger.handled) },
	{ "ledger", "messages_transmitted", METRIC_COUNTER, "acknowledged by another node",
	  FIGURE(ledger.transmitted) },
	{ "ledger", "messages_unconfirmed", METRIC_COUNTER, "sent to a node that never acknowledged them",
	  FIGURE(ledger.unconfirmed) },
	{ "ledger", "messages_in_flight", METRIC_GAUGE, "in lanes, mailboxes and channels",
	  FIGURE(ledger.in_flight) },
	{ "ledger", "dead_letters", METRIC_COUNTER, "messages that were accepted and never handled",
	  BY_REASON(dead_letters) },
	{ "ledger", "messages_refused", METRIC_COUNTER, "sends that were not accepted",
	  BY_REASON(refused) },

	{ "workers", "actors", METRIC_GAUGE, "actors on all workers", FIGURE(system.actors) },
	{ "workers", "asks_pending", METRIC_GAUGE, "asks that wait for a reply",
	  FIGURE(system.asks_pending) },
	{ "workers", "stalls", METRIC_COUNTER, "handlers that outlasted the watchdog's threshold",
	  FIGURE(stalls) },
	{ "workers", "stalls_ongoing", METRIC_GAUGE, "stalled handlers that have yet to return",
	  FIGURE(stalls_ongoing) },
	{ "workers", "lcore_actors", METRIC_GAUGE, "actors on the lcore", BY_LCORE(actors) },
	{ "workers", "lcore_handled", METRIC_COUNTER, "messages that the lcore has handled",
	  BY_LCORE(handled) },
	{ "workers", "lcore_busy", METRIC_COUNTER, "time in passes that did work, without idle polling",
	  BY_LCORE(busy_ns), .is_time = true },
	{ "workers", "lcore_stuck", METRIC_GAUGE, "how long the lcore has made no progress",
	  .collect = collect_stuck_lcores, .labels = { "lcore" }, .is_time = true },

	{ "cluster", "members", METRIC_GAUGE, "members in this node's view",
	  .collect = collect_members, .labels = { "status" } },
	{ "cluster", "members_unreachable", METRIC_GAUGE, "members that are unreachable",
	  FIGURE(members_unreachable) },
	{ "cluster", "leader", METRIC_GAUGE, "1 on the leader", FIGURE(is_leader) },
	{ "cluster", "peers", METRIC_GAUGE, "nodes that this one has met or is calling",
	  .collect = collect_peers, .labels = { "state" } },

	{ "link", "link_up", METRIC_GAUGE, "1 while the data link is up",
	  FROM(link_figure, link_is_up) },
	LINK_COUNTERS(LINK_ROW)
	{ "link", "socket_missed", METRIC_COUNTER, "drops by the kernel: a receive buffer was full",
	  FROM(socket_figure, sounding.sockets.missed) },
	{ "link", "socket_waiting_bytes", METRIC_GAUGE, "in the kernel's receive buffers",
	  FROM(socket_figure, sounding.sockets.waiting_bytes) },

	{ "nic", "nic_info", METRIC_INFO, "the DPDK port",
	  .collect = collect_nic_info, .labels = { "device", "driver", "mac" } },
	{ "nic", "nic_speed_mbps", METRIC_GAUGE, "the line rate in Mbit/s; 0 if down or unknown",
	  FROM(nic_figure, sounding.nic.speed_mbps) },
	{ "nic", "nic_free_buffers", METRIC_GAUGE, "free buffers in the packet pool",
	  FROM(nic_figure, sounding.nic.free_buffers) },
	NIC_COUNTERS(NIC_ROW)

	REMOTING_COUNTERS(REMOTING_ROW)
	{ "remoting", "remoting_dropped", METRIC_COUNTER, "datagrams that were dropped on arrival",
	  .collect = collect_remoting_drops, .labels = { "reason" } },

	{ "journal", "journal_recoveries", METRIC_GAUGE, "recoveries under way",
	  FIGURE(journal_recoveries) },
	{ "journal", "journal_jobs", METRIC_GAUGE, "jobs that wait for the store, or run",
	  FIGURE(journal.jobs) },
	JOURNAL_COUNTERS(JOURNAL_ROW)

	{ "shards", "shards", METRIC_GAUGE, "the entity type's shards", BY_TYPE(SHARDS_ALL) },
	{ "shards", "shards_here", METRIC_GAUGE, "shards that this node owns", BY_TYPE(SHARDS_HERE) },
	{ "shards", "shards_moving", METRIC_GAUGE, "shards that are changing hands",
	  BY_TYPE(SHARDS_MOVING) },
	{ "shards", "shards_unowned", METRIC_GAUGE, "shards that no member owns",
	  BY_TYPE(SHARDS_UNOWNED) },

	{ "topics", "topics", METRIC_GAUGE, "topics, groups and paths with a subscriber on this node",
	  FIGURE(topics.topics) },
	{ "topics", "topics_known", METRIC_GAUGE, "those with a subscriber on any node",
	  FIGURE(topics.known) },
	{ "topics", "topic_subscriptions", METRIC_GAUGE, "subscriptions of this node's actors",
	  FIGURE(topics.subscriptions) },
	{ "topics", "topic_laggards", METRIC_GAUGE, "subscribers and nodes that have stalled",
	  FIGURE(topics.laggards) },
	{ "topics", "topic_published", METRIC_COUNTER, "publications by this node's actors and threads",
	  FIGURE(topics.published) },
	{ "topics", "topic_delivered", METRIC_COUNTER, "copies for this node's subscribers",
	  FIGURE(topics.delivered) },
	{ "topics", "topic_forwarded", METRIC_COUNTER, "copies for other nodes",
	  FIGURE(topics.forwarded) },
	{ "topics", "topic_registry_bytes", METRIC_COUNTER, "sent to keep other nodes' registries current",
	  FIGURE(topics.delta_bytes) },
	{ "data", "data_keys", METRIC_GAUGE, "replicated keys, with those that are deleted",
	  FIGURE(data.keys) },
	{ "data", "data_held_bytes", METRIC_GAUGE, "what they take of the memory budget",
	  FIGURE(data.bytes) },
	{ "data", "data_requests", METRIC_GAUGE, "requests that wait for replicas or for the journal",
	  FIGURE(data.requests) },
	{ "data", "data_subscriptions", METRIC_GAUGE, "subscriptions to keys",
	  FIGURE(data.subscriptions) },
	DATA_COUNTERS(DATA_ROW)
};
/* clang-format on */

void metrics_visit(brant_node *node, const char *group,
		   void (*visit)(void *argument, const struct sample *sample), void *argument)
{
	struct scrape scrape = { .node = node, .visit = visit, .argument = argument };

	scrape_read(&scrape);
	for (scrape.metric = metrics; scrape.metric < metrics + ARRAY_COUNT(metrics);
	     scrape.metric++)
		if (!group || !strcmp(scrape.metric->group, group))
			scrape.metric->collect(&scrape);
}
