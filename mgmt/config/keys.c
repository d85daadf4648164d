#include "mgmt/config/keys.h"

#include <assert.h>

#include "actors/delivery/protocol.h"
#include "actors/persistence/journal.h"
#include "dataplane/link/eal.h"
#include "mgmt/config/config.h"
#include "mgmt/config/forms.h"
#include "mgmt/discovery/seed.h"
#include "mgmt/membership/membership.h"
#include "remoting/remoting.h"

#define FIELD_(key_kind, field) .kind = (key_kind), .offset = offsetof(brant_config, field)
#define NUMBER_(field, unit, unit_form, usual, least, most)                                      \
	FIELD_(KEY_NUMBER, field), .quantity = (unit), .form = (unit_form), .fallback = (usual), \
				   .min = (least), .max = (most)

#define TEXT(field, text_form) FIELD_(KEY_TEXT, field), .form = (text_form)
#define PATH(field, path_form) TEXT(field, path_form), .is_path = form_is_any
#define LIST(field, item_form) FIELD_(KEY_LIST, field), .form = (item_form)
#define COUNT(field, ...) NUMBER_(field, QUANTITY_COUNT, "N", __VA_ARGS__)
#define SIZE(field, ...) NUMBER_(field, QUANTITY_SIZE, "SIZE", __VA_ARGS__)
#define DURATION(field, ...) NUMBER_(field, QUANTITY_DURATION, "DURATION", __VA_ARGS__)
#define CHOICE(field, usual, ...)                       \
	FIELD_(KEY_CHOICE, field), .fallback = (usual), \
				   .words = ((const char *const[]){ __VA_ARGS__, NULL })

/* In a section of the user's own naming, a value has no field. */
#define WITHIN(unit, least, most) \
	.kind = KEY_NUMBER, .quantity = (unit), .min = (least), .max = (most)
#define ONE_OF(...) .kind = KEY_CHOICE, .words = ((const char *const[]){ __VA_ARGS__, NULL })

#define GUARANTEES "at-most-once", "at-least-once", "exactly-once"
#define AS_CODED "As in the code"

