/* What a system holds for replicated data, which the remoting layer provides. */
#ifndef ACTORS_CLUSTER_REPLICATED_H
#define ACTORS_CLUSTER_REPLICATED_H

#include <brant/system.h>

#define REPLICATOR_NAME "replicator"
#define REPLICATOR_PATH "/system/" REPLICATOR_NAME

/* A full mailbox takes it: it is an outcome, or the one notice of a subscription. */
#define DATA_REPLY_ID 0x250

#define DATA_DEFAULT_KEYS_MAX 100000U
#define DATA_DEFAULT_REQUESTS_MAX 10000U
#define DATA_DEFAULT_GOSSIP_NS BRANT_MS(10)
#define DATA_DEFAULT_REPAIR_NS BRANT_SECONDS(1)
#define DATA_DEFAULT_PRUNE_NS BRANT_SECONDS(300)

/** Zero means the default. Texts are borrowed. */
struct data_config {
	uint64_t keys_max;
	uint64_t requests_max;
	uint64_t gossip_ns;
	uint64_t repair_ns;
	uint64_t prune_ns;
	const char *const *durable; /* Patterns, as fnmatch() reads them. */
	size_t durable_count;
	const char *cluster;
	bool awaits_cluster; /* While it has no members, it is no majority by itself. */
	/** Starts the replicator, when another node's asks for it. Thread: an lcore. */
	int (*summon)(brant_ctx *ctx);
};

struct replicated_hooks {
	/** Free all that is left, as the system is destroyed. The replicator has ended. */
	void (*destroy)(brant_system *system);
};

#endif
