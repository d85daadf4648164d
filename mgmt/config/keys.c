#include "mgmt/config/keys.h"

#include <assert.h>

#include "dataplane/link/eal.h"
#include "mgmt/config/config.h"
#include "mgmt/config/forms.h"
#include "remoting/remoting.h"

#define FIELD_(key_kind, field) .kind = (key_kind), .offset = offsetof(brant_config, field)
#define NUMBER_(field, unit, unit_form, usual, least, most)                                      \
	FIELD_(KEY_NUMBER, field), .quantity = (unit), .form = (unit_form), .fallback = (usual), \
				   .min = (least), .max = (most)

#define TEXT(field, text_form) FIELD_(KEY_TEXT, field), .form = (text_form)
#define PATH(field, path_form) TEXT(field, path_form), .is_path = always
#define LIST(field, item_form) FIELD_(KEY_LIST, field), .form = (item_form)
#define COUNT(field, ...) NUMBER_(field, QUANTITY_COUNT, "N", __VA_ARGS__)
#define SIZE(field, ...) NUMBER_(field, QUANTITY_SIZE, "SIZE", __VA_ARGS__)
#define DURATION(field, ...) NUMBER_(field, QUANTITY_DURATION, "DURATION", __VA_ARGS__)
#define CHOICE(field, usual, ...)                       \
	FIELD_(KEY_CHOICE, field), .fallback = (usual), \
				   .words = ((const char *const[]){ __VA_ARGS__, NULL })

static bool always(const char *text)
{
	(void)text;
	return true;
}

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
	{ "seeds", LIST(seeds, "IP:PORT"), .flag = "seed", .check = form_check_address,
	  .help = "Where other nodes listen. The node's own address may be among them" },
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
	{ "modules", LIST(modules, "NAME|FILE.so"), .flag = "module", .check = form_check_module,
	  .is_path = form_is_module_file,
	  .help = "The modules to start, in this order" },
	{ "data_dir", PATH(data_dir, "DIR"), .flag = "data-dir",
	  .help = "The folder for the node's data. It is checked, but nothing is stored yet" },
	{ "journal", TEXT(journal, "URL"), .flag = "journal", .check = form_check_journal,
	  .help = "memory:, leveldb:DIR or a postgresql:// URL. Its form is checked, but nothing is "
		  "stored yet" },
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
	  .help = "The most asks that wait for replies on one worker" },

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

	{ "shutdown.timeout",
	  DURATION(shutdown.timeout_ns, BRANT_SECONDS(5), BRANT_MS(10), BRANT_SECONDS(3600)),
	  .help = "How long a stopping node waits for its actors to stop" },
};
/* clang-format on */

const size_t config_key_count = ARRAY_COUNT(config_keys);

static_assert(ARRAY_COUNT(config_keys) <= CONFIG_KEYS_MAX, "raise CONFIG_KEYS_MAX");