/* clang-format off */
const struct config_key config_keys[] = {
	{ "name", TEXT(name, "NAME"), .flag = "name", .check = form_check_name,
	  .unset = "`IP-PORT` of `listen`, or `local`",
	  .help = "The node's name, as in brant://NAME/user/echo" },
	{ "cluster", TEXT(cluster, "NAME"), .check = form_check_name,
	  .unset = "`" REMOTING_DEFAULT_CLUSTER_NAME "`",
	  .help = "Nodes meet only if this is the same" },
	{ "listen", TEXT(listen, "IP:PORT"), .flag = "listen", .check = form_check_address,
	  .unset = "`" CONFIG_DEFAULT_LISTEN "` in brantd; no remoting in a program",
	  .help = "The node's kernel address. With no DPDK port, data uses one port above it for "
		  "each lcore" },
	{ "advertise", TEXT(advertise, "IP:PORT"), .check = form_check_address,
	  .unset = "`listen`; for 0.0.0.0, the interface nearest a seed",
	  .help = "Where the other members reach `listen`" },
	{ "seeds", LIST(seeds, "IP:PORT|NAME:PORT|srv:NAME"), .flag = "seed", .check = seed_check,
	  .unset = "The node founds a cluster alone",
	  .help = "Where to find the cluster. Give every member the same list, its own address included" },
	{ "client", CHOICE(client, false, "false", "true"),
	  .help = "Send to entities through the seeds, without joining. It needs no name, listen or cpus" },
	{ "roles", LIST(roles, "ROLE"), .check = form_check_name,
	  .help = "What this member is for. Routers choose members by role" },
	{ "app_version", COUNT(app_version, 0, 0, UINT32_MAX),
	  .help = "The version of the modules. Shards prefer members with a higher one" },
	{ "peers", LIST(peers, "IP:PORT"), .flag = "peer", .check = form_check_address,
	  .help = "Nodes to meet without joining their cluster, so that their names work in paths" },
	{ "lcores", COUNT(lcores, 0, 1, SYSTEM_LCORES_MAX), .flag = "lcores",
	  .unset = "1, or one for each of `cpus`",
	  .help = "How many workers run actors" },
	{ "cpus", TEXT(cpus, "LIST"), .check = form_check_cpus,
	  .unset = "The CPUs that other nodes use least",
	  .help = "The CPU of each lcore, such as 2-5,8; none leaves them unpinned" },
	{ "idle", CHOICE(idle, IDLE_ADAPTIVE, [IDLE_ADAPTIVE] = "adaptive", [IDLE_POLL] = "poll"),
	  .help = "Whether an idle lcore spins, yields and then sleeps, or never stops polling" },
	{ "port", TEXT(port, "DPDK-DEVICE"), .flag = "port", .unset = "Kernel UDP sockets",
	  .help = "The DPDK device for data: a PCI address, or a virtual device with its arguments" },
	{ "port_address", TEXT(port_address, "IP/PREFIX"), .flag = "port-address",
	  .check = form_check_port_address,
	  .help = "The DPDK port's own address" },
	{ "port_gateway", TEXT(port_gateway, "IP"), .check = form_check_ip,
	  .help = "The router for peers outside the DPDK port's subnet" },
	{ "port_vlan", COUNT(port_vlan, 0, 1, 4094), .unset = "No tag",
	  .help = "The VLAN tag of the DPDK port's frames" },
	{ "port_offloads", CHOICE(port_offloads, true, "false", "true"),
	  .help = "Whether the DPDK port steers flows and computes checksums itself, where it can" },
	{ "telemetry",
	  CHOICE(telemetry, TELEMETRY_AUTO, [TELEMETRY_AUTO] = "auto", [TELEMETRY_ON] = "true",
		 [TELEMETRY_OFF] = "false"),
	  .help = "Whether a node with a DPDK port opens DPDK's telemetry socket; auto does if `control` is set" },
	{ "link", CHOICE(link, KERNEL_LINK_UDP, [KERNEL_LINK_UDP] = "udp", [KERNEL_LINK_TCP] = "tcp"),
	  .help = "What a node with no DPDK port speaks. tcp is for networks that block UDP" },
	{ "modules", LIST(modules, "NAME|FILE.so"), .flag = "module", .check = form_check_module,
	  .is_path = form_is_module_file,
	  .help = "The modules to start, in this order" },
	{ "later_modules", LIST(later_modules, "NAME"), .check = form_check_word,
	  .help = "Modules that the program starts itself, so that their sections may be set" },
	{ "data_dir", PATH(data_dir, "DIR"), .flag = "data-dir",
	  .help = "The folder for the node's data: its last member list, its record of incidents and the default journal. It is made if need be" },
	{ "journal", TEXT(journal, "URL"), .flag = "journal", .check = form_check_journal,
	  .path_scheme = "leveldb:", .unset = "LevelDB, in `journal` under `data_dir`",
	  .help = "Where events are kept: memory:, leveldb:DIR or a postgresql:// URL" },
	{ "key_file", PATH(key_file, "FILE"), .flag = "key-file",
	  .help = "The cluster key, from brantctl keygen. It is required off loopback" },
	{ "control", PATH(control, "SOCKET"), .flag = "control",
	  .unset = "The user's own socket in brantd; none in a program",
	  .help = "The Unix socket that brantctl speaks to" },
	{ "insecure", CHOICE(insecure, false, "false", "true"),
	  .help = "Run off loopback with no key, so that anyone there can send and read messages" },

	{ "log.level", CHOICE(log.level, BRANT_INFO - BRANT_DEBUG, "debug", "info", "warning", "error"),
	  .help = "The least that is written to standard error" },

	{ "memory.budget",
	  SIZE(memory.budget_bytes, SYSTEM_DEFAULT_BUDGET_BYTES, SYSTEM_BUDGET_MIN_BYTES_PER_LCORE,
	       MIB(1) << 24),
	  .help = "All the memory for actors and queued messages. It is taken as it is needed" },
	{ "memory.high_mark",
	  SIZE(memory.high_mark_bytes, SYSTEM_DEFAULT_HIGH_MARK_BYTES, KIB(32), MIB(1024)),
	  .help = "The backlog at which a queue tells its senders to slow down" },
	{ "memory.hugepages",
	  CHOICE(memory.hugepages, EAL_HUGEPAGES_AUTO, [EAL_HUGEPAGES_AUTO] = "auto",
		 [EAL_HUGEPAGES_ON] = "true", [EAL_HUGEPAGES_OFF] = "false"),
	  .help = "Whether DPDK's memory is in hugepages; auto uses them if enough are free" },
	{ "memory.dpdk",
	  SIZE(memory.dpdk_bytes, EAL_DEFAULT_MEMORY_BYTES, EAL_MEMORY_MIN_BYTES, MIB(1) << 16),
	  .help = "DPDK's memory for packets and rings, apart from the budget" },

	{ "limits.message_size",
	  SIZE(limits.message_bytes, SYSTEM_DEFAULT_MESSAGE_MAX_BYTES, BRANT_INLINE_MAX, MIB(1024)),
	  .help = "The largest payload. A larger one is refused at the send" },
	{ "limits.actors", COUNT(limits.actors, SYSTEM_DEFAULT_ACTORS_MAX, 16, SYSTEM_DEFAULT_ACTORS_MAX),
	  .help = "The most actors on one lcore" },
	{ "limits.asks", COUNT(limits.asks, SYSTEM_DEFAULT_ASKS_MAX, 1, 1U << 24),
	  .help = "The most asks that wait for replies from one actor" },

	{ "remoting.mtu", SIZE(remoting.mtu_bytes, LINK_DEFAULT_MTU_BYTES, LINK_MTU_MIN_BYTES, LINK_MTU_MAX_BYTES),
	  .help = "The largest IP packet that the network between the nodes carries" },
	{ "remoting.heartbeat",
	  DURATION(remoting.heartbeat_ns, REMOTING_DEFAULT_HEARTBEAT_NS, BRANT_MS(10), BRANT_SECONDS(60)),
	  .help = "The time between heartbeats to a peer" },
	{ "remoting.silence_timeout",
	  DURATION(remoting.silence_ns, REMOTING_DEFAULT_SILENCE_NS, BRANT_MS(50), BRANT_SECONDS(3600)),
	  .help = "A peer that is silent for this long is given up" },
	{ "remoting.connect_timeout",
	  DURATION(remoting.connect_ns, REMOTING_DEFAULT_CONNECT_NS, BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "How long messages wait for a node that has not answered yet" },
	{ "remoting.gate_time",
	  DURATION(remoting.gate_ns, REMOTING_DEFAULT_GATE_NS, BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "How long messages for a node that has just failed are dead letters at once" },
	{ "remoting.quarantine_time",
	  DURATION(remoting.quarantine_ns, REMOTING_DEFAULT_QUARANTINE_NS, BRANT_SECONDS(1), BRANT_SECONDS(86400)),
	  .help = "How long brantctl quarantine shuts a running node out" },
	{ "remoting.queue_size",
	  SIZE(remoting.queue_bytes, 0, MIB(1), MIB(1) << 24), .unset = "An eighth of `memory.budget`",
	  .help = "The most that may wait for one peer. Further sends to it are refused" },
	{ "remoting.allow_bench", CHOICE(remoting.allow_bench, true, "false", "true"),
	  .help = "Whether other nodes may load this one with `brantctl bench`" },
	{ "remoting.allow_stop", CHOICE(remoting.allow_stop, false, "false", "true"),
	  .help = "Whether other nodes may stop and kill actors here, and change routers" },
	{ "remoting.allow_spawn", LIST(remoting.allow_spawn, "TYPE"), .check = form_check_word,
	  .help = "The registered actor types that other nodes may spawn here" },

	{ "membership.strategy",
	  CHOICE(membership.strategy, STRATEGY_KEEP_MAJORITY, [STRATEGY_KEEP_MAJORITY] = "keep-majority",
		 [STRATEGY_STATIC_QUORUM] = "static-quorum", [STRATEGY_KEEP_OLDEST] = "keep-oldest",
		 [STRATEGY_MANUAL] = "manual", [STRATEGY_LEASE] = "lease"),
	  .help = "Which side of a partition goes on" },
	{ "membership.quorum_size", COUNT(membership.quorum_size, 0, 1, MEMBERS_MAX), .unset = "None",
	  .help = "For static-quorum: how many members a side needs" },
	{ "membership.heartbeat",
	  DURATION(membership.heartbeat_ns, MEMBERSHIP_DEFAULT_BEAT_NS, BRANT_MS(10), BRANT_SECONDS(60)),
	  .help = "The time between heartbeats among members" },
	{ "membership.pause",
	  DURATION(membership.pause_ns, MEMBERSHIP_DEFAULT_PAUSE_NS, BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "The silence that the failure detector takes as normal" },
	{ "membership.threshold", COUNT(membership.threshold, MEMBERSHIP_DEFAULT_THRESHOLD, 1, 16),
	  .help = "The phi at which a member is unreachable" },
	{ "membership.min_seeds", COUNT(membership.min_seeds, 1, 1, MEMBERSHIP_SEEDS_MAX),
	  .help = "No cluster is founded while the seeds come to fewer addresses" },
	{ "membership.name_servers", TEXT(membership.name_servers, "IP[:PORT],..."),
	  .unset = "Those of `/etc/resolv.conf`", .help = "Where the seeds' names are looked up" },

	{ "persistence.recoveries", COUNT(persistence.recoveries, JOURNAL_DEFAULT_RECOVERIES, 1, 1U << 16),
	  .help = "The most actors that recover at once" },
	{ "persistence.readers", COUNT(persistence.readers, JOURNAL_DEFAULT_READERS, 1, JOURNAL_READERS_MAX),
	  .help = "The threads for replays, snapshots and queries" },
	{ "persistence.timeout",
	  DURATION(persistence.timeout_ns, JOURNAL_DEFAULT_TIMEOUT_NS, BRANT_MS(100), BRANT_SECONDS(3600)),
	  .help = "How long a write or a read waits for a database that does not answer" },

	{ "delivery.guarantee",
	  CHOICE(delivery.guarantee, BRANT_AT_LEAST_ONCE - BRANT_AT_MOST_ONCE, GUARANTEES),
	  .help = "What brant_deliver() promises, where neither the code nor a path's section says" },
	{ "delivery.window", COUNT(delivery.window, DELIVERY_DEFAULT_WINDOW, 1, STREAM_WINDOW_MAX),
	  .help = "The most deliveries on their way from one actor to one path" },
	{ "delivery.outbox", COUNT(delivery.outbox, DELIVERY_DEFAULT_OUTBOX_MAX, 1, 1U << 30),
	  .help = "The most that are unconfirmed there. A command that finds so many is rejected" },
	{ "delivery.retry",
	  DURATION(delivery.retry_ns, DELIVERY_DEFAULT_RETRY_NS, BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "The wait for a confirmation before sending again. It doubles up to three times" },

	{ "data.durable", LIST(data.durable, "PATTERN"),
	  .help = "The keys that are kept in the journal, such as cart-*. Give every member the same list" },
	{ "data.keys", COUNT(data.keys, DATA_DEFAULT_KEYS_MAX, 1, 1U << 30),
	  .help = "Past this many replicated keys, deleted ones included, this node creates no more" },
	{ "data.requests", COUNT(data.requests, DATA_DEFAULT_REQUESTS_MAX, 1, 1U << 24),
	  .help = "The most reads and writes that wait for other replicas or for the journal" },
	{ "data.gossip",
	  DURATION(data.gossip_ns, DATA_DEFAULT_GOSSIP_NS, BRANT_MS(1), BRANT_SECONDS(3600)),
	  .help = "How long changes gather before they go to the other members and to subscribers" },
	{ "data.repair",
	  DURATION(data.repair_ns, DATA_DEFAULT_REPAIR_NS, BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "How often a node compares its digest with one member's" },
	{ "data.prune_after",
	  DURATION(data.prune_ns, DATA_DEFAULT_PRUNE_NS, BRANT_MS(100), BRANT_SECONDS(365 * 86400)),
	  .help = "How long the members must stay the same before removed ones are pruned from values" },

	{ "sharding.buffer", COUNT(sharding.buffer, SHARDING_DEFAULT_BUFFER_MAX, 1, 1U << 30),
	  .help = "The most messages that wait for their shards, for one type on one lcore" },
	{ "sharding.hot_rate", COUNT(sharding.hot_rate, 10000, 0, UINT32_MAX),
	  .help = "The messages a second at which an lcore sheds load; 0 moves nothing for load" },
	{ "sharding.wait",
	  DURATION(sharding.wait_ns, SHARDING_DEFAULT_WAIT_NS, BRANT_SECONDS(1), BRANT_SECONDS(86400)),
	  .help = "How long a message waits for its shard" },

	{ "shutdown.timeout",
	  DURATION(shutdown.timeout_ns, BRANT_SECONDS(5), BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "How long a stopping node waits for each step of its leave" },

	{ "topics.limit", COUNT(topics.limit, TOPICS_DEFAULT_MAX, 1, 1U << 30),
	  .help = "The most topics, groups and registered paths with a subscriber on this node" },
	{ "topics.subscriptions",
	  COUNT(topics.subscriptions, TOPICS_DEFAULT_SUBSCRIPTIONS_MAX, 1, 1U << 30),
	  .help = "The most subscriptions on this node" },
	{ "topics.backlog",
	  SIZE(topics.backlog_bytes, TOPICS_DEFAULT_BACKLOG_BYTES, KIB(64), MIB(4096)),
	  .help = "What is kept for a subscriber or a node that has stalled" },
	{ "topics.patience",
	  DURATION(topics.patience_ns, TOPICS_DEFAULT_PATIENCE_NS, BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "How long publishers wait for a subscriber or a node that takes nothing" },
	{ "topics.gossip",
	  DURATION(topics.gossip_ns, TOPICS_DEFAULT_GOSSIP_NS, BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "How often a node checks one member's copy of its subscriptions" },

	{ "watchdog.threshold",
	  DURATION(watchdog.threshold_ns, SYSTEM_DEFAULT_STALL_NS, BRANT_MS(200), BRANT_SECONDS(3600)),
	  .help = "A handler or a hook that holds an lcore this long is recorded as a stall" },
	{ "watchdog.blocking_threshold",
	  DURATION(watchdog.blocking_threshold_ns, 0, BRANT_MS(200), BRANT_SECONDS(86400)),
	  .unset = "Never",
	  .help = "The same on a pinned, pooled or attached thread, where handlers may block" },
	{ "watchdog.journal_threshold",
	  DURATION(watchdog.journal_threshold_ns, BRANT_MS(250), BRANT_MS(100), BRANT_SECONDS(3600)),
	  .help = "A call of the journal's store that takes this long is recorded as slow" },
	{ "watchdog.live_timeout",
	  DURATION(watchdog.live_timeout_ns, BRANT_SECONDS(30), BRANT_MS(200), BRANT_SECONDS(86400)),
	  .help = "The node is not live while an lcore or the management thread is stuck this long" },
};

static const struct config_key keys_of_dispatcher[] = {
	[DISPATCHER_KEY_LCORES] = { "lcores", KEY_LIST, .form = "N|N-M", .check = form_check_lcore_range,
	  .help = "The lcores, counted from 0, that run this dispatcher's actors and no others" },
	[DISPATCHER_KEY_THREADS] = { "threads", WITHIN(QUANTITY_COUNT, 1, SYSTEM_POOL_THREADS_MAX),
	  .unset = "16 for `blocking`, 1 for `io`",
	  .help = "Instead of lcores: the most threads in a pool for handlers that block" },
};

static const struct config_key keys_of_path[] = {
	[PATH_KEY_DISPATCHER] = { "dispatcher", KEY_TEXT, .form = "NAME", .check = form_check_name,
	  .unset = AS_CODED, .help = "default, pinned, blocking, io, calling-thread or a named one" },
	[PATH_KEY_MAILBOX] = { "mailbox", ONE_OF("unbounded", "bounded", "priority", "bounded-priority"),
	  .unset = AS_CODED, .help = "The kind of mailbox" },
	[PATH_KEY_MAILBOX_CAPACITY] = { "mailbox_capacity", WITHIN(QUANTITY_COUNT, 1, 1U << 30),
	  .unset = AS_CODED ", or 1000", .help = "The most messages in a bounded mailbox" },
	[PATH_KEY_STASH_CAPACITY] = { "stash_capacity", WITHIN(QUANTITY_COUNT, 1, 1U << 30),
	  .unset = AS_CODED, .help = "The most messages in the stash" },
	[PATH_KEY_URGENT] = { "urgent", KEY_LIST, .form = "TYPE", .check = form_check_word,
	  .help = "Up to 8 message types that go first in a priority mailbox, in this order" },
	[PATH_KEY_DELIVERY] = { "delivery", ONE_OF(GUARANTEES),
	  .unset = AS_CODED ", or `delivery.guarantee`", .help = "What the actor's brant_deliver() promises" },
	[PATH_KEY_ROUTER] = { "router",
	  ONE_OF("round-robin", "random", "smallest-mailbox", "broadcast", "scatter-gather",
		 "tail-chopping", "consistent-hashing", "adaptive"),
	  .unset = AS_CODED, .help = "Put a router at the path, as a pool or as a group" },
	[PATH_KEY_POOL_SIZE] = { "pool_size", WITHIN(QUANTITY_COUNT, 1, BRANT_ROUTEES_MAX), .unset = "`pool_min`",
	  .help = "How many actors the pool starts with. With `members`, the most in all" },
	[PATH_KEY_POOL_MIN] = { "pool_min", WITHIN(QUANTITY_COUNT, 1, BRANT_ROUTEES_MAX), .unset = "1",
	  .help = "The fewest actors in a pool that resizes" },
	[PATH_KEY_POOL_MAX] = { "pool_max", WITHIN(QUANTITY_COUNT, 1, BRANT_ROUTEES_MAX), .unset = "A fixed size",
	  .help = "The pool resizes with its load, up to this" },
	[PATH_KEY_POOL_NODES] = { "pool_nodes", KEY_LIST, .form = "NODE", .check = form_check_node,
	  .help = "The pool spawns its actors on these nodes, by name or IP:PORT, in turn" },
	[PATH_KEY_ROUTEES] = { "routees", KEY_LIST, .form = "PATH", .check = form_check_routee,
	  .help = "Instead of a pool: the actors of a group" },
	[PATH_KEY_MEMBERS] = { "members", ONE_OF("all", "others"), .unset = "It ignores the cluster",
	  .help = "The router has routees on the cluster's members, with or without this node" },
	[PATH_KEY_ROLE] = { "role", KEY_TEXT, .form = "ROLE", .check = form_check_name, .unset = "Any",
	  .help = "Only the members with this role" },
	[PATH_KEY_POOL_PER_MEMBER] = { "pool_per_member", WITHIN(QUANTITY_COUNT, 1, BRANT_ROUTEES_MAX), .unset = "1",
	  .help = "How many actors the pool spawns on each of those members" },
	[PATH_KEY_WITHIN] = { "within", WITHIN(QUANTITY_DURATION, BRANT_US(1), BRANT_SECONDS(3600)),
	  .unset = "5s", .help = "How long scatter-gather and tail-chopping await a reply" },
	[PATH_KEY_INTERVAL] = { "interval", WITHIN(QUANTITY_DURATION, BRANT_US(1), BRANT_SECONDS(3600)),
	  .unset = "10ms", .help = "The time between tail-chopping's attempts" },
	[PATH_KEY_HASH_FIELD] = { "hash_field", KEY_TEXT, .form = "FIELD", .check = form_check_word,
	  .unset = AS_CODED ", or the whole payload", .help = "The described field that consistent hashing reads" },
};
/* clang-format on */

const size_t config_key_count = ARRAY_COUNT(config_keys);
const struct key_table dispatcher_keys = { keys_of_dispatcher, ARRAY_COUNT(keys_of_dispatcher) };
const struct key_table path_keys = { keys_of_path, ARRAY_COUNT(keys_of_path) };

static_assert(ARRAY_COUNT(config_keys) <= CONFIG_KEYS_MAX, "raise CONFIG_KEYS_MAX");
